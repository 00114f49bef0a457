"""A plugin's ops as TensorFlow ops for the CPU, each with "Opdock" before its name."""

import ctypes
import functools
import keyword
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
from opdock._schema import Arg, Attr, Schema, Spec, python_name
from opdock._tensors import as_tensor

__all__ = ["Library", "load"]

_PREFIX = "Opdock"
_DTYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_LACKED_DTYPES = ("float8_e8m0fnu", "float4_e2m1fn")
# As in attr_encoding.h: an optional input is a list, whose length has this before its name.
_PRESENCE = "has_"
_MAX_CONSTANT_ELEMENTS = 1024
_MFD_CLOEXEC = 1

# Holds the function that TensorFlow generates for an op. A partial adds no Python frame, and unlike
# a subclass it passes keywords on without making a dict of them.
Function: TypeAlias = "functools.partial[Any]"


class _ShapeSetter:
    """Stands in for the helper through which generated functions add nodes to a graph.

    TensorFlow hides attributes from a shape function in C, so the op's own runs here.
    """

    def __init__(self, helper: Any, ops: dict[str, Op]) -> None:
        self._helper = helper
        self._ops = ops

    def __getattr__(self, name: str) -> Any:
        return getattr(self._helper, name)

    def _apply_op_helper(self, *args: Any, **keywords: Any) -> Any:
        results = self._helper._apply_op_helper(*args, **keywords)
        node = next(each for each in results if isinstance(each, tf.Operation))
        op = self._ops[node.type]
        attrs = _attrs_of(op.schema, node)
        values = _inputs_of(op.schema, node, attrs)
        flat = [
            (arg, x)
            for arg, xs in zip(op.schema.inputs, values, strict=True)
            for x in (xs if isinstance(xs, list) else [xs])
        ]
        specs = op._infer(
            tuple(None if x is None else _known_part(x, arg.is_mutable) for arg, x in flat), attrs
        )
        shapes = [x.shape for arg, x in flat if arg.is_mutable and x is not None]
        for output, shape in zip(
            node.outputs, [*shapes, *(shape for _, shape in specs)], strict=True
        ):
            output.set_shape(shape)
        return results


def _widen(value: float) -> float:
    """Converts as the kernel does: to the shortest decimal that gives the same float32."""
    return float(str(numpy.float32(value)))


def _attr_value(attr: Attr, value: Any) -> Any:
    if attr.kind == "float":
        return list(map(_widen, value)) if attr.is_list else _widen(value)
    return _bridge.shape_from_integers(value) if attr.kind == "shape" else value


def _attrs_of(schema: Schema, node: Any) -> dict[str, Any]:
    return {
        attr.name: _attr_value(attr, node.get_attr(attr.name)) for attr in schema.attrs.values()
    }


def _inputs_of(schema: Schema, node: Any, attrs: dict[str, Any]) -> list[Any]:
    """For each input, its tensor, its list of them, or None."""
    rest = iter(node.inputs)
    return [
        None
        if arg.is_optional and not node.get_attr(_PRESENCE + arg.name)
        else schema._group([arg], rest, attrs)[0]
        for arg in schema.inputs
    ]


def _known_part(tensor: Any, is_written: bool) -> Any:
    count = tensor.shape.num_elements()
    if not is_written and count is not None and count <= _MAX_CONSTANT_ELEMENTS:
        value = tf.get_static_value(tensor)
        if value is not None:
            return as_tensor(None, value)
    return Spec(tensor.dtype.name, None if tensor.shape.rank is None else tuple(tensor.shape))


def _results(schema: Schema) -> list[Arg]:
    """The updated inputs, and then the outputs."""
    updates = (
        arg._replace(name=f"{arg.name}_updated", count_attr=_count_attr(arg), is_optional=False)
        for arg in schema._mutable_inputs
    )
    return [*updates, *schema.outputs]


def _count_attr(arg: Arg) -> str | None:
    return _PRESENCE + arg.name if arg.is_optional else arg.count_attr


def _presence_attrs(schema: Schema) -> list[str]:
    return [_PRESENCE + arg.name for arg in schema.inputs if arg.is_optional]


def _objections(schema: Schema) -> Iterator[str]:
    if not re.fullmatch(r"\w+", _bridge.labelled_name(schema.name, ""), re.ASCII):
        yield "TensorFlow does not allow its name"
    for arg in schema.inputs + schema.outputs:
        allowed = schema.attrs[arg.type_attr].allowed if arg.type_attr else [arg.dtype]
        if allowed and all(dtype in _LACKED_DTYPES for dtype in allowed):
            yield f"TensorFlow lacks the dtype of '{arg.name}'"
    names = [arg.name for arg in (*schema.inputs, *_results(schema))]
    for name in names:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            yield f"TensorFlow needs '{name}' in lower case"
    names += [*schema.attrs, *_presence_attrs(schema)]
    for name in sorted({name for name in names if names.count(name) > 1}):
        yield f"TensorFlow needs the name '{name}' to be used once"
    for attr in schema.attrs.values():
        if not attr.name[0].isalpha() or attr.name in (
            *_DTYPE_NAMES.values(),
            "name",
            *keyword.kwlist,
        ):
            yield f"TensorFlow does not allow an attribute named '{attr.name}'"


def _arg_spec(arg: Arg) -> str:
    dtype = arg.type_attr or _DTYPE_NAMES.get(arg.dtype or "", arg.dtype)
    count = _count_attr(arg)
    return f"{arg.name}: {count} * {dtype}" if count else f"{arg.name}: {dtype}"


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
        names = [name for name in attr.allowed if name not in _LACKED_DTYPES]
        # TensorFlow cannot parse the float8 names here, so the op alone checks a set that has one.
        if not any("_" in name for name in names):
            spec = "{" + ", ".join(_DTYPE_NAMES.get(name, name) for name in names) + "}"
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


def _with_default(schema: Schema, attr: Attr) -> Attr:
    """An absent input is an empty list, so TensorFlow needs its dtype to have a default."""
    first = next((arg for arg in schema.inputs if arg.type_attr == attr.name), None)
    if attr.has_default or first is None or not first.is_optional:
        return attr
    return attr._replace(has_default=True, default=schema._scalar_dtype(first, 0.0, {}))


def _queue(schema: Schema, name: str, label: str) -> None:
    lengths = {schema._length_attr(arg) for arg in schema.inputs + schema.outputs}
    declared = (_with_default(schema, attr) for attr in schema.attrs.values())
    attrs = [_attr_spec(attr, attr.name in lengths) for attr in declared]
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    _bridge.call(
        "tensorflow_queue",
        _bridge.native_op(schema.name, label, threads),
        name,
        _bridge.strings(map(_arg_spec, schema.inputs)),
        _bridge.strings(map(_arg_spec, _results(schema))),
        _bridge.strings([*attrs, *(f"{each}: int >= 0" for each in _presence_attrs(schema))]),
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


def _check_integers(schema: Schema, values: list[Any]) -> None:
    """Refuses a Python integer that does not fit its scalar input, which TensorFlow would wrap."""
    pairs = list(zip(schema.inputs, values, strict=True))
    known = {
        arg.type_attr: x.dtype.name for arg, x in pairs if arg.type_attr and hasattr(x, "dtype")
    }
    for arg, x in pairs:
        if arg.shape == () and type(x) is int:
            dtype = arg.dtype or known.get(str(arg.type_attr), "")
            if "int" in dtype:
                as_tensor(None, x, dtype)


def _call_adapted(schema: Schema, generated: Any, *args: Any, **keywords: Any) -> Any:
    """Calls an op that has scalar or optional inputs.

    Each optional input is passed as a list, and an updated one comes back as a tensor or None.
    """
    if len(args) > len(schema.inputs):
        raise TypeError(f"{schema.name} takes {len(schema.inputs)} inputs, but got {len(args)}")
    values = list(args)
    for arg in schema.inputs[len(args) :]:
        if not arg.is_optional and python_name(arg.name) not in keywords:
            raise TypeError(f"{schema.name} needs the input '{arg.name}'")
        values.append(keywords.pop(python_name(arg.name), None))
    _check_integers(schema, values)
    for index, arg in enumerate(schema.inputs):
        if arg.is_optional:
            values[index] = [] if values[index] is None else [values[index]]
    results = generated(*values, **keywords)
    updates = schema._mutable_inputs
    if not any(arg.is_optional for arg in updates):
        return results
    if isinstance(results, tf.Operation):  # It stands for results that are all empty lists.
        results = [[] for _ in updates] if len(updates) > 1 else []
    results = list(results) if len(updates) + len(schema.outputs) > 1 else [results]
    for index, arg in enumerate(updates):
        if arg.is_optional:
            results[index] = next(iter(results[index]), None)
    return tuple(results) if len(results) > 1 else results[0]


def _differentiate(schema: Schema, node: Any, *cotangents: Any) -> list[Any]:
    """The gradient of each of the node's inputs, from the op that the plugin declares."""
    gradient, function = _BRIDGE.gradient(schema)
    attrs = _attrs_of(schema, node)
    inputs = _inputs_of(schema, node, attrs)
    filled = (
        tf.zeros_like(y) if dy is None else tf.convert_to_tensor(dy)
        for y, dy in zip(node.outputs, cotangents, strict=True)
    )
    kept = gradient.kept(inputs, schema._group(schema.outputs, node.outputs, attrs))
    arguments = gradient.arguments(kept, schema._group(schema.outputs, filled, attrs))
    results = function(
        *arguments, **gradient.keywords({name: node.get_attr(name) for name in attrs}, inputs)
    )
    found = gradient.by_input(results, None)
    flat: list[Any] = []
    for value, result in zip(inputs, found, strict=True):
        if isinstance(value, list):
            flat += result or [None] * len(value)
        elif value is not None:
            flat.append(result)
    return flat


def _define(ops: list[Op], label: str) -> list[Function]:
    _bridge.call("tensorflow_open", "libtensorflow_framework.so.2")
    named = {_PREFIX + _bridge.labelled_name(op.schema.name, label): op for op in ops}
    for name, op in named.items():
        _queue(op.schema, name, label)
    module = _register_queued()
    module._op_def_library = _ShapeSetter(getattr(module, "_op_def_library", None), named)
    functions = []
    for name, op in named.items():
        # The function that has the op's own name is a wrapper that takes only keywords.
        generated = getattr(module, name).__wrapped__
        if any(arg.is_optional or arg.shape == () for arg in op.schema.inputs):
            functions.append(functools.partial(_call_adapted, op.schema, generated))
        else:
            functions.append(functools.partial(generated))
        if op.schema.gradient:
            tf.RegisterGradient(name)(functools.partial(_differentiate, op.schema))
    return functions


def load(path: StrPath, *, skip_refused: bool = False, label: str = "") -> Library[Function]:
    """Makes each op of a plugin a TensorFlow op.

    It fails, with the reasons, if some cannot be; `skip_refused` leaves those out.
    With `label`, calls use the kernels that have it.
    """
    return _BRIDGE.library(path, skip_refused, label)


_BRIDGE: _bridge.Bridge[Function] = _bridge.Bridge("TensorFlow", load, _define, _objections)
