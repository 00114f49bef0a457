import os
import signal
import threading
import time

import numpy as np
import pytest
from support import DIGITS, QUIRKS

import opdock


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def node(name, op, *rest):
    return field(1, field(1, name) + field(2, op) + b"".join(rest))


@pytest.fixture
def waiting_model(ctx, tmp_path):
    int32 = field(5, field(1, b"dtype") + field(2, b"\x30\x03"))
    graph = node(b"mailbox", b"Placeholder", int32) + node(b"y", b"Await", field(3, b"mailbox"))
    (tmp_path / "wait.pb").write_bytes(graph)
    return ctx.load_model(tmp_path / "wait.pb")


def test_a_model_runs_and_outlives_its_context(ctx):
    model = ctx.load_model(DIGITS / "digits.pb")
    image = np.load(DIGITS / "sample.npy")
    assert model.run({"image": image}, "digit")["digit"].tolist() == [6]
    ctx.close()
    results = model.run({"image": image.tolist()}, ["probabilities", "digit"])
    assert results["probabilities"].numpy().argmax() == 6


def test_mistakes_are_named(ctx, tmp_path):
    with pytest.raises(opdock.NotFoundError, match="absent.pb"):
        ctx.load_model(tmp_path / "absent.pb")
    model = ctx.load_model(DIGITS / "digits.pb")
    with pytest.raises(TypeError, match="name the outputs"):
        model.run({})
    with pytest.raises(opdock.NotFoundError, match="digit"):
        model.run({}, "digt")
    with pytest.raises(opdock.InvalidArgumentError, match="image"):
        model.run({"image": np.zeros(3, np.int8)}, "digit")


def test_a_variable_does_not_keep_the_callers_array(ctx, tmp_path):
    int32 = field(5, field(1, b"dtype") + field(2, b"\x30\x03"))
    scalar = field(5, field(1, b"shape") + field(2, field(7, b"")))
    graph = [
        node(b"x", b"Placeholder", int32),
        node(b"v", b"VariableV2", int32, scalar),
        node(b"store", b"Assign", field(3, b"v"), field(3, b"x")),
    ]
    (tmp_path / "store.pb").write_bytes(b"".join(graph))
    model = ctx.load_model(tmp_path / "store.pb")
    x = np.array(5, np.int32)
    model.run({"x": x}, "store")
    x[...] = 6
    assert model.run({}, "v")["v"].tolist() == 5


def test_a_state_outlasts_other_plans_and_the_order_of_names(ctx, tmp_path):
    float32 = field(5, field(1, b"dtype") + field(2, b"\x30\x01"))
    graph = [node(b"x", b"Placeholder", float32), node(b"sum", b"RunningSum", field(3, b"x"))]
    graph += [node(b"n%d" % i, b"Neg", field(3, b"x")) for i in range(40)]
    (tmp_path / "sum.pb").write_bytes(b"".join(graph))
    ctx.load_plugin(QUIRKS)
    model = ctx.load_model(tmp_path / "sum.pb")
    assert model.run({"x": [1.0]}, ["sum", "n0"])["sum"].tolist() == [1]
    for i in range(40):
        model.run({"x": [1.0]}, f"n{i}")
    results = model.run({"x": [1.0]}, ["n0", "sum"])
    assert [(name, y.tolist()) for name, y in results.items()] == [("n0", [-1]), ("sum", [2])]


def test_a_node_has_one_state_whatever_is_fed_and_fetched(ctx, tmp_path):
    float32 = field(5, field(1, b"dtype") + field(2, b"\x30\x01"))
    graph = [node(b"x", b"Placeholder", float32), node(b"same", b"Identity", field(3, b"x"))]
    graph += [node(name, b"RunningSum", field(3, b"same")) for name in (b"sum", b"other")]
    graph += [node(b"negated", b"Neg", field(3, b"sum"))]
    (tmp_path / "sum.pb").write_bytes(b"".join(graph))
    ctx.load_plugin(QUIRKS)
    model, twin = (ctx.load_model(tmp_path / "sum.pb") for _ in range(2))
    assert model.run({"x": [1.0]}, "sum")["sum"].tolist() == [1]
    assert model.run({"x": [2.0]}, "negated")["negated"].tolist() == [-3]
    assert model.run({"same": [4.0]}, "sum")["sum"].tolist() == [7]
    assert model.run({"x": [8.0]}, "other")["other"].tolist() == [8]
    assert twin.run({"x": [16.0]}, "sum")["sum"].tolist() == [16]


def test_ctrl_c_stops_a_run(waiting_model):
    mailbox = np.zeros(1, np.int32)

    def interrupt():
        while not mailbox[0]:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        waiting_model.run({"mailbox": mailbox}, "y")
    # Had the kernel waited until it gave up, the interrupt would come while raising its error.
    assert caught.traceback[-1].name == "run"


def test_a_timeout_stops_a_run(waiting_model):
    with pytest.raises(opdock.DeadlineExceededError):
        waiting_model.run({"mailbox": np.zeros(1, np.int32)}, "y", timeout=0.01)
