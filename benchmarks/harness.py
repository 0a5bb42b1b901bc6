"""Timing, memory and result tables, shared by every benchmark.

A benchmark is a module with `run(quick: bool) -> Iterator[Table]`; `quick` means reduced sizes.
"""

import gc
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

#: Generated logs are kept here between runs.
SCRATCH = Path(os.environ.get("OFFBEAT_SCRATCH", "build/benchmarks"))
OFFBEAT = str(Path(sys.executable).with_name("offbeat"))


def data(*parts):
    """A path in the folder of public data sets."""
    if not os.environ.get("OFFBEAT_DATA"):
        sys.exit("Set OFFBEAT_DATA to the folder of data sets; see docs/benchmarks.md.")
    return Path(os.environ["OFFBEAT_DATA"], *parts)


def best_time(work, runs=3, patience=3.0):
    """The best of up to `runs` timings, in seconds; fewer once `patience` seconds are spent.

    The caller warms up anything that compiles.
    """
    times = []
    while len(times) < runs and sum(times) < patience:
        gc.collect()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_cost(*command):
    """Seconds and peak bytes of a whole process."""
    # A child starts with its parent's high-water mark, so a small parent does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(-1).ru_maxrss * 1024)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = done.stdout.split()
    return float(seconds), int(peak)


def duration(seconds):
    """A time with three significant digits."""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"


@dataclass
class Table:
    """A titled result table that prints as Markdown."""

    title: str
    columns: list[str]
    rows: list[list] = field(default_factory=list)

    def add(self, *cells):
        self.rows.append([_cell(cell) for cell in cells])
        print(" ", *self.rows[-1], sep=" | ", file=sys.stderr, flush=True)

    def __str__(self):
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return f"## {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value):
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
