"""Raises an error when PyTorch asks for a derivative that an operator lacks.

PyTorch's C interface cannot tell whether a tensor needs a gradient, so an operator's autograd
kernel is in Python. That kernel calls a copy of the operator in a second namespace, which has no
autograd kernel and is not called in any other way.
"""

import functools
from collections.abc import Iterable
from typing import Any

import torch
from torch.autograd import forward_ad

from opdock._errors import UnimplementedError

NAMESPACE, DETACHED_NAMESPACE = "opdock", "opdock_detached"

_library = torch.library.Library(NAMESPACE, "FRAGMENT")


@functools.cache
def _missing_gradient() -> Any:
    """An operator that fails when it runs, so that compiling a forward pass can still trace it."""

    def fail(gradient: torch.Tensor, op: str) -> torch.Tensor:
        raise UnimplementedError(f"{op} has no gradient; attach one with its register_autograd")

    name = f"{DETACHED_NAMESPACE}::missing_gradient"
    operator = torch.library.custom_op(name, fail, mutates_args=())
    operator.register_fake(lambda gradient, op: gradient.new_empty(()))
    return operator


def forbid_gradient(operator: Any, name: str) -> None:
    """Attaches a gradient that fails, which the user's own then replaces."""
    missing_gradient = _missing_gradient()

    def each(function: Any, values: Any) -> tuple[Any, ...]:
        return tuple(list(map(function, x)) if isinstance(x, list) else function(x) for x in values)

    def remember(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.specs = each(lambda x: (x.shape, x.dtype, x.device, x.requires_grad), inputs)

    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        given = [x for xs in gradients for x in (xs if isinstance(xs, list) else [xs])]
        failure = missing_gradient(next(x for x in given if x is not None), name)
        return each(lambda x: failure.to(x[2], x[1]).expand(x[0]) if x[3] else None, ctx.specs)

    operator.register_autograd(backward, setup_context=remember)


def _has_tangent(values: Iterable[Any]) -> bool:
    return any(
        _has_tangent(x) if isinstance(x, list) else forward_ad.unpack_dual(x).tangent is not None
        for x in values
    )


def guard_autograd(op: Any) -> None:
    """Overrides the autograd kernel of `custom_op`, which gives zero tangents and is slow."""
    torch_c: Any = torch._C
    general = torch.library.get_kernel(op, "AutogradCPU")
    below_autograd = torch_c._after_autograd_keyset
    redispatch = op._handle.redispatch_boxed

    def kernel(keys: Any, *inputs: Any, **attrs: Any) -> Any:
        if forward_ad._current_level >= 0 and _has_tangent(inputs):
            raise UnimplementedError(f"{op} has no forward-mode derivative")
        if torch.is_grad_enabled() and torch_c._any_requires_grad(*inputs):
            return general.call_boxed(keys, *inputs, **attrs)
        with torch_c._AutoDispatchBelowAutograd():
            return redispatch(keys & below_autograd, *inputs, **attrs)

    for key in ("AutogradCPU", "AutogradCUDA", "AutogradMeta"):
        _library.impl(op, kernel, key, with_keyset=True)
