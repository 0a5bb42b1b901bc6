"""The DANCE paper in plain Python, and random catalogues to compare the kernels with it on."""

import math

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions

KINDS = {
    "name": "text",
    "artist": "category",
    "tempo": "number",
    "tags": "terms",
    "live": "boolean",
    "energy": "number",
}


def random_catalog(items, seed=0, blanks=0.25):
    random = np.random.default_rng(seed)
    columns = {
        "name": [f"track {item}" for item in range(items)],
        "artist": [f"artist {a}" for a in random.integers(2 + items // 20, size=items)],
        "tempo": random.integers(60, 200, items).tolist(),
        "tags": [random.choice(list("abcdefgh"), 1 + i % 3).tolist() for i in range(items)],
        "live": (random.random(items) < 0.3).tolist(),
        "energy": random.random(items).tolist(),
    }
    table = pl.DataFrame(columns).select(
        pl.when(pl.Series(random.random(items) >= blanks)).then(name).alias(name) for name in KINDS
    )
    return Catalog(Ids(pl.Series(range(items))), table, dict(KINDS), "name")


def plain_attribute_similarity(catalog, name, left, right):
    column, kind = catalog.attributes[name], catalog.kinds[name]
    one, other = column[int(left)], column[int(right)]
    if one is None or other is None:
        return math.nan
    if kind == "number":
        return math.exp(-10 * ((one - other) / (column.max() - column.min() or math.inf)) ** 2)
    one, other = (set(one), set(other)) if kind == "terms" else ({one}, {other})
    return len(one & other) / min(len(one), len(other))


def plain_similarity(catalog, left, right, weights=None):
    names = [name for name, kind in catalog.kinds.items() if kind != "text"]
    alike = np.array([plain_attribute_similarity(catalog, name, left, right) for name in names])
    weight = np.array([(weights or {}).get(name, 1) for name in names]) * ~np.isnan(alike)
    return np.nansum(alike * weight) / weight.sum() if weight.any() else math.nan


def plain_diversity(similarity, items, history):
    """Equation 2, where `similarity(left, right)` may be NaN."""
    curve = [0.0]
    for at in range(1, len(items)):
        alike = [similarity(items[at], earlier) for earlier in items[max(at - history, 0) : at]]
        known = [1 - value for value in alike if not math.isnan(value)]
        curve.append(sum(known) / len(known) if known else math.nan)
    return np.array(curve)


def plain_peak_rises(curve, history):
    rises = np.zeros(len(curve))
    for at in range(2, len(curve)):
        before = [value for value in curve[max(at - history, 1) : at] if not math.isnan(value)]
        falls = at + 1 == len(curve) or not curve[at] < curve[at + 1]
        if before and curve[at] > before[-1] and falls:
            rises[at] = curve[at] - before[-1]
    return rises


def log_of(items, user="ann", **columns):
    """One user's log, in this order."""
    frame = pl.DataFrame({"item": list(items), **columns}).with_columns(user=pl.lit(user))
    return Interactions.from_frame(frame)


def listening(catalog, users=3, sessions=60, seed=0):
    """A frame of sessions that each dwell on one artist, with a few strays."""
    random, rows = np.random.default_rng(seed), []
    groups = (
        catalog.attributes.with_row_index().group_by("artist", maintain_order=True).agg("index")
    )
    groups = groups["index"].to_list()
    for user in range(users):
        for session in range(sessions):
            group = groups[random.integers(len(groups))]
            for _ in range(random.integers(3, 12)):
                stray = random.random() < 0.1
                item = random.integers(len(catalog)) if stray else random.choice(group)
                rows.append((f"user {user}", int(item), session))
    return pl.DataFrame(rows, ["user", "item", "session"], orient="row")
