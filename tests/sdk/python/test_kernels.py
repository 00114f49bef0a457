"""Ops and kernels that are written in Python."""

import gc
import weakref

import numpy as np
import pytest
from support import assert_close, sample

import opdock


@pytest.fixture
def scale(ctx):
    signature = "(x: T; T: floating, factor: float = 2) -> (y: T)"
    ctx.define_op("Scale", signature, shape=lambda x: x, doc="Multiplies.")
    return ctx.kernel("Scale")


def test_the_constructor_runs_once_for_each_set_of_attributes(ctx, scale):
    made = []

    @scale
    class Scale:
        def __init__(self, factor, T):
            made.append((factor, T))
            self.factor = factor

        def __call__(self, x):
            assert not x.flags.writeable
            return x * self.factor

    for factor in (2, 3, 2, 3):
        assert_close(ctx.ops.Scale(sample(3, 2).T, factor=factor), sample(3, 2).T * factor)
    assert made == [(2, "float32"), (3, "float32")]
    assert ctx.ops.Scale.infer(opdock.Spec("float64", (None, 2))) == ("float64", (None, 2))


def test_a_kernel_can_override_a_plugin_and_decline(ctx):
    @ctx.kernel("LeakyRelu", constraints="T: float32")
    class Steep:
        def __init__(self, alpha):
            if alpha < 1:
                raise NotImplementedError("too gentle")

        def __call__(self, features):
            return np.full_like(features, 7)

    assert ctx.ops.LeakyRelu([-2.0], alpha=3).tolist() == [7]
    assert ctx.ops.LeakyRelu([-2.0], alpha=0.5).tolist() == [-1]


def test_an_attribute_that_is_a_keyword_takes_an_underscore(ctx):
    ctx.define_op("Decay", "(x: float32; lambda: float = 2) -> (y: float32)", shape=lambda x: x)
    ctx.kernel("Decay")(lambda lambda_: lambda x: x * lambda_)
    assert ctx.ops.Decay(np.float32([1, 2]), lambda_=3).tolist() == [3, 6]
    assert ctx.ops.Decay([1, 2], lambda_=3).tolist() == [3, 6]


def test_lists_and_several_outputs(ctx):
    signature = "(xs: N * int32; N: int) -> (total: int32, doubled: N * int32)"
    ctx.define_op("Tally", signature, shape=lambda xs: ((), xs))

    @ctx.kernel("Tally")
    class Tally:
        def __call__(self, xs):
            return int(np.concatenate(xs).sum()), [ctx.ops.AddV2(x, x) for x in xs]

    total, doubled = ctx.ops.Tally([[1, 2], [3]])
    assert (total.tolist(), [x.tolist() for x in doubled]) == (6, [[2, 4], [6]])


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (ValueError("odd"), opdock.InvalidArgumentError),
        (opdock.DataLossError("odd"), opdock.DataLossError),
        (ZeroDivisionError("odd"), opdock.UnknownError),
    ],
)
@pytest.mark.parametrize("method", ["__init__", "__call__"])
def test_an_exception_becomes_a_status(ctx, scale, method, raised, seen):
    def fail(self, *inputs):
        raise raised

    scale(type("Failing", (), {method: fail}))
    with pytest.raises(seen, match="Scale: .*odd") as caught:
        ctx.ops.Scale([1.0])
    assert caught.value.__cause__ is raised


def test_ctrl_c_in_a_kernel_stays_an_interrupt(ctx, scale):
    @scale
    class Interrupted:
        def __call__(self, x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ctx.ops.Scale([1.0])


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.float32([1, 2]), r"must be float32\[1\]"),
        (np.int8([1]), "gave int8"),
        (None, "NoneType"),
    ],
)
def test_a_wrong_result_is_refused(ctx, scale, result, message):
    scale(lambda: lambda x: result)
    with pytest.raises(opdock.InvalidArgumentError, match=message):
        ctx.ops.Scale([1.0])


def test_closing_the_context_destroys_the_kernel(ctx, scale):
    alive = weakref.WeakSet()

    @scale
    class Scale:
        def __call__(self, x):
            alive.add(self)
            return x + 1

    y = ctx.ops.Scale([1.0])
    assert len(alive) == 1
    ctx.close()
    gc.collect()
    assert (len(alive), y.tolist()) == (0, [2])


def test_a_bad_definition_is_refused(ctx):
    with pytest.raises(opdock.InvalidArgumentError, match="Odd"):
        ctx.define_op("Odd", "(x: nothing) -> ()")
    with pytest.raises(opdock.NotFoundError, match="Absent"):
        ctx.kernel("Absent")(dict)
