"""A plugin's ops as custom ops for ONNX Runtime's CPU provider. Needs ONNX Runtime 1.24."""

import ctypes
import functools
import itertools
import math
import os
import weakref
from collections.abc import Iterator
from typing import Any

from opdock import _bridge
from opdock._installation import StrPath
from opdock._op import Op
from opdock._schema import Arg, Schema

__all__ = ["DOMAIN", "register"]

DOMAIN = "opdock"

_DTYPES = [
    dtype for dtype in _bridge.DTYPES if "complex" not in dtype and dtype != "float8_e8m0fnu"
]
_MAX_OVERLOADS = 256

# ONNX Runtime accepts a domain only once, so a second plugin adds its ops to the first one's
# domain. This maps each SessionOptions to its domain and the names of its ops.
_domains: weakref.WeakKeyDictionary[Any, tuple[ctypes.c_void_p, set[str]]] = (
    weakref.WeakKeyDictionary()
)


def _allowed(schema: Schema, arg: Arg) -> tuple[str, ...] | None:
    return schema.attrs[arg.type_attr].allowed if arg.type_attr else (str(arg.dtype),)


def _dtypes_of(schema: Schema, arg: Arg) -> list[str]:
    return [dtype for dtype in _allowed(schema, arg) or _DTYPES if dtype in _DTYPES]


def _results(schema: Schema) -> tuple[Arg, ...]:
    return schema._mutable_inputs + schema.outputs


def _objections(schema: Schema) -> Iterator[str]:
    for attr in schema.attrs.values():
        if attr.kind == "string" and attr.is_list:
            yield f"attribute '{attr.name}' is a list of strings, which a kernel there cannot read"
    for arg in schema.inputs + schema.outputs:
        if not _dtypes_of(schema, arg) and "complex" in str(_allowed(schema, arg)):
            yield f"'{arg.name}' is complex"
        elif not _dtypes_of(schema, arg) and "e8m0" in str(_allowed(schema, arg)):
            yield f"'{arg.name}' is float8_e8m0fnu"
        if arg.is_mutable and arg.is_optional:
            yield f"'{arg.name}' is both mut and optional"
    if not _results(schema):
        yield "it has no outputs, and ONNX needs a node to have one"


def _leading_inputs(schema: Schema) -> tuple[list[Arg], bool]:
    """The inputs whose positions are fixed, and whether others may follow."""
    leading = []
    for arg in schema.inputs:
        if not schema._length_attr(arg):
            leading.append(arg)
            continue
        has_first = arg.count_attr and (schema.attrs[arg.count_attr].minimum or 0) > 0
        return leading + [arg] * bool(has_first), True
    return leading, False


def _output_dtypes(schema: Schema, chosen: dict[str, str]) -> tuple[list[str], bool]:
    """The output dtypes that `chosen` determines, and whether the last output is variadic."""
    dtypes: list[str] = []
    for arg in _results(schema):
        dtype = arg.dtype or chosen.get(arg.type_attr or "", "")
        if not dtype or schema._length_attr(arg):
            return [*dtypes, dtype if arg is _results(schema)[-1] else ""], True
        dtypes.append(dtype)
    return dtypes, False


@functools.cache
def _overloads(op: Op, label: str, threads: int) -> list[ctypes.c_void_p]:
    """ONNX Runtime types a node's outputs by the overload that its inputs match.

    So there is one for each choice of the dtypes that pass from an input to an output. The shape
    function types the other outputs, and the op's own schema checks the other inputs.
    """
    schema = op.schema
    leading, has_more = _leading_inputs(schema)
    passed = {arg.type_attr for arg in _results(schema)}
    choices = {
        arg.type_attr: _dtypes_of(schema, arg)
        for arg in leading
        if arg.type_attr and arg.type_attr in passed
    }
    while math.prod(map(len, choices.values())) > _MAX_OVERLOADS:
        choices.popitem()
    overloads = []
    for dtypes in itertools.product(*choices.values()):
        chosen = dict(zip(choices, dtypes, strict=True))
        inputs = [chosen.get(arg.type_attr or "", "") for arg in leading] + [""] * has_more
        outputs, ends_in_list = _output_dtypes(schema, chosen)
        signature = (_bridge.strings(inputs), has_more, _bridge.strings(outputs), ends_in_list)
        overloads.append(
            _bridge.fetch(
                "onnxruntime_op", _bridge.native_op(schema.name, label, threads), *signature
            )
        )
    return overloads


def _domain_of(session_options: Any) -> tuple[ctypes.c_void_p, set[str]]:
    if session_options not in _domains:
        session_options.register_custom_ops_library(os.fspath(_bridge.LIBRARY))
        domain = _bridge.fetch("onnxruntime_take_domain")
        _domains[session_options] = domain, set()
        # A session reads the domain only while it is being made, from options that still live.
        release = weakref.finalize(
            session_options, _bridge.call, "onnxruntime_release_domain", domain
        )
        release.atexit = False
    return _domains[session_options]


def register(
    session_options: Any, path: StrPath, *, skip_refused: bool = False, label: str = ""
) -> dict[str, str]:
    """Adds a plugin's ops to the domain "opdock" of an `onnxruntime.SessionOptions`.

    It fails, with the reasons, if some cannot be added. `skip_refused` leaves those out, and the
    result then has the reason for each. With `label`, nodes use the kernels that have it. The ops
    use at most the options' `intra_op_num_threads`, so set that first.
    """
    with _bridge.lock:
        ops, refused = _bridge.select_ops(path, "ONNX Runtime", _objections, skip_refused)
        domain, added = _domain_of(session_options)
        for op in ops:
            if op.schema.name not in added:
                added.add(op.schema.name)
                for overload in _overloads(op, label, session_options.intra_op_num_threads):
                    _bridge.call("onnxruntime_add", domain, overload)
        return refused
