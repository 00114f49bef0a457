"""Files as NumPy and TensorFlow really write them, through the command."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from command import EXTRA_FLAGS, SEED, opdock
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def run(folder, graph_def, feed, fetch):
    """Feeds the folder's x.npy."""
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())
    outcome = opdock(
        "run",
        folder / "model.pb",
        f"--input={feed}={folder / 'x.npy'}",
        f"--output={fetch}={folder / 'y.npy'}",
        *EXTRA_FLAGS,
    )
    assert outcome.returncode == 0, outcome.stderr
    return np.load(folder / "y.npy")


@pytest.mark.parametrize("code", [*"?bhiqBHIQefdFD", "S3"])
def test_every_form_of_npy(tmp_path, code):
    values = np.random.default_rng(SEED).integers(0, 100, (2, 3, 4)).astype(code)
    graph = tf.Graph()
    with graph.as_default():
        tf.identity(tf.compat.v1.placeholder(tf.as_dtype(values.dtype), name="x"), name="y")
    for version in [(1, 0), (2, 0), (3, 0)]:
        for byte_order in "<>":
            for order in "CF":
                saved = values.astype(values.dtype.newbyteorder(byte_order), order=order)
                with open(tmp_path / "x.npy", "wb") as file:
                    np.lib.format.write_array(file, saved, version)
                result = run(tmp_path, graph.as_graph_def(), "x", "y")
                assert result.dtype.kind == values.dtype.kind
                np.testing.assert_array_equal(result, values)


def mobilenet():
    network = keras.applications.MobileNetV2((64, 64, 3), 0.35, weights=None, include_top=False)
    return keras.Model(network.input, network.get_layer("block_6_project_BN").output)


def attention():
    x = keras.Input((7, 16))
    y = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(2, 8)(x, x))
    return keras.Model(x, keras.layers.Dense(5, "gelu")(y))


@pytest.mark.parametrize("build", [mobilenet, attention])
def test_a_frozen_keras_model_with_an_open_batch_size(tmp_path, build):
    keras.utils.set_random_seed(SEED)
    model = build()
    spec = tf.TensorSpec(model.input_shape)
    frozen = convert_variables_to_constants_v2(tf.function(model).get_concrete_function(spec))
    x = np.random.default_rng(SEED).normal(size=(3, *model.input_shape[1:])).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    wanted = model(x).numpy()
    got = run(tmp_path, frozen.graph.as_graph_def(), frozen.inputs[0].name, frozen.outputs[0].name)
    np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4 * np.abs(wanted).max())
