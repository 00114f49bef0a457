"""Attaches an op's declared gradient, and raises an error for a derivative that it lacks.

PyTorch's C interface cannot tell whether a tensor needs a gradient, so an operator's autograd
kernel is in Python. That kernel calls a copy of the operator in a second namespace, which has no
autograd kernel and is not called in any other way.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from opdock._errors import UnimplementedError
from opdock._gradient import Gradient
from opdock._schema import Schema, python_name

NAMESPACE, DETACHED_NAMESPACE = "opdock", "opdock_detached"

_library = torch.library.Library(NAMESPACE, "FRAGMENT")


@functools.cache
def _missing_gradient() -> Any:
    """An operator that fails when it runs, so that compiling a forward pass can still trace it."""

    def fail(gradient: torch.Tensor, op: str) -> torch.Tensor:
        raise UnimplementedError(
            f"{op} has no gradient; if it writes no input, its register_autograd attaches one"
        )

    name = f"{DETACHED_NAMESPACE}::missing_gradient"
    operator = torch.library.custom_op(name, fail, mutates_args=())
    operator.register_fake(lambda gradient, op: gradient.new_empty(()))
    return operator


def forbid_gradient(operator: Any, name: str) -> None:
    """Attaches a gradient that fails, which the user's own then replaces."""
    missing_gradient = _missing_gradient()

    def each(function: Any, values: Any) -> tuple[Any, ...]:
        return tuple(
            list(map(function, x)) if isinstance(x, list) else x if x is None else function(x)
            for x in values
        )

    def remember(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.specs = each(lambda x: (x.shape, x.dtype, x.device, x.requires_grad), inputs)

    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        given = [x for xs in gradients for x in (xs if isinstance(xs, list) else [xs])]
        failure = missing_gradient(next(x for x in given if x is not None), name)
        return each(lambda x: failure.to(x[2], x[1]).expand(x[0]) if x[3] else None, ctx.specs)

    operator.register_autograd(backward, setup_context=remember)


def attach_gradient(
    operator: Any, schema: Schema, find: Callable[[], tuple[Gradient, Any]]
) -> None:
    """`find` gives the declared gradient op. It is first called when a gradient is needed."""

    def remember(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        gradient, _ = find()
        kept, ctx.layout = tree_flatten(
            gradient.kept(inputs, output if len(schema.outputs) > 1 else [output])
        )
        ctx.save_for_backward(*kept)
        given = keyword_only_inputs or {}
        attrs = {
            name: given[python_name(name)] for name in schema.attrs if python_name(name) in given
        }
        ctx.keywords = gradient.keywords(attrs, inputs)

    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        gradient, function = find()
        arguments = gradient.arguments(tree_unflatten(ctx.saved_tensors, ctx.layout), cotangents)
        # The dispatcher leaves off the optional inputs at the end that are None.
        given = [any(tree_leaves(each)) for each in ctx.needs_input_grad]
        is_needed = given + [False] * (len(schema.inputs) - len(given))
        results = gradient.by_input(function(*arguments, **ctx.keywords), is_needed)
        pairs = zip(results, ctx.needs_input_grad, strict=False)
        return tuple(
            [None] * len(x) if each is None and isinstance(x, list) else each for each, x in pairs
        )

    operator.register_autograd(backward, setup_context=remember)


class _Overwritten(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Ties a tensor that an op has written to the op's inputs, with a gradient that fails."""

    @staticmethod
    def forward(ctx: Any, written: Any, op: str, *sources: Any) -> Any:
        ctx.mark_dirty(written)
        ctx.op, ctx.specs = op, [(x.shape, x.dtype, x.device) for x in (written, *sources)]
        return written

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        failure = _missing_gradient()(gradients[0], ctx.op)
        first, *rest = (
            failure.to(device, dtype).expand(shape) for shape, dtype, device in ctx.specs
        )
        return first, None, *rest


def _note_writes(op: Any, schema: Schema, inputs: tuple[Any, ...]) -> None:
    """Makes a gradient fail at each tensor that the op writes, rather than ignore the write."""
    sources = [x for x in tree_leaves(inputs) if x is not None and x.requires_grad]
    for arg, value in zip(schema.inputs, inputs, strict=False):
        for x in tree_leaves(value) if arg.is_mutable else ():
            if x is not None and (x.is_floating_point() or x.is_complex()):
                _Overwritten.apply(x, str(op), *(each for each in sources if each is not x))


def _has_tangent(values: Iterable[Any]) -> bool:
    return any(
        _has_tangent(x) if isinstance(x, list) else forward_ad.unpack_dual(x).tangent is not None
        for x in values
        if x is not None
    )


def guard_autograd(op: Any, schema: Schema) -> None:
    """Overrides the autograd kernel of `custom_op`, which gives zero tangents and is slow."""
    torch_c: Any = torch._C
    writes_inputs = bool(schema._mutable_inputs)
    _missing_gradient()  # Registers the operator now, so that no traced backward pass has to.
    general = torch.library.get_kernel(op, "AutogradCPU")
    below_autograd = torch_c._after_autograd_keyset
    redispatch = op._handle.redispatch_boxed

    def kernel(keys: Any, *inputs: Any, **attrs: Any) -> Any:
        if forward_ad._current_level >= 0 and _has_tangent(inputs):
            raise UnimplementedError(f"{op} has no forward-mode derivative")
        if torch.is_grad_enabled() and torch_c._any_requires_grad(*inputs):
            if not writes_inputs:
                return general.call_boxed(keys, *inputs, **attrs)
            _note_writes(op, schema, inputs)
            if schema.outputs:
                return general.call_boxed(keys, *inputs, **attrs)
        with torch_c._AutoDispatchBelowAutograd():
            return redispatch(keys & below_autograd, *inputs, **attrs)

    for key in ("AutogradCPU", "AutogradCUDA", "AutogradMeta"):
        _library.impl(op, kernel, key, with_keyset=True)
