"""Puts the registry's kernels under PyTorch's own operators, for the length of a block."""

import contextlib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from opdock import _bridge
from opdock._context import plugin_list
from opdock._installation import StrPath
from opdock._torch_registry import Registry
from opdock._torch_routes import ROUTES, Route
from opdock._torch_schema import open_bridge

_torch_c: Any = torch._C
_has_names: Any = getattr(Tensor, "has_names", None)  # Later releases have no named tensors.


class Report:
    """The calls that plugins have taken in a block of `accelerate`."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    @property
    def calls(self) -> dict[str, dict[str, int]]:
        """For each plugin, the number of calls of each of PyTorch's operators."""
        calls: dict[str, dict[str, int]] = {}
        for (plugin, operator), count in sorted(self._counts.items()):
            calls.setdefault(plugin, {})[operator] = count
        return calls

    def __repr__(self) -> str:
        lines = [
            f"{plugin}: {', '.join(f'{count} {name}' for name, count in counts.items())}"
            for plugin, counts in self.calls.items()
        ]
        return "\n".join(lines) or "no plugin took a call"


def _hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Keeps `torch.compile` from tracing a kernel, or what it calls, after a graph break."""
    frames = _torch_c._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _is_plain(keys: Any, backend: Any, values: Iterable[Any]) -> bool:
    """Whether a composite operator's call needs no derivative, and is for no mode or subclass."""
    return bool(
        (keys & _torch_c._after_ADInplaceOrView_keyset).highestPriorityTypeId() == backend
        and forward_ad._current_level < 0
        and not (torch.is_grad_enabled() and _torch_c._any_requires_grad(*values))
    )


def _make_kernel(
    route: Route, backend: str, key: str, registry: Registry, report: Report
) -> Callable[..., Any]:
    stock = torch.library.get_kernel(f"aten::{route.operator}", key).call_boxed
    backend_key = getattr(torch.DispatchKey, backend)
    operator, function, is_composite = route.operator, route.function, route.is_composite
    choose, counts = registry.choose, report._counts

    def run(op: str, *inputs: Tensor | None, **attrs: Any) -> Any:
        choice = choose(op, inputs, attrs)
        if choice is None:
            return None
        counts[choice.plugin, operator] += 1
        return choice.call(*[x if x is None else x.contiguous() for x in inputs])

    def kernel(keys: Any, *args: Any, **keywords: Any) -> Any:
        is_left = (is_composite and not _is_plain(keys, backend_key, args)) or (
            _has_names and any(isinstance(x, Tensor) and _has_names(x) for x in args)
        )
        result = None if is_left else function(run, *args, **keywords)
        return stock(keys, *args, **keywords) if result is None else result

    _hide_from_dynamo(kernel)
    return kernel


def _override(library: torch.library.Library, registry: Registry, report: Report) -> None:
    devices = ["cpu", "cuda"] if torch.backends.cuda.is_built() else ["cpu"]
    kernels = []
    for route in ROUTES:
        for device in filter(route.devices.__contains__, devices):
            if not [op for op in route.ops if registry.may_take(op, device)]:
                continue
            backend = device.upper()
            # Autograd stops using a composite kernel once the backend has one of its own.
            for key in [backend, *[f"Autograd{backend}"] * route.is_composite]:
                kernel = _make_kernel(route, backend, key, registry, report)
                kernels.append((route.operator, kernel, key))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for arguments in kernels:
            library.impl(*arguments, with_keyset=True, allow_override=True)


@contextlib.contextmanager
def accelerate(
    plugins: Iterable[StrPath] = (),
    *,
    everything: bool = False,
    lock: StrPath | None = None,
    isolate: bool | None = None,
    call_timeout: float | None = None,
) -> Iterator[Report]:
    """Runs PyTorch's products, convolutions, softmax, norms, GELU and attention on plugins.

    It holds for every thread until the block ends. A call that no kernel takes goes to PyTorch's.

    Args:
        plugins: files to load, and folders to search before the standard ones.
        everything: whether opdock's own kernels take every call that they can. Otherwise a call is
            taken only for a third party's kernel, or where opdock's is known to be faster.
        lock, isolate, call_timeout: as for `Context`. By default they are `configure`'s.
    """
    report = Report()
    library = torch.library.Library("aten", "IMPL")
    try:
        with _bridge.lock:
            open_bridge()
            paths, lock = plugin_list(plugins), lock and os.path.abspath(lock)
            context = _bridge.context_with(
                paths, lock=lock, isolate=isolate, call_timeout=call_timeout
            )
            _override(library, Registry(context, everything), report)
        yield report
    finally:
        library._destroy()
