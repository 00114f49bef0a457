"""Writes a network of networks.py as a GraphDef, with nothing but NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from networks import EPSILON, fold_batch_norm

DTYPES = {"float32": 1, "int32": 3, "bfloat16": 14}


def varint(number: int) -> bytes:
    number %= 1 << 64
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def field(number: int, value: int | float | bytes) -> bytes:
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number << 3 | 5) + np.float32(value).tobytes()
    return varint(number << 3) + varint(value)


def shape_proto(shape: Sequence[int]) -> bytes:
    return b"".join(field(2, field(1, size)) for size in shape)


def attr_value(value: Any) -> bytes:
    """Bytes are an AttrValue already, and the name of a dtype stands for that dtype."""
    if isinstance(value, list):
        return field(1, b"".join(field(3, each) for each in value))
    if isinstance(value, str):
        return field(6, DTYPES[value]) if value in DTYPES else field(2, value.encode())
    return field(4, value) if isinstance(value, float) else bytes(value)


class GraphWriter:
    """The graph's ends are x and y, in float32. Between them it computes in `dtype`."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.nodes: list[bytes] = []
        self.input_shape: list[int] = []

    def node(self, op: str, *inputs: Any, name: str = "", **attrs: Any) -> str:
        """An input that is not a node's name becomes a constant."""
        sources = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in inputs]
        name = name or f"n{len(self.nodes)}"
        parts = [field(1, name.encode()), field(2, op.encode())]
        parts += [field(3, source.encode()) for source in sources]
        parts += [
            field(5, field(1, k.encode()) + field(2, attr_value(v))) for k, v in attrs.items()
        ]
        self.nodes.append(field(1, b"".join(parts)))
        return name

    def constant(self, array: Any) -> str:
        dtype = "float32" if array.dtype.kind == "f" else "int32"
        content = field(4, array.astype(dtype).tobytes())
        tensor = field(1, DTYPES[dtype]) + field(2, shape_proto(array.shape)) + content
        name = self.node("Const", dtype=dtype, value=field(8, tensor))
        return self.cast(name) if dtype == "float32" else name

    def cast(self, x: str) -> str:
        return x if self.dtype == "float32" else self.node("Cast", x, DstT=self.dtype)

    def placeholder(self, *shape: int) -> str:
        self.input_shape = list(shape)
        return self.cast(
            self.node("Placeholder", name="x", dtype="float32", shape=field(7, shape_proto(shape)))
        )

    def images(self, batch: int, side: int = 224) -> str:
        return self.placeholder(batch, side, side, 3)

    def tokens(self, batch: int, count: int, width: int) -> str:
        return self.placeholder(batch, count, width)

    def conv(
        self, x: str, kernel: Any, stride: int, pads: Sequence[int], depthwise: bool, norm: Any
    ) -> str:
        kernel, bias = fold_batch_norm(kernel, depthwise, norm)
        op = "DepthwiseConv2dNative" if depthwise else "Conv2D"
        window = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads, *pads, 0, 0]}
        return self.node(
            "BiasAdd", self.node(op, x, kernel, strides=[1, stride, stride, 1], **window), bias
        )

    def activate(self, x: str, op: str) -> str:
        return self.node(op, x)

    def add(self, x: str, y: str) -> str:
        return self.node("AddV2", x, y)

    def max_pool(self, x: str) -> str:
        window = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 1, 1, 1, 0, 0]}
        return self.node("MaxPool", x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], **window)

    def classify(self, x: str, kernel: Any, bias: Any) -> str:
        logits = self.node("MatMul", self.node("Mean", x, [1, 2]), kernel)
        return self.node("Softmax", self.node("BiasAdd", logits, bias))

    def dense(self, x: str, kernel: Any, bias: Any) -> str:
        return self.node("BiasAdd", self.node("BatchMatMulV2", x, kernel), bias)

    def layer_norm(self, x: str, scale: Any, offset: Any) -> str:
        return self.node("std.LayerNorm", x, scale, offset, epsilon=EPSILON)

    def gelu(self, x: str) -> str:
        return self.node("std.Gelu", x)

    def attend(self, query: str, key: str, value: str, tokens: int, heads: int, size: int) -> str:
        order = [0, 2, 1, 3]
        operands = (
            self.node("Transpose", self.node("Reshape", x, [-1, tokens, heads, size]), order)
            for x in (query, key, value)
        )
        joined = self.node("Transpose", self.node("std.Attention", *operands), order)
        return self.node("Reshape", joined, [-1, tokens, heads * size])


def write(network: Callable[[Any, int], str], batch: int, dtype: str) -> tuple[bytes, list[int]]:
    """The GraphDef, and the shape of its input."""
    writer = GraphWriter(dtype)
    writer.node("Cast", network(writer, batch), name="y", DstT="float32")
    return b"".join(writer.nodes), writer.input_shape
