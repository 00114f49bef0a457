"""Matches the arguments of a declared gradient op with those of its forward op, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from opdock._errors import InvalidArgumentError, UnimplementedError
from opdock._schema import Schema, python_name

# What an input of the backward op is to the forward op.
_INPUT, _OUTPUT, _COTANGENT = range(3)


class Gradient:
    """The values that its methods take and give have one item, or one list, for each argument."""

    def __init__(self, forward: Schema, backward: Schema) -> None:
        self._forward, self._backward = forward, backward
        # Later names hide earlier ones, so an input that is itself called `dy` means that input.
        self._sources = {
            **{f"d{arg.name}": (_COTANGENT, index) for index, arg in enumerate(forward.outputs)},
            **{arg.name: (_OUTPUT, index) for index, arg in enumerate(forward.outputs)},
            **{arg.name: (_INPUT, index) for index, arg in enumerate(forward.inputs)},
        }
        whose = f"{backward.name}, the gradient of {forward.name},"
        if forward._mutable_inputs or backward._mutable_inputs:
            raise UnimplementedError(f"{whose} cannot be used, since an input is mut")
        for arg in backward.inputs:
            if arg.name not in self._sources:
                names = ", ".join(self._sources)
                raise InvalidArgumentError(f"{whose} takes '{arg.name}', but can take only {names}")
        wanted = [f"d{arg.name}" for arg in forward.inputs]
        for arg in backward.outputs:
            if arg.name not in wanted:
                names = ", ".join(wanted)
                raise InvalidArgumentError(f"{whose} gives '{arg.name}', but can give only {names}")

    def kept(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """What the backward pass needs of the forward one: an item for each of its own inputs."""
        places = (self._sources[arg.name] for arg in self._backward.inputs)
        return [
            None if kind == _COTANGENT else (inputs, outputs)[kind][index] for kind, index in places
        ]

    def arguments(self, kept: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        places = (self._sources[arg.name] for arg in self._backward.inputs)
        pairs = zip(places, kept, strict=True)
        return [
            cotangents[index] if kind == _COTANGENT else value for (kind, index), value in pairs
        ]

    def keywords(self, attrs: Mapping[str, Any], inputs: Sequence[Any]) -> dict[str, Any]:
        """The attributes that the backward op shares, with those that the inputs decided."""
        decided: dict[Any, Any] = {}
        for arg, value in zip(self._forward.inputs, inputs, strict=True):
            items = [] if value is None else value if isinstance(value, list) else [value]
            decided[arg.count_attr] = len(items)
            if arg.type_attr and self._forward.attrs[arg.type_attr].is_list:
                decided[arg.type_attr] = tuple(item.dtype for item in items)
            elif items:
                decided[arg.type_attr] = items[0].dtype
        defaults = {
            attr.name: attr.default for attr in self._forward._free_attrs if attr.has_default
        }
        known = {**defaults, **decided, **attrs}
        names = (attr.name for attr in self._backward._free_attrs)
        return {python_name(name): known[name] for name in names if name in known}

    def by_input(self, results: Any, is_needed: Sequence[bool] | None) -> list[Any]:
        """The backward op's result for each forward input, or None where none is needed.

        Without `is_needed`, it gives those that the op has.
        """
        outputs = self._backward.outputs
        values = results if len(outputs) > 1 else [results] * len(outputs)
        found = {arg.name: value for arg, value in zip(outputs, values, strict=True)}
        if is_needed is None:
            is_needed = [f"d{arg.name}" in found for arg in self._forward.inputs]
        for arg, needed in zip(self._forward.inputs, is_needed, strict=True):
            if needed and f"d{arg.name}" not in found:
                raise UnimplementedError(
                    f"{self._forward.name} has no gradient for '{arg.name}':"
                    f" {self._backward.name} has no output 'd{arg.name}'"
                )
        pairs = zip(self._forward.inputs, is_needed, strict=True)
        return [found[f"d{arg.name}"] if needed else None for arg, needed in pairs]
