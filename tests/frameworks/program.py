"""A sequence of ops that TensorFlow runs one by one while it is added to a graph for opdock."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from batch import Batch
from case import STRING, Attrs, Case, Draw
from compare import difference
from oracle import op_def
from tensorflow.python.eager import context, execute


@dataclass
class Value:
    """An earlier op's output."""

    name: str
    theirs: tf.Tensor


class Refusal(Exception):
    """TensorFlow refused the last op, which is in the graph all the same."""

    def __init__(self, step: str, error: tf.errors.OpError) -> None:
        super().__init__(f"{step}: {error.message}")
        words = re.findall("[A-Z][a-z]+", type(error).__name__.removesuffix("Error"))
        self.code = "_".join(words).upper()


class Program(Batch):
    def __init__(self, folder: Path, draw: Draw) -> None:
        super().__init__(folder, draw)
        self.last: list[str] = []
        self.steps: list[str] = []
        self.expected: list[tuple[str, Path, np.ndarray]] = []

    def operand(self, name: str, value: Value | np.ndarray) -> Value:
        if isinstance(value, Value):
            return value
        value = np.asarray(value)
        # .npy drops the zero bytes at the end of a string.
        is_fed = value.dtype != STRING and self.draw.chance(0.2)
        node = self.feed(name, value) if is_fed else self.constant(name, value, [])
        return Value(node, tf.constant(value, tf.as_dtype(value.dtype)))

    def do(self, op: str, inputs: list, name: str = "", **attrs: object) -> list[Value]:
        """opdock is left to infer the attributes that the inputs decide."""
        name = name or f"step{len(self.steps)}"
        operands = [self.operand(f"in{len(self.steps)}_{i}", x) for i, x in enumerate(inputs)]
        self.node(name, op, [x.name for x in operands] + self.last, attrs)
        self.last = [f"^{name}"]
        shown = Case([np.asarray(x) for x in inputs if not isinstance(x, Value)], attrs)
        self.steps.append(f"{name} = {op}{shown}")
        try:
            outputs = run_eagerly(op, [x.theirs for x in operands], attrs)
        except tf.errors.OpError as error:
            raise Refusal(self.steps[-1], error) from None
        return [Value(f"{name}:{i}", output) for i, output in enumerate(outputs)]

    def expect(self, *values: Value) -> None:
        for value in values:
            name, index = value.name.split(":")
            want = np.asarray(value.theirs.numpy(), value.theirs.dtype.as_numpy_dtype)
            self.expected.append((name, self.fetch(name, int(index)), want))

    def forget_last(self) -> None:
        """Takes a refused op out of the graph again."""
        self.last = [name for name in self.graph.node.pop().input if name.startswith("^")]
        self.steps.pop()

    def check(self, refusal: Refusal | None = None) -> None:
        """Runs the graph. A refusal must come from its last op, and have TensorFlow's code."""
        self.fetch(self.constant("done", np.array(0), self.last), 0)
        run = self.run([])
        self.graph.node.pop()
        self.arguments.pop()
        story = "\n".join([*self.steps, f"opdock: {run.stderr}", f"TensorFlow: {refusal}"])
        if refusal:
            assert run.returncode == 1, story
            assert f"{refusal.code}: node '{self.last[0][1:]}'" in run.stderr, story
            return
        assert run.returncode == 0, story
        for name, file, want in self.expected:
            problem = difference(np.load(file), want, Case([]))
            assert not problem, f"{name} {problem}\n{story}"


def run_eagerly(op: str, inputs: list[tf.Tensor], attrs: Attrs) -> list[tf.Tensor]:
    definition, every = op_def(op), dict(attrs)
    for argument, tensor in zip(definition.input_arg, inputs, strict=False):
        if argument.type_attr:
            every[argument.type_attr] = tensor.dtype
        if argument.number_attr:
            every[argument.number_attr] = len(inputs)
    encode = {"type": lambda dtype: tf.as_dtype(dtype).as_datatype_enum, "shape": tf.TensorShape}
    kinds = {attr.name: attr.type for attr in definition.attr}
    flat = tuple(
        item
        for name, value in every.items()
        for item in (name, encode.get(kinds[name], lambda same: same)(value))
    )
    count = len(definition.output_arg)
    return execute.execute(op.encode(), count, inputs, flat, context.context()) or []
