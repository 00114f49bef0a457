"""Gives PyTorch's tracers the shapes of an op's outputs, whose sizes may be symbols.

A size that the signature gives is computed on the symbols themselves. But a shape function reads
numbers, not symbols. So any other output gets an input's symbol only over a range
in which every size has been tried, and PyTorch guards that range. Where no guard is possible, the
traced program checks the size each time that it runs.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opdock._errors import UnimplementedError
from opdock._op import Op
from opdock._schema import Arg
from opdock._signature_shapes import signature_shapes
from opdock._symbolic import SymbolicSpec, infer_symbolic
from opdock._tensors import PACKED_DTYPES, dtype_name

# Every size up to the first is tried, and a traced size that is larger extends the range, up to the
# second. Trying one takes well under a microsecond.
_USUAL_RANGE = 2**18
_MAX_RANGE = 2**22
_MAX_CACHED_RANGES = 1024

# An output's number, and one of its axes.
Place = tuple[int, int]


@functools.lru_cache(_MAX_CACHED_RANGES)
def _first_unequal(op: Op, inputs: Any, attrs: Any, *sweep: Any) -> int:
    return op._first_unequal(inputs, {name: value for name, value, _ in attrs}, *sweep)


def _size_at(outputs: list[SymbolicSpec], place: Place) -> Any:
    shape = outputs[place[0]][1]
    return None if shape is None else shape[place[1]]


def _plain(size: Any) -> Any:
    return size if type(size) is int or not size.node.expr.is_number else int(size)


def _spec_of(arg: Arg, tensor: Any) -> SymbolicSpec | None:
    """PyTorch counts the bytes of a packed tensor, as bridge.c says."""
    if tensor is None:
        return None
    dtype, shape = dtype_name(tensor.dtype).removesuffix("_x2"), list(map(_plain, tensor.shape))
    if dtype == "uint8" and arg.dtype in ("int4", "uint4"):
        dtype = arg.dtype
    return dtype, [*shape[:-1], 2 * shape[-1]] if dtype in PACKED_DTYPES and shape else shape


def _empty(dtype: str, shape: list[Any], device: Any) -> Any:
    shape = [torch.library.get_ctx().new_dynamic_size() if n is None else n for n in shape]
    if dtype in PACKED_DTYPES:
        shape[-1] //= 2
        dtype = "uint8" if "int" in dtype else f"{dtype}_x2"
    return torch.empty(shape, dtype=getattr(torch, dtype), device=device)


class _Inference:
    """Infers one call's shapes. A backed symbol has a hint: its value in the traced example."""

    def __init__(self, op: Op, inputs: list[Any], attrs: dict[str, Any]) -> None:
        self._op, self._attrs, self._inputs = op, attrs, inputs
        sizes = [n for spec in inputs if spec for n in spec[1] if type(n) is not int]
        self._symbols = {str(n): n for n in sizes}
        self._hints = {str(n): int(n.node.hint) for n in sizes if n.node.hint is not None}
        self._fixed: dict[str, int] = {}
        # Pairs of sizes that are believed to be equal, for the program to check.
        self.guesses: list[tuple[Any, Any]] = []

    def _specs(self, values: dict[str, int]) -> tuple[SymbolicSpec | None, ...]:
        """The inputs, in which a symbol that has no value is unknown."""
        values = self._fixed | values
        return tuple(
            x and (x[0], tuple(n if type(n) is int else values.get(str(n)) for n in x[1]))
            for x in self._inputs
        )

    def _infer(self, values: dict[str, int]) -> list[SymbolicSpec]:
        return self._op._infer(self._specs(values), self._attrs)

    def _specialise(self, is_enough: Callable[[list[SymbolicSpec]], bool]) -> None:
        """Fixes as few symbols as it can: PyTorch compiles again when one of them changes."""
        needed = dict(self._hints)
        for name in self._hints:
            if is_enough(self._infer({other: n for other, n in needed.items() if other != name})):
                del needed[name]
        self._fixed |= {name: int(self._symbols[name]) for name in needed}

    def _equal_range(self, name: str, place: Place, low: int, high: int) -> tuple[int, int]:
        """The widest range around the hint, within these bounds, where the two sizes are equal."""
        axes = tuple(
            (index, axis)
            for index, spec in enumerate(self._inputs)
            for axis, n in enumerate(spec[1] if spec else ())
            if type(n) is not int and str(n) == name
        )
        attrs = tuple(
            (key, tuple(value) if isinstance(value, list) else value, repr(value))
            for key, value in self._attrs.items()
        )
        sweep = functools.partial(_first_unequal, self._op, self._specs({}), attrs, axes, place)
        return sweep(self._hints[name], low - 1) + 1, sweep(self._hints[name], high + 1) - 1

    def _checked(self, symbol: Any) -> Any:
        size = torch.library.get_ctx().new_dynamic_size()
        self.guesses.append((size, symbol))
        return size

    def _following(self, name: str, place: Place) -> Any:
        """The size of an output that equals a backed symbol in the traced example."""
        symbol, hint = self._symbols[name], self._hints[name]
        declared = symbol.node.shape_env.bound_sympy(symbol.node.expr)
        high = max(_USUAL_RANGE, 4 << hint.bit_length())
        if declared.upper <= _MAX_RANGE:
            high = int(declared.upper)
        elif high > _MAX_RANGE:
            high = max(_MAX_RANGE, hint + _MAX_RANGE // 2)
        low = max(0, high - _MAX_RANGE)
        first, last = self._equal_range(name, place, low, high)
        if not torch.compiler.is_exporting():
            torch._check(symbol >= first)
            torch._check(symbol <= last)
            return symbol
        # An exported program cannot be traced again, and it also takes the sizes 0 and 1.
        if last >= declared.upper and first <= (declared.lower if declared.lower > 2 else 0):
            return symbol
        if last == high and first <= max(low, 2):
            return self._checked(symbol)
        return None if last > first else int(symbol)

    def _unbacked(self, place: Place) -> Any:
        """The size of an output that the traced example does not decide."""
        if len(self._symbols) == len(self._hints):
            return None
        guess = _size_at(infer_symbolic(self._op, self._inputs, self._attrs), place)
        return None if guess is None else self._checked(guess)

    def outputs(self, declare: Callable[[], list[Any]]) -> list[SymbolicSpec]:
        """`declare` gives the shapes from the signature, once the example has been found valid."""
        example = self._infer(self._hints)
        declared = declare()
        if any(shape is None for _, shape in example):
            name = self._op.schema.name
            raise UnimplementedError(f"{name} cannot be traced: an output's rank is unknown")
        self._specialise(lambda outputs: all(shape is not None for _, shape in outputs))
        outputs = [(dtype, list(shape or ())) for dtype, shape in self._infer({})]
        for (_, shape), sizes in zip(outputs, declared, strict=True):
            for axis, size in enumerate(sizes or ()):
                shape[axis] = shape[axis] if size is None else size
        computed = []
        for index, (_, shape) in enumerate(outputs):
            for axis in [axis for axis, n in enumerate(shape) if n is None]:
                place = index, axis
                size = _size_at(example, place)
                equal = (name for name, hint in self._hints.items() if hint == size)
                source = next(
                    (name for name in equal if _size_at(self._infer({name: size}), place) == size),
                    None,
                )
                if size is None:
                    shape[axis] = self._unbacked(place)
                elif source:
                    shape[axis] = self._following(source, place)
                else:
                    shape[axis] = size
                    computed.append(place)
        self._specialise(lambda outputs: all(_size_at(outputs, at) is not None for at in computed))
        return outputs


def fake_outputs(op: Op, groups: list[list[Any]], attrs: dict[str, Any]) -> list[Any]:
    """Tensors with the outputs' dtypes and shapes, on the device where the op would run."""
    pairs = zip(op.schema.inputs, groups, strict=True)
    specs = [[_spec_of(arg, tensor) for tensor in group] for arg, group in pairs]
    shapes = [[spec[1] for spec in group if spec] for group in specs]
    inference = _Inference(op, [spec for group in specs for spec in group], attrs)
    outputs = inference.outputs(
        lambda: signature_shapes(op.schema, shapes, attrs, torch.sym_min, torch.sym_max)
    )
    devices = (x.device for group in groups for x in group if x is not None)
    device = next((each for each in devices if each.type != "cpu"), "cpu")
    results = [_empty(dtype, shape, device) for dtype, shape in outputs]
    for size, guess in inference.guesses:
        # The check also gives the size the guess's bounds. Those leave out 0 and 1, which an
        # exported program would then refuse, so the size gets its own bounds back.
        symbol, ranges = size.node.expr, size.node.shape_env.var_to_range
        bounds = ranges[symbol]
        torch._check(size == guess)
        ranges[symbol] = bounds
    return results
