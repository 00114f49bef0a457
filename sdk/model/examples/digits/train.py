"""Trains the sample model, and writes digits.pb and sample.npy beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, CC BY 4.0): 1,797 images of 8 x 8 pixels from 0 to 16.
Needs the packages in tests/frameworks/requirements.txt.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

FOLDER = Path(__file__).parent
HELD_OUT = 360


def build_network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.MaxPool2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(10),
        ]
    )


def freeze(network: keras.Model) -> bytes:
    """Writes the network out with its weights as constants, under readable names."""
    first, first_bias, second, second_bias, dense, dense_bias = network.get_weights()
    graph = tf.Graph()
    with graph.as_default():
        x = tf.compat.v1.placeholder(tf.float32, (None, 8, 8, 1), name="image")
        x = tf.multiply(x, 1 / 16, name="normalize")
        for name, filters, bias in (("layer1", first, first_bias), ("layer2", second, second_bias)):
            x = tf.nn.conv2d(x, filters, 1, "SAME", name=f"{name}/conv")
            x = tf.nn.relu(tf.nn.bias_add(x, bias, name=f"{name}/bias"), name=f"{name}/relu")
        x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID", name="pool"), (-1, 256), name="flatten")
        x = tf.nn.bias_add(tf.matmul(x, dense, name="dense/product"), dense_bias, name="dense/bias")
        tf.argmax(tf.nn.softmax(x, name="probabilities"), 1, name="digit")
    return bytes(graph.as_graph_def().SerializeToString(deterministic=True))


def main() -> None:
    keras.utils.set_random_seed(0)
    pixels, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    images, labels = pixels[order].reshape(-1, 8, 8, 1).astype(np.float32), labels[order]
    network = build_network()
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    network.fit(images[HELD_OUT:] / 16, labels[HELD_OUT:], epochs=25, verbose=0)
    guesses = network.predict(images[:HELD_OUT] / 16, verbose=0).argmax(1)
    print(f"held-out accuracy: {np.mean(guesses == labels[:HELD_OUT]):.3f}")
    print(f"the sample is a held-out {labels[0]}")
    (FOLDER / "digits.pb").write_bytes(freeze(network))
    np.save(FOLDER / "sample.npy", images[:1])


if __name__ == "__main__":
    main()
