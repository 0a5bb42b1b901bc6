"""Every feature through Python, the command line and HTTP, on logs of ordinary and odd shapes.

Each is timed on logs that grow tenfold, beside the cost of reading the log.
"""

import logging
import math
import re
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.feature_list import COMMANDS, FITTING, PYTHON, READING, requests
from benchmarks.harness import OFFBEAT, SCRATCH, Table, best_time, duration, process_cost
from benchmarks.shapes import SHAPES, Case
from offbeat.errors import OffbeatError
from tests.live_servers import offbeat_server

SIZES = (10_000, 100_000, 1_000_000)
#: A feature goes on to the next size if that should take under so many seconds, on the ordinary
#: shape and on an odd one.
_PATIENCE, _QUICK_PATIENCE = (12, 3), (0.3, 0.3)


class Cost(NamedTuple):
    seconds: float
    memory: int


def run(quick):
    sizes, shapes = SIZES[: 2 if quick else 3], list(SHAPES)[: 1 if quick else None]
    SCRATCH.mkdir(parents=True, exist_ok=True)
    logging.disable()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        ladders = {shape: [Case(shape, size, Path(folder)) for size in sizes] for shape in shapes}
        yield through_python(ladders, sizes[-1], _QUICK_PATIENCE if quick else _PATIENCE)
        small, *_, large = ladders[shapes[0]]
        few = {"Small": small} if quick else {"Small": small, "Large": large}
        yield through_commands(few, sizes[-1])
        largest = {shape: ladder[-1] for shape, ladder in ladders.items()}
        yield through_http({"Small": small} | largest, sizes[-1])
    logging.disable(logging.NOTSET)


def through_python(ladders, size, patiences):
    table = Table(
        f"Python: the time on {size:,} events (each †: a tenth of that), and its growth from a "
        "log a tenth the size",
        ["Feature", "Small", *ladders, "Most × reading", "Most memory"],
    )
    reading = {}
    for name, feature in PYTHON.items():
        cells, multiples, memory = [], [0], [0]
        for at, ladder in enumerate(ladders.values()):
            patience = patiences[at > 0]
            try:
                if at == 0:
                    feature(ladder[0])()  # compiles and imports
                costs = climb(feature, ladder, math.inf if name in (READING, FITTING) else patience)
            except OffbeatError:
                cells += ["refused"] * (1 if at else 2)
                continue
            if name == READING:
                reading |= dict(zip(ladder, costs, strict=True))
            if at == 0:
                cells.append(duration(costs[0].seconds))
            last = costs[-1]
            grown = f" ({growth(costs):.0f}×)" if len(costs) > 1 else ""
            cells.append(duration(last.seconds) + "†" * (len(ladder) - len(costs)) + grown)
            multiples.append(last.seconds / reading[ladder[len(costs) - 1]].seconds)
            memory.append(last.memory)
        table.add(name, *cells, f"{max(multiples):.1f}×", megabytes(max(memory)))
    return table


def climb(feature, ladder, patience):
    """The cost on each log in turn, while the next should take no more than `patience` seconds."""
    costs = []
    for case in ladder:
        costs.append(cost_of(feature(case)))
        if costs[-1].seconds * max(growth(costs), 4) > patience:
            break
    return costs


def growth(costs):
    return costs[-1].seconds / costs[-2].seconds if len(costs) > 1 else 1


def cost_of(work):
    """The time, and how far the process grows."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = high_water_mark()
    return Cost(best_time(work, patience=0.002), high_water_mark() - before)


def high_water_mark():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def megabytes(size):
    return f"{size >> 20:,} MB"


def through_commands(cases, size):
    table = Table(
        f"The command line: whole processes, on {size:,} events (small: {SIZES[0]:,})",
        ["Command", *cases, "Most × `inspect`", "Most memory"],
    )
    reading = None
    for command in COMMANDS:
        costs = [Cost(*process_cost(OFFBEAT, *words(command, case))) for case in cases.values()]
        reading = reading or costs
        multiple = max(a.seconds / b.seconds for a, b in zip(costs, reading, strict=True))
        times = (duration(cost.seconds) for cost in costs)
        memory = max(cost.memory for cost in costs)
        table.add(f"`{command}`", *times, f"{multiple:.1f}×", megabytes(memory))
    return table


def words(command, case):
    """The command's arguments, with the case's own files and ids."""
    previous = None
    for word in command.split():
        if previous in ("-o", "--report"):
            yield case.folder / word
        elif "." in word:
            yield case.file(word)
        else:
            yield {"USER": case.user, "ITEM": case.item}.get(word, word)
        previous = word


def through_http(cases, size):
    table = Table(
        f"HTTP: one request at a time, on {size:,} events (small: {SIZES[0]:,})",
        ["Request", *cases],
    )
    columns = [dict(answer_times(case)) for case in cases.values()]
    for name in columns[0]:
        table.add(name, *(duration(column[name]) for column in columns))
    return table


def answer_times(case):
    model, start = case.file("model.offbeat"), time.perf_counter()
    with offbeat_server(model) as server:

        def ask(route, body):
            server.request("POST" if body else "GET", route, json=body).raise_for_status()

        ask("/health", None)
        yield "Start", time.perf_counter() - start
        yield "`/health`", best_time(partial(ask, "/health", None))
        for name, request in requests(case.user, case.item).items():
            ask(*request)  # a first request may prepare an index or a detector
            yield name, best_time(partial(ask, *request), patience=1)
