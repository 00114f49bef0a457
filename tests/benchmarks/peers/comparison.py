"""Timing contestants in turn, and judging the result."""

import operator
import os
import statistics
import time
from dataclasses import dataclass

OURS = "opdock"


def disabled_features() -> str | None:
    """The CPU features that opdock must do without."""
    return os.environ.get("OPDOCK_BENCH_DISABLED_FEATURES")


@dataclass
class Comparison:
    """Samples, of which less is better, for opdock and its peers in one piece of work."""

    group: str
    work: str
    samples: dict
    must: float | None = None  # The least ratio, if there is one.
    aim: float | None = None
    unit: str = "s"

    def median(self, contestant):
        return statistics.median(self.samples[contestant])

    def spread(self, contestant):
        """Half the range between the quartiles, as a share of the median."""
        lower, _, upper = statistics.quantiles(self.samples[contestant], n=4)
        return (upper - lower) / 2 / self.median(contestant)

    @property
    def peers(self):
        return sorted((name for name in self.samples if name != OURS), key=self.median)

    @property
    def ratio(self):
        """Against the best peer; above one, opdock is ahead.

        It is taken within each round, so that a change in the machine's speed cancels.
        """
        return min(
            statistics.median(map(operator.truediv, self.samples[peer], self.samples[OURS]))
            for peer in self.peers
        )

    @property
    def is_missed(self):
        return self.must is not None and self.ratio < self.must

    def cell(self, contestant):
        value = self.median(contestant)
        steps = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
        size, unit = next(s for s in steps if value >= s[0]) if self.unit == "s" else (1, self.unit)
        return f"{value / size:.3g} {unit} ±{self.spread(contestant):.0%}"

    def row(self):
        peers = "; ".join(f"{name} {self.cell(name)}" for name in self.peers)
        target = "" if self.must is None else f"{self.must:g}"
        if self.aim:
            target += f", aim {self.aim:g}"
        ratio = f"**{self.ratio:.2f}, missed**" if self.is_missed else f"{self.ratio:.2f}"
        return f"| {self.work} | {self.cell(OURS)} | {peers} | {ratio} | {target} |"


HEADER = "| Work | opdock | Beside | Ratio | Target |\n|---|---|---|---|---|"


def race(contestants, seconds=4.0, pause=0.0):
    """Times of the functions, in turn.

    Work on several threads gives a `pause`, in which they stop spinning, and gets wall times. Other
    work gets CPU times, which other processes do not add to.
    """
    clock = time.perf_counter if pause else time.process_time
    calls = {}
    for name, work in contestants.items():
        work()
        start = time.perf_counter()
        work()
        calls[name] = max(1, int(0.02 / (time.perf_counter() - start)))
    samples = {name: [] for name in contestants}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(next(iter(samples.values()))) < 9:
        for name, work in contestants.items():
            time.sleep(pause)
            start = clock()
            for _ in range(calls[name]):
                work()
            samples[name].append((clock() - start) / calls[name])
    return samples
