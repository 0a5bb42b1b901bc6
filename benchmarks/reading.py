"""Reading a large CSV file into `Interactions`, beside a bare `polars.read_csv`."""

import sys

import numpy as np
import polars as pl

import offbeat
from benchmarks.harness import SCRATCH, Table, best_time, duration, process_cost

TEXT_IDS = {
    "user": "listener-" + pl.col("user").cast(str),
    "item": "B00" + pl.col("item").cast(str),
}
ISO_TIMES = {"timestamp": pl.from_epoch("timestamp").dt.to_string("%Y-%m-%dT%H:%M:%SZ")}


def types(**percents):
    """Event types in place of the ratings, each on its share of the rows."""
    words = pl.Series([word for word, percent in percents.items() for _ in range(percent)])
    return {"rating": None, "event_type": pl.lit(words).gather(pl.col("timestamp") % 100)}


#: How each file differs from a plain ratings log, and how it is quoted.
FILES = {
    "integer ids": ({}, "necessary"),
    "text ids": (TEXT_IDS, "necessary"),
    "quoted text ids, ISO times": (TEXT_IDS | ISO_TIMES, "non_numeric"),
    "integer ids, event types": (types(view=90, add_to_cart=7, purchase=3), "necessary"),
    "text ids, event types with removals": (
        TEXT_IDS | types(view=80, add_to_cart=10, remove_from_cart=5, purchase=5),
        "necessary",
    ),
}


def ratings_file(label, rows):
    path = SCRATCH / f"reading-{list(FILES).index(label)}-{rows}.csv"
    if not path.exists():
        random = np.random.default_rng(0)
        log = pl.DataFrame(
            {
                "user": np.sort(random.integers(0, rows // 145, rows)),
                "item": (random.random(rows) ** 3 * 27_000).astype(int),
                "rating": random.integers(1, 11, rows) / 2,
                "timestamp": random.integers(900_000_000, 1_400_000_000, rows),
            }
        )
        changes, quoting = FILES[label]
        SCRATCH.mkdir(parents=True, exist_ok=True)
        log = log.with_columns(**changes).drop(pl.selectors.by_dtype(pl.Null))
        log.write_csv(path.with_suffix(".part"), quote_style=quoting)
        path.with_suffix(".part").rename(path)
    return path


def run(quick):
    rows = 4_000_000 if quick else 20_000_000
    table = Table(
        f"Reading a CSV file of {rows:,} events",
        [
            "File",
            "MB",
            "`polars.read_csv`",
            "`offbeat.read`",
            "Ratio",
            "Peak memory of the process / file",
        ],
    )
    for label in FILES:
        path = ratings_file(label, rows)
        size = path.stat().st_size
        _, peak = process_cost(sys.executable, "-c", f"import offbeat; offbeat.read({str(path)!r})")
        bare = best_time(lambda path=path: pl.read_csv(path), patience=6)
        ours = best_time(lambda path=path: offbeat.read(path), patience=6)
        table.add(
            label,
            size >> 20,
            duration(bare),
            duration(ours),
            f"{ours / bare:.1f}×",
            f"{peak / size:.1f}×",
        )
    yield table
