"""Fitting on Spark: how the costs grow, beside MLlib's ALS, and beside one machine."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Timer
from typing import NamedTuple

from benchmarks import logs
from benchmarks.harness import OFFBEAT, Table, duration, process_cost

EXECUTORS, PROJECTED_EVENTS = 2, 10_000_000_000
MASTER = f"local-cluster[{EXECUTORS},1,3072]"
CONFIG = {
    "spark.driver.memory": "1g",
    "spark.executor.memory": "3g",
    "spark.default.parallelism": str(EXECUTORS),
    "spark.sql.shuffle.partitions": str(4 * EXECUTORS),
    "spark.locality.wait": "0",
}
#: ALS is stopped once it has taken this many times as long as Offbeat.
PATIENCE = 2.5


class Cost(NamedTuple):
    fit: float
    lists: float
    shuffled: int
    python_peak: int
    java_peak: int

    def cells(self):
        times = self.fit, self.lists, self.fit + self.lists
        return *map(duration, times), gigabytes(self.shuffled)


def ours(log):
    import offbeat.spark

    recommender = offbeat.spark.fit(log)
    return lambda: offbeat.spark.recommend_all(recommender, log, 10)


def als(log):
    """At the defaults but for the rank. It needs numbers for ids, and gets them for nothing."""
    from pyspark.ml.recommendation import ALS

    ratings = log.selectExpr("user", "int(substring(item, 2)) as item", "rating")
    model = ALS(rank=64, seed=0).fit(ratings)
    return lambda: model.recommendForAllUsers(10)


def on_new_cluster(fit, path, lists, seconds=None):
    """The `Cost` of `fit`, on a driver of its own; None if that takes over so many `seconds`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver:
        return driver.submit(measure, fit, str(path), lists, seconds).result()


def measure(fit, path, lists, seconds=None):
    from offbeat.spark.cluster import session_on

    with session_on(MASTER, **CONFIG) as spark:
        context, log = spark.sparkContext, spark.read.parquet(path)
        log.count()  # waits for the executors
        context.setJobGroup("timed", fit.__name__, interruptOnCancel=True)
        alarm = Timer(seconds, context._jsc.sc().cancelJobGroupAndFutureJobs, ["timed"])
        start = time.perf_counter()
        alarm.start()
        try:
            recommend = fit(log)
            fitted = time.perf_counter()
            if lists:
                recommend().write.format("noop").mode("overwrite").save()
        except Exception:
            if seconds and time.perf_counter() - start > seconds:
                return None
            raise
        finally:
            alarm.cancel()
        listed = time.perf_counter()
        executors = context._jsc.sc().statusStore().executorList(False)
        shuffled = sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))
        peaks = peak_bytes("self"), peak_bytes(context._gateway.proc.pid)
        return Cost(fitted - start, listed - fitted, shuffled, *peaks)


def peak_bytes(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def gigabytes(size):
    return f"{size / 1e9:,.2f} GB"


def generated(events, quick):
    return logs.generated(events, items=5_000 if quick else logs.ITEMS)


def growth(quick):
    sizes = (200_000, 2_000_000) if quick else (10_000_000, 100_000_000)
    table = Table(
        f"The default fit on {EXECUTORS} Spark executors of one core",
        ["Events", "Time", "Shuffled", "Driver's peak: Python", "Driver's peak: Java"],
    )
    costs = []
    for events in sizes:
        costs.append(cost := on_new_cluster(ours, generated(events, quick), lists=False))
        table.add(events, duration(cost.fit), *map(gigabytes, cost[2:]))
    (small, large), factor = costs, sizes[1] / sizes[0]
    ratios = (getattr(large, name) / getattr(small, name) for name in ("fit", *Cost._fields[2:]))
    table.add(f"{factor:g}× the events", *(f"{ratio:.2f}×" for ratio in ratios))
    yield table

    beyond = (PROJECTED_EVENTS - sizes[1]) / (sizes[1] - sizes[0])
    seconds = large.fit + beyond * (large.fit - small.fit)
    shuffled = large.shuffled + beyond * (large.shuffled - small.shuffled)
    table = Table(
        "A projection, not a measurement: the line through those two fits, with the same catalogue",
        ["Events", "Core hours (projected)", "Shuffled (projected)"],
    )
    table.add(PROJECTED_EVENTS, f"{seconds * EXECUTORS / 3600:,.0f}", f"{shuffled / 1e9:,.0f} GB")
    yield table


def beside_als(quick):
    events = 1_000_000 if quick else 20_000_000
    table = Table(
        f"Fit and top 10 for every user, {events:,} events, {EXECUTORS} Spark executors",
        ["Recommender", "Fit", "Lists", "Together", "Shuffled", "Ratio"],
    )
    path = generated(events, quick)
    own = on_new_cluster(ours, path, lists=True)
    seconds = own.fit + own.lists
    if peer := on_new_cluster(als, path, lists=True, seconds=PATIENCE * seconds):
        table.add("MLlib ALS, rank 64", *peer.cells(), "")
    else:
        table.add(
            "MLlib ALS, rank 64", "", "", f"stopped at {duration(PATIENCE * seconds)}", "", ""
        )
    ratio = (peer.fit + peer.lists) / seconds if peer else PATIENCE
    outcome = f"{'' if peer else 'over '}{ratio:.1f}×"
    table.add("Offbeat, by default", *own.cells(), outcome)
    yield table


def one_machine(quick):
    events = 2_000_000 if quick else 100_000_000
    table = Table("The default fit without Spark", ["Events", "Time", "Peak memory"])
    with tempfile.TemporaryDirectory() as folder:
        command = OFFBEAT, "fit", generated(events, quick), "-o", Path(folder, "model.offbeat")
        seconds, peak = process_cost(*command)
    table.add(events, duration(seconds), gigabytes(peak))
    yield table


def run(quick):
    for part in growth, beside_als, one_machine:
        yield from part(quick)
