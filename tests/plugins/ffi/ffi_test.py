#!/usr/bin/env python3
"""The ffi plugin, through the installed command."""

from __future__ import annotations

import json
import random
import re
import shutil
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, "tests/support")
from shell import RUNFILES, ShellTest

HERE = RUNFILES / "tests/plugins/ffi"
HEAD = "version = 1\nlibrary = libm.so.6\n"
OP = HEAD + "[Op]\n"
SINE = "function = float sinf(float x)\nelementwise = true\n"
BUFFERS = OP + "function = void f(signed char n, const float *x, float *y)\n"

# A file, the line of its mistake, and what the message says.
MISTAKES = [
    ("", 1, "version = 1"),
    ("\n# Later\nversion = 2\nnovelty = 1\n", 3, "not '2'"),
    ("version = 1\n[Op]\n" + SINE, 1, "must name a library"),
    (HEAD + "library = other\n", 3, "once each"),
    (HEAD, 2, "no op follows"),
    (HEAD + "[Op\n", 3, "'[OpName]' alone"),
    (HEAD + f"[{'A' * 49}]\n", 3, "at most 48"),
    (HEAD + "[An Op]\n" + SINE, 3, "at 'Op'"),
    (OP + "[Other]\n" + SINE, 3, "lacks 'function"),
    (OP + SINE + "[Op]\n" + SINE, 6, "line 3 has this op"),
    (OP + SINE + "stray words\nmore\n", 6, "'key = value'"),
    (OP + SINE + "last words", 6, "'key = value'"),
    (OP + SINE + "elementwize = true\n", 6, "no such key"),
    (OP + SINE + SINE, 6, "line 4 gave function"),
    (OP + SINE + "thread_safe = maybe\n", 6, "true or false"),
    (OP + SINE + "returns = status\n", 6, "returns an integer"),
    (OP + SINE + "returns = ignored\n", 4, "no output"),
    (OP + SINE + "input x = [n]\n", 6, "no input or output lines"),
    (OP + SINE + "attr y = 1\n", 6, "no parameter y"),
    (OP + SINE + "attr x = 1,5\n", 6, "not '1,5'"),
    (OP + SINE + "value x = 1\n", 4, "needs an input"),
    (OP + "function = float sinf(float x)\n", 4, "nothing gives the parameter x"),
    (OP + "function = float sinf(float)\n", 4, "expected a name"),
    (OP + "function = float sinf(float x\n", 4, "',' or ')'"),
    (OP + "function = float f(blasint n)\n", 4, "'blasint' is not"),
    (OP + "function = long double sinl(long double x)\n", 4, "type at 'sinl'"),
    (OP + "function = float f(float **x)\n", 4, "type at 'x'"),
    (OP + "function = int f(int x, ...)\n", 4, "at '...)'"),
    (OP + "function = int f(int x, int x)\n", 4, "two parameters"),
    (OP + "function = char *f(int x)\n", 4, "returned pointer"),
    (OP + f"function = int f({', '.join(f'int x{i}' for i in range(33))})\n", 4, "over 32"),
    (OP + "function = int f(void *x)\ninput x = [n]\n", 5, "elements' type"),
    (OP + SINE.replace("sinf", "sinful"), 4, "no symbol sinful"),
    (OP + SINE.replace("sinf", "signgam"), 4, "a variable"),
    (BUFFERS + "output x = [n]\n", 5, "not const"),
    (BUFFERS + "mut x = [n]\n", 5, "not const"),
    (BUFFERS + "optional n = []\n", 5, "only a pointer"),
    (BUFFERS + "optional x = [n]\noutput y = [n]\n", 5, "n is neither"),
    (BUFFERS + "mut y = [n]\noutput y = [n]\n", 6, "line 5 gave y"),
    (BUFFERS + "input n = [2]\n", 5, "must be []"),
    (BUFFERS + "input x = [n]\ninput x = [n]\n", 6, "line 5 gave x"),
    (BUFFERS + "input x = [n]\noutput y = [k]\n", 6, "k is neither"),
    (BUFFERS + "input x = [n]\noutput y = n\n", 6, "write [n]"),
    (BUFFERS + "input x = [n]\ninput y = n\n", 6, "both a whole shape"),
    (BUFFERS + "input x = [n]\noutput y = [n]\nvalue n = 3\n", 5, "line 7 gives"),
    (BUFFERS + "input x = [n n]\n", 5, "',' or ']'"),
    (BUFFERS + f"input x = [{'(' * 17}n{')' * 17}]\n", 5, "nested"),
    (BUFFERS + f"input x = [{'n+' * 200}n]\n", 5, "over 256 terms"),
    (BUFFERS + "value n = 128\n", 5, "int8, cannot hold"),
    (BUFFERS + "attr n = -129\n", 5, "int8, cannot hold"),
    (BUFFERS + "value n = 1.5\n", 5, "a whole number"),
    (BUFFERS + "value n = 010\n", 5, "octal"),
    (BUFFERS + "value n = 1 / 0\n", 5, "no 64-bit result"),
    (BUFFERS + "value n = null\n", 5, "only a pointer"),
]


class Ffi(ShellTest):
    def listed(self, texts: list[bytes]) -> list[dict[str, Any]]:
        """How each is listed, as a file of one plugin folder."""
        paths = [self.folder / f"{i}.ffi.ini" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text)
        listing = json.loads(self.sh('OPDOCK_PLUGIN_PATH="$PWD" opdock plugins --json'))
        by_path = {Path(plugin["path"]): plugin for plugin in listing}
        return [by_path[path] for path in paths]

    def copy_fixture(self) -> Path:
        (self.folder / "plugins").mkdir()
        for name in ("library.so", "calls.ffi.ini", "calls.ffi.ini.cases.json"):
            shutil.copyfile(HERE / name, self.folder / "plugins" / name)
        return self.folder / "plugins/calls.ffi.ini"

    def test_the_samples_are_certified(self) -> None:
        for name, count in (("libm", 4), ("openblas", 3)):
            self.assertEqual(len(self.certified(f"'{self.examples}/ffi/{name}.ffi.ini'")), count)

    def test_each_way_of_passing_an_argument(self) -> None:
        cases = self.copy_fixture().with_name("calls.ffi.ini.cases.json")
        # The last size that an unsigned char holds, and the first that it does not.
        content = json.loads(cases.read_text())
        content["examples"] += [
            {"op": "CountOf", "inputs": [[0] * 255], "outputs": [255]},
            {"op": "CountOf", "inputs": [[0] * 256], "error": "INVALID_ARGUMENT"},
            {"op": "Negate", "inputs": [[1] * 2**18 + [2]], "outputs": [[-1] * 2**18 + [-2]]},
        ]
        cases.write_text(json.dumps(content))
        self.assertEqual(len(self.certified("plugins/calls.ffi.ini")), 8)

    def test_a_mistake_is_reported_with_file_and_line(self) -> None:
        for ending in ("\n", "\r\n"):
            listed = self.listed([text.replace("\n", ending).encode() for text, _, _ in MISTAKES])
            for (text, line, words), plugin in zip(MISTAKES, listed, strict=True):
                with self.subTest(text):
                    self.assertEqual(plugin["state"], "refused")
                    self.assertIn(f"{plugin['path']}:{line}: ", plugin["reason"])
                    self.assertIn(words, plugin["reason"])

    def test_files_that_cannot_be_used(self) -> None:
        absent, wide, large = self.listed(
            [
                (OP + SINE).replace("libm.so.6", "libabsent.so").encode(),
                (OP + SINE).encode("utf-16"),
                (OP + SINE + "\n" * 2**20).encode(),
            ]
        )
        self.assertEqual(absent["state"], "unavailable")
        self.assertRegex(absent["reason"], "0.ffi.ini:2: .*libabsent.so")
        self.assertIn("save it as UTF-8", wide["reason"])
        self.assertIn("1 MiB", large["reason"])

    def test_the_way_that_a_file_is_saved_changes_nothing(self) -> None:
        path = self.copy_fixture()
        text = path.read_text()
        describe = "opdock ops --json --plugin plugins/calls.ffi.ini"
        expected = self.sh(describe)
        self.assertIn("(x: float64; times: int = 2) -> (y: float64)", expected)
        draw = random.Random(1)
        spaced = re.sub(r"(?m)^|$|(?<=[][=,(*])", lambda _: draw.choice(["", " ", "\t  "]), text)
        for variant in (
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace("\n", "\r").rstrip(),
            text.replace("\n", " ; A remark\n\n"),
            text.replace("./library.so", '"./library.so"'),
            text.replace(", ", "," + " " * 300),
            text.replace(" ", "\u00a0").replace("function", "Function"),
            spaced,
        ):
            path.write_text(variant, encoding="utf-8", newline="")
            self.assertEqual(self.sh(describe), expected, variant)

    def test_damaged_files_are_refused_or_read(self) -> None:
        text = (self.examples / "ffi/libm.ffi.ini").read_bytes() + (BUFFERS[len(HEAD) :]).encode()
        text += b"input x = [n]\noutput y = [max(n, 1) * 2]\n"
        draw, texts = random.Random(1), []
        for _ in range(150):
            at = draw.randrange(len(text))
            patch = bytes(draw.choices(b"[]()=*,;#'\" \n\r\xff-9x", k=draw.randrange(3)))
            texts.append(text[:at] + patch + text[at + draw.choice([0, 1, 5, len(text)]) :])
        for plugin in self.listed(texts):
            self.assertTrue(plugin["state"] == "ready" or ".ffi.ini" in plugin["reason"], plugin)
            self.assertNotIn("SIG", plugin["reason"] or "")


if __name__ == "__main__":
    unittest.main()
