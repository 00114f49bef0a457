"""Random nests of loops, branches and calls give TensorFlow's results, in both of its forms."""

import contextlib
import random

import numpy as np
import pytest
import tensorflow as tf
from command import EXTRA_FLAGS, SEED, opdock

v1 = tf.compat.v1
COVERS = """
    VarHandleOp ReadVariableOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp
    VarIsInitializedOp VariableShape
"""


@contextlib.contextmanager
def graph_in_form(form):
    (v1.enable_control_flow_v2 if form == "functions" else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def run_both(folder, graph, feeds, fetches, flags=()):
    """Returns TensorFlow's results and opdock's."""
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    arguments = [*flags, *EXTRA_FLAGS]
    for i, (tensor, value) in enumerate(feeds.items()):
        np.save(folder / f"in{i}.npy", value)
        arguments.append(f"--input={tensor.name}={folder}/in{i}.npy")
    arguments += [f"--output={each.name}={folder}/out{i}.npy" for i, each in enumerate(fetches)]
    outcome = opdock("run", folder / "model.pb", *arguments)
    assert outcome.returncode == 0, outcome.stderr
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as session:
        wanted = session.run(fetches, feeds)
    return wanted, [np.load(folder / f"out{i}.npy") for i in range(len(fetches))]


class Nest:
    """Makes int32 vectors of three from others, in random ways."""

    def __init__(self, seed, form):
        self.draw, self.form = random.Random(seed), form

    def number(self, known, limit):
        return tf.reduce_sum(self.draw.choice(known)) % limit

    def value(self, known, depth):
        nested = [self.branch, self.loop, self.loop, self.array, self.call, self.case]
        simple = [self.constant, self.arithmetic, self.arithmetic, self.measured, self.same]
        return self.draw.choice(nested if depth and self.draw.random() < 0.7 else simple)(
            known, depth - 1
        )

    def same(self, known, _depth):
        return self.draw.choice(known)

    def constant(self, _known, _depth):
        return tf.constant([self.draw.randrange(9) for _ in range(3)]) + 1

    def measured(self, known, _depth):
        return tf.tile(tf.shape(self.draw.choice(known), tf.int32), [3])

    def arithmetic(self, known, _depth):
        with tf.control_dependencies([self.draw.choice(known)]):
            return (self.draw.choice(known) * 3 + self.draw.choice(known) + 1) % 101

    def branch(self, known, depth):
        condition = self.number(known, 2) > 0 if self.draw.random() < 0.8 else tf.constant(True)
        return tf.cond(
            condition, lambda: self.value(known, depth), lambda: self.value(known, depth)
        )

    def case(self, known, depth):
        return tf.switch_case(self.number(known, 5) - 1, [lambda: self.value(known, depth)] * 3)

    def loop(self, known, depth):
        def body(i, *state):
            inside = [*known, *state, tf.fill([3], i)]
            return i + 1, state[1], self.value(inside, depth), self.draw.choice([*state, known[0]])

        limit = self.number(known, 4)
        start = [0, *(self.draw.choice(known) for _ in range(3))]
        return self.draw.choice(tf.while_loop(lambda i, *_: i < limit, body, start)[1:])

    def array(self, known, depth):
        def body(i, array):
            return i + 1, array.write(i, self.value([*known, tf.fill([3], i)], depth))

        count = self.number(known, 3) + 1
        start = [0, tf.TensorArray(tf.int32, count, element_shape=[3])]
        return tf.reduce_sum(tf.while_loop(lambda i, _: i < count, body, start)[1].stack(), 0)

    def call(self, known, depth):
        # A function's body always has the second form.
        function = tf.function(lambda *given: self.value(list(given), depth), autograph=False)
        return function(self.draw.choice(known), self.draw.choice(known))


@pytest.mark.parametrize("form", ["dataflow", "functions"])
@pytest.mark.parametrize("number", range(8))
def test_a_random_nest(tmp_path, form, number):
    nest = Nest(f"{SEED} {number}", form)
    with graph_in_form(form) as graph:
        known = [v1.placeholder(tf.int32, [3]), v1.placeholder(tf.int32, [3])]
        for _ in range(5):
            known.append(tf.identity(nest.value(known, 3)))
    for flags in [[], ["--no-optimize"]]:
        feeds = {x: np.array(nest.draw.choices(range(9), k=3), np.int32) for x in known[:2]}
        wanted, got = run_both(tmp_path, graph, feeds, known[2:], flags)
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("form", ["dataflow", "functions"])
def test_a_gradient_through_a_branch(tmp_path, form):
    with graph_in_form(form) as graph:
        x = v1.placeholder(tf.float32, [])
        y = tf.cond(x > 0, lambda: x * x, lambda: -x)
        gradient = tf.gradients(y * 3, x)[0]
    for value in [1.5, -2]:
        wanted, got = run_both(tmp_path, graph, {x: np.float32(value)}, [y, gradient])
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("value", [0, 2, -0.0, 0.5, np.nan, b"", b"a", [0], np.zeros((2, 0))])
def test_what_counts_as_true(tmp_path, value):
    value = np.asarray(value)
    with graph_in_form("functions") as graph:
        x = v1.placeholder(tf.as_dtype(value.dtype))
        yes, no = (tf.function(lambda n=n: tf.constant(n)).get_concrete_function() for n in (1, 0))
        y = tf.raw_ops.If(cond=x, input=[], Tout=[tf.int32], then_branch=yes, else_branch=no)
    wanted, got = run_both(tmp_path, graph, {x: value}, y)
    assert got == wanted


@pytest.mark.parametrize(
    "dtype",
    [
        "float16",
        "float32",
        "float64",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
    ],
)
@pytest.mark.parametrize("form", ["dataflow", "functions"])
def test_resource_variables(tmp_path, dtype, form):
    with graph_in_form(form) as graph:
        x = v1.placeholder(dtype, [4, 2])
        handle = tf.raw_ops.VarHandleOp(dtype=dtype, shape=[4, 2], shared_name="v")
        before = tf.raw_ops.VarIsInitializedOp(resource=handle)

        def body(i):
            with tf.control_dependencies([i]):
                add = tf.raw_ops.AssignAddVariableOp(resource=handle, value=x)
            with tf.control_dependencies([add]):
                return i + 1

        with tf.control_dependencies([before]):
            assign = tf.raw_ops.AssignVariableOp(resource=handle, value=x)
        with tf.control_dependencies([assign]):
            first = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
        with tf.control_dependencies([first]):
            loop = tf.while_loop(lambda i: i < 3, body, [0])
        with tf.control_dependencies(tf.nest.flatten(loop)):
            subtract = tf.raw_ops.AssignSubVariableOp(resource=handle, value=first[::-1])
        with tf.control_dependencies([subtract]):
            fetches = [
                before,
                first,
                tf.raw_ops.ResourceGather(resource=handle, indices=[3, 0, 1, 2], dtype=dtype),
                tf.raw_ops.VariableShape(input=handle),
            ]
    value = np.random.default_rng(SEED).integers(0, 120, (4, 2)).astype(dtype)
    for wanted, got in zip(*run_both(tmp_path, graph, {x: value}, fetches), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_a_reference_variable_is_read_when_its_reader_runs(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2])
        variable = tf.raw_ops.VariableV2(shape=[2], dtype=tf.float32)
        before = tf.raw_ops.IsVariableInitialized(ref=variable)
        with tf.control_dependencies([before]):
            assign = tf.raw_ops.Assign(ref=variable, value=x)
        with tf.control_dependencies([assign]):
            add = tf.raw_ops.AssignAdd(ref=variable, value=x * x)
        with tf.control_dependencies([add]):
            after = variable * 10
    wanted, got = run_both(tmp_path, graph, {x: np.float32([2, 3])}, [before, after])
    assert (got[0], list(got[1])) == (wanted[0], list(wanted[1])) == (False, [60, 120])
