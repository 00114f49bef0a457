"""Contexts, eager ops and plugins."""

import gc
import inspect
import pydoc
import shutil
import threading
import time

import numpy as np
import pytest
from shared_cases import EagerCases, leaves
from support import (
    PROBES,
    RMS_NORM,
    TAPS,
    assert_close,
    compile_plugin,
    constant_plugin,
    growth_in_bytes,
    rms_norm,
    sample,
    text_of,
)

import opdock


class TestContext(EagerCases):
    error = opdock.Error
    context = opdock.Context(plugins=[RMS_NORM, TAPS, PROBES])

    def call(self, plugin, op, *inputs, **attrs):
        return leaves(self.context.ops[op](*inputs, **attrs))


def test_an_op_has_a_signature_and_help(ctx):
    assert str(inspect.signature(ctx.ops.RmsNorm)) == "(x, gamma, *, T=None, epsilon=1e-06)"
    shown = pydoc.plain(pydoc.render_doc(ctx.ops.RmsNorm))
    assert "RmsNorm(x, gamma, *, T=None, epsilon=1e-06)" in shown
    assert "over the last axis" in shown
    assert {"AddV2", "RmsNorm"} <= set(dir(ctx.ops))
    for name in ctx.ops:
        assert name in ctx.ops[name].__doc__


def test_inputs_may_be_keywords_and_none_is_the_default(ctx):
    x, gamma = sample(2, 4), sample(4)
    assert_close(ctx.ops.RmsNorm(gamma=gamma, x=x, epsilon=None), rms_norm(x, gamma))


def test_literals_take_the_dtype_of_the_arrays_beside_them(ctx):
    x = sample(2, 3, dtype=np.float64)
    assert_close(ctx.ops.Mul(0.1, x), 0.1 * x)
    assert_close(ctx.ops.ConcatV2([x, [[1, 2, 3]]], 0), np.vstack([x, [[1, 2, 3]]]))
    assert ctx.ops.AddV2(1, 2).dtype == "int32"
    assert ctx.ops.AddV2(2**40, 1).tolist() == 2**40 + 1
    with pytest.raises(TypeError, match="AddV2: input 'y': 1.5 does not fit int32"):
        ctx.ops.AddV2(np.int32([1]), 1.5)


@pytest.mark.parametrize(
    ("value", "dtype", "expected_dtype", "expected"),
    [
        ([2**63 + 1, 1], "uint64", "uint64", [2**63 + 1, 1]),
        ([[2**64 - 1], [0]], None, "uint64", [[2**64 - 1], [0]]),
        ([2**53 + 1, 1.0], "int64", "int64", [2**53 + 1, 1]),
        (10**20, "float64", "float64", 1e20),
        (2**70, "bfloat16", "bfloat16", 2.0**70),
        ([2**70, 0.5], None, "float32", [2.0**70, 0.5]),
        ([2**70, 1j], None, "complex64", [2.0**70, 1j]),
        ([np.array(np.inf), 1], None, "float32", [np.inf, 1]),
    ],
)
def test_large_literals_are_rounded_only_to_floats(ctx, value, dtype, expected_dtype, expected):
    tensor = ctx.tensor(value, dtype)
    assert (tensor.dtype, tensor.tolist()) == (expected_dtype, expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ([2**63 + 1, -1], None),
        (2**64, None),
        ([2**63, 1], "int64"),
        (2.0**63, "int64"),
        ([2**63, 0.5], "uint64"),
        ([2**63, float("nan")], "uint64"),
        ([2**70, 1j], "float64"),
        (2**70, "bool"),
        (10**400, "float64"),
    ],
)
def test_a_literal_that_does_not_fit_is_refused(ctx, value, dtype):
    with pytest.raises(TypeError, match=f"does not fit {dtype or 'uint64'}"):
        ctx.tensor(value, dtype)


def test_lists_of_tensors_are_grouped(ctx):
    assert [part.tolist() for part in ctx.ops.Unpack(np.arange(20), num=20)] == list(range(20))
    assert [x.dtype for x in ctx.ops.IdentityN([1, 2.0, "a"])] == ["int32", "float32", "string"]


def test_outputs_are_inferred_without_running(ctx):
    specs = ctx.ops.Taps.infer(opdock.Spec("float32", (None, 9)), offsets=[4], weights=[1])
    assert specs == (("float32", (None, 5)), ("int32", (None,)))
    assert ctx.ops.Reshape.infer(opdock.Spec("int8", None), [2, 3]) == ("int8", (2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ops: ops.AddV3, opdock.NotFoundError, "AddV2"),
        (lambda ops: ops.AddV2(1), TypeError, "needs the input 'y'"),
        (lambda ops: ops.AddV2(1, 2, 3), TypeError, "takes 2 inputs, but got 3"),
        (lambda ops: ops.AddV2(1, object()), TypeError, "input 'y': a object cannot"),
        (lambda ops: ops.Identity(np.datetime64("2020")), TypeError, "no dtype 'datetime64"),
        (lambda ops: ops.AddV2(sample(2), np.int8([1])), opdock.InvalidArgumentError, "int8"),
        (lambda ops: ops.RmsNorm(sample(2), sample(2), epsilom=1), ValueError, "epsilon"),
        (lambda ops: ops.RmsNorm(sample(2), sample(2), epsilon="a"), TypeError, "'epsilon'"),
        (lambda ops: ops.Echo(sample(2), count=2**70), ValueError, "Echo: attribute 'count'"),
        (lambda ops: ops.Echo(sample(2), count=1.5), TypeError, "Echo: attribute 'count'"),
        (lambda ops: ops.Echo(sample(2), flag=2), TypeError, "must be a bool"),
        (lambda ops: ops.Echo(sample(2), kind="float8"), TypeError, "no dtype 'float8'"),
        (lambda ops: ops.Join(words="abc"), TypeError, "must be a sequence"),
        (lambda ops: ops.Pack(sample(2)), TypeError, "must be a list of tensors"),
        (lambda ops: ops.Length("a"), opdock.NotFoundError, "no kernel"),
        (lambda ops: ops.Fill([2**20] * 3, 0.0), opdock.ResourceExhaustedError, "Fill"),
    ],
)
def test_mistakes_are_named(ctx, call, error, message):
    with pytest.raises(error, match=message):
        call(ctx.ops)


def test_an_error_has_its_code(ctx):
    with pytest.raises(opdock.OutOfRangeError) as caught:
        ctx.ops.Taps(np.float32([[np.nan]]), offsets=[0], weights=[1])
    assert caught.value.code == "OUT_OF_RANGE"
    assert not hasattr(ctx.ops, "AddV3")


def test_a_stateful_op_does_not_keep_the_callers_array(ctx):
    x = np.float32([5])
    ctx.ops.Delay(x)
    x[0] = 6
    assert ctx.ops.Delay(x).tolist() == [5]


def test_a_list_of_strings_crosses(ctx):
    assert text_of(ctx.ops.Join(words=["a", b"b"])) == "<a><b>"


def test_options_reach_the_core():
    with pytest.raises(opdock.ResourceExhaustedError, match="budget"):
        opdock.Context(memory_budget=2**16).ops.Fill([2**20], 0.0)
    assert not hasattr(opdock.Context(discover=False).ops, "AddV2")
    with pytest.raises(opdock.Error, match="not allowed|allow"):
        opdock.Context(allowed_files=[TAPS]).load_plugin(RMS_NORM)
    with pytest.raises(opdock.NotFoundError, match="abacus"):
        opdock.Context(device="abacus")
    with pytest.raises(TypeError, match="list of paths"):
        opdock.Context(plugins=str(TAPS))


def test_a_plugin_is_loaded_reloaded_and_unloaded(ctx, tmp_path):
    path = compile_plugin(constant_plugin(1), tmp_path / "answer.so")
    ctx.load_plugin(path)
    answer = ctx.ops.Answer
    assert answer([0.0]).tolist() == [1]
    compile_plugin(constant_plugin(2), path)
    ctx.reload_plugin("answer")
    assert answer([0.0]).tolist() == [2]
    path.write_bytes(b"broken")
    with pytest.raises(opdock.Error, match="answer.so"):
        ctx.reload_plugin(path)
    assert answer([0.0]).tolist() == [2]
    compile_plugin(constant_plugin(3), path)
    ctx.unload_plugin(path)
    assert not hasattr(ctx.ops, "Answer")
    assert (str(path), "unloaded") in [(each.path, each.state) for each in ctx.plugins()]


def test_a_result_outlives_its_context_and_plugin(tmp_path):
    x, gamma = sample(3, 8), sample(8)
    with opdock.Context() as ctx:
        ctx.load_plugin(shutil.copy(RMS_NORM, tmp_path))
        op = ctx.ops.RmsNorm
        tensor, array = op(x, gamma), np.from_dlpack(op(x, gamma))
        ctx.unload_plugin("rms_norm")
    with pytest.raises(opdock.FailedPreconditionError, match="the context is closed"):
        op(x, gamma)
    del ctx, op
    gc.collect()
    assert_close(tensor, rms_norm(x, gamma))
    assert_close(array, rms_norm(x, gamma))


def test_other_threads_run_during_a_call_and_may_close_the_context(ctx):
    mailbox = np.zeros(1, np.int32)

    def answer():
        while not mailbox[0]:
            time.sleep(0.001)
        ctx.close()
        mailbox[0] = 2

    threading.Thread(target=answer, daemon=True).start()
    assert ctx.ops.Await(mailbox).tolist() == [2]


def test_a_million_calls_leave_memory_flat(ctx):
    x, array = ctx.tensor(sample(2, 4)), sample(2, 4)
    assert growth_in_bytes(lambda: ctx.ops.AddV2(x, array), 1_000_000) < 2**20


def test_the_other_paths_leave_memory_flat(ctx):
    x = sample(2, 4)

    def work():
        np.from_dlpack(ctx.ops.Taps(x, offsets=[0], weights=[1.0])[0]), ctx.tensor(x).__dlpack__()
        np.asarray(ctx.ops.Pack([x, x]))
        try:
            ctx.ops.AddV2(x, x.T)
        except opdock.InvalidArgumentError:
            return

    assert growth_in_bytes(work, 10_000) < 2**18
