"""What the four bridges share: one context, the native library, and the choice of ops."""

import ctypes
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from opdock import _native
from opdock._context import Context, load_or_replace, name_or_path
from opdock._errors import FailedPreconditionError, UnimplementedError
from opdock._gradient import Gradient
from opdock._installation import StrPath
from opdock._locks import Lock
from opdock._op import Op
from opdock._schema import Schema
from opdock._tensors import FLOAT8_DTYPES, PACKED_DTYPES

LIBRARY = Path(__file__).resolve().with_name("libopdock_bridges.so")

# A shape of unknown rank is a list of only this value, as in sdk/common/attr_encoding.h.
UNKNOWN_RANK_MARK = -2

# Held while ops are being added to any framework.
lock = Lock("loading a plugin into a framework")

DTYPES = ["bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES += [*FLOAT8_DTYPES, *PACKED_DTYPES]
_STANDARD_PREFIX = "std."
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


_options: dict[str, Any] = {}


@functools.cache
def _context() -> Context:
    return Context(**_options)


def configure(**options: Any) -> None:
    """Sets the options of the context that the bridges share, which are those of `Context`.

    Call it before the first plugin is loaded into a framework.
    """
    with lock:
        if _context.cache_info().currsize and options != _options:
            raise FailedPreconditionError(
                "configure must be called once, before a plugin is loaded into a framework"
            )
        _options.clear()
        _options.update(options)
        try:
            _context()
        except BaseException:
            _options.clear()
            raise


_own_contexts: dict[tuple[str, int], Context] = {}


def configured(name: str) -> Any:
    """What `configure` was given for an option; or None."""
    return _options.get(name)


def context_with(plugins: list[str], **given: Any) -> Context:
    """A context with the shared one's options, these plugins too, and whichever of `given` are not
    None. Call it under `lock`."""
    options: dict[str, Any] = {**_options, "plugins": [*plugins, *_options.get("plugins", ())]}
    options |= {name: value for name, value in given.items() if value is not None}
    # A lock that has been tuned again is read again.
    path = options.get("lock", os.environ.get("OPDOCK_LOCK"))
    key = (repr(options), os.stat(path).st_ctime_ns if path and os.path.isfile(path) else 0)
    if key not in _own_contexts:
        context = Context(**options)
        context._handle.load_locked_plugins()
        _own_contexts[key] = context
    return _own_contexts[key]


@functools.cache
def native_op(
    name: str, label: str = "", threads: int = 0, context: Context | None = None
) -> ctypes.c_void_p:
    """`threads` limits those of each call, for a framework that cannot be asked at that time."""
    handle = ctypes.c_void_p((context or _context())._handle.pin())
    return fetch("op_create", handle, name, label, ctypes.c_int64(threads))


def labelled_name(name: str, label: str) -> str:
    """What an op is called in a framework, if its calls ask for the kernels with this label."""
    escaped = re.sub(r"\W", lambda found: f"_{ord(found[0]):x}_", label, flags=re.ASCII)
    if name.startswith(_STANDARD_PREFIX):  # No framework allows its dot in a name.
        name = name.replace(".", "_", 1)
    return f"{name}__{escaped}" if label else name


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
    context, key = _context(), os.fsencode(name_or_path(path))
    load_or_replace(context._handle, key)
    ops = [context.ops[name] for name in context._handle.op_names(key)]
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
    """A plugin's ops in one framework, as attributes. `refused` says why any are missing.

    The op std.NAME is also the attribute NAME, unless the plugin has an op of that name.
    """

    def __init__(
        self,
        load: Callable[..., "Library[Function]"],
        path: StrPath,
        functions: Mapping[str, Function],
        refused: Mapping[str, str],
        label: str,
    ) -> None:
        for name, function in functions.items():
            if (short := name.removeprefix(_STANDARD_PREFIX)) not in refused:
                vars(self)[short] = function
        vars(self).update(functions)
        self.refused = refused
        self._names = tuple(functions)
        self._load = functools.partial(load, name_or_path(path), skip_refused=True, label=label)
        for name, function in functions.items():
            # Pickle asks the object itself, so this need not be a method.
            vars(function)["__reduce_ex__"] = lambda protocol, name=name: (getattr, (self, name))

    def __getattr__(self, name: str) -> Function:
        refused = vars(self).get("refused", {})
        reason = refused.get(name) or refused.get(_STANDARD_PREFIX + name)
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
    define: Callable[[list[Op], str], Iterable[Function]]  # Its second argument is a label.
    objections: Callable[[Schema], Iterable[str]] = lambda schema: ()
    functions: dict[tuple[str, str], Function] = field(default_factory=dict)

    def library(self, path: StrPath, skip_refused: bool, label: str) -> Library[Function]:
        with lock:
            ops, refused = select_ops(path, self.framework, self.objections, skip_refused)
            return Library(self.load, path, self._functions_of(ops, label), refused, label)

    def _functions_of(self, ops: list[Op], label: str) -> dict[str, Function]:
        if new := [op for op in ops if (op.schema.name, label) not in self.functions]:
            for op, function in zip(new, self.define(new, label), strict=True):
                _describe(function, op.schema)
                self.functions[op.schema.name, label] = function
        return {op.schema.name: self.functions[op.schema.name, label] for op in ops}

    def gradient(self, schema: Schema) -> tuple[Gradient, Function]:
        """The gradient op that `schema` declares, which may be another plugin's."""
        op = _context().ops[str(schema.gradient)]
        name = op.schema.name
        if (name, "") not in self.functions:
            if reason := "; ".join([*_general_objections(op.schema), *self.objections(op.schema)]):
                raise UnimplementedError(f"{name} cannot be put into {self.framework}: {reason}")
            with lock:
                self._functions_of([op], "")
        return Gradient(schema, op.schema), self.functions[name, ""]


def _describe(function: Any, schema: Schema) -> None:
    """Gives an object that stands for an op its name, help and signature."""
    vars(function).update(
        __name__=schema.name, __doc__=schema._help, __signature__=schema._python_signature
    )
