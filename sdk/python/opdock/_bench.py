"""`opdock bench --op`, with Python's functions beside the kernels."""

import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from opdock._bench_peers import Peer, serve_peers
from opdock._check import References, serving
from opdock._errors import error_from_text
from opdock._installation import StrPath, command, command_environment
from opdock._tensors import dtype_name


@dataclass(frozen=True, repr=False)
class Benchmark:
    """It prints as the command's table. `report` is what `opdock bench --op --json` prints."""

    report: dict[str, Any]

    def __repr__(self) -> str:
        return str(self.report["table"]).rstrip()


def _input_flags(inputs: Mapping[str, Any]) -> Iterator[str]:
    for name, given in inputs.items():
        for each in given if type(given) is list else [given]:
            if not isinstance(each, str):
                each = f"{dtype_name(each.dtype)}[{','.join(map(str, each.shape))}]"
            yield f"--input={name}={each}"


def _attr_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_attr_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | str) else dtype_name(value)


def bench(
    op: str,
    inputs: Mapping[str, Any],
    *,
    attrs: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Iterable[int]] | None = None,
    peers: Mapping[str, Peer] | None = None,
    plugins: Iterable[StrPath] = (),
    references: References | None = None,
    device: str = "cpu",
    threads: int | None = None,
    runs: int | None = None,
    html: StrPath | None = None,
) -> Benchmark:
    """Checks every kernel that fits a call, and times them in interleaved rounds.

    Args:
        inputs: for each name, text such as "float32[n,768]", or anything with a dtype and a shape.
            A list input takes a list of those.
        sweep: the sizes to try for each name that the inputs use.
        peers: functions of the inputs, which are timed in the same rounds. One that refuses NumPy's
            arrays gets PyTorch's tensors. A pair is a function and what converts an array for it.
        references: as for `check`.
    """
    peers = peers or {}
    arguments = [os.fspath(command()), "bench", f"--op={op}", "--json", *_input_flags(inputs)]
    arguments += [f"--attr={name}={_attr_text(value)}" for name, value in (attrs or {}).items()]
    for name, sizes in (sweep or {}).items():
        arguments.append(f"--sweep={name}={','.join(map(str, sizes))}")
    arguments += [f"--plugin={os.fspath(each)}" for each in plugins]
    values = {"device": device, "threads": threads, "runs": runs, "html": html and os.fspath(html)}
    arguments += [f"--{flag}={value}" for flag, value in values.items() if value]
    ours, theirs = socket.socketpair()
    described = json.dumps({"socket": theirs.fileno(), "names": list(peers)})
    with ours, theirs, serving(references or {}) as served, tempfile.TemporaryFile() as out:
        environment = command_environment() | served | {"OPDOCK_BENCH_PEERS": described}
        with subprocess.Popen(
            arguments,
            stdout=out,
            stderr=subprocess.PIPE,
            env=environment,
            pass_fds=[theirs.fileno()],
        ) as tuner:
            theirs.close()
            try:
                serve_peers(ours, list(peers.values()), device)
            except BaseException:
                tuner.kill()
                raise
            message = tuner.communicate()[1].decode(errors="replace")
        if tuner.returncode:
            raise error_from_text(message.strip().removeprefix("opdock: "))
        out.seek(0)
        return Benchmark(json.load(out))
