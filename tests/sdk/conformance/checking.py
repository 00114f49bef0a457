"""Runs the installed `opdock check` on the plugins beside this file."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path("tests/sdk/conformance").absolute()
OPDOCK = Path("prefix/bin/opdock").absolute()


def plugin(name: str) -> Path:
    return HERE / f"{name}.so"


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR")))
        self.addCleanup(shutil.rmtree, self.folder)
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_DATA_HOME"] = str(self.folder)

    def check(self, code: int, *words: object) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in (OPDOCK, "check", *words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def report(self, code: int, *words: object) -> dict:
        return json.loads(self.check(code, *words, "--json").stdout)

    def shell(self, command: str) -> subprocess.CompletedProcess[str]:
        words = ["sh", "-c", "ulimit -c 0; exec " + command]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
