"""Adapts Python's shape functions and kernel classes to what the extension module calls."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from opdock import _native
from opdock._native import Tensor
from opdock._schema import Schema, Shape, python_name
from opdock._tensors import as_tensor

_KINDS = ("int", "float", "bool", "string", "type", "shape", "tensor", "function")
_LIST = 16
_STATEFUL = 1


def _attr_kinds(schema: Schema) -> dict[str, int]:
    """As opdock/types.h numbers them."""
    attrs = schema.attrs.values()
    return {attr.name: 1 + _KINDS.index(attr.kind) + _LIST * attr.is_list for attr in attrs}


def _attr_picker(function: Callable[..., Any]) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Picks the attributes that `function` names; all of them, if it takes any keyword."""
    parameters = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return lambda attrs: {
        python_name(name): value
        for name, value in attrs.items()
        if takes_all or python_name(name) in parameters
    }


def _require_count(results: list[Any], dtypes: tuple[str, ...]) -> list[Any]:
    if len(results) != len(dtypes):
        raise TypeError(f"there must be {len(dtypes)} results, not {len(results)}")
    return results


def define_op(
    context: _native.Context,
    name: str,
    signature: str,
    shape: Callable[..., Any] | None,
    doc: str,
    is_stateful: bool,
) -> None:
    pick = shape and _attr_picker(shape)

    def infer(
        attrs: dict[str, Any], shapes: tuple[Shape, ...], dtypes: tuple[str, ...]
    ) -> tuple[Shape, ...]:
        if shape is None or pick is None or None in shapes:
            return (None,) * len(dtypes)
        results = shape(*schema._group(schema.inputs, shapes, attrs), **pick(attrs))
        return tuple(_require_count(schema._unpack_results(results), dtypes))

    # Only the core reads a signature, so the schema is known only afterwards.
    kinds: dict[str, int] = {}
    context.register_op(name, signature, doc, _STATEFUL * is_stateful, infer, kinds)
    schema = Schema._of(_native.Op(context, name))
    kinds.update(_attr_kinds(schema))


def register_kernel(
    context: _native.Context,
    op: str,
    kernel_class: Callable[..., Callable[..., Any]],
    constraints: str,
    label: str,
    priority: int,
) -> None:
    schema = Schema._of(_native.Op(context, op))
    pick = _attr_picker(kernel_class)

    def create(
        attrs: dict[str, Any], _shapes: tuple[Shape, ...], dtypes: tuple[str, ...]
    ) -> Callable[[tuple[Tensor, ...]], tuple[Tensor, ...]]:
        kernel = kernel_class(**pick(attrs))

        def compute(inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            arrays = [x if x.dtype in ("resource", "variant") else x.numpy() for x in inputs]
            results = schema._unpack_results(kernel(*schema._group(schema.inputs, arrays, attrs)))
            pairs = zip(_require_count(results, dtypes), dtypes, strict=True)
            return tuple(as_tensor(None, result, dtype).cpu() for result, dtype in pairs)

        return compute

    context.register_kernel(op, constraints, label, priority, create, _attr_kinds(schema))
