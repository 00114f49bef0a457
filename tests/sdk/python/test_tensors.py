"""Tensors that cross by DLPack and by the buffer protocol, and devices."""

import ctypes
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
from support import address_of, assert_close, run, sample

import opdock

DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
VIEWS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[1], (3, 6)),
    "scalar": lambda x: x[1, 2, ...],
}


class OnlyDlpack:
    """Hides an array's buffer."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDlpack(OnlyDlpack):
    """Knows nothing of version 1.0."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack, OldDlpack])
def test_every_dtype_crosses_both_ways_with_no_copy(ctx, wrap):
    for dtype in DTYPES:
        x = np.arange(6).reshape(2, 3).astype(dtype)
        tensor = ctx.tensor(wrap(x))
        assert (tensor.dtype, tensor.shape, tensor.device) == (dtype, (2, 3), "cpu")
        for back in (np.from_dlpack(tensor), np.asarray(tensor), tensor.numpy()):
            assert (back.dtype, back.ctypes.data) == (x.dtype, x.ctypes.data)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
@pytest.mark.parametrize("view", VIEWS)
def test_strided_arrays(ctx, wrap, view):
    x = VIEWS[view](sample(4, 6))
    assert address_of(ctx.ops.Locate(wrap(x))) == x.ctypes.data
    assert_close(ctx.ops.Neg(wrap(x)), -x)
    assert_close(np.from_dlpack(ctx.tensor(wrap(x))), x)
    assert_close(ctx.tensor(wrap(x)), x)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_read_only_memory_stays_so(ctx, wrap):
    x = sample(6)
    x.flags.writeable = False
    view = ctx.ops.Reshape(wrap(x), [2, 3])
    assert view.readonly
    for back in (np.from_dlpack(view), np.asarray(view)):
        assert (back.ctypes.data, back.flags.writeable) == (x.ctypes.data, False)
    assert np.from_dlpack(OldDlpack(view)).ctypes.data != x.ctypes.data
    with pytest.raises(BufferError, match="would need a copy"):
        view.__dlpack__(copy=False)
    assert np.from_dlpack(view, copy=True).ctypes.data != x.ctypes.data


def test_an_empty_tensor_crosses_with_a_null_pointer(ctx):
    tensor = ctx.tensor(OnlyDlpack(np.zeros((0, 3), np.float32)))
    assert np.from_dlpack(tensor).shape == ctx.tensor(OnlyDlpack(tensor)).shape == (0, 3)
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = tensor.__dlpack__()
    # A DLManagedTensor starts with its data pointer.
    managed = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    assert ctypes.c_void_p.from_address(managed).value is None


def test_the_cpu_has_no_streams(ctx):
    with pytest.raises(ValueError, match="2 is not a stream of the CPU"):
        ctx.tensor([1]).__dlpack__(stream=2)


def test_arrays_that_cannot_be_shared_are_copied(ctx):
    records = np.zeros(3, [("flag", "u1"), ("value", "f4")])
    records["value"] = [1, 2, 3]
    assert ctx.ops.Neg(records["value"]).tolist() == [-1, -2, -3]
    assert ctx.ops.Neg(np.array([1, 2], ">i4")).tolist() == [-1, -2]
    half = np.array([1.5, -2], ml_dtypes.bfloat16)
    np.testing.assert_array_equal(ctx.ops.Identity(half).numpy(), half, strict=True)
    with pytest.raises(TypeError, match="no dtype 'datetime64"):
        ctx.tensor(np.zeros(2, "datetime64[s]"))


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_an_array_is_held_while_a_result_shares_it(ctx, wrap):
    x = sample(6)
    before = sys.getrefcount(x)
    view = ctx.ops.Reshape(wrap(x), [3, 2])
    assert sys.getrefcount(x) > before
    view.__dlpack__(), view.__dlpack__(max_version=(1, 0))
    del view
    assert sys.getrefcount(x) == before


def test_strings(ctx):
    tensor = ctx.ops.Identity([["é", b"a\0"]])
    assert tensor.tolist() == np.asarray(tensor).tolist() == [["é".encode(), b"a\0"]]
    with pytest.raises(BufferError, match="lacks the dtype"):
        tensor.__dlpack__()


@pytest.mark.parametrize("dtype", [str, bytes, object, np.str_, np.dtype("U5"), np.dtype("S2")])
def test_each_of_numpys_string_dtypes_is_string(ctx, dtype):
    tensor = ctx.tensor(np.array(["ab", "c"]), dtype)
    assert (tensor.dtype, tensor.tolist()) == ("string", [b"ab", b"c"])


def test_tensors_can_be_pickled_shown_and_tested(ctx):
    for value in (sample(3, 2).T, np.zeros((0, 2), np.int8), [b"a", b""]):
        tensor = ctx.tensor(value)
        again = pickle.loads(pickle.dumps(tensor))
        np.testing.assert_array_equal(again.numpy(), tensor.numpy(), strict=True)
    assert repr(ctx.tensor([1, 2], "float64")) == "<opdock.Tensor float64[2] on cpu: [1., 2.]>"
    assert ctx.ops.Less(1, 2) and not ctx.ops.Less(2, 1)


def test_an_op_runs_on_the_device_of_its_input(ctx, tmp_path):
    example = opdock.prefix() / "share/opdock/examples/toy_device/toy_device.c"
    library = opdock.prefix() / "lib/libopdock_sdk.a"
    plugin = tmp_path / "toy.so"
    run("cc", "-shared", "-fPIC", "-I", opdock.prefix() / "include", example, library, "-o", plugin)
    with opdock.Context(plugins=[plugin], device="toy") as other:
        assert "toy:0" in [device.name for device in other.devices()]
        x = other.tensor(sample(2, 3))
        y = other.ops.Reshape(other.tensor(2 * sample(2, 3).ravel()), [2, 3])
        other.synchronize()
    assert (x.device, y.device, y.cpu().device) == ("toy:0", "toy:0", "cpu")
    assert_close(y, 2 * sample(2, 3))
    assert_close(np.from_dlpack(y, device="cpu"), 2 * sample(2, 3))
    with pytest.raises(BufferError, match="toy:0"):
        y.__dlpack__()
    ctx.load_plugin(plugin)
    assert ctx.ops.Identity(y).device == "toy:0"
    assert_close(ctx.tensor(y, device="cpu"), 2 * sample(2, 3))
