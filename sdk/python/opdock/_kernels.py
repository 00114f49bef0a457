"""Adapts Python's shape functions and kernel classes to what the extension module calls."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from opdock import _native
from opdock._native import Tensor
from opdock._schema import Schema, Shape, python_name
from opdock._tensors import PACKED_DTYPES, as_tensor

_KINDS = ("int", "float", "bool", "string", "type", "shape", "tensor", "function")
_LIST = 16
_STATEFUL, _BATCHABLE = 1, 16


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
    gradient: str | None = None,
    is_batchable: bool = False,
) -> None:
    pick = shape and _attr_picker(shape)

    def infer(
        attrs: dict[str, Any], shapes: tuple[Any, ...], dtypes: tuple[str, ...]
    ) -> tuple[Shape, ...]:
        if shape is None or pick is None or None in shapes:
            return (None,) * len(dtypes)
        given = [None if each is False else each for each in shapes]
        results = shape(*schema._group(schema.inputs, given, attrs), **pick(attrs))
        if results is None:
            return (None,) * len(dtypes)
        return tuple(_require_count(schema._unpack_results(results), dtypes))

    # Only the core reads a signature, so the schema is known only afterwards.
    kinds: dict[str, int] = {}
    flags = _STATEFUL * is_stateful | _BATCHABLE * is_batchable
    context.register_op(name, signature, doc, gradient, flags, infer, kinds)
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
    ) -> tuple[Callable[[tuple[Any, ...]], tuple[Tensor, ...]], tuple[bool, ...]]:
        kernel = kernel_class(**pick(attrs))
        writes = tuple(
            arg.is_mutable for arg in schema.inputs for _ in range(schema._tensor_count(arg, attrs))
        )

        def compute(inputs: tuple[Any, ...]) -> tuple[Tensor, ...]:
            written = itertools.compress(inputs, writes)
            if any(x is not None and x.dtype in PACKED_DTYPES for x in written):
                raise TypeError(
                    "a Python kernel cannot write a 4-bit input, which NumPy cannot share"
                )
            arrays = [
                x if x is None or x.dtype in ("resource", "variant") else x.numpy() for x in inputs
            ]
            results = schema._unpack_results(kernel(*schema._group(schema.inputs, arrays, attrs)))
            pairs = zip(_require_count(results, dtypes), dtypes, strict=True)
            return tuple(as_tensor(None, result, dtype).cpu() for result, dtype in pairs)

        return compute, writes

    context.register_kernel(op, constraints, label, priority, create, _attr_kinds(schema))
