"""The conformance suite, as an assertion."""

import contextlib
import inspect
import json
import operator
import os
import shlex
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from opdock._errors import error_from_text
from opdock._installation import StrPath, command, command_environment
from opdock._references import Server

References = Mapping[str, Callable[..., Any]]


class CheckFailed(AssertionError):
    """A plugin broke a rule. `report` is what `opdock check --json` prints."""

    def __init__(self, report: dict[str, Any], message: str = "") -> None:
        super().__init__(report, message)
        self.report, self._message = report, message

    def __str__(self) -> str:
        report = self.report
        lines = [f"{report['path']}: {report['result']}"]
        for failure in report["failures"]:
            lines.append(f"{failure['check']}: {failure['subject']}: {failure['message']}")
            lines += filter(None, [failure["case"], f"To replay it: {failure['replay']}"])
        for kernel in report["kernels"]:
            if kernel["reason"]:
                lines.append(f"{kernel['op']} on {kernel['device']}: {kernel['reason']}")
                lines += kernel["notes"]
        return "\n".join(lines if report["failures"] else [*lines, self._message])


@contextlib.contextmanager
def serving(references: References) -> Iterator[dict[str, str]]:
    """Gives the environment through which the runner finds them."""
    if not references:
        yield {}
        return
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # Linux picks a name that has no file.
        listener.listen()
        server = threading.Thread(target=Server(references, {}).serve, args=[listener], daemon=True)
        server.start()
        try:
            yield {"OPDOCK_REFERENCE_SOCKET": listener.getsockname()[1:].decode()}
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            server.join()


def _replay_words(references: References) -> list[str] | None:
    """The flags that load the same functions from their files; None if one is not a file's own."""
    words = [f"--python={sys.executable}"] if references else []
    for op, function in references.items():
        name = getattr(function, "__name__", "")
        if not inspect.isfunction(function) or function.__globals__.get(name) is not function:
            return None
        path = function.__globals__.get("__file__", "")
        # Loading a script again would run the check again.
        if not os.path.isfile(path) or function.__module__ == "__main__":
            return None
        words.append(f"--reference={op}={os.path.abspath(path)}:{name}")
    return words


def _is_shape(value: Any) -> bool:
    return value is None or (
        not isinstance(value, Mapping) and all(hasattr(size, "__index__") for size in value)
    )


def _shape_flags(shapes: Mapping[str, Any]) -> Iterator[str]:
    for op, given in shapes.items():
        if not isinstance(given, Mapping) and any(hasattr(each, "__index__") for each in given):
            given = [given]  # The shape of the only input.
        is_one_call = isinstance(given, Mapping) or all(_is_shape(each) for each in given)
        for call in [given] if is_one_call else given:
            yield f"--shapes={op}={json.dumps(call, default=operator.index)}"


def check(
    path: StrPath,
    *,
    seed: int = 1,
    strict: bool = False,
    plugins: Iterable[StrPath] = (),
    references: References | None = None,
    shapes: Mapping[str, Any] | None = None,
    require: str | Iterable[str] = (),
    op: str | None = None,
    calls: StrPath | None = None,
    large: bool = False,
    time_limit: float | None = None,
    replay: str | None = None,
) -> dict[str, Any]:
    """Runs `opdock check` on a plugin and returns its report, or raises `CheckFailed`.

    `references` has a NumPy or PyTorch function for each op, which runs in this process. `shapes`
    has, for each op, the shapes of one call's inputs or a list of such calls. `replay` is what
    follows `--replay` in a failure; it runs only that case, and gives an empty report or an
    `AssertionError`. The rest are the command's flags.
    """
    __tracebackhide__ = True
    references = references or {}
    arguments = [os.fspath(command()), "check", os.path.abspath(path), "--json", f"--seed={seed}"]
    arguments += ["--strict"] * strict + ["--large"] * large + list(_shape_flags(shapes or {}))
    arguments += [f"--plugin={os.fspath(each)}" for each in plugins]
    arguments += [
        f"--require={each}" for each in ([require] if isinstance(require, str) else require)
    ]
    values = {
        "op": op,
        "calls": calls and os.path.abspath(calls),
        "time-limit": time_limit,
        "replay": replay,
    }
    arguments += [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    with serving(references) as served:
        environment = command_environment() | served
        done = subprocess.run(
            arguments, capture_output=True, text=True, errors="replace", env=environment
        )
    message = done.stderr.strip().removeprefix("opdock: ")
    if replay and (done.returncode == 0 or "the check '" in message):
        if done.returncode or "no reference" in message:
            raise AssertionError(message)
        return {}
    if not done.stdout:
        raise error_from_text(message)
    report: dict[str, Any] = json.loads(done.stdout)
    words = _replay_words(references)
    for failure in report["failures"]:
        case = failure["replay"].rpartition(" ")[2]
        advice = f"# To replay with the references, give opdock.check replay={case!r}"
        failure["replay"] = " ".join(
            [failure["replay"], *([advice] if words is None else map(shlex.quote, words))]
        )
    if done.returncode:
        raise CheckFailed(report, message)
    return report
