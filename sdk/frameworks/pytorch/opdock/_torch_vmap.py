"""The vmap rule of an op that is batchable, or that PyTorch's own loop cannot take."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from opdock._errors import InvalidArgumentError
from opdock._schema import Arg, Schema
from opdock._signature_shapes import batch_axis


def _each(function: Any, value: Any, dims: Any) -> Any:
    """Applies it to a tensor and its mapped axis, or to each of a list. None stays None."""
    if isinstance(value, list):
        return [function(x, dim) for x, dim in zip(value, dims, strict=True)]
    return None if value is None else function(value, dims)


def _is_mapped(dims: Any) -> bool:
    return any(dim is not None for dim in tree_leaves(dims))


def _with_batch(arg: Arg, size: int, value: Any, dims: Any) -> Any:
    axis = batch_axis(arg)

    def move(x: Any, dim: int | None) -> Any:
        # Otherwise the mapped axis would be taken for one that the signature names.
        rank, least = x.dim() - (dim is not None), len(arg.shape or ()) - 1
        if rank < least:
            raise InvalidArgumentError(
                f"input '{arg.name}' has rank {rank}, but must have at least {least}"
            )
        return x.expand(size, *x.shape).movedim(0, axis) if dim is None else x.movedim(dim, axis)

    return value if axis is None else _each(move, value, dims)


def _one_by_one(op: Any, size: int, inputs: Any, in_dims: Any, attrs: Any) -> Any:
    def call(index: int) -> Any:
        def select(x: Any, dim: int | None) -> Any:
            return x if dim is None else x.select(dim, index) if size else x.sum(dim).to(x.dtype)

        return op(*(_each(select, *pair) for pair in zip(inputs, in_dims, strict=True)), **attrs)

    # An empty batch takes its results' shapes from one example of zeros.
    results = [call(index) for index in range(size or 1)]
    return None if results[0] is None else tree_map(lambda *xs: torch.stack(xs)[:size], *results)


def batch(op: Any, schema: Schema, info: Any, in_dims: Any, *inputs: Any, **attrs: Any) -> Any:
    """The vmap rule: one call with the mapped axis among the `...` axes, or else one per item."""
    size = info.batch_size
    arguments = list(zip(schema.inputs, inputs, in_dims, strict=False))
    for arg, value, dims in arguments:
        if arg.is_mutable and value is not None and None in tree_leaves(dims):
            raise InvalidArgumentError(
                f"{schema.name} writes '{arg.name}', so vmap must map it too"
            )
    # An input that has no `...`, such as a weight, cannot differ within one call.
    differs = any(batch_axis(arg) is None and _is_mapped(dims) for arg, _, dims in arguments)
    if differs or not schema.is_batchable:
        results = _one_by_one(op, size, inputs, in_dims, attrs)
        return results, None if results is None else 0
    results = op(*(_with_batch(arg, size, value, dims) for arg, value, dims in arguments), **attrs)
    axes = tuple(map(batch_axis, schema.outputs))
    return results, axes if len(axes) > 1 else next(iter(axes), None)
