"""The logs that benchmarks run on: public data sets, and generated ones of any size."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse

from benchmarks.harness import SCRATCH, data
from offbeat.data.histories import Histories
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners
from offbeat.io.log import read
from offbeat.synthetic.music import write_parts

PUBLIC = {
    "ml-1m": "ratings.dat.gz",
    "ml-latest-small": "ratings.csv",
    "anime": "ratings.tsv.gz",
    "amazon-music": "ratings.csv.gz",
    "citeulike": "saves.csv.gz",
    "epinions": "ratings.csv.gz",
    "online-retail": "orders.csv.gz",
    "beauty": "reviews.csv.gz",
    "foursquare": "checkins.csv.gz",
    "deskdrop": "events.csv.gz",
    "groceries": "transactions.parquet",
}
#: MovieLens 20M has about this many ratings per user, and items.
RATINGS_PER_USER, ITEMS = 145, 27_000


def load(name: str) -> Interactions:
    """One of `PUBLIC`, or a generated log named by its millions of ratings, such as `20M`."""
    if name == "deskdrop":  # the rivals know no types; `event_types.py` has this log with them
        return read(path(name), event_col="none")
    if name in PUBLIC:
        return read(path(name))
    frame = pl.read_parquet(path(name), columns=["user", "item", "rating", "time"])
    return Interactions.from_frame(frame)


def path(name: str) -> Path:
    """The file, or the folder of Parquet parts, behind `load(name)`."""
    if name in PUBLIC:
        return data(name, PUBLIC[name])
    return generated(round(float(name.removesuffix("M")) * 1e6))


def generated(events: int, items: int = ITEMS, users: int | None = None, seed: int = 0) -> Path:
    """A folder of Parquet parts shaped like MovieLens 20M, written on first use.

    Its catalogue stands beside it, with the suffix `.tracks.parquet`.
    """
    users = users or max(1, events // RATINGS_PER_USER)
    folder = SCRATCH / f"plays-{users}x{items}-{events}-seed{seed}"
    if not folder.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted run leaves no short log in the cache.
        with tempfile.TemporaryDirectory(dir=SCRATCH) as draft:
            parts = Path(draft, "parts")
            tracks = write_parts(parts, users, items, events, seed, repeats=0)
            tracks.write_parquet(folder.with_suffix(".tracks.parquet"))
            parts.rename(folder)
    return folder


def csr(events: Interactions, ratings: bool = True) -> scipy.sparse.csr_matrix:
    """Users (then guests' baskets) × items for the peers: each pair's rating, or else 1."""
    profiles = Histories.of(events, *owners(events)).profiles(Scale.of(events.rating))
    values = np.nan_to_num(profiles.rating, nan=1) if ratings else np.ones_like(profiles.rating)
    shape = (profiles.rows, len(events.items))
    return scipy.sparse.csr_matrix((values, profiles.item, profiles.offsets), shape)
