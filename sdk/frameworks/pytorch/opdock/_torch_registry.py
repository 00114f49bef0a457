"""Decides which of PyTorch's calls a context's kernels take, and makes those calls."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from opdock import _bridge
from opdock._context import Context
from opdock._errors import InvalidArgumentError, NotFoundError, UnavailableError
from opdock._schema import Spec
from opdock._tensors import dtype_name
from opdock._torch_schema import torch_schema
from opdock._torch_speed import IS_FASTER

_NAMESPACE = "opdock_routed"
_OWN_PLUGINS = frozenset({"cpu", "cuda", "openblas", "std"})
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_MAX_CHOICES = 4096

_library = torch.library.Library(_NAMESPACE, "FRAGMENT")
_numbers = itertools.count()


class Choice(NamedTuple):
    """The plugin whose kernel takes a call, and a function that makes it."""

    plugin: str
    call: Callable[..., Any]


@functools.cache
def _operator(context: Context, name: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The op as an operator with no autograd, and the defaults that its schema lacks."""
    text, defaults = torch_schema(context.ops[name].schema)
    unique = f"{_bridge.labelled_name(name, '')}_{next(_numbers)}"
    _library.define(unique + text)
    _library.impl(unique, torch.library.fallthrough_kernel, "Autograd")
    native = _bridge.native_op(name, context=context)
    _bridge.fetch("torch_implement", native, _NAMESPACE, unique, "CompositeExplicitAutograd")
    return getattr(getattr(torch.ops, _NAMESPACE), unique).default, defaults


class Registry:
    """A context, as `accelerate` uses it. With `everything`, opdock's own kernels all count."""

    def __init__(self, context: Context, everything: bool) -> None:
        self._context = context
        self._everything = everything
        self._is_faster = IS_FASTER if torch.get_num_threads() == 1 else {}
        self._choices: dict[tuple[Any, ...], Choice | None] = {}
        self._operators: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {}

    def may_take(self, op: str, device: str) -> bool:
        """Whether some call of the op could be taken. Call it under the bridges' lock."""
        plugins = {
            plugin
            for plugin, kind, label in self._context._handle.kernels(op)
            if kind.decode() in (device, "*") and not label
        }
        is_faster = device == "cpu" and op in self._is_faster
        if not (plugins if self._everything or is_faster else plugins - _OWN_PLUGINS):
            return False
        self._operators[op] = _operator(self._context, op)
        return True

    def choose(
        self, op: str, inputs: Sequence[Tensor | None], attrs: Mapping[str, Any]
    ) -> Choice | None:
        """None leaves the call to PyTorch."""
        layouts = [None if x is None else (x.shape, x.dtype, x.get_device()) for x in inputs]
        key = (op, *layouts, *attrs.values())
        try:
            return self._choices[key]
        except KeyError:
            if len(self._choices) >= _MAX_CHOICES:
                self._choices.clear()
        choice = self._choices[key] = self._choose_anew(op, inputs, attrs)
        return choice

    def _choose_anew(
        self, op: str, inputs: Sequence[Tensor | None], attrs: Mapping[str, Any]
    ) -> Choice | None:
        # An int32 input is a shape, which stays on the host.
        data = [x for x in inputs if x is not None and x.dtype != torch.int32]
        if op not in self._operators or not data or data[0].dtype not in _FLOATS:
            return None
        ordinal = data[0].get_device()
        if any(x.get_device() != ordinal or not x.numel() for x in data):
            return None
        if any(x.dtype not in (data[0].dtype, torch.bool) for x in data):
            return None
        if (kernel := self._find_kernel(op, inputs, attrs, ordinal)) is None:
            return None
        plugin, cpu_features, is_pinned = kernel
        may_be_faster = cpu_features.startswith("avx2") and op in self._is_faster
        is_faster = may_be_faster and self._is_faster[op](data, attrs, cpu_features)
        if plugin in _OWN_PLUGINS and not (self._everything or is_faster or is_pinned):
            return None
        operator, defaults = self._operators[op]
        return Choice(plugin, functools.partial(operator, **{**defaults, **attrs}))

    def _find_kernel(
        self, op: str, inputs: Sequence[Tensor | None], attrs: Mapping[str, Any], ordinal: int
    ) -> tuple[str, str, bool] | None:
        """The plugin and CPU features of the kernel that the bridge will choose, and if a lock did.

        The bridge makes a kernel for the CPU for these very shapes, and any other for all shapes.
        """
        definition = self._context.ops[op]
        try:
            specs = [x if x is None else Spec(dtype_name(x.dtype), tuple(x.shape)) for x in inputs]
            if ordinal >= 0:
                definition._infer(tuple(specs), dict(attrs))
                specs = [spec and spec._replace(shape=None) for spec in specs]
            plugin, features, _, is_pinned = definition._choose_kernel(
                tuple(specs), dict(attrs), ordinal
            )
            return plugin, features, is_pinned
        except (InvalidArgumentError, NotFoundError, UnavailableError):
            return None
