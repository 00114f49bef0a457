"""Isolated plugins under the provider."""

import numpy as np
import pytest
from onnx import helper
from provider_support import assert_same, model_of, provider_session
from rivals import build
from support import ACCIDENTS, sample

import opdock

X, WEIGHTS = sample(4, 8), sample(8, 3)
MODEL = model_of([helper.make_node("MatMul", ["x", "w"], ["y"])], {"x": X}, "y", {"w": WEIGHTS})


def test_an_isolated_kernel_gets_its_constants(tmp_path):
    session = provider_session(MODEL, plugins=[build("small", tmp_path)], isolate=True)
    assert [row["plugin"] for row in session.rows] == ["small"]
    assert_same(session.run(None, {"x": X}), [X @ WEIGHTS])


def test_a_crash_fails_the_run_or_goes_to_the_next_kernel(tmp_path):
    plugins = [build("crash", tmp_path)]
    with pytest.raises(Exception, match="'crash' crashed with SIGSEGV"):
        provider_session(MODEL, plugins=plugins, isolate=True).run(None, {"x": X})
    session = provider_session(MODEL, plugins=plugins, isolate=True, fail_over=True, call_timeout=9)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], X @ WEIGHTS, atol=1e-5)


def test_a_plugin_s_own_ops_are_not_quietly_loaded():
    with pytest.raises(opdock.FailedPreconditionError, match=r"configure\(isolate=True\)"):
        provider_session(MODEL, plugins=[ACCIDENTS], isolate=True)
