"""Writes a network for ONNX Runtime in the form that suits it best.

That is NCHW, with batch norm and padding folded in, a fixed batch, and ONNX's own ops for layer
norm and GELU.
"""

import numpy as np
import onnx
from networks import EPSILON, fold_batch_norm
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 9


class OnnxWriter:
    def __init__(self):
        self.nodes, self.constants = [], []

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *inputs, **attrs):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, [f"t{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def placeholder(self, shape):
        self.input = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        return "x"

    def images(self, batch):
        return self.placeholder([batch, 3, 224, 224])

    def tokens(self, batch, count, width):
        self.batch = batch
        return self.placeholder([batch, count, width])

    def conv(self, x, kernel, stride, pads, depthwise, norm):
        kernel, bias = fold_batch_norm(kernel, depthwise, norm)
        kernel = kernel.transpose((2, 3, 0, 1) if depthwise else (3, 2, 0, 1))
        attrs = {"strides": [stride] * 2, "pads": [pads[0], pads[0], pads[1], pads[1]]}
        return self.node("Conv", x, kernel, bias, group=len(kernel) if depthwise else 1, **attrs)

    def activate(self, x, op):
        if op == "Relu":
            return self.node("Relu", x)
        return self.node("Clip", x, np.float32(0), np.float32(6))

    def add(self, x, y):
        return self.node("Add", x, y)

    def max_pool(self, x):
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def classify(self, x, kernel, bias):
        pooled = self.node("Flatten", self.node("GlobalAveragePool", x))
        return self.node("Softmax", self.node("Gemm", pooled, kernel, bias))

    def dense(self, x, kernel, bias):
        return self.node("Add", self.node("MatMul", x, kernel), bias)

    def layer_norm(self, x, scale, offset):
        return self.node("LayerNormalization", x, scale, offset, epsilon=EPSILON)

    def gelu(self, x):
        return self.node("Gelu", x)

    def attend(self, query, key, value, tokens, heads, size):
        def split(x, order):
            shape = [self.batch, tokens, heads, size]
            return self.node("Transpose", self.node("Reshape", x, shape), perm=order)

        scores = self.node("MatMul", split(query, [0, 2, 1, 3]), split(key, [0, 2, 3, 1]))
        weights = self.node("Softmax", self.node("Mul", scores, np.float32(size**-0.5)))
        mixed = self.node("MatMul", weights, split(value, [0, 2, 1, 3]))
        joined = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.node("Reshape", joined, [self.batch, tokens, heads * size])


def write(network, batch, path):
    """Saves the model, whose ends are x and y."""
    writer = OnnxWriter()
    network(writer, batch)
    writer.nodes[-1].output[0] = "y"
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(writer.nodes, "network", [writer.input], [output], writer.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)
