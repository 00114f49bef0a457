"""Gives a call of an op its declared rules for `grad` and `vmap`.

A call takes one value for each input, and gives a tuple with one for each result. A value is an
array, a list of them, or None.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from opdock._errors import InvalidArgumentError
from opdock._gradient import Gradient
from opdock._schema import Arg, Schema
from opdock._signature_shapes import batch_axis

Call = Callable[..., tuple[Any, ...]]


def _any(flags: Any) -> bool:
    return any(jax.tree.leaves(flags))


def with_batching(call: Call, schema: Schema) -> Call:
    """Makes the mapped axis the first of the `...` axes, so that `vmap` is one call."""
    batched: Any = jax.custom_batching.custom_vmap(call)

    def rule(size: int, is_mapped: Any, *values: Any) -> Any:
        def with_batch(arg: Arg, value: Any, flags: Any) -> Any:
            def move(x: Any, has_axis: bool) -> Any:
                whole = x if has_axis else jax.numpy.broadcast_to(x, (size, *x.shape))
                return jax.numpy.moveaxis(whole, 0, batch_axis(arg) or 0)

            return value if batch_axis(arg) is None else jax.tree.map(move, value, flags)

        leaves, layout = jax.tree.flatten(list(values))
        has_axis = jax.tree.leaves(is_mapped)

        def call_for(mapped: Any) -> Any:
            rest = iter(mapped)
            return batched(
                *layout.unflatten(
                    next(rest) if flag else x for x, flag in zip(leaves, has_axis, strict=True)
                )
            )

        arguments = list(zip(schema.inputs, values, is_mapped, strict=True))
        # An input that has no `...`, such as a weight, cannot differ within one call.
        if any(batch_axis(arg) is None and _any(flags) for arg, _, flags in arguments):
            results = jax.lax.map(call_for, list(itertools.compress(leaves, has_axis)))
        else:
            made = batched(*(with_batch(*each) for each in arguments))
            pairs = zip(schema._mutable_inputs + schema.outputs, made, strict=True)
            results = tuple(_batch_first(value, batch_axis(arg) or 0) for arg, value in pairs)
        return results, jax.tree.map(lambda _: True, results)

    batched.def_vmap(rule)
    return lambda *values: batched(*values)


def _batch_first(value: Any, axis: int) -> Any:
    return jax.tree.map(lambda x: jax.numpy.moveaxis(x, axis, 0), value)


def _materialise(cotangent: Any) -> Any:
    if not isinstance(cotangent, SymbolicZero):
        return cotangent
    if cotangent.dtype == jax.dtypes.float0:
        return numpy.zeros(cotangent.shape, cotangent.dtype)
    return jax.numpy.zeros(cotangent.shape, cotangent.dtype)


def with_gradient(
    call: Call, schema: Schema, attrs: Mapping[str, Any], find: Callable[[], tuple[Gradient, Any]]
) -> Call:
    """`find` gives the declared gradient op. It is first called when a gradient is needed."""

    def forward(*primals: Any) -> Any:
        gradient, _ = find()
        values = custom_vjp_primal_tree_values(primals)
        results = differentiable(*values)
        is_needed = tuple(_is_perturbed(primal) for primal in primals)
        keywords = tuple(gradient.keywords(attrs, values).items())
        return results, (gradient.kept(values, results), _Static((is_needed, keywords)))

    def backward(residuals: Any, cotangents: Any) -> Any:
        gradient, function = find()
        kept, (is_needed, keywords) = residuals
        arguments = gradient.arguments(kept, jax.tree.map(_materialise, cotangents))
        if any(x.dtype == jax.dtypes.float0 for x in jax.tree.leaves(arguments)):
            raise InvalidArgumentError(f"{schema.gradient} takes the gradient of an integer output")
        results = function(*arguments, **dict(keywords))
        return tuple(gradient.by_input(results, is_needed))

    differentiable: Any = jax.custom_vjp(call)
    differentiable.defvjp(forward, backward, symbolic_zeros=True)
    return lambda *values: differentiable(*values)


def _is_perturbed(primal: Any) -> bool:
    items = primal if isinstance(primal, list) else [primal]
    return any(
        x is not None and x.perturbed and jax.numpy.issubdtype(x.value.dtype, jax.numpy.inexact)
        for x in items
    )


@jax.tree_util.register_static
class _Static(tuple[Any, ...]):
    """A tuple that JAX does not look into."""

    __slots__ = ()
