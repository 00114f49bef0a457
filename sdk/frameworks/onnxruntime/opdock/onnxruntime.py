"""opdock in ONNX Runtime 1.24 and later: as an execution provider, and as custom ops."""

import ctypes
import functools
import os
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import onnxruntime

from opdock import _bridge
from opdock._context import Context, plugin_list
from opdock._errors import FailedPreconditionError
from opdock._installation import StrPath, offered_folders, prefix
from opdock._schema import Arg, Schema

__all__ = ["DOMAIN", "PROVIDER", "add_provider", "register", "register_provider"]

DOMAIN = "opdock"
PROVIDER = "OpdockExecutionProvider"

_DTYPES = [
    dtype for dtype in _bridge.DTYPES if "complex" not in dtype and dtype != "float8_e8m0fnu"
]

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


@functools.cache
def _overloads(name: str, label: str, threads: int) -> ctypes.c_void_p:
    return _bridge.fetch("onnxruntime_overloads", _bridge.native_op(name, label, threads))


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
                overloads = _overloads(op.schema.name, label, session_options.intra_op_num_threads)
                _bridge.call("onnxruntime_add", domain, overloads)
        return refused


def _provider_devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def register_provider() -> str:
    """Makes the provider known to ONNX Runtime, and returns its name.

    From ONNX Runtime 1.25 on, that name works in `providers=[...]`, for a library that makes its
    own session options.
    """
    with _bridge.lock:
        if not _provider_devices():
            library = prefix() / "lib/opdock/onnxruntime/libopdock_ep.so"
            onnxruntime.register_execution_provider_library(PROVIDER, os.fspath(library))
    return PROVIDER


def _defines_ops(context: Context, path: str) -> bool:
    names = [] if os.path.isdir(path) else context._handle.op_names(os.fsencode(path))
    return any(context.ops[name].schema.plugin != "std" for name in names)


def _with_configured(given: dict[str, Any]) -> dict[str, Any]:
    """Fills in what `configure` was given, and leaves out what neither has."""
    merged = {name: _bridge.configured(name) if x is None else x for name, x in given.items()}
    merged["lock"] = merged["lock"] and os.path.abspath(merged["lock"])
    # The provider isolates all of the third parties' plugins, or none.
    for name in "isolate", "fail_over":
        merged[name] = None if merged[name] is None else int(bool(merged[name]))
    return {name: value for name, value in merged.items() if value is not None}


def add_provider(
    session_options: Any,
    device: str | None = None,
    plugins: Iterable[StrPath] = (),
    *,
    prefer: str | None = None,
    lock: StrPath | None = None,
    isolate: bool | None = None,
    call_timeout: float | None = None,
    fail_over: bool | None = None,
    report: StrPath | None = None,
) -> None:
    """Makes sessions with these `onnxruntime.SessionOptions` run their nodes on opdock's plugins.

    Set the options' `intra_op_num_threads` first, so that work is divided for that many threads.

    Args:
        device: "cpu", "vulkan", "cuda:1" and so on. By default `OPDOCK_DEVICE`, or else "cpu".
        plugins: files to load, and folders to search. The ops that the files define are added to
            the domain "opdock", as by `register`.
        prefer: the name of a plugin whose kernels come before all others.
        lock, isolate, call_timeout, fail_over: as for `Context`. By default they are `configure`'s.
        report: a file in which each session lists what runs each node, and why any was declined.
    """
    device = device or os.environ.get("OPDOCK_DEVICE") or "cpu"
    paths = plugin_list(plugins)
    if unfit := [path for path in paths if ":" in path]:
        raise ValueError(f"the provider cannot take a path with a colon: {unfit[0]}")
    given = {"lock": lock, "isolate": isolate, "call_timeout": call_timeout, "fail_over": fail_over}
    shared = _with_configured(given)
    # ONNX Runtime would answer a bad device or plugin by falling back to its CPU provider.
    with Context(device=device, plugins=paths, prefer=prefer, **shared) as context:
        context._handle.load_locked_plugins()
        with_own_ops = [path for path in paths if _defines_ops(context, path)]
    if with_own_ops and isolate and _bridge.configured("isolate") is not True:
        raise FailedPreconditionError(
            f"the ops that {with_own_ops[0]} defines run in the context that the bridges share,"
            " so call opdock.configure(isolate=True) first"
        )
    for path in with_own_ops:
        register(session_options, path, skip_refused=True)
    options = {
        "device": device,
        "plugins": ":".join([*paths, *offered_folders()]),
        "prefer": prefer or "",
        "report": os.path.abspath(report) if report else "",
        "threads": str(max(session_options.intra_op_num_threads, 0)),
    }
    options |= {name: str(value) for name, value in shared.items()}
    register_provider()
    session_options.add_provider_for_devices(_provider_devices(), options)
