"""The audio example has TensorFlow's signatures, results and refusals."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from batch import Batch
from case import Case, Draw, int32
from command import PREFIX, SEED, opdock
from compare import differences
from oracle import op_def, run_as_given
from test_schemas import our_attr, their_argument, their_attr

FLOAT32 = np.dtype(np.float32)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    folder = tmp_path_factory.mktemp("example") / "audio"
    shutil.copytree(PREFIX / "share/opdock/examples/audio", folder)
    folder.chmod(0o755)
    subprocess.run(["make", "-sC", folder, f"OPDOCK_PREFIX={PREFIX.resolve()}"], check=True)
    return ["--plugin", str(folder / "audio.so")]


def spectrogram_case(draw: Draw) -> Case:
    window = draw.pick([2, 3, 256, 480, draw.integer(2, 40), draw.integer(2, 1100)])
    samples = draw.pick([window - 1, window, draw.integer(0, 5 * window)])
    attrs = {
        "window_size": window,
        "stride": draw.integer(1 + window // 20, 2 * window),
        "magnitude_squared": draw.chance(),
    }
    return Case([draw.moderate(FLOAT32, [samples, draw.integer(1, 3)], 1)], attrs, 2, 1e-6)


def mfcc_case(draw: Draw) -> Case:
    rate = draw.pick([8000, 16000, 44100, draw.integer(1000, 50000)])
    filters = draw.integer(1, 80)
    # At times the upper limit is half the sample rate, or past it.
    upper = float(np.float32(rate * draw.pick([0.5, 0.501, 0.7, *draw.rng.uniform(0.05, 0.5, 5)])))
    attrs = {
        "upper_frequency_limit": upper,
        "lower_frequency_limit": float(np.float32(upper * draw.pick([0, draw.rng.random()]))),
        "filterbank_channel_count": filters,
        "dct_coefficient_count": draw.integer(1, filters),
    }
    shape = [draw.integer(0, 2), draw.integer(0, 6), draw.pick([2, 257, draw.integer(2, 600)])]
    powers = draw.sprinkled(draw.moderate(FLOAT32, shape, 10) ** 2, [0, 1e-30])
    if draw.chance(0.1):
        powers = draw.sprinkled(powers, [np.nan, np.inf, -1])
    return Case([powers, int32(rate)], attrs if draw.chance(0.9) else {}, 2, 1)


@pytest.mark.parametrize("op", ["AudioSpectrogram", "Mfcc"])
def test_signature_matches(op: str, plugin: list[str]) -> None:
    ours, theirs = json.loads(opdock("ops", op, "--json", *plugin).stdout), op_def(op)
    assert ours["inputs"] == [their_argument(argument) for argument in theirs.input_arg]
    assert ours["outputs"] == [their_argument(argument) for argument in theirs.output_arg]
    assert [our_attr(attr) for attr in ours["attrs"]] == [their_attr(a) for a in theirs.attr]


@pytest.mark.parametrize("op", ["AudioSpectrogram", "Mfcc"])
def test_results_match(op: str, plugin: list[str], tmp_path: Path) -> None:
    draw = Draw(SEED, op)
    cases = [(mfcc_case if op == "Mfcc" else spectrogram_case)(draw) for _ in range(150)]
    batch = Batch(tmp_path, draw)
    for case in cases:
        batch.add(op, case)
    run = batch.run(plugin)
    assert run.returncode == 0, run.stderr
    assert not [
        problem
        for case, files in zip(cases, batch.results, strict=True)
        for problem in differences(case, files, run_as_given(op, case.inputs, case.attrs))
    ]


def ones(*shape: int) -> np.ndarray:
    return np.ones(shape, FLOAT32)


@pytest.mark.parametrize(
    ("op", "case"),
    [
        ("AudioSpectrogram", Case([ones(9)], {"window_size": 4, "stride": 1})),
        ("AudioSpectrogram", Case([ones(9, 1)], {"window_size": 1, "stride": 1})),
        ("AudioSpectrogram", Case([ones(9, 1)], {"window_size": 4, "stride": 0})),
        ("Mfcc", Case([ones(2, 9), int32(8000)])),
        ("Mfcc", Case([ones(1, 2, 1), int32(8000)])),
        ("Mfcc", Case([ones(1, 2, 9), int32([8000])])),
        ("Mfcc", Case([ones(1, 2, 9), int32(0)])),
        ("Mfcc", Case([ones(1, 2, 9), int32(8000)], {"lower_frequency_limit": -1.0})),
        ("Mfcc", Case([ones(1, 2, 9), int32(8000)], {"upper_frequency_limit": 20.0})),
        ("Mfcc", Case([ones(1, 2, 9), int32(8000)], {"dct_coefficient_count": 41})),
        ("Mfcc", Case([ones(1, 2, 9), int32(8000)], {"dct_coefficient_count": 0})),
    ],
)
def test_both_refuse(op: str, case: Case, plugin: list[str], tmp_path: Path) -> None:
    with pytest.raises(tf.errors.InvalidArgumentError):
        run_as_given(op, case.inputs, case.attrs)
    batch = Batch(tmp_path, Draw(SEED, op))
    batch.add(op, case)
    assert "INVALID_ARGUMENT" in batch.run(plugin).stderr
