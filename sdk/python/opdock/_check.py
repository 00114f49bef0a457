"""The conformance suite, as an assertion."""

import json
import os
import subprocess
from collections.abc import Iterable
from typing import Any

from opdock._errors import error_from_text
from opdock._installation import StrPath, command, command_environment


class CheckFailed(AssertionError):
    """A plugin broke a rule. `report` is what `opdock check --json` prints."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        report = self.report
        lines = [f"{report['path']}: {report['result']}"]
        for failure in report["failures"]:
            lines.append(f"{failure['check']}: {failure['subject']}: {failure['message']}")
            lines += filter(None, [failure["case"], f"To replay it: {failure['replay']}"])
        for kernel in report["kernels"]:
            if kernel["reason"]:
                lines.append(f"{kernel['op']} on {kernel['device']}: {kernel['reason']}")
        return "\n".join(lines)


def check(
    path: StrPath, *, seed: int = 1, strict: bool = False, plugins: Iterable[StrPath] = ()
) -> dict[str, Any]:
    """Runs `opdock check` on a plugin and returns its report, or raises `CheckFailed`.

    With `strict`, a kernel that could not be tested fails too. `plugins` are others that it needs.
    """
    __tracebackhide__ = True
    arguments = [os.fspath(command()), "check", os.path.abspath(path), "--json", f"--seed={seed}"]
    arguments += ["--strict"] * strict + [f"--plugin={os.fspath(each)}" for each in plugins]
    done = subprocess.run(
        arguments, capture_output=True, text=True, errors="replace", env=command_environment()
    )
    if not done.stdout:
        raise error_from_text(done.stderr.strip().removeprefix("opdock: "))
    report: dict[str, Any] = json.loads(done.stdout)
    if done.returncode:
        raise CheckFailed(report)
    return report
