"""What a signature declares, in TensorFlow."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from support import ARGUMENTS, LLM, assert_close, run_python, sample

import opdock

ops, llm = opdock.tensorflow.load(ARGUMENTS), opdock.tensorflow.load(LLM)
modes = pytest.mark.parametrize(
    "mode", [lambda function: function, tf.function], ids=["eager", "graph"]
)


@modes
def test_updated_inputs_come_first_and_the_originals_stay(mode):
    a = tf.zeros(2)
    first, second, _ = mode(lambda a: ops.Bump(a, a))(a)
    assert [each.numpy().tolist() for each in (first, second, a)] == [[1, 1], [1, 1], [0, 0]]
    cache = mode(lambda cache: ops.Append(cache, [[5.0]], 1))(tf.zeros((2, 1)))
    assert cache.numpy().tolist() == [[0], [5]]


@modes
def test_an_integer_that_does_not_fit_is_refused(mode):
    with pytest.raises(TypeError, match="does not fit int32"):
        mode(lambda cache: ops.Append(cache, [[5.0]], position=2**32 + 1))(tf.zeros((2, 1)))
    with pytest.raises(TypeError, match="needs the input 'position'"):
        mode(lambda cache: ops.Append(cache, [[5.0]]))(tf.zeros((2, 1)))


@modes
@pytest.mark.parametrize("bias", [None, [10.0, 20.0]])
def test_optional_inputs_and_gradients(mode, bias):
    def value_and_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = ops.Affine(x, bias, 3)
        assert y.shape == (2,)
        return y, tape.gradient(y, x)

    y, dx = mode(value_and_gradient)(tf.ones(2))
    assert (y.numpy().tolist(), dx.numpy().tolist()) == ([13, 23] if bias else [3, 3], [3, 3])


def test_the_examples_gradient_is_tensorflows():
    inputs = list(map(tf.Variable, (sample(3, 4), sample(3, 4) ** 2, sample(4))))
    with tf.GradientTape(persistent=True) as tape:
        ours = tf.sin(llm.AddRmsNorm(*inputs, epsilon=0.5)[0])
        total = inputs[0] + inputs[1]
        stock = tf.sin(total / tf.sqrt(tf.reduce_mean(total * total, -1, True) + 0.5) * inputs[2])
    for got, want in zip(tape.gradient(ours, inputs), tape.gradient(stock, inputs), strict=True):
        assert_close(got, want.numpy())


def test_narrow_dtypes():
    cache, x = (np.array(each, ml_dtypes.float8_e4m3fn) for each in ([[0], [0]], [[1.5]]))
    assert ops.Append(cache, x, 1).numpy().astype(float).tolist() == [[0], [1.5]]
    reversed_nibbles = ops.ReverseNibbles(tf.constant(np.array([1, -2, 7], ml_dtypes.int4)))
    assert reversed_nibbles.numpy().astype(int).tolist() == [7, -2, 1]


def saved(function, folder):
    module = tf.Module()
    module.serve = tf.function(function, input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, folder, signatures=module.serve)
    return opdock.Context(plugins=[ARGUMENTS]).load_model(folder)


def test_a_saved_model_runs_in_opdock_unless_it_writes(tmp_path):
    negated = opdock.tensorflow.load(ARGUMENTS, label="negated").Stutter
    model = saved(
        lambda x: {"y": negated(ops.Affine(ops.Affine(x, None, 2), x, 1))}, tmp_path / "a"
    )
    assert model.run({"x": np.float32([1, 2])})["y"].tolist() == [-3, -3, -6, -6]
    with pytest.raises(opdock.Error, match="Bump writes its input 'a'"):
        saved(lambda x: ops.Bump(x, x)[0], tmp_path / "b")


def test_the_thread_count_is_tensorflows():
    code = """if True:
        import sys, opdock, tensorflow as tf
        opdock.configure(threads=4)
        tf.config.threading.set_intra_op_parallelism_threads(3)
        print(int(opdock.tensorflow.load(sys.argv[1]).Report([1.0])[1]))
    """
    assert run_python(code, ARGUMENTS) == "3\n"
