"""The summary ops give TensorFlow's bytes, and TensorBoard reads what --logdir records."""

from __future__ import annotations

import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from case import STRING, Draw, dtype_named
from command import EXTRA_FLAGS, PREFIX, SEED, opdock
from program import Program, Refusal, Value
from sampling import EVERY_DTYPE
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.context import RequestContext

# The command drives the writer's ops.
COVERS = """
    TensorSummary TensorSummaryV2 ScalarSummary HistogramSummary MergeSummary
    OpenEventWriter WriteEventSummary WriteGraphSummary FlushSummaryWriter CloseSummaryWriter
"""
v1 = tf.compat.v1


def strings(value: object) -> np.ndarray:
    return np.array(value, STRING)


def summarize(program: Program, op: str, inputs: list, **attrs: object) -> Value:
    """The bytes are compared as numbers, since .npy drops the zeros at the end of a string."""
    (summary,) = program.do(op, inputs, **attrs)
    program.expect(*program.do("DecodeRaw", [summary], out_type=np.dtype(np.uint8)))
    return summary


@pytest.mark.parametrize("name", EVERY_DTYPE)
def test_bytes_match(name: str, tmp_path: Path) -> None:
    draw, dtype = Draw(SEED, name), dtype_named(name)
    program = Program(tmp_path, draw)
    metadata = v1.SummaryMetadata(display_name="shown", summary_description="é", data_class=2)
    metadata.plugin_data.plugin_name = "text"
    # An eager op in TensorFlow is named after its type.
    value = draw.values(dtype, draw.shape())
    parts = [summarize(program, "TensorSummary", [value], name="TensorSummary", labels=["a"])] * 2
    for number in range(6):
        value, tag = draw.values(dtype, draw.shape()), b"tensor/%d" % number * (number > 0)
        notes = strings(draw.pick([b"", metadata.SerializeToString()]))
        parts.append(summarize(program, "TensorSummaryV2", [strings(tag), value, notes]))
        if dtype.kind in "bcO":
            continue
        shape = draw.integers(draw.integer(0, 2), 0, 3)
        tags = strings([b"%d/%d" % (number, i) for i in range(int(np.prod(shape)))]).reshape(shape)
        parts.append(summarize(program, "ScalarSummary", [tags, draw.values(dtype, shape)]))
        value = draw.sprinkled(draw.moderate(dtype, draw.shape(), draw.pick([1, 100])), [0, 1])
        if dtype == np.float64:
            value = value * draw.pick([1e-13, 1, 1e19, 1e100])
        parts.append(summarize(program, "HistogramSummary", [strings(b"h%d" % number), value]))
    summarize(program, "MergeSummary", [*parts, strings([b"", b""])])
    program.check()


TAGGED = v1.Summary(value=[v1.Summary.Value(tag="t", simple_value=1)]).SerializeToString()


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("ScalarSummary", [strings([b"a", b"b"]), np.zeros(3)]),
        ("ScalarSummary", [strings(b"a"), np.zeros(1)]),
        ("HistogramSummary", [strings([b"a", b"b"]), np.zeros(3)]),
        ("HistogramSummary", [strings(b"a"), np.array([1, np.nan])]),
        ("HistogramSummary", [strings(b"a"), np.array([-np.inf])]),
        ("TensorSummaryV2", [strings([b"a", b"b"]), np.zeros(3), strings(b"")]),
        ("MergeSummary", [strings(TAGGED), strings([b"", TAGGED])]),
        ("MergeSummary", [strings(TAGGED[:-1])]),
    ],
)
def test_refusals_match(op: str, inputs: list[np.ndarray], tmp_path: Path) -> None:
    program = Program(tmp_path, Draw(SEED, op))
    with pytest.raises(Refusal) as refused:
        program.do(op, inputs)
    program.check(refused.value)


def write_model(folder: Path) -> list[str | Path]:
    """Returns the arguments that run it."""
    with tf.Graph().as_default() as graph:
        v1.disable_control_flow_v2()
        x, unfed = v1.placeholder(tf.float32, [4], "x"), v1.placeholder(tf.float32, [], "unfed")
        total = tf.reduce_sum(x, name="total")
        described = {"description": "The *sum*", "display_name": "Sum of x"}
        parts = [
            v1.summary.scalar("mean", total / 4),
            v1.summary.histogram("spread", x),
            tf.raw_ops.TensorSummary(tensor=total, name="described", **described),
            tf.raw_ops.TensorSummary(tensor=x, name="vector"),
            v1.summary.text("note", tf.constant("all is well")),
            v1.summary.scalar("other", unfed),
            v1.summary.image("picture", tf.reshape(x, [1, 2, 2, 1])),
            tf.cond(total > 0, lambda: v1.summary.scalar("taken", total), lambda: tf.constant("")),
        ]
        for name, step in (("looped", total), ("stuck", unfed)):
            count = tf.while_loop(lambda i: i < 25, lambda i, step=step: i + step, [0.0])
            parts.append(v1.summary.scalar(name, tf.nest.flatten(count)[0]))
        v1.summary.merge([v1.summary.merge(parts), tf.identity(parts[0])])
        v1.enable_control_flow_v2()
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.save(folder / "x.npy", np.float32([1, 2, 3, 4]))
    return ["run", folder / "model.pb", f"--input=x={folder / 'x.npy'}", *EXTRA_FLAGS]


def test_tensorboard_reads_the_logdir(tmp_path: Path) -> None:
    logdir = tmp_path / "logs/new"
    run = opdock(*write_model(tmp_path), "--logdir", logdir, f"--output=total={tmp_path}/t.npy")
    assert run.returncode == 0, run.stderr
    assert np.load(tmp_path / "t.npy") == 10
    assert [line for line in run.stderr.splitlines() if "not recording" in line] == [
        "opdock: not recording 'other': it needs the input 'unfed'",
        "opdock: not recording 'picture': no plugin provides 'ImageSummary'",
        "opdock: not recording 'cond/taken': it is inside a loop or a branch",
        "opdock: not recording 'stuck': it needs the input 'unfed'",
    ]

    events = EventAccumulator(str(logdir)).Reload()
    scalars = {tag: [e.value for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    assert scalars == {"mean": [2.5], "cond/taken": [10], "looped": [30]}
    (histogram,) = events.Histograms("spread")
    assert (histogram.histogram_value.num, histogram.histogram_value.sum_squares) == (4, 30)
    assert tf.make_ndarray(events.Tensors("vector")[0].tensor_proto).tolist() == [1, 2, 3, 4]
    original = v1.GraphDef.FromString((tmp_path / "model.pb").read_bytes())
    assert [(node.name, node.op, node.input) for node in events.Graph().node] == [
        (node.name, node.op, node.input) for node in original.node
    ]

    # This is what the pages are served from.
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(str(logdir)).Reload()
    provider = data_provider.MultiplexerDataProvider(runs, str(logdir))
    listed = provider.list_scalars(RequestContext(), experiment_id="", plugin_name="scalars")["."]
    assert (listed["described"].display_name, listed["described"].description) == (
        "Sum of x",
        "The *sum*",
    )
    assert (
        "note" in provider.list_tensors(RequestContext(), experiment_id="", plugin_name="text")["."]
    )


def test_a_full_disk_fails_the_run_and_changes_no_file(tmp_path: Path) -> None:
    logdir, output = tmp_path / "logs", tmp_path / "t.npy"
    arguments = [*write_model(tmp_path), "--logdir", logdir, f"--output=total={output}"]
    limited = ["prlimit", "--fsize=1000", PREFIX / "bin/opdock", *arguments, "--device=cpu"]
    run = subprocess.run(limited, capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 1
    assert "RESOURCE_EXHAUSTED: --logdir" in run.stderr
    assert not output.exists()
    assert not list(logdir.iterdir())


def test_logdir_needs_no_output_but_must_be_a_folder(tmp_path: Path) -> None:
    arguments = write_model(tmp_path)
    for _ in range(2):
        assert opdock(*arguments, "--logdir", tmp_path / "logs").returncode == 0
    assert len(list((tmp_path / "logs").iterdir())) == 2
    run = opdock(*arguments, "--logdir", tmp_path / "x.npy")
    assert run.returncode == 1
    assert "Not a directory" in run.stderr
