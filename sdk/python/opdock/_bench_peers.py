"""Times Python's functions when the tuner asks. sdk/tune/peers.h has the protocol."""

import functools
import re
import socket
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opdock import _native
from opdock._context import Context

Function = Callable[..., Any]
Peer = Function | tuple[Function, Function]

_INPUT = re.compile(r"-|(?:const:)?(?P<dtype>\w+)\[(?P<sizes>[\d,]*)\](?:\{(?P<values>.*)\})?")


def _make_input(context: Context, found: re.Match[str]) -> _native.Tensor | None:
    """Positive floats are valid for most ops, and zero is for indices."""
    if not (dtype := found["dtype"]):
        return None
    shape = tuple(map(int, filter(None, found["sizes"].split(","))))
    if found["values"]:
        values = numpy.array(found["values"].split(","), float).reshape(shape)
    else:
        values = numpy.random.default_rng(0).uniform(0.125, 1.125, shape)
        values *= 0 if dtype in ("int32", "int64") else 1 if "float" in dtype else 7
    return context.tensor(numpy.asarray(values), dtype)


def _finish(result: Any) -> None:
    """Waits for a framework that works in the background."""
    for each in result if isinstance(result, tuple | list) else [result]:
        if hasattr(each, "block_until_ready"):
            each.block_until_ready()
        elif getattr(each, "is_cuda", False):
            sys.modules["torch"].cuda.synchronize(each.device)


def _bind(peer: Peer, call: str, device: str) -> Function:
    """The peer with inputs for that call, after one trial."""
    with Context(discover=False, lock="", threads=1) as context:
        words = map(_INPUT.fullmatch, call.split()[1:])
        tensors = [_make_input(context, found) for found in words if found]
    while tensors and tensors[-1] is None:
        tensors.pop()
    function, convert = peer if isinstance(peer, tuple) else (peer, numpy.asarray)

    def bound(make: Function) -> Function:
        ready = functools.partial(function, *[x if x is None else make(x) for x in tensors])
        _finish(ready())
        return ready

    try:
        return bound(lambda x: convert(numpy.array(x)))
    except (AttributeError, TypeError):
        if isinstance(peer, tuple) or not (torch := sys.modules.get("torch")):
            raise
        place = device if device.startswith("cuda") else "cpu"
        return bound(lambda x: torch.from_dlpack(x).to(place, copy=True))


def serve_peers(link: socket.socket, peers: Sequence[Peer], device: str) -> None:
    """Returns when the tuner closes the link."""

    @functools.lru_cache(len(peers))
    def ready(index: int, call: str) -> Function:
        return _bind(peers[index], call, device)

    with link.makefile() as requests:
        for line in requests:
            index, calls, call = line.split(maxsplit=2)
            function = ready(int(index), call)
            start = time.perf_counter_ns()
            for _ in range(int(calls)):
                result = function()
            _finish(result)
            link.sendall(b"%d\n" % (time.perf_counter_ns() - start))
