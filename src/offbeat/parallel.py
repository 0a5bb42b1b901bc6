"""The one thread pool, and progress reports for work that runs on it."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

lazy import polars as pl
lazy from numpy.typing import NDArray

from offbeat.errors import OffbeatError, SettingsError

#: Called with a label and a number of steps; yields the function to call after each step.
Reporter = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)
_chosen_threads: int | None = None
_worker = threading.local()
_IMPORTED_IN = os.getpid()
_SECONDS_FOR_A_TRIAL = 3


def set_threads(count: int | None) -> None:
    """Set how many threads work runs on from now on.

    Args:
        count: At least 1. None means `OFFBEAT_THREADS`, or else every usable core.

    Example:
        >>> offbeat.set_threads(2)
        >>> offbeat.set_threads(None)
    """
    global _chosen_threads
    if count is not None and count < 1:
        raise SettingsError(f"the number of threads must be at least 1, not {count}")
    _chosen_threads = count


def threads() -> int:
    """The number of threads that work runs on."""
    if _chosen_threads:
        return _chosen_threads
    given = os.environ.get("OFFBEAT_THREADS", "")
    if given and not (given.isdecimal() and int(given) > 0):
        raise SettingsError(f"OFFBEAT_THREADS must be a positive whole number, not {given!r}")
    return int(given) if given else _usable_cores()


@cache
def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no container, or one without a quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a pool inherited through fork has no threads and would hang.
    return ThreadPoolExecutor(size, "offbeat", initializer=setattr, initargs=(_worker, "busy", 1))


def before_polars(work: str) -> None:
    """Call before `work` that runs on Polars' own pool, which a fork leaves without its threads."""
    parent = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    if (parent or os.getpid() != _IMPORTED_IN) and _polars_trial(os.getpid()).is_alive():
        raise OffbeatError(f"{work} would hang in a forked process; start workers with spawn")


@cache
def _polars_trial(process: int) -> threading.Thread:
    """A tiny job for Polars. Only trying shows whether the parent had started its pool."""
    trial = threading.Thread(target=lambda: pl.Series([2, 1]).sort(), daemon=True)
    trial.start()
    trial.join(_SECONDS_FOR_A_TRIAL)
    return trial


@contextmanager
def reporting(reporter: Reporter) -> Iterator[None]:
    """Send the progress of labelled work inside this block to `reporter`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def progress(label: str | None, steps: int) -> AbstractContextManager[Callable[[], None]]:
    """Announce work of `steps` steps; call the yielded function after each."""
    reporter = _reporter.get()
    return reporter(label, steps) if reporter and label else nullcontext(lambda: None)


def run_all[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str | None = None
) -> list[Result]:
    """`work` on every task, on the pool, with the results in order.

    An interrupt waits only for the running tasks, so keep each well under a second.
    """
    if len(tasks) <= 1 or hasattr(_worker, "busy"):
        return [work(task) for task in tasks]
    pool = _pool(threads(), os.getpid())
    futures = [pool.submit(work, task) for task in tasks]
    try:
        results = []
        with progress(label, len(tasks)) as advance:
            for future in futures:
                results.append(future.result())
                advance()
        return results
    finally:
        for future in futures:
            future.cancel()


def run_blocks[Result](
    work: Callable[[int, int], Result],
    cumulative_cost: NDArray[Any],
    block_cost: float,
    label: str | None = None,
) -> list[Result]:
    """`work(start, stop)` on consecutive blocks of rows that cost about `block_cost` each.

    `cumulative_cost` has one entry more than there are rows, as a sparse matrix's offsets do.
    """
    rows = len(cumulative_cost) - 1
    first, last = int(cumulative_cost[0]), int(cumulative_cost[-1])
    if rows <= 1 or last - first <= block_cost:
        return [work(0, rows)]
    count = math.ceil((last - first) / block_cost / threads()) * threads()
    marks = [first + (last - first) * block // count for block in range(1, count)]
    edges = sorted({0, rows, *cumulative_cost.searchsorted(marks).tolist()})
    return run_all(lambda block: work(*block), list(pairwise(edges)), label)
