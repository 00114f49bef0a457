"""Pickles that each release wrote. They name the plugin through the working directory."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import RMS_NORM, ROOT, assert_close, rms_norm, run_python, sample

PICKLES = sorted(ROOT.glob("tests/compatibility/*/stored/objects.pickle"))


class Negate:
    """The pickled context has this as the kernel of its op Flip."""

    def __call__(self, x):
        return -x


def test_there_are_some():
    assert PICKLES


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.parents[1].name)
def test_they_open(path):
    """It needs its own process: the bridges keep a plugin for good, under the pickle's path."""
    code = f"import test_stored; test_stored.check({str(path)!r})"
    run_python(code, cwd=Path(__file__).parent)


def check(path):
    os.chdir(RMS_NORM.parent)
    stored = pickle.loads(Path(path).read_bytes())
    x, gamma = sample(2, 4), sample(4)
    assert_close(stored["numbers"], np.float32([[1.5, -2], [0, 8]]))
    assert stored["strings"].tolist() == [b"a", b""]
    assert_close(stored["op"](x, gamma), rms_norm(x, gamma))
    assert_close(stored["context"].ops.Flip(x), -x)
    assert not hasattr(stored["context"].ops, "Taps")
    assert_close(stored["jax function"](x, gamma), rms_norm(x, gamma))
    assert stored["spec"] == ("float32", (None, 3))
