"""Writes a network for TensorFlow and opdock, in two styles.

Frozen is a GraphDef of constants, with batch norm and padding folded in and a fixed batch. Exported
is a SavedModel of variables, with batch norm and padding as nodes of their own, an open batch size,
and reshapes that are computed from it. Both spell out layer norm, GELU and attention.
"""

import tensorflow as tf
from networks import EPSILON, fold_batch_norm

v1 = tf.compat.v1


class TensorFlowWriter:
    def __init__(self, is_frozen):
        self.is_frozen = is_frozen
        self.initial_values = {}

    def weight(self, array):
        if self.is_frozen:
            return tf.constant(array)
        initial = v1.placeholder(tf.float32, array.shape)
        self.initial_values[initial] = array
        return tf.Variable(initial)

    def placeholder(self, batch, shape):
        self.input = v1.placeholder(tf.float32, [batch if self.is_frozen else None, *shape], "x")
        return self.input

    def images(self, batch):
        return self.placeholder(batch, [224, 224, 3])

    def tokens(self, batch, count, width):
        return self.placeholder(batch, [count, width])

    def conv(self, x, kernel, stride, pads, depthwise, norm):
        padding = [[0, 0], list(pads), list(pads), [0, 0]]
        if stride == 1 or not any(pads) or (self.is_frozen and pads[0] < pads[1]):
            padding = "SAME"
        elif not self.is_frozen:
            x, padding = tf.pad(x, padding), "VALID"
        if self.is_frozen:
            kernel, bias = fold_batch_norm(kernel, depthwise, norm)
        convolve = v1.nn.depthwise_conv2d_native if depthwise else tf.nn.conv2d
        x = convolve(x, self.weight(kernel), [1, stride, stride, 1], padding)
        if self.is_frozen:
            return tf.nn.bias_add(x, bias)
        terms = map(self.weight, norm)
        return v1.nn.fused_batch_norm(x, *terms, epsilon=EPSILON, is_training=False)[0]

    def activate(self, x, op):
        return getattr(tf.raw_ops, op)(features=x)

    def add(self, x, y):
        return x + y

    def max_pool(self, x):
        return tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")

    def classify(self, x, kernel, bias):
        pooled = tf.reduce_mean(x, [1, 2])
        return tf.nn.softmax(tf.nn.bias_add(pooled @ self.weight(kernel), self.weight(bias)))

    def dense(self, x, kernel, bias):
        return tf.nn.bias_add(tf.tensordot(x, self.weight(kernel), 1), self.weight(bias))

    def layer_norm(self, x, scale, offset):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        offset, scale = self.weight(offset), self.weight(scale)
        return tf.nn.batch_normalization(x, mean, variance, offset, scale, EPSILON)

    def gelu(self, x):
        return 0.5 * x * (1 + tf.math.erf(x / 2**0.5))

    def attend(self, query, key, value, tokens, heads, size):
        batch = tf.shape(query)[0]
        query, key, value = (
            tf.transpose(tf.reshape(x, [batch, tokens, heads, size]), [0, 2, 1, 3])
            for x in (query, key, value)
        )
        weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * size**-0.5)
        return tf.reshape(
            tf.transpose(weights @ value, [0, 2, 1, 3]), [batch, tokens, heads * size]
        )


def write(network, batch, is_frozen, path, config):
    """Saves the model, whose ends are x and y, and returns a session that has it."""
    writer = TensorFlowWriter(is_frozen)
    with tf.Graph().as_default() as graph:
        output = tf.identity(network(writer, batch), "y")
        session = v1.Session(graph=graph, config=config)
        if is_frozen:
            path.write_bytes(graph.as_graph_def().SerializeToString())
        else:
            session.run(v1.global_variables_initializer(), writer.initial_values)
            v1.saved_model.simple_save(session, str(path), {"x": writer.input}, {"y": output})
    return session
