"""Counts how many mutants of real kernels `opdock check` catches. `./dev mutate` runs it.

A mutant counts if it changes a value by more than rounding does. One that crashes, hangs or gives
an error is left out, as too easy.
"""

import argparse
import functools
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from mutants import mutants_of
from subjects import CPU, SUBJECTS, Draw, Subject

import opdock

ROOT = Path(__file__).resolve().parents[4]
LEAST_SHARE, DRAWS, HANG_SECONDS = 0.95, 24, 4
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 2e-3, "bfloat16": 2e-2}
COMPILE = ["cc", "-std=c11", "-O1", "-w", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"]
COMPILE += ["-D_GNU_SOURCE", '-DOD_RELEASE="99.0.0"', f"-I{ROOT}", f"-I{opdock.prefix()}/include"]


class Builder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.object_of = functools.cache(self.compile)
        common = [self.object_of(path) for path in sorted(ROOT.glob(CPU + "common/*.c"))]
        subprocess.run(["ar", "rcs", folder / "common.a", *common], check=True)

    def compile(self, path: Path) -> Path:
        made = self.folder / ("_".join(path.parts[-2:]) + ".o")
        subprocess.run([*COMPILE, "-c", path, "-o", made], check=True)
        return made

    def build(self, subject: Subject, source: str) -> Path | None:
        own, plugin = ROOT / subject.path, self.folder / "mutant.so"
        others = {path for pattern in subject.others for path in ROOT.glob(pattern)} - {own}
        libraries = [self.folder / "common.a", opdock.prefix() / "lib/libopdock_sdk.a"]
        command = [*COMPILE, "-shared", f"-I{own.parent}", "-xc", "-", "-xnone", "-o", plugin]
        command += [
            *map(self.object_of, sorted(others)),
            *libraries,
            "-Wl,--exclude-libs,ALL,-zdefs",
            "-lm",
        ]
        self.folder.joinpath("mutant.cases.json").unlink(missing_ok=True)
        for stated in own.parent.glob("*.cases.json"):
            shutil.copyfile(stated, self.folder / "mutant.cases.json")
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        return None if done.returncode else plugin


def compute(subject: Subject, plugin: Path) -> list[tuple[str, Any]]:
    """Each output and each input after its call, with the op's name."""
    results = []
    with opdock.Context(plugins=[plugin], threads=2) as context:
        for seed in range(DRAWS):
            for op, inputs, attrs in subject.calls(Draw(seed)):
                given = getattr(context.ops, op)(*inputs, **attrs)
                tensors = [*(given if isinstance(given, tuple) else [given]), *inputs]
                results += [(op, np.array(each)) for each in tensors if each is not None]
    return results


def compute_apart(subject: Subject, plugin: Path) -> list[tuple[str, Any]] | None:
    """None if it crashes, hangs or fails."""
    with tempfile.TemporaryFile() as file:
        if not (child := os.fork()):
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
                signal.alarm(HANG_SECONDS)
                pickle.dump(compute(subject, plugin), file)
                file.flush()
                os._exit(0)
            finally:
                os._exit(1)
        failed = os.waitpid(child, 0)[1]
        file.seek(0)
        return None if failed else pickle.load(file)


def differs(got: Any, want: Any) -> bool:
    tolerance = TOLERANCES.get(want.dtype.name, 0)
    got, want = got.astype(np.float64), want.astype(np.float64)
    allowed = tolerance * np.abs(want).max(initial=0)
    return got.shape != want.shape or not np.allclose(got, want, 0, allowed, equal_nan=True)


def objection(plugin: Path, op: str, seed: int) -> str:
    """The report, if the check fails."""
    command = [opdock.prefix() / "bin/opdock", "check", plugin, "--strict", "--fail-fast"]
    command += [f"--op={op}", f"--seed={seed}"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stdout if done.returncode == 1 else ""


def try_subject(builder: Builder, subject: Subject, seed: int, most: int) -> list[bool]:
    source = (ROOT / subject.path).read_text()
    plugin = builder.build(subject, source)
    original = plugin and compute_apart(subject, plugin)
    if not plugin or not original:
        sys.exit(f"{subject.path} does not build and run as it is")
    if report := "".join(objection(plugin, op, seed) for op in dict(original)):
        sys.exit(f"{subject.path} fails as it is:\n{report}")
    mutants, verdicts = list(mutants_of(source)), []
    random.Random(f"{seed} {subject.path}").shuffle(mutants)
    for mutant in mutants:
        plugin = builder.build(subject, mutant.apply(source))
        results = plugin and compute_apart(subject, plugin)
        if not plugin or not results:
            continue
        pairs = zip(results, original, strict=True)
        if changed := {op for (op, got), (_, want) in pairs if differs(got, want)}:
            verdicts.append(any(objection(plugin, op, seed) for op in sorted(changed)))
            if not verdicts[-1]:
                print(f"  survived: {subject.path}:{mutant.describe(source)}")
        if len(verdicts) == most:
            break
    print(f"{subject.path}: {sum(verdicts)} of {len(verdicts)} caught", flush=True)
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=22, help="the most mutants of one file")
    parser.add_argument("--only", default="", help="a part of a file's path")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # Mutants give signalling NaNs.
    with tempfile.TemporaryDirectory() as folder:
        builder = Builder(Path(folder))
        subjects = [subject for subject in SUBJECTS if flags.only in subject.path]
        verdicts = [
            v for each in subjects for v in try_subject(builder, each, flags.seed, flags.each)
        ]
    print(f"{sum(verdicts)} of {len(verdicts)} mutants caught")
    return 0 if verdicts and sum(verdicts) >= LEAST_SHARE * len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
