"""From a catalogue's columns and usage vectors to the arrays that the equations read."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.similarity.equations import MISSING

Range = tuple[float, float]


def range_of(column: pl.Series) -> Range:
    """The lowest and highest finite value."""
    values = _finite(column)
    values = values[~np.isnan(values)]
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)


def shares(values: Doubles | float, low: float, high: float) -> Doubles | float:
    """Values as shares of their range. In a range of zero, all that are present are equal."""
    return (values - low) / (high - low if high > low else np.inf)


def pack_numbers(items: int, table: pl.DataFrame, ranges: Mapping[str, Range]) -> Floats:
    numbers = np.empty((items, len(ranges)), np.float32)
    for column, (name, (low, high)) in enumerate(ranges.items()):
        numbers[:, column] = shares(_finite(table[name]), low, high)
    return numbers


def pack_labels(items: int, columns: list[pl.Series]) -> tuple[Codes, list[Ids]]:
    """The codes of categories and booleans, and each column's vocabulary."""
    labels, vocabularies = np.full((items, len(columns)), MISSING, np.int32), []
    for column, values in enumerate(columns):
        vocabulary, labels[:, column] = Ids.factorize(values.cast(pl.String))
        vocabularies.append(vocabulary)
    return labels, vocabularies


def term_rows(lists: pl.Series) -> tuple[Links, Ids]:
    """Each item's distinct terms in ascending order, and the vocabulary."""
    pairs = lists.to_frame("term").with_row_index("item").explode("term", empty_as_null=True)
    pairs = pairs.drop_nulls()
    vocabulary, codes = Ids.factorize(pairs["term"])
    pairs = pairs.with_columns(term=codes).unique().sort("item", "term")
    offsets = offsets_of(np.bincount(pairs["item"].to_numpy(), minlength=len(lists)))
    terms = pairs["term"].to_numpy(writable=True)
    return Links(offsets, terms, np.ones(len(terms), np.float32)), vocabulary


def pack_sets(items: int, sets: list[Links]) -> tuple[Longs, Codes, Floats]:
    """`Packed`'s bounds, members and strengths, with one item's sets side by side."""
    lengths = np.zeros((items, len(sets) + 1), np.int64)
    for column, rows in enumerate(sets):
        lengths[:, column] = np.diff(rows.offsets)
    bounds = offsets_of(lengths.ravel())[:-1].reshape(lengths.shape)
    members, strengths = np.empty(lengths.sum(), np.int32), np.empty(lengths.sum(), np.float32)
    for column, rows in enumerate(sets):
        shift = np.repeat(bounds[:, column] - rows.offsets[:-1], lengths[:, column])
        places = shift + np.arange(len(shift))
        members[places], strengths[places] = rows.item, rows.weight
    return bounds, members, strengths


def _finite(column: pl.Series) -> Doubles:
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
