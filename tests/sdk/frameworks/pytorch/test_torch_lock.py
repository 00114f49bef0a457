"""Recording, tuning and following a lock under `accelerate`."""

import json
import os

import pytest
import torch
from rivals import LARGE, SMALL, plugins, taken, tune
from support import run_python

import opdock

PRODUCTS = f"""
import sys, torch, opdock
with opdock.torch.accelerate(sys.argv[1:]):
    for size in {SMALL}, {LARGE}:
        torch.ones(size, size) @ torch.ones(size, size)
"""


def test_each_size_runs_on_its_winner(tmp_path, monkeypatch):
    calls, lock, log = tmp_path / "calls.txt", tmp_path / "opdock.lock", tmp_path / "log"
    run_python(PRODUCTS, *plugins(), env=os.environ | {"OPDOCK_RECORD": str(calls)})
    tune(calls, lock)
    monkeypatch.setenv("RIVALS_LOG", str(log))
    for size, plugin in (SMALL, "small"), (LARGE, "cpu"):
        x = torch.randn(size, size)
        with opdock.torch.accelerate(plugins(), lock=lock) as report:
            product = x @ x
        torch.testing.assert_close(product, x @ x, atol=1e-3, rtol=0)
        assert (report.calls, taken(log)) == ({plugin: {"mm": 1}}, {plugin} - {"cpu"})
    with (
        pytest.raises(opdock.Error, match="'small', which is missing"),
        opdock.torch.accelerate(lock=lock),
    ):
        pass


def test_bench_times_a_function_of_pytorch():
    result = opdock.bench(
        "std.Gelu", {"x": "bfloat16[4,64]"}, peers={"torch": torch.nn.functional.gelu}, runs=2
    )
    row = result.report["points"][0]["kernels"][-1]
    assert (row["name"], row["rounds"]) == ("torch", 2), json.dumps(result.report)
