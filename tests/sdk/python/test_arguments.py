"""Mutable, optional and scalar inputs, shapes in signatures, and the narrow dtypes."""

import inspect

import ml_dtypes
import numpy as np
import pytest
from support import ARGUMENTS, NARROW_DTYPES, address_of, run_python

import opdock


@pytest.fixture
def ops():
    with opdock.Context(plugins=[ARGUMENTS]) as context:
        yield context.ops


def misaligned(dtype):
    return np.zeros(17, np.uint8)[1:].view(dtype).reshape(2, 2)


@pytest.mark.parametrize(
    "cache",
    [
        np.zeros((2, 2), np.float32),
        np.zeros((2, 4), np.float64)[::-1, ::2],
        np.zeros((2, 2), ">f4"),
        misaligned(np.float32),
        np.zeros((2, 2), ml_dtypes.bfloat16),
        np.zeros((2, 2), ml_dtypes.float8_e4m3fn).T,
        np.zeros((2, 2), ml_dtypes.float4_e2m1fn),
    ],
)
def test_a_write_reaches_the_callers_array(ops, cache):
    assert ops.Append(cache, np.array([[1, 2]], cache.dtype), 1) is None
    assert cache.astype(float).tolist() == [[0, 0], [1, 2]]


def test_the_kernel_gets_the_arrays_own_memory(ops):
    a, b = np.zeros(3, np.float32), np.ones(2, np.float32)
    for place in (ops.Bump(a, b), ops.Bump(b=b, a=a)):
        assert address_of(place) == a.ctypes.data
    assert (a.tolist(), b.tolist()) == ([2, 2, 2], [3, 3])


def test_what_cannot_be_written_is_refused(ops):
    other = np.zeros(1, np.float32)
    for frozen in (np.zeros(2, np.float32), np.zeros(2, ">f4"), np.float32(1)):
        if frozen.ndim:
            frozen.flags.writeable = False
        with pytest.raises(opdock.InvalidArgumentError, match="read-only"):
            ops.Bump(frozen, other)
    for value in ([1.0], 1.0):
        with pytest.raises(TypeError, match="cannot be written in place"):
            ops.Bump(value, other)
    assert other[0] == 0


def test_two_written_inputs_must_be_apart(ops):
    for array in (np.zeros(2, np.float32), np.zeros(2, ">f4")):
        with pytest.raises(opdock.InvalidArgumentError, match=r"shares? memory"):
            ops.Bump(array, array)


def test_a_variable_is_not_written_through_its_value(ops):
    handle = ops.VarHandleOp(dtype="float32", shape=(1,), shared_name="v")
    value = ops.Identity([1.0])
    ops.AssignVariableOp(handle, value)
    for shared in (value, ops.ReadVariableOp(handle, dtype="float32")):
        with pytest.raises(opdock.InvalidArgumentError, match="pass a copy"):
            ops.Bump(shared, np.zeros(1, np.float32))


def test_an_optional_input_is_none(ops):
    x, bias = np.float32([1, 2]), np.float32([10, 20])
    assert ops.Affine(x, bias, 2).tolist() == [12, 24]
    assert ops.Affine(x, None, 2).tolist() == ops.Affine(x, scale=2).tolist() == [2, 4]
    assert ops.Affine.infer(opdock.Spec("float32", (None, 2)), None, 2) == ("float32", (None, 2))
    with pytest.raises(TypeError, match="needs the input 'x'"):
        ops.Affine(None, bias, 2)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8", "int64"])
def test_a_number_becomes_what_numpy_makes_of_it(ops, dtype):
    zero = np.zeros((), dtype)
    floats = [0.1, 1 + 2**-11 + 2**-40, -0.0, 1e-8, float("inf")] if "float" in dtype else [3.0]
    for number in [True, 0, 127, *floats]:
        assert ops.AddV2(zero, number).tolist() == np.array(number, dtype).tolist()
    for number in [] if "float" in dtype else [0.5, 2**63, -(2**63) - 1]:
        with pytest.raises(TypeError, match="does not fit"):
            ops.AddV2(zero, number)


@pytest.mark.parametrize("name", NARROW_DTYPES)
def test_cast_agrees_with_ml_dtypes(ops, name):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(2**16, dtype=np.uint16).view(ml_dtypes.bfloat16).astype(np.float32)
    x = x[~np.isnan(x) & ((x == 0) | (abs(x) >= 2.0**-126))]
    if "int" in name:
        x = np.arange(ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max, 0.25, np.float32)
    with np.errstate(all="ignore"):
        want = x.astype(dtype)
    narrow = ops.Cast(x, DstT=dtype)
    assert narrow.numpy().dtype == dtype
    np.testing.assert_array_equal(narrow.numpy().astype(np.float32), want.astype(np.float32))
    np.testing.assert_array_equal(ops.Cast(want, DstT="float32"), want.astype(np.float32))


@pytest.mark.parametrize("name", NARROW_DTYPES)
@pytest.mark.parametrize("shape", [(3,), (2, 2)])
def test_narrow_tensors_pass_through_dlpack(ops, name, shape):
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    x = np.resize(np.float32([1, 2, 4]), shape)
    assert ops.Cast(Foreign(ops.Cast(x, DstT=name)), DstT="float32").tolist() == x.tolist()


def test_a_python_kernel_has_the_same_arguments():
    ctx = opdock.Context()
    ctx.define_op(
        "Accumulate", "(total: mut T[n], x: optional T[n]; T: floating) -> (twice: T[2 * n])"
    )

    @ctx.kernel("Accumulate")
    class Accumulate:
        def __call__(self, total, x):
            total += 1 if x is None else x
            return np.tile(total, 2)

    total = np.zeros(2, ml_dtypes.bfloat16)
    assert ctx.ops.Accumulate(total).tolist() == [1, 1, 1, 1]
    ctx.ops.Accumulate(total, total)
    assert total.tolist() == [2, 2]
    assert ctx.ops.Accumulate.infer(total).shape == (4,)
    assert str(inspect.signature(ctx.ops.Accumulate)) == "(total, x=None, *, T=None)"


def test_configure_comes_before_the_first_load():
    code = """if True:
        import sys, onnxruntime, opdock
        opdock.configure(map_in_place=True)
        opdock.onnxruntime.register(onnxruntime.SessionOptions(), sys.argv[1])
        print(sys.argv[1] in open("/proc/self/maps").read())
        try:
            opdock.configure(threads=1)
        except opdock.FailedPreconditionError:
            print("too late")
    """
    assert run_python(code, ARGUMENTS).split("\n")[:2] == ["True", "too late"]
