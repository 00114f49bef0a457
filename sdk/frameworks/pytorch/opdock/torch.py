"""A plugin's ops as PyTorch operators, and its kernels under PyTorch's own. Needs PyTorch 2.10."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import torch

from opdock import _bridge
from opdock._bridge import Library, synchronize
from opdock._installation import StrPath
from opdock._op import Op
from opdock._schema import Schema, python_name
from opdock._tensors import dtype_name
from opdock._torch_accelerate import Report, accelerate
from opdock._torch_autograd import (
    DETACHED_NAMESPACE,
    NAMESPACE,
    attach_gradient,
    forbid_gradient,
    guard_autograd,
)
from opdock._torch_scalars import NUMBERS, ScalarInput, as_scalar, scalar_inputs
from opdock._torch_schema import as_dtype, open_bridge, torch_schema
from opdock._torch_shapes import fake_outputs
from opdock._torch_views import guard_views
from opdock._torch_vmap import batch

__all__ = ["Library", "Operator", "Report", "accelerate", "load", "synchronize"]

_detached_library = torch.library.Library(DETACHED_NAMESPACE, "FRAGMENT")


class Operator(torch.library.CustomOpDef):  # type: ignore[misc, unused-ignore]
    """An op as `torch.library.custom_op` makes one, with `register_autograd` and the rest."""

    _native_kernels: list[ctypes.c_void_p]

    def register_kernel(self, device_types: Any, fn: Any = None, /) -> Any:
        """As for any custom op. The plugin's kernel stays the default for other devices."""
        # The native kernels save a call through Python, but would hide the user's kernel.
        with _bridge.lock:
            while self._native_kernels:
                _bridge.call("torch_withdraw", self._native_kernels.pop())
        return super().register_kernel(device_types, fn)


class _AdaptedOperator(Operator):
    """An operator whose calls need more than PyTorch's schema can say."""

    _unwritten_defaults: dict[str, Any]
    _scalars: tuple[ScalarInput, ...]
    _input_names: tuple[str, ...]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        values = list(args)
        for name in self._input_names[len(args) :]:
            values.append(keywords.pop(name, None))
        for scalar in self._scalars:
            if isinstance(values[scalar.position], NUMBERS):
                values[scalar.position] = as_scalar(scalar, values)
        return self._opoverload(*values, **{**self._unwritten_defaults, **keywords})


def _objections(schema: Schema) -> Iterator[str]:
    if schema.is_stateful:
        yield "it is stateful, and PyTorch may merge or drop calls that change no argument"
    for attr in schema._free_attrs:
        if python_name(attr.name) in (python_name(arg.name) for arg in schema.inputs):
            yield f"an input and an attribute are both named '{attr.name}'"


def _fake_results(op: Op, *args: Any, **keywords: Any) -> Any:
    schema = op.schema
    groups, attrs = schema._bind(args, keywords)
    dtypes = ([dtype_name(x.dtype) for x in xs if x is not None] for xs in groups)
    attrs = schema._with_dtype_lists(attrs, dtypes)
    for attr in schema._free_attrs:
        if attr.kind == "shape" and attr.name in attrs:
            attrs[attr.name] = _bridge.shape_from_integers(attrs[attr.name])
        elif attr.kind == "type" and attr.is_list and attr.name in attrs:
            attrs[attr.name] = list(map(as_dtype, attrs[attr.name]))
        elif attr.kind == "type" and attr.name in attrs:
            attrs[attr.name] = dtype_name(attrs[attr.name]).removesuffix("_x2")
    return schema._pack_results(fake_outputs(op, groups, attrs), attrs)


def _define(op: Op, label: str) -> Operator:
    open_bridge()
    schema, name = op.schema, _bridge.labelled_name(op.schema.name, label)
    text, unwritten_defaults = torch_schema(schema)
    _detached_library.define(name + text)
    _detached_library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    detached = getattr(getattr(torch.ops, DETACHED_NAMESPACE), name).default

    def implement(namespace: str, key: str) -> ctypes.c_void_p:
        native = _bridge.native_op(schema.name, label)
        return _bridge.fetch("torch_implement", native, namespace, name, key)

    # The custom op's default kernel. A call with no tensors has no device, and so comes here.
    def forward(*args: Any, **attrs: Any) -> Any:
        return detached(*args, **attrs)

    implement(DETACHED_NAMESPACE, "CompositeExplicitAutograd")
    written = [python_name(arg.name) for arg in schema._mutable_inputs]
    operator: Any = torch.library.custom_op(
        f"{NAMESPACE}::{name}", forward, mutates_args=written, schema=text
    )
    operator._scalars = scalar_inputs(schema)
    operator._input_names = tuple(python_name(arg.name) for arg in schema.inputs)
    has_optionals = any(arg.is_optional for arg in schema.inputs)
    is_adapted = unwritten_defaults or operator._scalars or has_optionals
    operator.__class__ = _AdaptedOperator if is_adapted else Operator
    operator._unwritten_defaults = unwritten_defaults
    operator._native_kernels = [implement(NAMESPACE, key) for key in ("CPU", "CUDA")]
    operator.register_fake(functools.partial(_fake_results, op))
    if schema.outputs and not written and schema.gradient:
        attach_gradient(operator, schema, functools.cache(lambda: _BRIDGE.gradient(schema)))
    elif schema.outputs and not written:
        forbid_gradient(operator, name)
    if schema.outputs or written:
        guard_autograd(operator._opoverload, schema)
    if written:
        guard_views(operator, schema)
    has_lists = any(map(schema._length_attr, schema.inputs + schema.outputs))
    if schema.is_batchable or written or has_lists:
        operator.register_vmap(functools.partial(batch, operator._opoverload, schema))
    defined: Operator = operator
    return defined


def load(path: StrPath, *, skip_refused: bool = False, label: str = "") -> Library[Operator]:
    """Makes each op of a plugin an operator, for tensors on the CPU and on CUDA.

    It fails, with the reasons, if some cannot be operators; `skip_refused` leaves those out.
    With `label`, calls use the kernels that have it.
    """
    return _BRIDGE.library(path, skip_refused, label)


_BRIDGE: _bridge.Bridge[Operator] = _bridge.Bridge(
    "PyTorch", load, lambda ops, label: [_define(op, label) for op in ops], _objections
)
