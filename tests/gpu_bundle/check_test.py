#!/usr/bin/env python3
"""The verdicts of the bundle's script, with stand-ins for the programs that it runs."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOFTWARE = ["vulkan:0  2 GiB  llvmpipe (not a GPU)", "cuda:0  1 GiB  test driver (not a GPU)"]
HARDWARE = ["cuda:0  80 GiB  H100", "vulkan:0  80 GiB  H100", "vulkan:1  2 GiB  soft (not a GPU)"]

# It records its command line, and fails if that has the text of FAIL in it.
STAND_IN = """#!/bin/sh
line="${0##*/} $*"
echo "$line" >>calls
if [ "$1" = devices ]; then cat devices; fi
if [ "$1" = plugins ]; then echo "cudnn  1.1.0  ready  cudnn.so"; fi
case $line in *"$FAIL"*) echo "the stand-in's complaint"; exit 1 ;; esac
"""
PROGRAMS = "prefix/bin/opdock device_suite timings uses_cublas bin/python bin/compute-sanitizer"


class Check(unittest.TestCase):
    def run_check(self, devices, *flags, fail="nothing"):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy("tests/gpu_bundle/check", folder)
        (folder / "devices").write_text("".join(f"{line}\n" for line in ["cpu  1 GiB", *devices]))
        for name in PROGRAMS.split():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(STAND_IN)
            (folder / name).chmod(0o755)
        settings = {"FAIL": fail, "PYTHON": "python", "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        done = subprocess.run(
            [folder / "check", *flags], env=os.environ | settings, capture_output=True, text=True
        )
        self.calls = (folder / "calls").read_text() if (folder / "calls").exists() else ""
        return done.returncode, done.stdout + done.stderr

    def test_a_gpu_gets_every_check(self):
        code, printed = self.run_check(
            HARDWARE, "--require", "cuda,cudnn,vulkan,torch,jax,onnxruntime"
        )
        self.assertEqual((code, printed.splitlines()[-1]), (0, "Passed on: cuda:0 vulkan:0"))
        for call in (
            "cuda.so --strict\n",
            "vulkan.so --strict\n",
            "cudnn.so --strict\n",
            "python provider_checks.py cuda:0 vulkan:0\n",
            "model_timings.py prefix/bin/opdock cuda:0 vulkan:0 --cudnn --torch cuda\n",
            "uses_cublas cuda:0\n",
            "compute-sanitizer --tool memcheck",
            "compute-sanitizer --tool racecheck",
            "python framework_checks.py\n",
            "timings vulkan:0\n",
            "timings vulkan:1 --small\n",
        ):
            self.assertIn(call, self.calls)

    def test_software_devices_do_not_pass(self):
        code, printed = self.run_check(SOFTWARE, fail="python")
        self.assertEqual(code, 0)
        self.assertIn("No GPU was checked", printed)
        self.assertNotIn("passed", printed.lower())

    def test_what_is_required_must_run_on_a_gpu(self):
        for name, devices, fail in (
            ("cuda", SOFTWARE, "nothing"),
            ("vulkan", SOFTWARE[:1] + HARDWARE[:1], "nothing"),
            ("cudnn", SOFTWARE, "nothing"),
            ("onnxruntime", HARDWARE, "get_ep_devices"),
            ("torch", HARDWARE, "torch.cuda"),
            ("jax", HARDWARE, "jax.default"),
        ):
            code, printed = self.run_check(devices, f"--require={name}", fail=fail)
            self.assertEqual(code, 1)
            self.assertIn(f"FAILED: {name} is required", printed)

    def test_any_step_can_fail_the_run(self):
        for step in (
            "uses_cublas",
            "racecheck",
            "vulkan.so",
            "framework_",
            "provider_",
            "model_",
            "suite",
            "timings",
        ):
            code, printed = self.run_check(HARDWARE, fail=step)
            self.assertEqual(code, 1, step)
            self.assertIn("the stand-in's complaint", printed)
            self.assertNotIn("Passed", printed)
        self.assertEqual(self.run_check([])[0], 1)

    def test_wrong_usage_runs_nothing(self):
        for flags in (["--require"], ["--require", "metal"], ["--require=cuda,"], ["--fast"]):
            self.assertEqual((self.run_check(HARDWARE, *flags)[0], self.calls), (2, ""))


if __name__ == "__main__":
    unittest.main()
