"""CUDA tensors that cross by DLPack, on the test driver. Each test has a process of its own."""

import ctypes
import functools
import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, run_python

import opdock

DRIVER = ROOT / "bazel-bin/tests/plugins/cuda/libcuda.so.1"
DLPACK_CUDA = 2

pytestmark = pytest.mark.skipif(
    not (opdock.prefix() / "lib/opdock/plugins/cuda.so").exists(),
    reason="it was built without CUDA",
)


def on_the_test_driver(test):
    @functools.wraps(test)
    def run_apart():
        code = f"import {__name__}; {__name__}.{test.__name__}.__wrapped__()"
        environment = os.environ | {"OPDOCK_CUDA_DRIVER": str(DRIVER)}
        run_python(code, cwd=Path(__file__).parent, env=environment)

    return run_apart


def words_of(capsule, count):
    """The start of a DLManagedTensor: the address, the device, the rank and dtype, and so on."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return (ctypes.c_int64 * count).from_address(managed)


class View:
    """Shows a CUDA tensor as `view` shows `whole`, which has the same elements. It cannot copy."""

    def __init__(self, tensor, whole, view):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self._tensor, self._offset = tensor, view.ctypes.data - whole.ctypes.data
        self._layout = np.array([view.shape, np.array(view.strides) // view.itemsize])

    def __dlpack__(self, stream):
        capsule = self._tensor.__dlpack__(stream=stream)
        words_of(capsule, 6)[3:] = [*(row.ctypes.data for row in self._layout), self._offset]
        return capsule


@on_the_test_driver
def test_strided_tensors_are_gathered_on_their_own_device():
    ctx, x = opdock.Context(), np.arange(24, dtype=np.float32).reshape(4, 6)
    for index in (0, 1):
        tensor = ctx.ops.Neg(ctx.tensor(-x, device=f"cuda:{index}"))
        assert tensor.__dlpack_device__() == (DLPACK_CUDA, index)
        for view in (x[1:3], x.T, x[::-1, 1::2], np.broadcast_to(x[2], (3, 6)), x[:0, ::2]):
            y = ctx.ops.Neg(View(tensor, x, view))
            assert (y.device, y.tolist()) == (f"cuda:{index}", (-view).tolist())


@on_the_test_driver
def test_the_result_of_a_kernel_that_failed_is_not_exported():
    ops, x = opdock.Context(device="cuda").ops, np.float32([1, 2, 3])
    bad = ops.GatherV2(x, np.int32([1, 99]), 0)
    for export in (bad.__dlpack__, bad.__dlpack__, ops.Reshape(bad, [1, 2]).__dlpack__):
        with pytest.raises(opdock.InvalidArgumentError, match="GatherV2"):
            export()
    good = ops.GatherV2(x[None], np.int32([1, 0]), 1)
    assert ops.Neg(View(good, x, x[None, :2])).tolist() == [[-2, -1]]
