"""Random programs on a TensorArray or a TensorList give TensorFlow's results and status codes."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from case import Draw, dtype_named, int32
from command import SEED
from program import Program, Refusal, Value
from sampling import EVERY_DTYPE

COVERS = """
    TensorArrayV3 TensorArrayReadV3 TensorArrayWriteV3 TensorArrayGatherV3 TensorArrayScatterV3
    TensorArrayConcatV3 TensorArraySplitV3 TensorArraySizeV3 TensorArrayCloseV3 TensorArrayGradV3
    EmptyTensorList TensorListReserve TensorListFromTensor TensorListStack TensorListGetItem
    TensorListSetItem TensorListPushBack TensorListPopBack TensorListLength TensorListGather
    TensorListScatter TensorListScatterV2 TensorListScatterIntoExistingList TensorListConcat
    TensorListConcatV2 TensorListSplit TensorListResize TensorListElementShape
"""
PROGRAMS_PER_DTYPE = 8
STEPS = 12


class Container:
    """Draws arguments that mostly suit one container."""

    def __init__(self, program: Program, dtype: np.dtype) -> None:
        self.program, self.draw, self.dtype = program, program.draw, dtype
        self.shape = self.draw.integers(self.draw.pick([0, 1, 1, 2, 2]), 1, 3)

    def slip(self) -> bool:
        return self.draw.chance(0.03)

    def some_dtype(self) -> np.dtype:
        return np.dtype("f8" if self.dtype == "f4" else "f4") if self.slip() else self.dtype

    def partial(self, shape: list[int]) -> list[int] | None:
        if self.draw.chance(0.2):
            return None
        return [-1 if self.draw.chance(0.15) else size for size in shape]

    def partial_attr(self, shape: list[int]) -> list[int | None] | None:
        sizes = self.partial(shape)
        return sizes and [None if size < 0 else size for size in sizes]

    def values(self, *leading: int, skipped: int = 0, may_slip: bool = True) -> np.ndarray:
        shape = [size + (may_slip and self.slip()) for size in self.shape[skipped:]]
        return self.draw.moderate(self.some_dtype(), [*leading, *shape])

    def lengths(self, count: int, may_slip: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """With the value that they split."""
        lengths = [self.shape[0] if self.shape else 1] * count
        if self.draw.chance(0.3):
            lengths = self.draw.integers(count, 0, 3)
        value = self.values(sum(lengths) + self.slip(), skipped=1, may_slip=may_slip)
        return np.array(lengths, np.int64), value


class Array(Container):
    def start(self) -> None:
        draw = self.draw
        self.size, self.is_gradient, self.was_split = draw.integer(0, 7), False, False
        self.written: set[int] = set()
        self.read: set[int] = set()
        flags = ("dynamic_size", "clear_after_read", "identical_element_shapes")
        attrs = {flag: draw.chance() for flag in flags if draw.chance(0.8)}
        self.is_dynamic = attrs.get("dynamic_size", False)
        self.handle, self.flow = self.program.do(
            "TensorArrayV3",
            [int32(-1 if self.slip() else self.size)],
            dtype=self.dtype,
            element_shape=self.partial_attr(self.shape),
            **attrs,
        )

    def on_array(self, op: str, *inputs: np.ndarray, **attrs: object) -> list[Value]:
        return self.program.do(f"TensorArray{op}V3", [self.handle, *inputs, self.flow], **attrs)

    def indices(self, likely: set[int], count: int) -> list[int]:
        if self.draw.chance(0.1):
            return self.draw.integers(count, -1, self.size + 1)
        return [int(index) for index in self.draw.rng.permutation(sorted(likely))[:count]]

    def writable(self, count: int) -> list[int]:
        taken = self.read | (set() if self.is_gradient else self.written)
        indices = self.indices(set(range(self.size + 2 * self.is_dynamic)) - taken, count)
        self.written.update(indices)
        self.size = max([self.size, *(index + 1 for index in indices)])
        return indices

    def readable(self, count: int) -> list[int]:
        likely = set(range(self.size)) if self.draw.chance(0.3) else self.written
        indices = self.indices(likely - self.read, count)
        self.read.update(indices)
        return indices

    def step(self) -> None:
        draw, expect = self.draw, self.program.expect
        action = draw.pick(
            [
                "write",
                "write",
                "scatter",
                "read",
                "read",
                "gather",
                "size",
                "split",
                "concat",
                "grad",
            ]
        )
        if action == "write":
            for index in self.writable(1):
                self.on_array("Write", int32(index), self.values())
        elif action == "scatter":
            indices = self.writable(draw.integer(0, 4))
            self.on_array("Scatter", int32(indices), self.values(len(indices) + self.slip()))
        elif action == "read":
            for index in self.readable(1):
                expect(*self.on_array("Read", int32(index), dtype=self.some_dtype()))
        elif action == "gather":
            indices, shape = self.readable(draw.integer(0, 3)), self.partial_attr(self.shape)
            expect(*self.on_array("Gather", int32(indices), dtype=self.dtype, element_shape=shape))
        elif action == "split" and (not self.written or self.slip()):
            lengths, value = self.lengths(self.size + self.slip())
            self.on_array("Split", value, lengths)
            self.written.update(range(self.size))
            self.was_split |= not self.is_gradient
        # TensorFlow cannot concatenate the gradient of an array that was never split.
        elif action == "concat" and (self.was_split or not self.is_gradient):
            if not self.read or draw.chance(0.2):
                shape = self.partial_attr(self.shape[1:])
                expect(*self.on_array("Concat", dtype=self.dtype, element_shape_except0=shape))
                self.read.update(range(self.size))
        # It has no sums of bools or strings.
        elif (
            action == "grad"
            and self.dtype.kind not in "bO"
            and (not self.is_gradient or self.slip())
        ):
            self.handle, self.flow = self.on_array("Grad", source=f"s{len(self.program.steps)}")
            self.is_gradient, self.is_dynamic, self.read = True, False, set()
        elif draw.chance(0.06):
            self.program.do("TensorArrayCloseV3", [self.handle])
            self.on_array("Size")
        else:
            expect(*self.on_array("Size"))


class List(Container):
    is_ragged = False

    def shape_input(self, dtype: str = "i4") -> np.ndarray:
        sizes = self.partial(self.shape)
        if sizes and self.is_ragged:
            sizes[0] = -1
        return np.array(-1 if sizes is None else sizes, dtype)

    def start(self) -> None:
        draw, count = self.draw, self.draw.integer(0, 5)
        shape, do = self.shape_input(draw.pick(["i4", "i8"])), self.program.do
        indices = int32(draw.integers(count, -self.slip(), 5))
        may_slip = bool((shape >= 0).all())
        kind = draw.pick(["Empty", "Reserve", "FromTensor", "Scatter", "ScatterV2", "Split"])
        if kind == "Empty":
            most = int32(draw.pick([-1, -1, 1]))
            made = do("EmptyTensorList", [shape, most], element_dtype=self.dtype)
        elif kind == "Reserve":
            size = int32(count - 6 * self.slip())
            made = do("TensorListReserve", [shape, size], element_dtype=self.dtype)
        elif kind == "FromTensor":
            made = do("TensorListFromTensor", [self.values(count, may_slip=may_slip), shape])
        elif kind == "Split":
            lengths, value = self.lengths(count, may_slip)
            self.shape = self.shape or [1]
            self.is_ragged = True
            # TensorFlow does not check that the elements have a first axis that is stated.
            if shape.ndim and shape.size:
                shape[0] = -1
            made = do("TensorListSplit", [value, shape, lengths])
        else:
            size = [int32(draw.pick([-1, 4, 6, 8]))] * (kind == "ScatterV2")
            value = self.values(count + self.slip(), may_slip=may_slip)
            made = do(f"TensorList{kind}", [value, indices, shape, *size])
        self.versions = made

    def step(self) -> None:
        """Mostly on the newest value, but old ones must be as they were."""
        draw, program = self.draw, self.program
        handle = self.versions[-1] if draw.chance(0.7) else draw.pick(self.versions)
        (length,) = program.do("TensorListLength", [handle])
        program.expect(length)
        size = int(length.theirs)

        def index() -> int:
            return draw.pick([-1, size]) if self.slip() or not size else draw.integer(0, size - 1)

        def change(op: str, *inputs: np.ndarray, **attrs: object) -> None:
            changed, *rest = program.do(f"TensorList{op}", [handle, *inputs], **attrs)
            self.versions.append(changed)
            program.expect(*rest)

        def read(op: str, *inputs: np.ndarray, **attrs: object) -> None:
            attrs["element_dtype"] = self.some_dtype()
            program.expect(*program.do(f"TensorList{op}", [handle, *inputs], **attrs))

        action = draw.pick(
            [
                "push",
                "set",
                "grow",
                "pop",
                "get",
                "gather",
                "stack",
                "concat",
                "scatter",
                "resize",
                "shape",
            ]
        )
        if action == "push" or (not size and draw.chance(0.7)):
            change("PushBack", self.values(may_slip=self.is_whole(handle)))
        elif action in ("set", "grow"):
            place = int32(draw.integer(0, size + 2) if action == "grow" else index())
            item = self.values(may_slip=self.is_whole(handle))
            change("SetItem", place, item, resize_if_index_out_of_bounds=action == "grow")
        elif action == "pop":
            change("PopBack", self.shape_input(), element_dtype=self.some_dtype())
        elif action == "get":
            read("GetItem", int32(index()), self.shape_input())
        elif action == "gather":
            read("Gather", int32([index() for _ in range(draw.integer(0, 4))]), self.shape_input())
        elif action == "stack":
            read("Stack", self.shape_input(), num_elements=draw.pick([-1, size + self.slip()]))
        elif action == "concat" and self.shape:
            if draw.chance(0.3) and self.is_full(handle):
                read("Concat", element_shape=[None, *self.shape[1:]])
            else:
                leading = np.array(draw.integers(draw.pick([0, size]), 0, 3), np.int64)
                read("ConcatV2", int32([-1, *self.shape[1:]]), leading)
        # TensorFlow may crash after a wrong shape, a negative index, or a gap past the end.
        elif action == "scatter":
            indices = int32([size + 1, size] * draw.chance() + draw.integers(2, 0, size))
            change("ScatterIntoExistingList", self.values(len(indices), may_slip=False), indices)
        elif action == "resize":
            change("Resize", int32(-1 if self.slip() else draw.integer(0, 6)))
        else:
            dtype = np.dtype(draw.pick(["i4", "i8"]))
            program.expect(*program.do("TensorListElementShape", [handle], shape_type=dtype))

    def is_whole(self, handle: Value) -> bool:
        """Whether the list refuses an element of another shape.

        If it took one, TensorFlow would return it under an element_shape input that it contradicts,
        where opdock holds the op to its inferred shape.
        """
        shape = tf.raw_ops.TensorListElementShape(input_handle=handle.theirs, shape_type=tf.int32)
        return bool((shape.numpy() >= 0).all())

    def is_full(self, handle: Value) -> bool:
        """Whether every element is set. If not, TensorListConcat ignores the list's own shape."""
        try:
            tf.raw_ops.TensorListConcat(
                input_handle=handle.theirs,
                element_dtype=self.dtype,
                element_shape=[None, *self.shape[1:]],
            )
        except tf.errors.InvalidArgumentError:
            return False
        return True


def run_program(folder: Path, draw: Draw, kind: type[Array | List], dtype: np.dtype) -> Program:
    """Checks the steps that TensorFlow accepts, and then the one that it refuses, if any."""
    program = Program(folder, draw)
    container = kind(program, dtype)
    try:
        container.start()
        for _ in range(STEPS):
            container.step()
    except Refusal as refusal:
        # An unwritten string reads as "" in opdock, where TensorFlow has no zero for the dtype.
        if "TensorSetZero type not supported" not in str(refusal):
            program.check(refusal)
        program.forget_last()
    program.check()
    return program


@pytest.mark.parametrize("kind", [Array, List])
def test_programs_match(kind: type[Array | List], tmp_path: Path) -> None:
    accepted: set[str] = set()
    for dtype in EVERY_DTYPE:
        for number in range(PROGRAMS_PER_DTYPE):
            draw = Draw(SEED, f"{kind.__name__} {dtype} {number}")
            program = run_program(tmp_path, draw, kind, dtype_named(dtype))
            accepted.update(node.op for node in program.graph.node)
    assert {op for op in COVERS.split() if kind.__name__ in op} <= accepted
