#!/usr/bin/env python3
"""`opdock check` on sound plugins, with examples, and its reports."""

from __future__ import annotations

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from checking import OPDOCK, Case, plugin


class SoundPlugins(Case):
    def test_they_pass(self) -> None:
        for name in ("weigh", "standard", "device", "arguments", "habits", "numerics"):
            with self.subTest(name):
                report = self.report(0, plugin(f"{name}-none"), "--strict", "--seed", 0)
                self.assertEqual({each["result"] for each in report["kernels"]}, {"passed"})

    def test_fusion_counts_as_checked_only_if_something_was_fused(self) -> None:
        for name, expected in (("fusing", "passed"), ("weigh", "not run")):
            checks = self.report(0, plugin(f"{name}-none"))["checks"]
            self.assertEqual({each["name"]: each["result"] for each in checks}["fusion"], expected)

    def test_the_report_says_what_values_were_compared_with(self) -> None:
        def references(name: str, *flags: str) -> list[str]:
            return [each["reference"] for each in self.report(0, plugin(name), *flags)["kernels"]]

        self.assertEqual(references("weigh-none"), ["author's kernel", "itself"])
        self.assertEqual(references("standard-none", "--op=Relu"), ["portable in float64"])
        self.assertEqual(references("authored-none", "--op=CountUp"), ["expected values"])
        self.assertEqual(references("habits-none", "--op=SquaresGrad"), ["finite differences"])

    def test_an_installed_portable_kernel_is_reported_as_its_own_reference(self) -> None:
        signal = Path(OPDOCK).parent.parent / "lib/opdock/plugins/signal.so"
        report = self.report(0, signal, "--op", "std.BesselI0e")
        self.assertEqual(report["kernels"][0]["reference"], "itself")

    def test_every_standard_op_has_a_generator(self) -> None:
        listing = subprocess.run([OPDOCK, "ops", "--json"], capture_output=True, check=True).stdout
        plugins = ("std", "summary", "tensor_array", "std.image", "std.signal", "std.text")
        ops = {op["name"] for op in json.loads(listing) if op["plugin"] in plugins}
        sources = Path("sdk/conformance/generators").glob("*.c")
        tables = [source.read_text().partition("_generators[] =")[2] for source in sources]
        self.assertGreater(len(ops), 150)
        self.assertEqual(ops - set(re.findall(r"[\w.]+", " ".join(tables))), set())

    def test_a_seed_gives_the_same_cases_and_another_gives_others(self) -> None:
        def summary(seed: int) -> list:
            # With less time, the largest cases and their rehearsals depend on the machine's speed.
            flags = ["--op", "Softmax", "--time-limit", 1000000, "--seed", seed]
            report = self.report(0, plugin("standard-none"), *flags)
            cell = report["kernels"][0]["dtypes"][0]
            return [cell["cases"], cell["error_ulps"], cell["timed_elements"]]

        self.assertEqual(summary(7), summary(7))
        self.assertNotEqual(summary(7), summary(8))

    def test_what_could_not_be_tried_is_never_passed(self) -> None:
        def results(name: str) -> list[str]:
            report = self.report(0, plugin(name))
            return [
                report["result"],
                *sorted(f"{k['op']} {k['result']}" for k in report["kernels"]),
            ]

        elsewhere = ["Last unavailable"] * 2
        self.assertEqual(
            results("authored-none"),
            ["passed", "CountUp passed", "Counter passed", "Last passed", *elsewhere],
        )
        self.assertEqual(
            results("authored-no_generators"),
            ["untested", "CountUp untested", "Counter passed", *elsewhere, "Last untested"],
        )
        self.assertEqual(results("loading-unavailable"), ["unavailable"])
        headless = bytearray(plugin("loading-none").read_bytes())
        headless[0x28:0x30], headless[0x3C:0x40] = bytes(8), bytes(4)  # The table of sections.
        (self.folder / "headless.so").write_bytes(headless)
        self.assertIn("UNTESTED: its symbols", self.check(1, "headless.so", "--strict").stdout)
        declining = self.check(1, plugin("weigh-declines_everything"), "--strict")
        self.assertIn("it declined every case", declining.stdout)
        unplugged = self.check(1, plugin("loading-unavailable"), "--strict")
        self.assertIn("the dongle is not plugged in", unplugged.stdout)
        self.assertTrue(unplugged.stderr.startswith("opdock: UNAVAILABLE: "))

    def test_a_provided_file_is_checked_through_its_provider(self) -> None:
        self.assertEqual(self.report(0, plugin("provider-none"), "--strict")["kernels"], [])
        (self.folder / "triple.times").write_text("3\n")
        for product, code in ((6, 0), (7, 1)):
            example = {"op": "Times", "inputs": [2], "outputs": [product]}
            text = json.dumps({"version": 1, "examples": [example]})
            (self.folder / "triple.times.cases.json").write_text(text)
            report = self.report(code, "triple.times", "--plugin", plugin("provider-none"))
            [kernel] = report["kernels"]
            self.assertEqual((kernel["op"], kernel["compared_cases"]), ("Times", 1 - code))


class Examples(Case):
    def failures(self, code: int, text: str) -> str:
        shutil.copyfile(plugin("weigh-none"), self.folder / "w.so")
        (self.folder / "w.cases.json").write_text(text, encoding="utf-8")
        found = self.report(code, "w.so", "--op", "Weigh")["failures"]
        return "\n".join(f"{each['check']}: {each['message']}" for each in found)

    def of(self, code: int, *examples: dict) -> str:
        listed = [{"op": "Weigh", **example} for example in examples]
        return self.failures(code, json.dumps({"version": 1, "examples": listed}))

    def test_right_ones_pass(self) -> None:
        empty = {"shape": [0, 2], "values": []}
        self.of(
            0,
            {"attrs": {"factor": 0.5}, "inputs": [[[2, 4]], [1, 3]], "outputs": [[[1, 6]]]},
            {"inputs": [["inf", "nan"], [-1, 1]], "outputs": [["-inf", "nan"]]},
            {"inputs": [empty, [1, 1]], "outputs": [empty], "comment": "empty"},
            {"inputs": [[1], [1]], "outputs": [[2.1]], "atol": 0.2},
            {"inputs": [[1, 2], [1]], "error": "INVALID_ARGUMENT"},
        )

    def test_wrong_ones_fail_with_the_cause(self) -> None:
        one = {"inputs": [[1], [1]]}
        wide = {"dtype": "float64", "values": [1]}
        for example, expected in (
            ({**one, "outputs": [[2.001]]}, "values: y[0] is 2, not 2.00099"),
            ({"inputs": [wide, [1]], "outputs": [[3]]}, "values: y[0] is 2, not 3"),
            ({**one, "outputs": [[[2]]]}, "values: y is float32[1], not float32[1,1]"),
            ({**one, "error": "INVALID_ARGUMENT"}, "refusals: Weigh accepted what it must refuse"),
            ({"inputs": [[1, 2], [1]]}, "it refused a valid case"),
            ({**one, "op": "Way"}, "cases: example 1: the plugin has no kernel for 'Way'"),
            ({**one, "output": []}, "left unpacked: output"),
            ({**one, "attrs": {"facter": 1}}, "facter"),
            (
                {**one, "attrs": {"T": "int8"}},
                "example 1: no kernel of the plugin takes its dtypes",
            ),
            ({**one, "error": "OOPS"}, "'OOPS' is not the name of an error code"),
            ({"inputs": [[[1], [1, 2]], [1]]}, "the rows of a tensor differ in length"),
            ({"inputs": [["one"], [1]]}, "is not of dtype float32"),
            ({"inputs": [{"shape": [2], "values": [1]}, [1]]}, "shape [2] has 1 values"),
            ({"inputs": [{"dtpye": "float64", "values": [1]}, [1]]}, "left unpacked: dtpye"),
            ({"inputs": [{"shape": 1, "values": [1]}, [1]]}, "must be an array"),
            ({**one, "outputs": [[2]], "error": "INTERNAL"}, "it has both"),
            ({**one, "atol": -1}, "negative"),
        ):
            with self.subTest(expected):
                self.assertIn(expected, self.of(1, example))
        self.assertIn("w.cases.json:2: ", self.failures(1, '{"version": 1,\n"examples": [}'))
        self.assertIn('"version": 1', self.failures(1, '{"version": 2, "examples": []}'))
        self.assertIn("atol", self.failures(1, '{"version": 1, "examples": [], "atol": 1}'))

    def test_a_byte_order_mark_changes_nothing(self) -> None:
        self.failures(0, '\ufeff{"version": 1, "examples": []}')

    def test_an_integer_must_fit_its_dtype(self) -> None:
        shutil.copyfile(plugin("standard-none"), self.folder / "s.so")
        example = {"op": "Gather", "inputs": [[1], {"dtype": "int32", "values": [2**32 + 1]}]}
        (self.folder / "s.cases.json").write_text(json.dumps({"version": 1, "examples": [example]}))
        self.assertIn("4294967297 does not fit int32", self.check(1, "s.so", "--op=Gather").stdout)


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.attributes: list[tuple[str, str | None]] = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data: str) -> None:
        self.text += data


class Reports(Case):
    def test_all_three_tell_a_failure_and_keep_names_as_text(self) -> None:
        name = '<script>it\'s & "so".so'
        shutil.copyfile(plugin("device-kernel_overruns"), self.folder / name)
        done = self.check(1, name, "--json", "--junit", "j.xml", "--html=r.html")
        self.assertEqual(done.stderr, f"opdock: FAILED_PRECONDITION: {name} does not conform\n")
        [failure] = json.loads(done.stdout)["failures"]
        self.assertIn("the check 'bounds' failed", self.shell(failure["replay"]).stderr)

        [suite] = ElementTree.parse(self.folder / "j.xml").getroot()
        self.assertEqual((suite.get("name"), suite.get("failures")), (name, "1"))
        self.assertEqual(suite.get("tests"), str(len(suite.findall("testcase"))))
        [element] = suite.findall("testcase/failure")
        self.assertEqual(element.get("type"), "bounds")
        self.assertIn(failure["replay"], element.text or "")
        self.assertIn('A <queue> & "more"', str([each.get("name") for each in suite]))

        page = Page((self.folder / "r.html").read_text())
        self.assertEqual(page.tags & {"script", "link", "img"}, set())
        for part in (name, failure["message"], failure["case"], failure["replay"], "float32"):
            self.assertIn(part, page.text)
        [link] = [value for key, value in page.attributes if key == "href"]
        self.assertIn(("id", (link or "")[1:]), page.attributes)

    def test_junit_skips_what_was_not_tried(self) -> None:
        self.check(0, plugin("authored-no_generators"), "--junit", "j.xml")
        skipped = ElementTree.parse(self.folder / "j.xml").findall("*/testcase/skipped")
        kinds = sorted(each.attrib["message"].split(":")[0] for each in skipped)
        self.assertEqual(kinds, ["unavailable", "unavailable", "untested", "untested"])

    def test_progress_shows_only_on_a_terminal(self) -> None:
        self.assertEqual(self.check(0, plugin("loading-none")).stderr, "")
        reader, terminal = pty.openpty()
        command = [OPDOCK, "check", plugin("loading-none")]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while part := os.read(reader, 4096):
                shown += part
        os.close(reader)
        self.assertRegex(shown.decode(), r"Checking: (\d+) of \1 done, 0 failed\r\x1b\[K$")

    def test_wrong_use_is_told_before_anything_runs(self) -> None:
        sound = plugin("loading-none")
        self.assertIn("PLUGIN is missing", self.check(2).stderr)
        self.assertIn("--seed needs", self.check(2, sound, "--seed", "x").stderr)
        self.assertIn("NOT_FOUND: cannot read gone.so", self.check(1, "gone.so").stderr)
        self.assertIn("is a folder", self.check(1, ".").stderr)
        self.assertIn("no op or kernel 'Nil'", self.check(1, sound, "--op", "Nil").stderr)
        self.assertIn("--replay needs", self.check(1, sound, "--replay", "kernel:x").stderr)
        self.assertEqual(self.check(1, sound, "--html", "no/such/folder.html").stdout, "")
        (self.folder / "empty.so").touch()
        self.assertRegex(
            self.check(1, "empty.so").stdout, re.compile("FAILED load.*is empty", re.S)
        )


if __name__ == "__main__":
    unittest.main()
