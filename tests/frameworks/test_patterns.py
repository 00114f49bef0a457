"""The layers that Keras and TensorFlow spell out are recognised, and give their results."""

import json
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from command import SEED, opdock
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def attention(is_masked=False, use_causal_mask=False, **options):
    layer = layers.MultiHeadAttention(2, 4, **options)

    def call(x):
        # It hides some whole rows.
        mask = tf.logical_and(x[:, :, :1] > -1, x[:, None, :, 1] > -1) if is_masked else None
        y = layer(x, x, attention_mask=mask, use_causal_mask=use_causal_mask)
        return tf.cast(y, tf.float32)

    return call


def by_moments(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, tf.range(8.0), tf.range(1.0, 9), 1e-3)


LAYERS = {
    "layer norm": ("std.LayerNorm", lambda: layers.LayerNormalization(beta_initializer="normal")),
    "moments": ("std.LayerNorm", lambda: by_moments),
    "RMS norm": ("std.RmsNorm", layers.RMSNormalization),
    "GELU": ("std.Gelu", lambda: tf.nn.gelu),
    "approximate GELU": ("std.Gelu", lambda: lambda x: keras.ops.gelu(x, approximate=True)),
    "attention": ("std.Attention", attention),
    "attention with dropout": ("std.Attention", lambda: attention(dropout=0.1)),
    "masked attention": ("std.Attention", lambda: attention(True)),
    "causal attention": ("std.Attention", lambda: attention(False, True)),
    "masked causal attention": ("std.Attention", lambda: attention(True, True)),
    "bfloat16 attention": ("std.Attention", lambda: attention(True, dtype="mixed_bfloat16")),
}


@pytest.mark.parametrize("batch", [3, None])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_op(tmp_path, name, batch):
    keras.utils.set_random_seed(SEED)
    op, layer = LAYERS[name][0], LAYERS[name][1]()
    x = np.random.default_rng(SEED).normal(size=(3, 7, 8)).astype(np.float32)
    wanted = layer(tf.constant(x))
    traced = tf.function(lambda x: layer(x), autograph=False)
    frozen = convert_variables_to_constants_v2(
        traced.get_concrete_function(tf.TensorSpec([batch, 7, 8]))
    )
    (tmp_path / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    np.save(tmp_path / "x.npy", x)
    outcome = opdock(
        "run",
        tmp_path / "model.pb",
        f"--input={frozen.inputs[0].name}={tmp_path / 'x.npy'}",
        f"--output={frozen.outputs[0].name}={tmp_path / 'y.npy'}",
        f"--trace={tmp_path / 'trace.json'}",
    )
    assert outcome.returncode == 0, outcome.stderr
    tolerance = 0.05 if "bfloat16" in name else 1e-5
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), wanted, tolerance, tolerance)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ran = Counter(each for event in events for each in event["name"].split("+"))
    assert ran[op] == 1, ran
