import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from shared_cases import EagerCases, leaves
from support import (
    ARGUMENTS,
    CPU,
    LLM,
    PROBES,
    QUIRKS,
    RMS_NORM,
    TAPS,
    assert_close,
    gelu,
    growth_in_bytes,
    rms_norm,
    sample,
    taps,
)

import opdock

OUTPUT_COUNTS = {"Taps": 2, "Unpack": 3}


def node(op, inputs, outputs, **attrs):
    if "flags" in attrs:
        attrs["flags"] = list(map(int, attrs["flags"]))
    return helper.make_node(op, inputs, outputs, domain="opdock", **attrs)


def session_of(plugins, nodes, inputs, outputs, dtype=TensorProto.FLOAT):
    """`inputs` maps names to arrays or shapes. The outputs' types are left to be inferred."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    for plugin in plugins:
        opdock.onnxruntime.register(options, plugin, skip_refused=True)
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        if isinstance(x, np.ndarray)
        else helper.make_tensor_value_info(name, dtype, x)
        for name, x in inputs.items()
    ]
    graph = helper.make_graph(
        nodes, "test", declared, list(map(helper.make_empty_tensor_value_info, outputs))
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("opdock", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class TestSession(EagerCases):
    error = Exception

    def call(self, plugin, op, *inputs, **attrs):
        feeds = {f"x{i}": x for i, x in enumerate(leaves(inputs))}
        outputs = [f"y{i}" for i in range(OUTPUT_COUNTS.get(op, 1))]
        nodes = [node(op, feeds, outputs, **attrs)]
        return session_of([plugin], nodes, feeds, outputs).run(None, feeds)

    def dtype(self, name):
        return helper.np_dtype_to_tensor_dtype(np.dtype(name))


@pytest.mark.parametrize(
    ("shape", "inferred"), [([None, 9], [[None, 5], [None]]), (None, [[None, None], [None]])]
)
def test_two_plugins_share_a_session_and_shapes_are_inferred(shape, inferred):
    nodes = [
        node("RmsNorm", ["x", "gamma"], ["normal"]),
        helper.make_node("Neg", ["normal"], ["negated"]),
        node("Taps", ["negated"], ["y", "peak"], offsets=[4], weights=[1.0]),
    ]
    session = session_of([RMS_NORM, TAPS, TAPS], nodes, {"x": shape, "gamma": [9]}, ["y", "peak"])
    shapes = [output.shape for output in session.get_outputs()]
    assert [[n if isinstance(n, int) else None for n in shape] for shape in shapes] == inferred
    x, gamma = sample(3, 9), sample(9)
    results = session.run(None, {"x": x, "gamma": gamma})
    for actual, expected in zip(results, taps(-rms_norm(x, gamma), [4], [1.0]), strict=True):
        assert_close(actual, expected)


def test_an_unknown_rank_is_not_taken_for_a_scalar():
    nodes = [node("Square", ["x"], ["y"]), helper.make_node("Shape", ["y"], ["shape"])]
    session = session_of([CPU], nodes, {"x": None}, ["shape"])
    assert session.run(None, {"x": sample(2, 3)})[0].tolist() == [2, 3]


def test_a_list_may_have_one_tensor_or_come_first():
    x = sample(2, 3)
    assert_close(*TestSession().call(CPU, "Pack", [x]), x[None])
    assert_close(
        *TestSession().call(CPU, "ConcatV2", [x, x], np.array(1, np.int32)), np.hstack([x, x])
    )


def test_an_attribute_of_the_wrong_type_is_an_error():
    with pytest.raises(Exception, match="RmsNorm: attribute 'epsilon' must be a float"):
        TestSession().call(RMS_NORM, "RmsNorm", sample(4), sample(4), epsilon=1)


@pytest.mark.parametrize("outputs", [["y"], ["y", "peak", "extra"]])
def test_a_wrong_number_of_outputs_is_an_error(outputs):
    nodes = [node("Taps", ["x"], outputs, offsets=[0], weights=[1.0])]
    with pytest.raises(Exception, match="Taps"):
        session_of([TAPS], nodes, {"x": [2, 3]}, ["y"]).run(None, {"x": sample(2, 3)})


def test_what_cannot_cross_is_refused_at_load():
    with pytest.raises(
        opdock.UnimplementedError, match="Join: attribute 'words' is a list of strings"
    ):
        opdock.onnxruntime.register(onnxruntime.SessionOptions(), PROBES)


def test_each_node_of_each_session_has_its_own_state():
    def kernels_alive():
        return TestSession().call(QUIRKS, "CountKernels", np.int32([0, 0]))[0][1]

    before = kernels_alive()
    nodes = [node("RunningSum", ["x"], [output]) for output in "yz"]
    first, second = (session_of([QUIRKS], nodes, {"x": [1]}, "yz") for _ in range(2))
    sums = [np.ravel(each.run(None, {"x": [1.0]})).tolist() for each in (first, first, second)]
    assert sums == [[1, 1], [2, 2], [1, 1]]
    assert kernels_alive() == before + 4
    del first, second
    assert kernels_alive() == before


def test_options_that_are_dropped_leave_memory_flat():
    def register():
        opdock.onnxruntime.register(onnxruntime.SessionOptions(), CPU, skip_refused=True)

    assert growth_in_bytes(register, 300) < 2**20


def test_updated_inputs_come_first_and_the_originals_stay():
    feeds = {"a": np.zeros(2, np.float32)}
    nodes = [
        node("Bump", ["a", "a"], ["b", "c", "place"]),
        helper.make_node("Add", ["a", "b"], ["d"]),
    ]
    session = session_of([ARGUMENTS], nodes, feeds, ["c", "d"])
    assert [each.shape for each in session.get_outputs()] == [[2], [2]]
    assert [each.tolist() for each in session.run(None, feeds)] == [[1, 1], [1, 1]]
    assert feeds["a"].tolist() == [0, 0]


def test_an_optional_input_has_no_name():
    feeds = {"x": np.float32([1, 2]), "scale": np.array(2, np.float32)}
    nodes = [node("Affine", ["x", "", "scale"], ["y"]), node("Affine", ["x", "x", "scale"], ["z"])]
    results = session_of([ARGUMENTS], nodes, feeds, ["y", "z"]).run(None, feeds)
    assert [each.tolist() for each in results] == [[2, 4], [3, 6]]
    feeds = {"q": np.ones((1, 1, 2), np.float32)}
    session = session_of([LLM], [node("Attention", ["q"] * 3, ["y"])], feeds, ["y"])
    assert session.run(None, feeds)[0].tolist() == [[[1, 1]]]


@pytest.mark.parametrize("code", ["FLOAT8E4M3FN", "FLOAT8E5M2", "INT4", "UINT4"])
def test_narrow_dtypes(code):
    feeds, dtype = {"x": np.float32([1, 2, 4])}, getattr(TensorProto, code)
    nodes = [
        node("Cast", ["x"], ["narrow"], DstT=dtype),
        node("Cast", ["narrow"], ["y"], DstT=TensorProto.FLOAT),
    ]
    assert session_of([CPU], nodes, feeds, ["y"]).run(None, feeds)[0].tolist() == [1, 2, 4]


def test_the_thread_count_is_the_sessions():
    feeds = {"x": np.float32([1])}
    session = session_of(
        [ARGUMENTS], [node("Report", ["x"], ["calls", "threads"])], feeds, ["threads"]
    )
    assert session.run(None, feeds)[0] == 1


def test_a_standard_op_keeps_its_dotted_name():
    x = sample(3, 4)
    session = session_of([CPU], [node("std.Gelu", ["x"], ["y"])], {"x": x}, ["y"])
    assert_close(session.run(None, {"x": x})[0], gelu(x))
