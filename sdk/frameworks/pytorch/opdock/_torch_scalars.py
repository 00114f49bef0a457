"""Turns Python numbers into tensors for scalar inputs, in a way that Dynamo can trace."""

from typing import Any, NamedTuple

import torch

from opdock._schema import Schema

_FLOATS = (float, torch.SymFloat)
NUMBERS = (int, torch.SymInt, *_FLOATS)


class ScalarInput(NamedTuple):
    position: int
    name: str
    dtype: Any  # Unless one of its peers is given.
    peers: tuple[int, ...]  # The positions of the other inputs that have its type attribute.


def scalar_inputs(schema: Schema) -> tuple[ScalarInput, ...]:
    return tuple(
        ScalarInput(
            position,
            arg.name,
            getattr(torch, schema._scalar_dtype(arg, 0.0, {}), None),
            tuple(
                index
                for index, other in enumerate(schema.inputs)
                if arg.type_attr and other.type_attr == arg.type_attr
            ),
        )
        for position, arg in enumerate(schema.inputs)
        if arg.shape == () and not arg.is_mutable and not schema._length_attr(arg)
    )


def _dtype_for(scalar: ScalarInput, values: list[Any]) -> Any:
    for position in scalar.peers:
        peer = values[position]
        if isinstance(peer, (list, tuple)) and peer:
            return peer[0].dtype
        if isinstance(peer, torch.Tensor):
            return peer.dtype
    return scalar.dtype


def as_scalar(scalar: ScalarInput, values: list[Any]) -> Any:
    """The number that `values` has for this input, as a tensor on the CPU."""
    value, dtype = values[scalar.position], _dtype_for(scalar, values)
    if dtype.is_floating_point or dtype.is_complex:
        if torch.compiler.is_compiling():
            # The compiler makes a constant of a float, unless it is an operand of arithmetic.
            return (torch.ones((), dtype=torch.float64, device="cpu") * value).to(dtype)
    elif isinstance(value, _FLOATS):
        raise TypeError(f"the input '{scalar.name}' must be an integer")
    elif dtype != torch.int64:
        limits = None if dtype == torch.bool else torch.iinfo(dtype)
        if value < (limits.min if limits else 0) or value > (limits.max if limits else 1):
            raise TypeError(f"the input '{scalar.name}' does not fit {dtype}")
    return torch.scalar_tensor(value, dtype=dtype, device="cpu")
