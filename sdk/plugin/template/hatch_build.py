"""Builds the plugin for each level of processor, checks each build, and puts both in the wheel."""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLUGIN, PACKAGE = "my_plugin", "opdock_my_package"
FOLDER = Path("build/wheel")


def make(*words: str) -> str:
    command = ["make", "--silent", "--no-print-directory", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(level: str, needs: str, flags: str) -> Path:
    stem = FOLDER / f"{PLUGIN}.{level}"
    flags = f"{os.environ.get('CPPFLAGS', '')} {flags}"
    words = [f"PLUGIN={stem}", f"CPPFLAGS={flags}", f"NEEDS_CPU={needs}"]
    print(make("--always-make", *words, "CFLAGS=-O3 -Wall", "CXXFLAGS=-O3 -Wall"), end="")
    if Path(f"{PLUGIN}.cases.json").exists():
        shutil.copy(f"{PLUGIN}.cases.json", f"{stem}.cases.json")
    return Path(f"{stem}.so")


def certify(library: Path) -> list[Path]:
    """The files to ship: none if this machine cannot run the build, and so cannot check it."""
    command = [f"{make('prefix').strip()}/bin/opdock", "check", os.fspath(library), "--strict"]
    if Path("reference.py").exists():
        command += ["--reference=reference.py", f"--python={sys.executable}"]
    checked = subprocess.run([*command, "--json"], stdout=subprocess.PIPE)
    if checked.stdout and json.loads(checked.stdout)["result"] == "unavailable":
        print(f"Leaving out {library.name}, which this machine cannot run.")
        return []
    if checked.returncode:
        subprocess.run(command)  # For its readable report.
        sys.exit(f"{library.name} did not pass its check, so there is no wheel.")
    report = library.with_suffix(".report.json")
    report.write_bytes(checked.stdout)
    return [library, report]


class PluginHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(parents=True, mode=0o755)
        levels = {"portable": {"needs": "", "flags": ""}, **self.config.get(platform.machine(), {})}
        files = [path for level, how in levels.items() for path in certify(build(level, **how))]
        if not files:
            sys.exit("This machine can run none of the builds, so there is no wheel.")
        # An editable install has its own list.
        key = "force_include_editable" if version == "editable" else "force_include"
        build_data[key] |= {os.fspath(path): f"{PACKAGE}/{path.name}" for path in files}
        # The files link to neither Python nor a framework.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
