"""Isolated plugins under the bridge and under `accelerate`."""

import pytest
import torch
from rivals import build
from support import ACCIDENTS, run_python

import opdock

BRIDGED = f"""
import torch, opdock
opdock.configure(isolate=True)
ops = opdock.torch.load({str(ACCIDENTS)!r}, skip_refused=True)
try:
    ops.Twice(torch.ones(2), 1)
except RuntimeError as error:
    print(error)
print(ops.Twice(torch.ones(2), 0))
"""


def test_a_bridged_op_that_crashes_raises():
    error, result = run_python(BRIDGED).splitlines()
    assert "'accidents' crashed" in error and result == "tensor([2., 2.])"


def test_accelerate_survives_a_crash(tmp_path):
    x = torch.randn(4, 4)
    expected = x @ x
    with (
        opdock.torch.accelerate([build("crash", tmp_path)], isolate=True),
        pytest.raises(RuntimeError, match="'crash' crashed with SIGSEGV"),
    ):
        torch.mm(x, x)
    with opdock.torch.accelerate([build("small", tmp_path)], isolate=True) as report:
        torch.testing.assert_close(x @ x, expected)
    assert report.calls == {"small": {"mm": 1}}
