"""The DANCE paper in plain Python, and random catalogues to compare the kernels with it on."""

import math

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids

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
