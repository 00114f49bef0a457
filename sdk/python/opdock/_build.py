"""Compiles a plugin's source text, and keeps the result."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from opdock._errors import InvalidArgumentError, NotFoundError
from opdock._installation import StrPath, prefix

_FLAGS = ["-O3", "-g", "-fPIC", "-fvisibility=hidden", "-Wall"]
_COMMENT_OR_STRING = re.compile(r'(?P<string>"(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PLUGIN_NAME = re.compile(r'\bOD_PLUGIN(?:_WITH_STATE)?\s*\(\s*"([\w.-]+)"')

# The build that this process last made of each plugin.
latest_builds: dict[str, Path] = {}


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opdock" / "builds"


def is_a_build(path: StrPath) -> bool:
    return Path(os.fsdecode(path)).parent.parent == _folder().absolute()


def _compiler(language: str) -> tuple[list[str], str]:
    """The start of its command, and the suffix of its source files."""
    if language == "c":
        return [*shlex.split(os.environ.get("CC", "cc")), *_FLAGS], "c"
    if language == "c++":
        return [*shlex.split(os.environ.get("CXX", "c++")), "-std=gnu++17", *_FLAGS], "cc"
    if language != "cuda":
        raise ValueError(f"the language is 'c', 'c++' or 'cuda', not {language!r}")
    installed = f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin/nvcc"
    nvcc = os.environ.get("NVCC") or shutil.which("nvcc") or installed
    return [nvcc, "-std=c++17", f"-Xcompiler={','.join(_FLAGS)}"], "cu"


def _compile(command: list[str], source: str, source_name: str, target: Path) -> None:
    """The folder appears whole or not at all. It has the source too, for debuggers."""
    target.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=target.parent.parent) as temporary:
        work = Path(temporary) / "work"
        work.mkdir(mode=0o755)
        (work / source_name).write_text(source, encoding="utf-8")
        words = [os.fspath(work / word) if word == source_name else word for word in command]
        done = subprocess.run(
            [*words, "-o", work / target.name], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            message = (done.stdout + done.stderr).replace(f"{work}/", "").strip()
            raise InvalidArgumentError(f"it does not compile:\n{message}")
        (work / target.name).chmod(0o755)
        try:
            work.rename(target.parent)
        except OSError:
            if not target.exists():  # Otherwise another process has built the same.
                raise


def build(source: str, *, language: str | None = None, flags: Iterable[str] = ()) -> Path:
    """Compiles a whole plugin, unless the same has been compiled before, and returns its file.

    Loading that file replaces an earlier build of the same plugin, as a reload does.

    Args:
        language: "c", "c++" or "cuda". By default it is CUDA if the text has `__global__`, C++ if
            it includes `opdock.hpp`, and otherwise C.
        flags: more words for the compiler, such as "-march=native" or "-lz".
    """
    if isinstance(flags, str):
        raise TypeError("flags must be a list of words, not one string")
    if not isinstance(source, str):
        raise TypeError(f"the source must be text, not {type(source).__name__}")
    code = _COMMENT_OR_STRING.sub(lambda found: found["string"] or " ", source)
    named = _PLUGIN_NAME.search(code)
    language = language or (
        "cuda" if "__global__" in code else "c++" if "opdock.hpp" in code else "c"
    )
    if "OD_PLUGIN" not in code and "od_plugin_entry" not in code:
        raise InvalidArgumentError('the source needs a line such as OD_PLUGIN("name", "0.1.0");')
    start, suffix = _compiler(language)
    if not (program := shutil.which(start[0])):
        raise NotFoundError(f"building {language} needs the compiler '{start[0]}'")
    name, sdk = named[1] if named else "plugin", prefix() / "lib/libopdock_sdk.a"
    command = [*start, "-shared", f"-I{prefix() / 'include'}", f"{name}.{suffix}", os.fspath(sdk)]
    command += ["-Xlinker", "--exclude-libs=ALL", "-Xlinker", "--no-undefined", *flags, "-lm"]
    # An upgrade of the compiler or of opdock changes these times.
    key = repr((source, command, os.stat(program).st_mtime_ns, sdk.stat().st_mtime_ns))
    target = _folder().absolute() / hashlib.sha256(key.encode()).hexdigest()[:32] / f"{name}.so"
    if not target.exists():
        _compile(command, source, f"{name}.{suffix}", target)
    latest_builds[name] = target
    return target
