"""What the four bridges share: one context, the native library, and the choice of ops."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from opdock import _native
from opdock._context import Context
from opdock._errors import UnimplementedError
from opdock._installation import StrPath
from opdock._locks import Lock
from opdock._op import Op
from opdock._schema import Schema

LIBRARY = Path(__file__).resolve().with_name("libopdock_bridges.so")

# A shape of unknown rank is a list of only this value, as in sdk/common/attr_encoding.h.
UNKNOWN_RANK_MARK = -2

# Held while ops are being added to any framework.
lock = Lock("loading a plugin into a framework")

DTYPES = ["bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_OPAQUE_DTYPES = ("string", "resource", "variant")

Function = TypeVar("Function")


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(os.fspath(LIBRARY))


def call(name: str, *arguments: Any) -> None:
    """Calls a function of bridges.h, and raises its status."""
    function = getattr(_library(), f"od_bridge_{name}")
    function.restype = ctypes.c_size_t
    encoded = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    _native.check_status(function(*encoded))


def fetch(name: str, *arguments: Any) -> ctypes.c_void_p:
    """Calls a function of bridges.h, and returns the pointer that its last argument receives."""
    result = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(result))
    return result


def strings(items: Iterable[str]) -> Any:
    """Converts strings to a null-terminated C array."""
    encoded = [item.encode() for item in items]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded, None)


def synchronize() -> None:
    """Waits for the bridges' CUDA work, and raises the first error that a kernel deferred."""
    call("synchronize")


@functools.cache
def _context() -> Context:
    return Context()


@functools.cache
def native_op(name: str) -> ctypes.c_void_p:
    return fetch("op_create", ctypes.c_void_p(_context()._handle.pin()), name)


def shape_as_integers(shape: Any) -> list[int]:
    return [UNKNOWN_RANK_MARK] if shape is None else [-1 if n is None else n for n in shape]


def shape_from_integers(sizes: Any) -> Any:
    return None if sizes is None or list(sizes) == [UNKNOWN_RANK_MARK] else sizes


def _general_objections(schema: Schema) -> Iterator[str]:
    for arg in schema.inputs + schema.outputs:
        dtypes = schema.attrs[arg.type_attr].allowed if arg.type_attr else (arg.dtype,)
        if dtypes and all(dtype in _OPAQUE_DTYPES for dtype in dtypes):
            yield f"'{arg.name}' is a {' or '.join(map(str, dtypes))} tensor"
    for attr in schema.attrs.values():
        if attr.kind in ("tensor", "function") or (attr.kind == "shape" and attr.is_list):
            kind = f"list of {attr.kind}s" if attr.is_list else attr.kind
            yield f"attribute '{attr.name}' is a {kind}"


def select_ops(
    path: StrPath, framework: str, objections: Callable[[Schema], Iterable[str]], skip_refused: bool
) -> tuple[list[Op], dict[str, str]]:
    """Loads a plugin, and returns the ops that can be bridged, and why the others cannot."""
    context = _context()
    ops = [context.ops[name] for name in context._handle.op_names(os.fsencode(path))]
    reasons = {
        op.schema.name: "; ".join([*_general_objections(op.schema), *objections(op.schema)])
        for op in ops
    }
    refused = {name: reason for name, reason in reasons.items() if reason}
    if refused and not skip_refused:
        lines = "".join(f"\n  {name}: {reason}" for name, reason in refused.items())
        raise UnimplementedError(
            f"{os.fspath(path)} has ops that cannot be put into {framework};"
            f" skip_refused=True loads the others:{lines}"
        )
    return [op for op in ops if op.schema.name not in refused], refused


class Library(Generic[Function]):
    """A plugin's ops in one framework, as attributes. `refused` says why any are missing."""

    def __init__(
        self,
        load: Callable[..., "Library[Function]"],
        path: StrPath,
        functions: Mapping[str, Function],
        refused: Mapping[str, str],
    ) -> None:
        vars(self).update(functions)
        self.refused = refused
        self._names = tuple(functions)
        self._load = functools.partial(load, os.path.abspath(path), skip_refused=True)
        for name, function in functions.items():
            # Pickle asks the object itself, so this need not be a method.
            vars(function)["__reduce_ex__"] = lambda protocol, name=name: (getattr, (self, name))

    def __getattr__(self, name: str) -> Function:
        reason = vars(self).get("refused", {}).get(name)
        raise AttributeError(
            f"{name} was refused: {reason}" if reason else f"no op is named {name}"
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._load, ()

    def __repr__(self) -> str:
        return f"<the ops of {self._load.args[0]}: {', '.join(self._names)}>"


@dataclass
class Bridge(Generic[Function]):
    """Makes each op's function once, since a framework cannot unregister an op."""

    framework: str
    load: Callable[..., Library[Function]]  # The public function, for a pickle to call.
    define: Callable[[list[Op]], Iterable[Function]]
    objections: Callable[[Schema], Iterable[str]] = lambda schema: ()
    functions: dict[str, Function] = field(default_factory=dict)

    def library(self, path: StrPath, skip_refused: bool) -> Library[Function]:
        with lock:
            ops, refused = select_ops(path, self.framework, self.objections, skip_refused)
            if new := [op for op in ops if op.schema.name not in self.functions]:
                for op, function in zip(new, self.define(new), strict=True):
                    _describe(function, op.schema)
                    self.functions[op.schema.name] = function
            functions = {op.schema.name: self.functions[op.schema.name] for op in ops}
            return Library(self.load, path, functions, refused)


def _describe(function: Any, schema: Schema) -> None:
    """Gives an object that stands for an op its name, help and signature."""
    vars(function).update(
        __name__=schema.name, __doc__=schema._help, __signature__=schema._python_signature
    )
