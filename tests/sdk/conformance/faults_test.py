#!/usr/bin/env python3
"""`opdock check` on plugins with one fault each."""

from __future__ import annotations

import runpy
import unittest
from pathlib import Path

from checking import HERE, Case, plugin

MANUAL = Path("docs/conformance/checks.md").read_text()
FAULTS = runpy.run_path(str(HERE / "faults.bzl"))["FAULTS"]

# The op that each of these faults is in, which saves checking the others.
OPS = {
    "Gather": ["clamps_index", "trusts_index"],
    "Gelu": [
        "clamps_to_float16",
        "flushes_tiny_results",
        "rough_polynomial",
        "wraps_past_a_million",
    ],
    "Linear": [
        "float16_parts_when_deep",
        "sums_blocks_in_its_dtype",
        "truncates",
        "wrong_in_whole_tiles",
    ],
    "MatMul": ["forgets_empty_sum", "ignores_attribute", "reads_empty_input"],
    "Norm": ["ignores_epsilon", "last_column_high", "one_percent_high", "subtracts_squares"],
    "OnlineSoftmax": ["drops_small_weights"],
    "Relu": ["drops_nan", "mishandles_scalar"],
    "ShiftedSoftmax": ["flat_when_saturated"],
    "Size": ["reads_device_memory", "wrong_output_shape"],
    "Softmax": ["overflows"],
    "Squares": ["index_has_31_bits"],
    "ToInt8": ["rounds_halves_away"],
}


class Faults(Case):
    def test_each_is_caught_by_its_own_check_and_by_no_other(self) -> None:
        for source, faults in FAULTS.items():
            for fault, expected in faults.items():
                with self.subTest(fault):
                    self.assert_caught(source, fault, *expected.split(": ", 1))

    def assert_caught(self, source: str, fault: str, check: str, message: str) -> None:
        flags = ["--time-limit", "2"] if fault == "hangs" else []
        flags += [f"--op={op}" for op, faults in OPS.items() if fault in faults]
        flags += ["--large"] * (check == "large")
        flags += ["--fail-fast"] * (source in ("habits", "numerics"))
        report = self.report(1, plugin(f"{source}-{fault}"), *flags)
        self.assertEqual(report["result"], "failed")
        self.assertEqual(
            {each["check"] for each in report["failures"]}, {check}, report["failures"]
        )
        first = report["failures"][0]
        self.assertIn(message, first["message"])
        # A replay has no supervisor to see these three, and a race need not show twice.
        if fault not in ("hangs", "exits", "prints", "shares_state", "counter_races"):
            replay = self.shell(first["replay"])
            self.assertNotEqual(replay.returncode, 0)
            self.assertIn(f"the check '{check}' failed", replay.stderr)

    def test_every_check_has_a_fault_and_a_line_in_the_manual(self) -> None:
        checks = {each["name"] for each in self.report(0, plugin("loading-none"))["checks"]}
        caught = {text.split(":")[0] for faults in FAULTS.values() for text in faults.values()}
        self.assertEqual(checks, caught)
        self.assertEqual([name for name in checks if f"`{name}`" not in MANUAL], [])

    def test_a_case_is_shrunk_to_the_least_that_fails(self) -> None:
        failure = self.report(1, plugin("weigh-crashes_on_rank_3"))["failures"][0]
        least = "Weigh(T=float32)\n  x = float32[1,1,1] {1}\n  gamma = float32[1] {1}"
        self.assertEqual(failure["case"], least)
        self.assertEqual(self.shell(failure["replay"]).returncode, -11)
        fixed = self.shell(failure["replay"].replace("crashes_on_rank_3", "none"))
        self.assertEqual((fixed.returncode, fixed.stderr), (0, "It passed.\n"))


if __name__ == "__main__":
    unittest.main()
