"""The benchmark networks, with seeded random weights, in terms of a writer's layers."""

import numpy as np

WIDTH, HEADS, LAYERS, TOKENS = 384, 12, 6, 128


class Weights:
    """Scaled so that activations keep their size from layer to layer."""

    def __init__(self):
        self.random = np.random.default_rng(1)

    def normal(self, shape, deviation):
        return (self.random.standard_normal(shape) * deviation).astype(np.float32)

    def around_one(self, count):
        return self.random.uniform(0.8, 1.2, count).astype(np.float32)

    def batch_norm(self, count, gain=1.0):
        """Scale, offset, mean and variance."""
        shifts = self.normal([2, count], 0.1)
        return gain * self.around_one(count), shifts[0], shifts[1], self.around_one(count)

    def dense(self, inputs, outputs):
        return self.normal([inputs, outputs], inputs**-0.5), self.normal([outputs], 0.1)


def mobilenet_v2(writer, batch):
    weights = Weights()

    def conv(x, size, inputs, outputs, stride=1, depthwise=False, activation="Relu6"):
        shape = [size, size, inputs, 1 if depthwise else outputs]
        fan_in = size * size * (1 if depthwise else inputs)
        kernel = weights.normal(shape, ((2 if activation else 0.5) / fan_in) ** 0.5)
        pads = (size // 2 - (stride == 2), size // 2)
        x = writer.conv(x, kernel, stride, pads, depthwise, weights.batch_norm(outputs))
        return writer.activate(x, activation) if activation else x

    x, channels = conv(writer.images(batch), 3, 3, 32, 2), 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    for expansion, outputs, blocks, first_stride in [*stages, (6, 160, 3, 2), (6, 320, 1, 1)]:
        for block in range(blocks):
            wide = channels * expansion
            y = conv(x, 1, channels, wide) if expansion > 1 else x
            y = conv(y, 3, wide, wide, 1 if block else first_stride, depthwise=True)
            y = conv(y, 1, wide, outputs, activation=None)
            x, channels = writer.add(x, y) if block else y, outputs
    return writer.classify(conv(x, 1, channels, 1280), *weights.dense(1280, 1000))


def resnet_50(writer, batch):
    weights = Weights()

    def conv(x, size, inputs, outputs, stride=1, gain=1.0):
        kernel = weights.normal([size, size, inputs, outputs], (2 / (size * size * inputs)) ** 0.5)
        norm = weights.batch_norm(outputs, gain)
        return writer.conv(x, kernel, stride, (size // 2, size // 2), False, norm)

    x, channels = writer.activate(conv(writer.images(batch), 7, 3, 64, 2), "Relu"), 64
    x = writer.max_pool(x)
    for narrow, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = 1 if block else first_stride
            shortcut = x if block else conv(x, 1, channels, 4 * narrow, stride, gain=0.7)
            y = writer.activate(conv(x, 1, channels, narrow), "Relu")
            y = writer.activate(conv(y, 3, narrow, narrow, stride), "Relu")
            y = conv(y, 1, narrow, 4 * narrow, gain=0.2)
            x, channels = writer.activate(writer.add(shortcut, y), "Relu"), 4 * narrow
    return writer.classify(x, *weights.dense(2048, 1000))


def transformer(writer, batch):
    weights = Weights()

    def dense(x, inputs, outputs):
        return writer.dense(x, *weights.dense(inputs, outputs))

    def normalize(x):
        return writer.layer_norm(x, weights.around_one(WIDTH), weights.normal([WIDTH], 0.1))

    x = writer.tokens(batch, TOKENS, WIDTH)
    for _ in range(LAYERS):
        query, key, value = (dense(x, WIDTH, WIDTH) for _ in range(3))
        attended = writer.attend(query, key, value, TOKENS, HEADS, WIDTH // HEADS)
        x = normalize(writer.add(dense(attended, WIDTH, WIDTH), x))
        hidden = writer.gelu(dense(x, WIDTH, 4 * WIDTH))
        x = normalize(writer.add(dense(hidden, 4 * WIDTH, WIDTH), x))
    return x


# For each: its function, and the shape of one sample as TensorFlow takes it.
NETWORKS = {
    "MobileNetV2": (mobilenet_v2, [224, 224, 3]),
    "ResNet-50": (resnet_50, [224, 224, 3]),
    "Transformer": (transformer, [TOKENS, WIDTH]),
}
EPSILON = 1e-3


def fold_batch_norm(kernel, depthwise, norm):
    """The kernel and the bias that have the same effect."""
    scale, offset, mean, variance = norm
    factor = scale / np.sqrt(variance + np.float32(EPSILON))
    return kernel * (factor[:, None] if depthwise else factor), offset - mean * factor
