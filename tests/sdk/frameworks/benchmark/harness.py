"""Builds the hand-written ops, and times statements in turns."""

import hashlib
import os
import statistics
import subprocess
import time
import timeit
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ["OPDOCK_DEV_CACHE"])
RMS_NORM = Path(os.environ["OPDOCK_TEST_STAGE"]) / "plugins/rms_norm.so"
ROUNDS = 201
ROUND_SECONDS = 0.004

# On more processors, a framework's waiting threads would spin, and that would be counted.
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def build(name, *flags):
    """Compiles NAME.cc against a framework's own headers, which takes long enough to keep."""
    source = HERE / f"{name}.cc"
    digest = hashlib.sha256(source.read_bytes() + (HERE / "rms_norm.h").read_bytes())
    digest.update(repr(flags).encode())
    built = CACHE / "benchmark" / f"{name}-{digest.hexdigest()[:16]}.so"
    if not built.exists():
        built.parent.mkdir(exist_ok=True)
        command = ["c++", "-std=c++17", "-O2", "-DNDEBUG", "-w", "-shared", "-fPIC", "-o", built]
        subprocess.run([*command, f"-I{HERE.parents[3]}", source, *flags], check=True)
    return str(built)


def compare(title, statements, names, ops_per_statement=1):
    """Prints each one's median CPU time, and the median of its excess over the first in a round."""
    timers = {
        label: timeit.Timer(statement, timer=time.process_time, globals=names)
        for label, statement in statements.items()
    }
    for timer in timers.values():
        timer.timeit(20)
    count = max(1, int(ROUND_SECONDS * 20 / max(timer.timeit(20) for timer in timers.values())))
    times = {label: [] for label in timers}
    for turn in range(ROUNDS):
        for label in list(timers)[:: -1 if turn % 2 else 1]:
            times[label].append(timers[label].timeit(count) / count / ops_per_statement * 1e9)
    print(title)
    first = next(iter(times.values()))
    for label, own in times.items():
        excess = statistics.median(a - b for a, b in zip(own, first, strict=True))
        print(f"  {label:44} {statistics.median(own):8.0f} ns {excess:+8.0f} ns")
