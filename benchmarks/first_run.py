"""The first run after an install: how long each command compiles, beside the install itself."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import Table, duration

#: Commands that run one after another, on one empty cache. The last two need the demo's files.
FIRST_RUNS = [
    ["demo"],
    ["demo --out demo"],
    ["fit demo/plays.csv --items demo/tracks.csv -o new.offbeat", "recommend new.offbeat --user 1"],
]
ROOT = Path(__file__).parent.parent.absolute()


def run(quick):
    table = Table(
        "The first run, with nothing compiled",
        ["Command", "In all", "Compiling", "Longest kernels"],
    )
    with tempfile.TemporaryDirectory() as folder:
        install = None if quick else install_time(Path(folder, "environment"))
        if install:
            table.add("`pip install .`", duration(install), "", "")
        for commands in FIRST_RUNS[: 1 if quick else None]:
            start, kernels = time.perf_counter(), compile_times(commands, folder)
            longest = (f"`{name}` {duration(each)}" for name, each in kernels.most_common(3))
            table.add(
                ", then ".join(f"`{command.partition(' demo/')[0]}`" for command in commands),
                duration(time.perf_counter() - start),
                duration(kernels.total()),
                ", ".join(longest),
            )
    yield table


def install_time(environment):
    """Of Offbeat and its dependencies, into a new environment."""
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    start = time.perf_counter()
    subprocess.run([environment / "bin/pip", "install", "--quiet", ROOT], check=True)
    return time.perf_counter() - start


def compile_times(commands, folder):
    """The seconds spent on each kernel, its steps included."""
    kernels, record = Counter(), Path(folder, "kernels.json")
    settings = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder), "PYTHONPATH": str(ROOT)}
    for command in commands:
        watched = [sys.executable, "-m", "benchmarks.first_run", record, *command.split()]
        subprocess.run(
            watched, cwd=folder, env=os.environ | settings, check=True, capture_output=True
        )
        kernels.update(json.loads(record.read_text()))
    return kernels


def watch(record, *arguments):
    """Run one command in this process, and write what it compiled to `record`."""
    from numba.core import event

    from offbeat.cli import main

    with event.install_recorder("numba:compile") as recorder:
        try:
            main(list(arguments))
        except SystemExit as ending:
            if ending.code:
                raise
    kernels, starts = Counter(), []
    for moment, compiling in recorder.buffer:  # one lock makes them nest, whatever the thread
        if compiling.is_start:
            starts.append(moment)
            continue
        start, function = starts.pop(), compiling.data["dispatcher"].py_func
        if not starts:
            kernels[f"{function.__module__.split('.')[-1]}.{function.__name__}"] += moment - start
    Path(record).write_text(json.dumps(kernels))


if __name__ == "__main__":
    watch(*sys.argv[1:])
