"""An op's signature and dtypes as PyTorch's schemas have them."""

import contextlib
import ctypes
import functools
import json
import math
from typing import Any

import torch

from opdock import _bridge
from opdock._errors import UnimplementedError
from opdock._schema import Arg, Attr, Schema, python_name
from opdock._tensors import PACKED_DTYPES

_ATTR_TYPES = {"string": "str", "type": "ScalarType", "shape": "int[]"}


@functools.cache
def open_bridge() -> None:
    _bridge.call("torch_open", torch._C.__file__)


@functools.cache
def _dtype_code(name: str) -> int:
    code = ctypes.c_int32()
    _bridge.call("torch_dtype", name, ctypes.byref(code))
    return code.value


def as_dtype(value: Any) -> Any:
    """Some releases of PyTorch give the items of a list of dtypes as their numbers."""
    for name in _bridge.DTYPES:
        with contextlib.suppress(UnimplementedError):
            if _dtype_code(name) == value:
                return name
    return value


def _torch_default(attr: Attr) -> Any:
    if attr.kind == "shape":
        return _bridge.shape_as_integers(attr.default)
    items = attr.default if attr.is_list else [attr.default]
    if attr.kind == "type":
        items = [getattr(torch, name, None) for name in items]
    return list(items) if attr.is_list else items[0]


def _written_default(attr: Attr) -> str | None:
    """The default in the syntax of PyTorch's schemas, if that has one for it."""
    default = _torch_default(attr)
    items = default if isinstance(default, list) else [default]
    if attr.kind == "float" and not all(map(math.isfinite, items)):
        return None
    if attr.kind in ("string", "type") and attr.is_list:
        return None
    if attr.kind == "string":
        return json.dumps(default) if default.isascii() and default.isprintable() else None
    if attr.kind == "type" and attr.default in (*PACKED_DTYPES, "float8_e8m0fnu"):
        return None
    if attr.kind != "type" or default is None:
        return None if default is None else repr(default)
    return str(_dtype_code(attr.default))


def _has_default(schema: Schema, index: int) -> bool:
    """The dispatcher drops a default argument, and PyTorch 2.10 then fails if that is mutable."""
    return all(arg.is_optional and not arg.is_mutable for arg in schema.inputs[index:])


def torch_schema(schema: Schema) -> tuple[str, dict[str, Any]]:
    """The operator's schema, and the defaults that cannot be written in it."""

    def tensor_type(arg: Arg) -> str:
        alias = f"(a{schema.inputs.index(arg)}!)" if arg.is_mutable else ""
        return f"Tensor{alias}{'[]' if schema._length_attr(arg) else '?' * arg.is_optional}"

    parameters = [
        f"{tensor_type(arg)} {python_name(arg.name)}{'=None' * _has_default(schema, index)}"
        for index, arg in enumerate(schema.inputs)
    ]
    parameters += ["*"] if schema._free_attrs else []
    unwritten = {}
    for attr in schema._free_attrs:
        name = python_name(attr.name)
        parameters.append(f"{_ATTR_TYPES.get(attr.kind, attr.kind)}{'[]' * attr.is_list} {name}")
        if attr.has_default and (default := _written_default(attr)):
            parameters[-1] += f"={default}"
        elif attr.has_default:
            unwritten[name] = _torch_default(attr)
    return (
        f"({', '.join(parameters)}) -> ({', '.join(map(tensor_type, schema.outputs))})",
        unwritten,
    )
