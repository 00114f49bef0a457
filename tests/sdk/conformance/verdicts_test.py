#!/usr/bin/env python3
"""What a pass of `opdock check` means, what an author can state, and the record of it."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import unittest

from checking import OPDOCK, Case, plugin


class Verdicts(Case):
    def test_values_that_were_never_compared_are_unverified(self) -> None:
        self.assertEqual(self.report(0, plugin("throwing-none"))["result"], "unverified")
        self.assertIn("never compared", self.check(1, plugin("throwing-none"), "--strict").stdout)

    def test_cases_that_zeros_would_pass_verify_nothing(self) -> None:
        report = self.report(1, plugin("habits-gives_only_zeros"), "--strict", "--op=Squares")
        self.assertEqual(report["result"], "unverified")
        self.assertIn("zeros would have passed", report["kernels"][0]["reason"])

    def test_a_required_device_must_have_run(self) -> None:
        self.check(0, plugin("weigh-none"), "--require", "cpu")
        for name, device in (("weigh-none", "cuda"), ("loading-unavailable", "cpu")):
            refusal = self.check(1, plugin(name), "--require", device).stderr
            self.assertIn(f"no kernel for {device}, or one that could not run", refusal)

    def test_a_slow_kernel_gets_smaller_cases_rather_than_fail(self) -> None:
        flags = ["--strict", "--op=Squares", "--time-limit=3"]
        report = self.report(0, plugin("habits-is_slow"), *flags)
        self.assertIn("--time-limit", " ".join(report["kernels"][0]["notes"]))

    def test_given_shapes_are_tried_or_refused(self) -> None:
        flags = [plugin("habits-none"), "--op=Squares", "--shapes"]
        report = self.report(0, *flags, 'Squares={"x": [4201, 1031], "gain": [1031]}')
        self.assertEqual(report["kernels"][0]["dtypes"][0]["timed_elements"], 4201 * 1031)
        self.assertIn("no valid call has", self.check(1, *flags, "Squares=[[2, 3], [4]]").stdout)
        self.assertIn("no kernel for 'Cubes'", self.check(1, *flags, "Cubes=[[1]]").stderr)
        self.assertIn("a shape for each input", self.check(1, *flags, "Squares=2x3").stderr)


class Statements(Case):
    def stating(self, code: int, name: str, op: str, **stated: object) -> dict:
        shutil.copyfile(plugin(name), self.folder / "p.so")
        (self.folder / "p.cases.json").write_text(json.dumps({"version": 1, **stated}))
        return self.report(code, "p.so", "--strict", "--fail-fast", "--op", op, "--html=p.html")

    def test_a_waiver_lifts_one_check_and_is_shown(self) -> None:
        waiver = {"check": "allocations", "reason": "Rust aborts when memory runs out"}
        report = self.stating(0, "habits-aborts_without_memory", "Squares", waivers=[waiver])
        results = {each["name"]: each["result"] for each in report["checks"]}
        self.assertEqual((results["allocations"], report["waivers"]), ("waived", [waiver]))
        self.assertIn(waiver["reason"], (self.folder / "p.html").read_text())
        self.assertIn(waiver["reason"], self.check(0, "p.so", "--op=Squares").stdout)
        self.stating(1, "habits-leaks_threads", "Squares", waivers=[waiver])
        elsewhere = {**waiver, "op": "SquaresGrad"}
        self.stating(1, "habits-aborts_without_memory", "Squares", waivers=[elsewhere])

    def test_a_domain_narrows_the_cases_and_is_shown(self) -> None:
        domain = {"op": "Gelu", "reason": "activations are clipped", "ranges": {"x": [-100, 100]}}
        report = self.stating(0, "numerics-clamps_to_float16", "Gelu", domains=[domain])
        self.assertEqual(report["domains"], [domain])
        self.assertIn(domain["reason"], (self.folder / "p.html").read_text())
        self.stating(1, "numerics-rough_polynomial", "Gelu", domains=[domain])

    def test_wrong_statements_fail_with_the_cause(self) -> None:
        why = {"reason": "why"}
        for key, stated, expected in (
            ("waivers", {"check": "values", **why}, "'values' cannot be waived"),
            ("waivers", {"check": "leeks", **why}, "no check 'leeks'"),
            ("waivers", {"check": "leaks", "reason": " "}, '"reason" is empty'),
            ("waivers", {"check": "leaks", "op": "Way", **why}, "Way"),
            ("domains", {"op": "Weigh"}, "reason"),
            ("domains", {"op": "Way", **why}, "Way"),
            ("domains", {"op": "Weigh", "ranges": {"z": [0, 1]}, **why}, "'z'"),
            ("domains", {"op": "Weigh", "ranges": {"x": [1, 0]}, **why}, "[lowest, highest]"),
            ("examples", {"op": "Weigh", "inputs": [float("nan")]}, 'write "nan"'),
            ("examples", {"op": "Weigh", "inputs": [-float("inf")]}, '"-inf", with the quotes'),
        ):
            with self.subTest(expected):
                failure, *_ = self.stating(1, "weigh-none", "Weigh", **{key: [stated]})["failures"]
                self.assertIn(expected, failure["message"])

    def test_a_standard_op_cannot_be_narrowed(self) -> None:
        domain = {"op": "Relu", "reason": "why", "finite": True}
        [failure] = self.stating(1, "standard-drops_nan", "Relu", domains=[domain])["failures"]
        self.assertIn("standard op", failure["message"])


class Record(Case):
    def is_checked(self) -> bool:
        listing = self.shell(f"'{OPDOCK}' plugins --json --plugin .").stdout
        [found] = [each for each in json.loads(listing) if each["path"].endswith("/p.so")]
        return bool(found["checked"])

    def test_a_passing_report_of_the_whole_file_marks_it_as_checked(self) -> None:
        path, saved = self.folder / "p.so", self.folder / "report.json"
        shutil.copyfile(plugin("weigh-none"), path)
        self.assertFalse(self.is_checked())
        saved.write_text(self.check(0, path, "--json", "--op=Weigh").stdout)
        self.assertFalse(self.is_checked())
        saved.write_text(self.check(0, path, "--json", "--seed=5").stdout)
        self.assertTrue(self.is_checked())

        report = json.loads(saved.read_text())
        version = subprocess.check_output([OPDOCK, "--version"], text=True)
        self.assertEqual(report["sha256"], hashlib.sha256(path.read_bytes()).hexdigest())
        self.assertIn(report["opdock_version"], version.split())
        self.assertIn(report["processor"], self.shell(f"'{OPDOCK}' devices").stdout)
        self.assertEqual(report["seed"], 5)

        shutil.copyfile(plugin("weigh-slightly_wrong"), path)
        self.assertFalse(self.is_checked())
        saved.write_text(self.check(1, path, "--json", "--fail-fast").stdout)
        self.assertFalse(self.is_checked())


if __name__ == "__main__":
    unittest.main()
