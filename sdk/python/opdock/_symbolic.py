"""Infers shapes for tracers whose sizes are symbols, which a shape function cannot read."""

import contextlib
from collections.abc import Sequence
from typing import Any

from opdock._errors import Error
from opdock._native import Tensor
from opdock._op import Op

# A dtype, and sizes that are ints or symbols. In a result None is unknown, as a size or a shape.
SymbolicSpec = tuple[str, Any]

# Small, odd, round and huge, so that rounding, padding and clamping all show.
_TRIAL_SIZES = (2, 3, 64, 1001, 2**31 - 1)
_MIN_TRIALS = 3


def _infer(
    op: Op,
    inputs: Sequence[SymbolicSpec | Tensor | None],
    attrs: dict[str, Any],
    symbol: str,
    size: int,
) -> list[SymbolicSpec]:
    """Gives one symbol a size, and leaves the others unknown."""

    def substitute(dim: Any) -> int | None:
        return dim if type(dim) is int else size if str(dim) == symbol else None

    specs = [(x[0], list(map(substitute, x[1]))) if isinstance(x, tuple) else x for x in inputs]
    return op._infer(tuple(specs), attrs)


def infer_symbolic(
    op: Op, inputs: Sequence[SymbolicSpec | Tensor | None], attrs: dict[str, Any]
) -> list[SymbolicSpec]:
    """An output's size is given as an input's symbol if it equals that in every accepted trial.

    That is a guess, so the caller must have the program check it each time that it runs.
    """
    outputs: list[SymbolicSpec] = [
        (dtype, None if shape is None else list(shape))
        for dtype, shape in _infer(op, inputs, attrs, "", 0)
    ]
    shapes = [x[1] for x in inputs if isinstance(x, tuple)]
    symbols = {str(dim): dim for shape in shapes for dim in shape if type(dim) is not int}
    for name, symbol in symbols.items():
        trials = {}
        for size in _TRIAL_SIZES:
            with contextlib.suppress(Error):
                trials[size] = _infer(op, inputs, attrs, name, size)
        for index, (_, shape) in enumerate(outputs):
            for axis in [axis for axis, dim in enumerate(shape or ()) if dim is None]:
                found = {size: trial[index][1][axis] for size, trial in trials.items()}
                if len(found) >= _MIN_TRIALS and list(found) == list(found.values()):
                    shape[axis] = symbol
    return outputs


def is_known(outputs: Sequence[SymbolicSpec]) -> bool:
    return all(shape is not None and all(n is not None for n in shape) for _, shape in outputs)
