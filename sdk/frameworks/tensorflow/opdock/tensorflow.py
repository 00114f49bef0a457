"""A plugin's ops as TensorFlow ops for the CPU, each with "Opdock" before its name."""

import ctypes
import functools
import os
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy
import tensorflow as tf

from opdock import _bridge
from opdock._bridge import Library
from opdock._installation import StrPath
from opdock._op import Op
from opdock._schema import Arg, Attr, Schema, Spec
from opdock._tensors import as_tensor

__all__ = ["Library", "load"]

_PREFIX = "Opdock"
_DTYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_MAX_CONSTANT_ELEMENTS = 1024
_MFD_CLOEXEC = 1

# Holds the function that TensorFlow generates for an op. A partial adds no Python frame, and unlike
# a subclass it passes keywords on without making a dict of them.
Function: TypeAlias = "functools.partial[Any]"


class _ShapeSetter:
    """Stands in for the helper through which generated functions add nodes to a graph.

    TensorFlow hides attributes from a shape function in C, so the op's own runs here.
    """

    def __init__(self, helper: Any, ops: list[Op]) -> None:
        self._helper = helper
        self._ops = {_PREFIX + op.schema.name: op for op in ops}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._helper, name)

    def _apply_op_helper(self, *args: Any, **keywords: Any) -> Any:
        results = self._helper._apply_op_helper(*args, **keywords)
        node = next(each for each in results if isinstance(each, tf.Operation))
        op = self._ops[node.type]
        declared = op.schema.attrs.values()
        attrs = {attr.name: _attr_value(attr, node.get_attr(attr.name)) for attr in declared}
        specs = op._infer(tuple(map(_known_part, node.inputs)), attrs)
        for output, (_, shape) in zip(node.outputs, specs, strict=True):
            output.set_shape(shape)
        return results


def _widen(value: float) -> float:
    """Converts as the kernel does: to the shortest decimal that gives the same float32."""
    return float(str(numpy.float32(value)))


def _attr_value(attr: Attr, value: Any) -> Any:
    if attr.kind == "float":
        return list(map(_widen, value)) if attr.is_list else _widen(value)
    return _bridge.shape_from_integers(value) if attr.kind == "shape" else value


def _known_part(tensor: Any) -> Any:
    count = tensor.shape.num_elements()
    if count is not None and count <= _MAX_CONSTANT_ELEMENTS:
        value = tf.get_static_value(tensor)
        if value is not None:
            return as_tensor(None, value)
    return Spec(tensor.dtype.name, None if tensor.shape.rank is None else tuple(tensor.shape))


def _objections(schema: Schema) -> Iterator[str]:
    if not re.fullmatch(r"\w+", schema.name, re.ASCII):
        yield "TensorFlow does not allow its name"
    names = [arg.name for arg in schema.inputs + schema.outputs]
    for name in names:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            yield f"TensorFlow needs '{name}' in lower case"
    names += schema.attrs
    for name in sorted({name for name in names if names.count(name) > 1}):
        yield f"TensorFlow needs the name '{name}' to be used once"
    for attr in schema.attrs.values():
        if not attr.name[0].isalpha() or attr.name in _DTYPE_NAMES.values():
            yield f"TensorFlow does not allow an attribute named '{attr.name}'"


def _arg_spec(arg: Arg) -> str:
    dtype = arg.type_attr or _DTYPE_NAMES.get(arg.dtype or "", arg.dtype)
    return f"{arg.name}: {arg.count_attr} * {dtype}" if arg.count_attr else f"{arg.name}: {dtype}"


def _literal(kind: str, value: Any) -> str:
    if kind == "string":
        escaped = "".join(f"\\{byte:03o}" for byte in value.encode(errors="surrogateescape"))
        return f"'{escaped}'"
    if kind == "type":
        return "DT_" + str(_DTYPE_NAMES.get(value, value)).upper()
    return str(value).lower()


def _attr_spec(attr: Attr, is_length: bool) -> str:
    kind, is_list, default = attr.kind, attr.is_list, attr.default
    if kind == "shape":
        kind, is_list, default = "int", True, _bridge.shape_as_integers(default)
    spec = kind
    if attr.allowed and kind == "type":
        spec = "{" + ", ".join(_DTYPE_NAMES.get(name, name) for name in attr.allowed) + "}"
    elif attr.allowed:
        spec = "{" + ", ".join(_literal(kind, text) for text in attr.allowed) + "}"
    spec = f"list({spec})" if is_list else spec
    # TensorFlow would take a list of tensors to have at least one.
    if attr.minimum is not None or is_length:
        spec += f" >= {max(attr.minimum or 0, 0) if is_length else attr.minimum}"
    if attr.has_default and is_list:
        spec += f" = [{', '.join(_literal(kind, item) for item in default)}]"
    elif attr.has_default:
        spec += f" = {_literal(kind, default)}"
    return f"{attr.name}: {spec}"


def _queue(schema: Schema) -> None:
    lengths = {schema._length_attr(arg) for arg in schema.inputs + schema.outputs}
    _bridge.call(
        "tensorflow_queue",
        _bridge.native_op(schema.name),
        _PREFIX + schema.name,
        _bridge.strings(map(_arg_spec, schema.inputs)),
        _bridge.strings(map(_arg_spec, schema.outputs)),
        _bridge.strings(_attr_spec(attr, attr.name in lengths) for attr in schema.attrs.values()),
    )


def _register_queued() -> Any:
    """Has TensorFlow load a library that it has not seen, and returns the module that it generates.

    The descriptor stays open, so that no later copy has the same path.
    """
    trigger = _bridge.LIBRARY.with_name("libopdock_tensorflow_trigger.so")
    # A Python that was built for an old C library, as conda-forge's is, lacks os.memfd_create.
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.memfd_create(os.fsencode(trigger.name), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), trigger.name)
    with open(descriptor, "wb", closefd=False) as copy:
        copy.write(trigger.read_bytes())
    return tf.load_op_library(f"/proc/self/fd/{descriptor}")


def _define(ops: list[Op]) -> list[Function]:
    _bridge.call("tensorflow_open", "libtensorflow_framework.so.2")
    for op in ops:
        _queue(op.schema)
    module = _register_queued()
    module._op_def_library = _ShapeSetter(getattr(module, "_op_def_library", None), ops)
    # The function that has the op's own name is a wrapper that takes only keywords.
    return [functools.partial(getattr(module, _PREFIX + op.schema.name).__wrapped__) for op in ops]


def load(path: StrPath, *, skip_refused: bool = False) -> Library[Function]:
    """Makes each op of a plugin a TensorFlow op.

    It fails, with the reasons, if some cannot be; `skip_refused` leaves those out.
    """
    return _BRIDGE.library(path, skip_refused)


_BRIDGE = _bridge.Bridge("TensorFlow", load, _define, _objections)
