"""The default evaluation of about a million events, beside the default fit.

Each is timed in a warm process, and as a whole command, which includes starting and reading.
"""

import tempfile
from functools import partial
from pathlib import Path

import offbeat
from benchmarks import logs
from benchmarks.harness import OFFBEAT, Table, best_time, data, duration, process_cost

#: Dense ratings, a generated log with more items, long baskets, a vast catalogue, short sessions.
SHAPES = ["ml-1m", "1M", "groceries", "epinions", "diginetica"]


def run(quick):
    table = Table(
        "`evaluate` and `fit` with default options",
        ["Log", "Fit", "Evaluation", "Ratio", "`fit`", "`evaluate --report`", "Ratio", "Memory"],
    )
    offbeat.evaluate(logs.load("0.02M"))  # compiles
    for name in ["0.1M"] if quick else SHAPES:
        log = data(name, "train.csv.gz") if name == "diginetica" else logs.path(name)
        events = offbeat.read(log)
        fit = best_time(partial(offbeat.Recommender().fit, events), patience=10)
        evaluation = best_time(partial(offbeat.evaluate, events))
        with tempfile.TemporaryDirectory() as folder:
            fit_command, _ = process_cost(OFFBEAT, "fit", log, "-o", Path(folder, "m.offbeat"))
            command, peak = process_cost(
                OFFBEAT, "evaluate", log, "--report", Path(folder, "report.html")
            )
        table.add(
            name,
            *(duration(fit), duration(evaluation), f"{evaluation / fit:.1f}×"),
            *(duration(fit_command), duration(command), f"{command / fit_command:.1f}×"),
            f"{peak / 1e6:,.0f} MB",
        )
    yield table
