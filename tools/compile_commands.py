"""Writes compile_commands.json from what Bazel would run, for editors and for clang-tidy.

Usage: compile_commands.py BAZEL...     writes the file; BAZEL is the command that starts Bazel
       compile_commands.py --flags FILE  prints one file's flags from it, each ending in a zero byte

It is run in the root of the checkout. Nothing is built.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

DATABASE = Path("compile_commands.json")
FLAGS_WITH_A_PATH = ("-I", "-iquote", "-isystem", "-include")
# The rest choose warnings, optimisation and output, and some are GCC's alone.
FLAGS_THAT_CHANGE_PARSING = ("-D", "-U", "-std=", "-m")
MACROS_OF_THE_TOOLCHAIN = ("_FORTIFY_SOURCE", "NDEBUG", "__DATE__", "__TIME__", "__TIMESTAMP__")
PRECOMPILED_HEADERS = {"tools/precompiled/googletest.h": "tools/googletest.h"}
# The bridges' benchmark compiles these files itself, each against one framework's headers. The
# folders are within the one that OPDOCK_DEV_CACHE names.
FRAMEWORK_HEADERS = {
    "jax_op.cc": "python/lib/python3*/site-packages/jaxlib/include",
    "onnxruntime_op.cc": "onnxruntime-headers/include/onnxruntime/core/session",
    "tensorflow_op.cc": "frameworks/lib/python3*/site-packages/tensorflow/include",
    "torch_op.cc": "pytorch-*/include",
    "tvm_op.cc": "python/lib/python3*/site-packages/tvm_ffi/include",
}


def output_of(*command: str, check: bool = True) -> str:
    """Without `check`, a failure is expected, and its messages are dropped."""
    errors = None if check else subprocess.DEVNULL
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, text=True, check=check)
    return done.stdout


class Workspace:
    """What Bazel knows of the C and C++ targets."""

    def __init__(self, bazel: list[str]) -> None:
        self.bazel = bazel
        self.output_base = self.ask("info", "output_base").strip()
        rules = ElementTree.fromstring(self.ask("query", "--output=xml", 'kind("cc_", //...)'))
        self.labels = [rule.attrib["name"] for rule in rules]
        # Bazel links these headers into a folder that exists only after a build.
        self.header_folders: dict[str, str] = {}
        for rule in rules:
            prefix = rule.find("string[@name='strip_include_prefix']")
            if prefix is not None:
                package, name = rule.attrib["name"].removeprefix("//").split(":")
                stripped = prefix.attrib["value"]
                folder = stripped[1:] if stripped.startswith("/") else Path(package, stripped)
                self.header_folders[f"{package}/_virtual_includes/{name}"] = str(folder)

    def ask(self, command: str, *arguments: str, check: bool = True) -> str:
        quiet = ("--noshow_progress", "--ui_event_filters=-info,-warning")
        return output_of(*self.bazel, command, *quiet, *arguments, check=check)

    def compilations(self) -> list[list[str]]:
        # Naming each target includes the manual ones. One whose download is missing is left out.
        query = f"mnemonic(CppCompile, set({' '.join(self.labels)}))"
        found = self.ask("aquery", "--keep_going", "--output=jsonproto", query, check=False)
        return sorted(action["arguments"] for action in json.loads(found)["actions"])

    def real_path(self, path: str) -> str | None:
        """Where a path of Bazel's lies before a build; or None if it does not exist yet."""
        if path.startswith("external/"):
            return f"{self.output_base}/{path}"
        if not path.startswith("bazel-out/"):
            return path
        generated = path.partition("/bin/")[2]
        return (self.header_folders | PRECOMPILED_HEADERS).get(generated)

    def flags_of(self, arguments: list[str]) -> Iterator[str]:
        words = iter(arguments)
        for word in words:
            flag = next((each for each in FLAGS_WITH_A_PATH if word.startswith(each)), None)
            if flag:
                path = self.real_path(word.removeprefix(flag) or next(words))
                yield from (flag, path) if path else ()
            elif (
                word.startswith(FLAGS_THAT_CHANGE_PARSING)
                and word[2:].partition("=")[0] not in MACROS_OF_THE_TOOLCHAIN
            ):
                yield word


def write_database(bazel: list[str]) -> None:
    workspace = Workspace(bazel)
    built: dict[str, list[str]] = {}
    # A file that is compiled in several ways gets the first in sorted order.
    for arguments in workspace.compilations():
        built.setdefault(arguments[arguments.index("-c") + 1], list(workspace.flags_of(arguments)))
    # Examples, templates and some tests' plugins are built by their users, against an installation.
    installed = [word for each in workspace.header_folders.values() for word in ("-I", each)]
    sources = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", "*.c", "*.cc")
    entries = []
    for source in filter(None, sources.split("\0")):
        compiler, standard = ("cc", "c11") if source.endswith(".c") else ("c++", "c++17")
        flags = built.get(source, [f"-std={standard}", "-D_GNU_SOURCE", "-I", ".", *installed])
        if pattern := FRAMEWORK_HEADERS.get(Path(source).name):
            folders = sorted(Path(os.environ["OPDOCK_DEV_CACHE"]).glob(pattern))[-1:]
            flags = [*flags, *(word for folder in folders for word in ("-isystem", str(folder)))]
        arguments = [compiler, *flags, "-c", source]
        entries.append({"directory": str(Path.cwd()), "file": source, "arguments": arguments})
    DATABASE.write_text(json.dumps(entries, indent=1) + "\n")


def print_flags(source: str) -> None:
    entries = {entry["file"]: entry["arguments"] for entry in json.loads(DATABASE.read_text())}
    sys.stdout.write("".join(f"{flag}\0" for flag in entries[source][1:-2]))


if __name__ == "__main__":
    if sys.argv[1] == "--flags":
        print_flags(sys.argv[2])
    else:
        write_database(sys.argv[1:])
