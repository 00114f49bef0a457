"""The shapes that a signature gives an op's outputs, computed on a tracer's symbolic sizes."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opdock._schema import Arg, Schema, Size

# As opdock/inspect.h numbers the kinds of term.
_LITERAL, _NAME, _ATTR, _INPUT_DIM, _FIRST_OPERATOR = range(1, 6)

Choice = Callable[[Any, Any], Any]


def _divide(left: Any, right: Any) -> Any:
    """A size that its axis multiplies by zero is zero, as in the core."""
    return 0 if type(right) is int and right == 0 else left // right


class _Sizes:
    """One call's named sizes and `...`. Each input has a shape, None if absent, or a list."""

    def __init__(
        self, schema: Schema, shapes: Sequence[Any], attrs: Mapping[str, Any], *choices: Choice
    ) -> None:
        self._schema, self._shapes, self._attrs = schema, shapes, attrs
        self._operators = (
            operator.add,
            operator.sub,
            operator.mul,
            _divide,
            operator.mod,
            *choices,
        )

    def _evaluate(self, size: Size) -> Any:
        stack: list[Any] = []
        for kind, axis, value in size.terms:
            if kind >= _FIRST_OPERATOR:
                stack[-2:] = [self._operators[kind - _FIRST_OPERATOR](*stack[-2:])]
            elif kind == _NAME:
                stack.append(self._evaluate(self._schema._sizes[value]))
            elif kind == _ATTR:
                attr = list(self._schema.attrs.values())[value]
                stack.append(self._attrs.get(attr.name, attr.default))
            else:
                stack.append(self._shapes[value][axis] if kind == _INPUT_DIM else value)
        return stack[0] if stack else None

    def _batch(self) -> Sequence[Any]:
        for arg, shape in zip(self._schema.inputs, self._shapes, strict=True):
            start = batch_axis(arg)
            if start is not None and shape is not None:
                return tuple(shape[start : start + len(shape) - len(arg.shape or ()) + 1])
        return ()

    def shape_of(self, output: Arg) -> list[Any] | None:
        if output.shape is None:
            return None
        parts = (self._batch() if size is ... else [self._evaluate(size)] for size in output.shape)
        return [size for part in parts for size in part]


def signature_shapes(
    schema: Schema,
    groups: Sequence[Sequence[Any]],
    attrs: Mapping[str, Any],
    minimum: Choice,
    maximum: Choice,
) -> list[list[Any] | None]:
    """Each flattened output's shape. It, or a size in it, is None if the signature does not say.

    `groups` has the shapes of each input's tensors, which must be valid for the op.
    """
    shapes = [group[0] if group else None for group in groups]
    sizes = _Sizes(schema, shapes, attrs, minimum, maximum)
    counts = (schema._tensor_count(output, attrs) for output in schema.outputs)
    pairs = zip(schema.outputs, counts, strict=True)
    return [sizes.shape_of(output) for output, count in pairs for _ in range(count)]


def batch_axis(arg: Arg) -> int | None:
    """Where the argument's `...` starts, if it has one."""
    return arg.shape.index(...) if arg.shape and ... in arg.shape else None
