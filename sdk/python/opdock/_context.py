"""Contexts, and making one again in another process."""

import contextlib
import math
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from opdock import _kernels, _native
from opdock._build import is_a_build, latest_builds
from opdock._cache import Cache
from opdock._errors import NotFoundError
from opdock._installation import StrPath, offered_folders
from opdock._locks import Lock
from opdock._model import Model
from opdock._native import Tensor
from opdock._op import Op, Ops
from opdock._tensors import as_tensor, cast, dtype_name

KernelClass = TypeVar("KernelClass", bound=Callable[..., Callable[..., Any]])

_NO_DISCOVERY, _NO_TRIAL, _ALLOW_WORLD_WRITABLE, _MAP_IN_PLACE = 1, 2, 4, 8
_ISOLATE_MODES, _FAIL_OVER = {None: 0, False: 1, True: 2}, 1
_DEFAULT_PRIORITY = 1000
_PLUGIN_STATES = ("discovered", "ready", "unavailable", "refused", "unloaded")
_MAX_RESTORED = 8


class Plugin(NamedTuple):
    """A file that a context found. `reason` says why it is unavailable or refused."""

    path: str
    name: str
    version: str
    state: str  # "ready", "unavailable", "refused" or "unloaded".
    reason: str


class Device(NamedTuple):
    """A plugin's device. `name`, such as "cuda:0", is what a `device` argument takes."""

    name: str
    description: str
    memory_bytes: int


def absolute_paths(paths: Iterable[StrPath], what: str) -> list[str]:
    if isinstance(paths, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be a list of paths, not one path")
    return [os.path.abspath(path) for path in paths]


def name_or_path(plugin: StrPath) -> str:
    """A plugin's name as it is, and anything else as an absolute path."""
    text = os.fsdecode(plugin)
    is_path = (
        os.sep in text
        or text.endswith(".so")
        or os.path.isfile(text)
        or not isinstance(plugin, str | bytes)
    )
    return os.path.abspath(text) if is_path or not text else text


def plugin_list(plugins: Iterable[StrPath]) -> list[str]:
    """Names, and the absolute paths of files and folders."""
    given = plugins if isinstance(plugins, str | bytes | os.PathLike) else list(plugins)
    pairs = zip(absolute_paths(given, "plugins"), given, strict=True)
    return [path if os.path.isdir(path) else name_or_path(each) for path, each in pairs]


def load_or_replace(context: _native.Context, key: bytes) -> None:
    """Loads a plugin. One from `build` takes the place of an earlier build."""
    if is_a_build(os.fsdecode(key)):
        with contextlib.suppress(NotFoundError):
            context.reload_plugin(key)
            return
    context.load_plugin(key)


def _names_or_paths(plugins: Iterable[StrPath], what: str) -> list[str]:
    if isinstance(plugins, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be a list of plugins, not one")
    return list(map(name_or_path, plugins))


@dataclass
class _Recipe:
    """The steps that rebuild a context: each a function of the native context, and arguments."""

    options: dict[str, Any]
    steps: list[tuple[Any, ...]] = field(default_factory=list)
    identity: bytes = field(default_factory=lambda: os.urandom(16))

    def reduce_op(self, name: str) -> tuple[Any, ...]:
        return _restore_op, (self, name)


class Context:
    """Holds plugins, devices and threads. It is thread-safe, and several can coexist.

    Args:
        device: where ops and models run, unless an op's input is on a device.
        plugins: files and names to load at once, and folders to search before the standard ones.
        threads: the caller's included; 0 for as many as the process may use.
        prefer: the name of a plugin whose kernels come before all others.
        lock: a file from `opdock tune`. By default `OPDOCK_LOCK`; "" for none.
        discover: whether to search the standard folders, and those that other wheels offer.
        allowed_files: if given, no other plugin files are loaded.
        memory_budget: the most bytes that kernels and models may hold in host tensors; 0 for any.
        disabled_cpu_features: those to treat as absent, such as "avx512f,avx2".
        trial: whether to try a plugin in a child process first, for up to `trial_timeout` seconds.
        allow_world_writable: whether to load plugins that any user could have replaced.
        map_in_place: whether to map plugins' own files, for profilers, rather than private copies.
        isolate: whether each plugin that is not opdock's runs in a worker process; or the names and
            paths of those that do. By default `OPDOCK_ISOLATE`.
        in_process: the names and paths of plugins that `isolate=True` leaves out.
        call_timeout: the seconds that a call in a worker may take. By default 60.
        fail_over: whether a call whose worker fails goes to the next kernel, with a warning.
        crash_folder: where to save such a call, for `opdock check --replay`.
    """

    ops: Ops

    def __init__(
        self,
        *,
        device: str = "cpu",
        plugins: Iterable[StrPath] = (),
        threads: int = 0,
        prefer: str | None = None,
        lock: StrPath | None = None,
        discover: bool = True,
        allowed_files: Iterable[StrPath] | None = None,
        memory_budget: int = 0,
        disabled_cpu_features: str | None = None,
        trial: bool = True,
        trial_timeout: float = 5,
        allow_world_writable: bool = False,
        map_in_place: bool = False,
        isolate: bool | Iterable[StrPath] | None = None,
        in_process: Iterable[StrPath] = (),
        call_timeout: float | None = None,
        fail_over: bool = False,
        crash_folder: StrPath | None = None,
    ) -> None:
        plugins = plugin_list(plugins)
        allowed_files = (
            None if allowed_files is None else absolute_paths(allowed_files, "allowed_files")
        )
        lock = lock and os.path.abspath(lock)
        if not isinstance(isolate, int | None):
            isolate = _names_or_paths(isolate, "isolate")
        in_process = _names_or_paths(in_process, "in_process")
        crash_folder = crash_folder and os.path.abspath(crash_folder)
        self._recipe = _Recipe({name: value for name, value in locals().items() if name != "self"})
        if not 0 <= memory_budget < 2**64:
            raise ValueError(f"the memory budget must be a number of bytes, not {memory_budget}")
        if call_timeout is not None and not 0 < call_timeout <= 1e9:
            raise ValueError(f"the call timeout must be a number of seconds, not {call_timeout}")
        listed = isolate if isinstance(isolate, list) else []
        self._handle = _native.Context(
            _NO_DISCOVERY * (not discover)
            | _NO_TRIAL * (not trial)
            | _ALLOW_WORLD_WRITABLE * bool(allow_world_writable)
            | _MAP_IN_PLACE * bool(map_in_place),
            tuple(map(os.fsencode, [*plugins, *(offered_folders() if discover else ())])),
            threads,
            prefer,
            disabled_cpu_features,
            None if allowed_files is None else tuple(map(os.fsencode, allowed_files)),
            round(trial_timeout * 1000),
            memory_budget,
            device,
            None if lock is None else os.fsencode(lock),
            (
                _ISOLATE_MODES[False if isinstance(isolate, list) else isolate],
                _FAIL_OVER * bool(fail_over),
                tuple(map(os.fsencode, listed)),
                tuple(map(os.fsencode, in_process)),
                math.ceil((call_timeout or 0) * 1000),
                os.fsencode(crash_folder or ""),
            ),
        )
        if mismatch := self._handle.lock_mismatch():
            warnings.warn(mismatch, stacklevel=2)
        self._device = device
        self.ops = Ops(self._handle, self._recipe.reduce_op)

    def close(self) -> None:
        """Releases it once the calls in flight end. Its tensors and models stay valid."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _replay, (self._recipe,)

    def _apply(self, step: Callable[..., None], *arguments: Any) -> None:
        step(self._handle, *arguments)
        self._record(step, *arguments)

    def _record(self, step: Callable[..., None], *arguments: Any) -> None:
        self._recipe.steps.append((step, *arguments))
        self.ops._forget()

    def load_plugin(self, path: StrPath) -> None:
        """Loads one file now; or, given a plugin's name, its best build for this machine."""
        self._apply(load_or_replace, _plugin_key(path))

    def reload_plugin(self, name_or_path: StrPath) -> None:
        """Swaps a loaded plugin for what its file holds now, or for another file of that plugin.

        A plugin that came from `build` takes its latest build. On failure the old one stays.
        """
        name = os.fsdecode(name_or_path)
        loads = [step[1] for step in self._recipe.steps if step[0] is load_or_replace]
        files = map(os.fsdecode, [*self._recipe.options["plugins"], *loads])
        is_built = any(is_a_build(file) and file.endswith(f"/{name}.so") for file in files)
        key = _plugin_key(latest_builds.get(name, name) if is_built else name_or_path)
        self._handle.reload_plugin(key)
        self._record(_load_and_reload, key)

    def unload_plugin(self, name_or_path: StrPath) -> None:
        """Takes a plugin out until it is loaded again. The tensors that it made stay valid."""
        self._handle.unload_plugin(_plugin_key(name_or_path))
        self._record(_load_and_unload, _plugin_key(name_or_path))

    def plugins(self) -> list[Plugin]:
        """Tries to load every plugin that was found, and reports the state of each."""
        decode = os.fsdecode
        return [
            Plugin(decode(path), decode(name), decode(version), _PLUGIN_STATES[state], decode(why))
            for path, name, version, state, why in self._handle.plugins()
        ]

    def devices(self) -> list[Device]:
        """The devices of plugins. The CPU is not among them."""
        return list(map(Device._make, self._handle.devices()))

    def synchronize(self, device: str | None = None) -> None:
        """Waits for a device's work, and raises the first error that a kernel deferred."""
        self._handle.synchronize(device or self._device)

    def trim_memory(self, device: str | None = None) -> None:
        """Gives back the memory that is kept for reuse. On the CPU, that is the whole process's."""
        self._handle.trim_memory(device or self._device)

    def tensor(self, value: Any, dtype: Any = None, device: str | None = None) -> Tensor:
        """Makes a tensor that shares an array's memory, unless it must be cast or moved.

        Without `device`, a tensor on a device stays there, and any other goes to the context's.
        """
        name = None if dtype is None else dtype_name(dtype)
        tensor = as_tensor(self._handle, value, name)
        device = device or (self._device if tensor.device == "cpu" else tensor.device)
        tensor = cast(tensor, name or tensor.dtype)
        return tensor if device == tensor.device else self._handle.move(tensor, device)

    def load_model(
        self,
        path: StrPath,
        *,
        signature: str | None = None,
        tags: Iterable[str] = (),
        device: str | None = None,
        fallback: bool = True,
    ) -> Model:
        """Reads a binary GraphDef, or a SavedModel's folder.

        Without `fallback`, an op that the device has no kernel for fails rather than use the CPU.
        """
        tags = (tags,) if isinstance(tags, str) else tuple(tags)
        model = _native.Model(self._handle, os.fsencode(path), signature, tags)
        return Model(self._handle, model, device or self._device, fallback)

    def define_op(
        self,
        name: str,
        signature: str,
        *,
        shape: Callable[..., Any] | None = None,
        doc: str = "",
        stateful: bool = False,
        gradient: str | None = None,
        batchable: bool = False,
    ) -> None:
        """Adds an op. `shape` maps the inputs' shapes, and attributes by name, to the outputs'."""
        self._apply(_kernels.define_op, name, signature, shape, doc, stateful, gradient, batchable)

    def kernel(
        self, op: str, *, constraints: str = "", label: str = "", priority: int = _DEFAULT_PRIORITY
    ) -> Callable[[KernelClass], KernelClass]:
        """A decorator that adds a class as a CPU kernel.

        The constructor gets the attributes that it names, and may decline the case by raising
        NotImplementedError. An instance is called with the inputs, and returns the outputs.
        """

        def register(kernel_class: KernelClass) -> KernelClass:
            self._apply(_kernels.register_kernel, op, kernel_class, constraints, label, priority)
            return kernel_class

        return register


def _plugin_key(plugin: StrPath) -> bytes:
    return os.fsencode(name_or_path(plugin))


def _load_and_reload(context: _native.Context, key: bytes) -> None:
    """Replays a reload, which matters if it was from another file."""
    if os.sep in os.fsdecode(key):
        context.plugins()
        context.reload_plugin(key)


def _keep_current_build(context: _native.Context) -> None:
    """Stands for a reload in the pickles of release 1.0. A new context reads the current file."""


def _load_and_unload(context: _native.Context, key: bytes) -> None:
    """Replays an unload. The original context may have loaded the plugin on demand."""
    context.plugins()
    context.unload_plugin(key)


def _replay(recipe: _Recipe) -> Context:
    context = Context(**recipe.options)
    for step in recipe.steps:
        context._apply(*step)
    return context


def _start_restoring() -> None:
    _restored.append(Cache(_MAX_RESTORED, "unpickled contexts", Lock("unpickling an op")))


# The last is this process's: a forked child makes its own contexts, and leaves its parent's alone.
_restored: list[Cache[Context]] = []
_start_restoring()
os.register_at_fork(after_in_child=_start_restoring)


def _restore_op(recipe: _Recipe, name: str) -> Op:
    """A worker is sent the same op with each task, so it keeps the contexts that it last made."""
    context = _restored[-1].get(
        (recipe.identity, len(recipe.steps)),
        lambda: _replay(recipe),
        lambda context: context.ops[name].schema.is_stateful,
    )
    return context.ops[name]
