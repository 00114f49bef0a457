"""Third parties' kernels for one op, and a lock that was tuned among them."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

from support import STAGE, compile_plugin

import opdock

OPDOCK = opdock.prefix() / "bin/opdock"
SMALL, LARGE, UNTUNED = 4, 192, 5


def build(name, folder, version="1.0.0"):
    source = Path(__file__).with_name("rivals.c.in").read_text().replace("1.0.0", version)
    # The pragma is for the kernel that must be fast.
    start = f'#pragma GCC optimize "O2"\n#define NAME "{name}"\n#define HABIT {name.upper()}\n'
    return compile_plugin(start + source, folder / f"{name}.so")


@functools.cache
def plugins():
    folder = Path(tempfile.mkdtemp(dir=STAGE))
    return [build(name, folder) for name in ("small", "slow", "wrong")]


def command(*words, files=None, **variables):
    flags = [f"--plugin={path}" for path in (plugins() if files is None else files)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    arguments = [OPDOCK, *map(str, words), *flags]
    return subprocess.run(arguments, capture_output=True, text=True, env=environment)


def succeeds(*words, **options):
    done = command(*words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tune(calls, lock, *words, **options):
    return succeeds("tune", "--calls", calls, "--lock", lock, "--threads=1", *words, **options)


def taken(log):
    """The rivals that have run since the last time."""
    names = set(log.read_text().split()) if log.exists() else set()
    log.unlink(missing_ok=True)
    return names
