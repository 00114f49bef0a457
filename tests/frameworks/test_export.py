"""TensorFlow imports and runs what od_graphdef_export writes."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_int32, c_int64, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
import tensorflow as tf
from command import PREFIX
from oracle import op_def
from tensorflow.python.framework import tensor_util

v1 = tf.compat.v1


def struct(**fields: type) -> type[ctypes.Structure]:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Error = struct(size=c_uint32, code=c_int32, message=c_char_p)
String = struct(data=c_void_p, size=c_uint64)
Tensor = struct(head=c_int64 * 5, data=ctypes.POINTER(String))
Output = struct(operation=c_void_p, index=c_int64)
OperationDef = struct(
    size=c_uint32,
    flags=c_uint32,
    name=c_char_p,
    op=c_char_p,
    inputs=ctypes.POINTER(Output),
    input_count=c_int64,
    attrs=c_void_p,
    attr_count=c_int64,
)


class Graph:
    """An imported graph, through the C API."""

    def __init__(self, graph_def: v1.GraphDef) -> None:
        self.library = ctypes.CDLL(str(PREFIX / "lib/libopdock_model.so.1"))
        context, self.graph, data = c_void_p(), c_void_p(), graph_def.SerializeToString()
        self.call("od_context_create", None, byref(context))
        self.call("od_graphdef_import", context, data, c_uint64(len(data)), byref(self.graph))
        self.library.od_context_release(context)

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, name)
        function.restype = ctypes.POINTER(Error)
        status = function(*arguments)
        assert not status, status.contents.message.decode()

    def find(self, name: str) -> Output:
        output = Output()
        self.call("od_graph_find_output", self.graph, name.encode(), byref(output))
        return output

    def add(self, name: str, op: str, *inputs: str) -> None:
        sources = (Output * len(inputs))(*map(self.find, inputs))
        size = ctypes.sizeof(OperationDef)
        definition = OperationDef(size, 0, name.encode(), op.encode(), sources, len(inputs))
        self.call("od_graph_add", self.graph, byref(definition), None)

    def export(self) -> v1.GraphDef:
        """Releases the graph."""
        tensor = ctypes.POINTER(Tensor)()
        self.call("od_graphdef_export", self.graph, byref(tensor))
        string = tensor.contents.data.contents
        exported = v1.GraphDef.FromString(ctypes.string_at(string.data, string.size))
        self.library.od_tensor_release(tensor)
        self.library.od_graph_release(self.graph)
        return exported


def run(graph_def: v1.GraphDef, feeds: dict[str, object], fetches: list[str]) -> list[np.ndarray]:
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run(fetches, feeds)


def test_a_built_graph_gets_the_attributes_that_were_inferred() -> None:
    with tf.Graph().as_default() as start:
        v1.placeholder(tf.float64, [None], "x")
        tf.constant(0, tf.int64, name="axis")
        tf.constant(2, name="k")
    graph = Graph(start.as_graph_def())
    graph.add("twice", "AddV2", "x", "x")
    graph.add("joined", "ConcatV2", "x", "twice", "x", "axis")
    graph.add("top", "TopKV2", "joined", "k")
    graph.add("places", "Pack", "top:1", "top:1")
    graph.add("same", "Equal", "k", "k")
    graph.add("check", "Assert", "same", "x", "k")
    ends = [c_void_p(graph.find(name).operation) for name in ("check", "places")]
    graph.call("od_graph_add_control_edge", graph.graph, *ends)
    exported = graph.export()
    assert [node.input for node in exported.node if node.name == "places"] == [
        ["top:1", "top:1", "^check"]
    ]
    top, places = run(exported, {"x:0": [1, 3]}, ["top:0", "places:0"])
    assert (top.tolist(), places.tolist()) == ([6, 3], [[3, 1], [3, 1]])


def test_every_kind_of_attribute_survives() -> None:
    original = v1.GraphDef()
    attrs = original.node.add(name="n", op="NotDefined").attr
    tensors = [np.float16([[1, 2]]), np.array([b"", b"\0a"], object), np.zeros([0, 2], bool)]
    tensors = [tf.make_tensor_proto(x) for x in tensors]
    shapes = [tf.TensorShape(shape).as_proto() for shape in ([], None, [0, None, 1 << 40])]
    function = v1.NameAttrList(name="f", attr={"T": v1.AttrValue(type=3)})
    kinds = {"s": [b"", b"\xff" * 300], "i": [0, -1, 1 << 62], "f": [0, -1.5], "b": [False, True]}
    kinds |= {"type": [1, 23], "shape": shapes, "tensor": tensors, "func": [function]}
    for kind, values in kinds.items():
        getattr(attrs[f"{kind}_list"].list, kind).extend(values)
        for i, value in enumerate(values):
            attrs[f"{kind}{i}"].CopyFrom(v1.AttrValue(**{kind: value}))
    attrs["empty"].list.SetInParent()
    exported = Graph(original).export()
    for node in (original.node[0], exported.node[0]):
        for value in node.attr.values():
            for proto in [value.tensor] * value.HasField("tensor") + list(value.list.tensor):
                proto.CopyFrom(tf.make_tensor_proto(tensor_util.MakeNdarray(proto)))
    assert exported.node[0] == original.node[0]


@tf.function
def halves(x: tf.Tensor) -> list[tf.Tensor]:
    tf.debugging.Assert(tf.size(x) > 0, [x])
    first, second = tf.split(x, 2)
    # opdock has no UniqueWithCounts, so its outputs' names come from the imported body.
    return [first - second, tf.unique_with_counts(x).count, tf.math.top_k(x, 2).indices]


@tf.function
def model(x: tf.Tensor) -> list[tf.Tensor]:
    rows = tf.TensorArray(tf.float32, 3)
    for i in tf.range(3):
        rows = rows.write(i, halves(x)[0] * 2 if i > 0 else x[:2])
    return [rows.stack(), *halves(x)[1:]]


@pytest.mark.parametrize("strips_types", [False, True])
def test_a_model_with_functions_runs_as_before(strips_types: bool) -> None:
    with tf.Graph().as_default() as graph:
        fetches = [y.name for y in model(v1.placeholder(tf.float32, [4], "x"))]
    original, given = graph.as_graph_def(), graph.as_graph_def()
    for function in given.library.function if strips_types else []:
        for node in function.node_def:
            if node.op in ("Split", "Sub", "Assert", "TensorListSetItem"):
                for argument in op_def(node.op).input_arg:
                    node.attr.pop(argument.type_attr or argument.type_list_attr, None)
    exported = Graph(given).export()
    assert b"_output_args" not in exported.SerializeToString()
    for field in ("is_stateful", "control_output"):
        assert {
            f.signature.name: bool(getattr(f.signature, field)) for f in exported.library.function
        } == {
            f.signature.name: bool(getattr(f.signature, field)) for f in original.library.function
        }
    feeds = {"x:0": [5, 1, 7, 1]}
    for got, want in zip(run(exported, feeds, fetches), run(original, feeds, fetches), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
