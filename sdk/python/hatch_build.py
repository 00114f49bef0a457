"""Adds to the wheel what Bazel builds."""

import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BazelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("opdock cannot be installed as editable: leave out -e")
        root = Path(self.root)
        self._staging = tempfile.TemporaryDirectory()
        is_first_build = not (root / "bazel-bin").exists()
        try:
            subprocess.run([root / "dev", "package-files", self._staging.name], check=True)
        finally:
            # pip deletes a checkout of its own, which would orphan Bazel's server and outputs.
            if is_first_build and (root / "bazel-bin").exists():
                subprocess.run([root / "dev", "bazel", "clean", "--expunge"], check=False)
        build_data["force_include"][self._staging.name] = "opdock"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()
