"""`opdock.check` with references in PyTorch."""

import pytest
import torch
from support import SCALE_SOURCE, compile_plugin

import opdock


def scale(x, bias, factor):
    return torch.mul(x, factor) if bias is None else torch.add(bias, x, alpha=factor)


def test_a_function_of_tensors_tells_right_from_wrong(tmp_path):
    right = compile_plugin(SCALE_SOURCE.replace("ERROR", "0"), tmp_path / "right.so")
    assert opdock.check(right, references={"Scale": scale}, strict=True)["result"] == "passed"
    wrong = compile_plugin(SCALE_SOURCE.replace("ERROR", "offset / 1000"), tmp_path / "wrong.so")
    with pytest.raises(opdock.CheckFailed, match="values: Scale on cpu"):
        opdock.check(wrong, references={"Scale": scale})
