import functools
import pickle

import numpy as np
import pytest
import tensorflow as tf
from shared_cases import EagerCases, SharedCases, convert, leaves
from support import (
    CPU,
    PROBES,
    QUIRKS,
    RMS_NORM,
    TAPS,
    address_of,
    assert_close,
    gelu,
    rms_norm,
    sample,
    taps,
    text_of,
)

import opdock

load = functools.cache(functools.partial(opdock.tensorflow.load, skip_refused=True))


class TestEager(EagerCases):
    error = tf.errors.OpError

    def wrap(self, function):
        return function

    def call(self, plugin, op, *inputs, **attrs):
        function = getattr(load(plugin), op)
        wrapped = self.wrap(lambda *tensors: function(*tensors, **attrs))
        return leaves(wrapped(*convert(tf.constant, inputs)))

    def dtype(self, name):
        return tf.as_dtype(name)


class TestFunction(SharedCases):
    error = (opdock.InvalidArgumentError, tf.errors.OpError)
    call, dtype = TestEager.call, TestEager.dtype

    def wrap(self, function):
        return tf.function(function, autograph=False)


def test_a_graph_has_real_ops_with_static_shapes():
    ops, filters = load(RMS_NORM), load(TAPS)

    @tf.function(input_signature=[tf.TensorSpec([None, 9]), tf.TensorSpec([None])])
    def model(x, gamma):
        y, peak = filters.Taps(ops.RmsNorm(x, gamma, name="norm"), offsets=[4], weights=[1.0])
        return y, peak, load(CPU).Sum(y, tf.constant([0]))

    graph = model.get_concrete_function().graph
    assert graph.get_operation_by_name("norm").type == "OpdockRmsNorm"
    assert [x.shape.as_list() for x in graph.outputs] == [[None, 5], [None], [5]]
    x, gamma = sample(3, 9), sample(9)
    assert_close(model(x, gamma)[0], rms_norm(x, gamma)[:, 4:])


def test_a_status_keeps_its_code():
    with pytest.raises(tf.errors.OutOfRangeError, match="row 0 has no peak"):
        load(TAPS).Taps([[np.nan]], offsets=[0], weights=[1.0])


def test_inputs_are_not_copied():
    x = tf.constant(sample(64))
    assert address_of(load(PROBES).Locate(x)) == np.asarray(memoryview(x)).ctypes.data


def test_a_missing_gradient_is_an_error():
    x = tf.Variable(sample(4))
    with tf.GradientTape() as tape:
        y = load(RMS_NORM).RmsNorm(x, x)
    with pytest.raises(LookupError, match="OpdockRmsNorm"):
        tape.gradient(y, x)


def test_a_gradient_can_be_attached():
    square = load(CPU).Square
    tf.RegisterGradient("OpdockSquare")(lambda op, gradient: 2 * op.inputs[0] * gradient)
    x = tf.Variable(sample(4))
    for function in (square, tf.function(lambda x: square(x))):
        with tf.GradientTape() as tape:
            y = function(x)
        assert_close(tape.gradient(y, x), 2 * sample(4))


def test_a_stateful_op_may_keep_its_input():
    delay = load(PROBES).Delay
    delay(tf.constant([1.0]) + 1)
    tf.constant([7.0]) + 1
    assert float(delay([0.0])[0]) == 2.0


def test_each_node_has_its_own_state():
    op, one = load(QUIRKS).RunningSum, tf.ones(1)
    pair, other = tf.function(lambda x: op(x) + 10 * op(x)), tf.function(lambda x: op(x))
    calls = (pair, pair, other, op, op, pair)
    assert [float(each(one)[0]) for each in calls] == [11, 22, 1, 1, 2, 33]
    with tf.Graph().as_default():
        y = op([1.0])
        first, second = tf.compat.v1.Session(), tf.compat.v1.Session()
        assert [each.run(y)[0] for each in (first, first, second)] == [1, 2, 1]


def test_xla_refuses_the_op_by_name():
    op = load(RMS_NORM).RmsNorm
    with pytest.raises(tf.errors.InvalidArgumentError, match="OpdockRmsNorm"):
        tf.function(lambda x: op(x, x), jit_compile=True)(tf.ones(2))


def test_a_list_of_strings_crosses():
    assert text_of(load(PROBES).Join()) == "<x>"
    assert text_of(load(PROBES).Join(words=["a", "", "bc"])) == "<a><><bc>"


def test_a_string_tensor_does_not_reach_an_op_that_takes_any_dtype():
    with pytest.raises(tf.errors.InvalidArgumentError, match="'T' names the dtype 7, which cannot"):
        load(CPU).Pack([tf.constant("a")])


def test_what_cannot_cross_is_refused_at_load():
    with pytest.raises(opdock.UnimplementedError, match="Length: 'text' is a string tensor"):
        opdock.tensorflow.load(PROBES)


def test_loading_again_and_pickling_give_the_same_function():
    op = load(RMS_NORM).RmsNorm
    assert opdock.tensorflow.load(RMS_NORM).RmsNorm is op
    assert pickle.loads(pickle.dumps(op)) is op


def test_the_package_runs_a_saved_model(ctx, tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(sample(3, 2))
    serve = tf.function(lambda x: {"y": x @ module.weights}, [tf.TensorSpec([None, 3], name="x")])
    tf.saved_model.save(module, tmp_path, serve)
    model = ctx.load_model(tmp_path)
    assert (model.inputs, model.outputs) == (
        {"x": ("float32", (None, 3))},
        {"y": ("float32", (None, 2))},
    )
    assert_close(model.run({"x": tf.constant(sample(4, 3))})["y"], sample(4, 3) @ sample(3, 2))


@pytest.mark.parametrize(("extent", "shown"), [([2, -1], "[2,?]"), ([], "[]"), ([-2], "[*]")])
def test_the_package_runs_a_saved_model_that_has_bridged_ops(ctx, tmp_path, extent, shown):
    def serve(x):
        y, peak = load(TAPS).Taps(x, offsets=[0, 2], weights=[0.1, -0.5])
        text = load(PROBES).Echo(x, limit=1e-5, extent=extent, flags=[])
        return {"y": load(CPU).Pack([y, y]), "peak": peak, "text": text}

    serve = tf.function(serve, [tf.TensorSpec([None, 5], name="x")], autograph=False)
    tf.saved_model.save(tf.Module(), tmp_path, serve.get_concrete_function())
    results = ctx.load_model(tmp_path).run({"x": sample(4, 5)})
    y, peak = taps(sample(4, 5), [0, 2], [0.1, -0.5])
    assert_close(results["y"], np.stack([y, y]))
    assert_close(results["peak"], peak)
    assert text_of(results["text"]) == f'-3 1e-05 1 a"b int8 {shown} float16'
    with pytest.raises(opdock.NotFoundError, match="OpdockTaps"):
        opdock.Context().load_model(tmp_path).run({"x": sample(4, 5)})


def test_standard_ops_with_dotted_names_survive_a_saved_model(ctx, tmp_path):
    def serve(x):
        return {"y": load(CPU).Gelu(load(CPU).RmsNorm(x, tf.constant(sample(5)), epsilon=1e-6))}

    serve = tf.function(serve, [tf.TensorSpec([None, 5], name="x")], autograph=False)
    want = gelu(rms_norm(sample(4, 5), sample(5)))
    assert_close(serve(sample(4, 5))["y"], want)
    tf.saved_model.save(tf.Module(), tmp_path, serve.get_concrete_function())
    assert_close(ctx.load_model(tmp_path).run({"x": sample(4, 5)})["y"], want)
