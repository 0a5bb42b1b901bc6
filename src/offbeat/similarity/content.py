"""What items are, going by their words, categories and vectors, with no need of events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.links import Links
from offbeat.io.columns.attributes import holds_amounts, holds_codes
from offbeat.io.columns.names import name_words
from offbeat.kernels.grouping import offsets_of, row_of_each
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.similarity.nearest import nearest_dense, nearest_sparse

#: The views of an item beside those of its vectors, which go by their columns' names.
WORDS, LABELS, PRICED, NUMBERS = "(words)", "(labels)", "(price)", "(numbers)"
_NEIGHBOURS, _MOST_TERMS = 24, 32
#: A lower cosine is a chance word in common, and makes no neighbour.
_LEAST_COSINE = 0.1
#: Joins every item's length, so that one with only common words is not much like any other.
_SHRINKAGE = 0.5
#: A term that a larger share of the items have says nothing about any of them.
_COMMONEST = 2 / 3
#: What a word of a description weighs beside one of the title.
_DESCRIPTION = 0.5
#: Fewer numbers than this, as a weight and a rating, do not tell what an item is.
_FEWEST_NUMBERS = 4
#: Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"\p{Han}|[[\p{L}\p{N}]&&\P{Han}][[\p{L}\p{N}\p{M}]&&\P{Han}]*"


class Content(NamedTuple):
    """A row for each item. One with nothing to go on has no terms, and vectors of zeros."""

    #: TF-IDF weights at a little under unit length: of `WORDS`, and of categories and term lists.
    terms: dict[str, Links]
    #: Centred unit vectors: those of each such column, and `NUMBERS`, as of a track's sound.
    vectors: dict[str, Floats]
    #: NaN where it is not known.
    log_price: Floats

    @classmethod
    def of(cls, catalog: Catalog | None) -> Content | None:
        """None if the catalogue describes no item."""
        if catalog is None:
            return None
        views = {WORDS: _weights(catalog, "text"), LABELS: _weights(catalog, "category", "terms")}
        terms, vectors = {k: v for k, v in views.items() if len(v.item)}, _vectors(catalog)
        return cls(terms, vectors, _log_price(catalog)) if terms or vectors else None

    def neighbours(self, new: Codes, popularity: Longs) -> dict[str, Links]:
        """For each view, a row for every item: the used items most like each `new` one.

        `new` is in ascending order. Of equally similar items the most used come first.
        """
        if not len(new):
            return {}
        by_use = np.argsort(-popularity, kind="stable")[: np.count_nonzero(popularity)]
        used = by_use[~np.isin(by_use, new)].astype(np.int32)
        found = {
            name: nearest_sparse(each, new, used, _NEIGHBOURS) for name, each in self.terms.items()
        }
        found |= {
            name: nearest_dense(each, new, used, _NEIGHBOURS) for name, each in self.vectors.items()
        }
        if not np.isnan(self.log_price).all():  # variants of one product cost the same
            alike = next(iter(found.values()))
            gap = abs(self.log_price[new][alike.row_of_each()] - self.log_price[alike.item])
            found[PRICED] = alike._replace(weight=alike.weight * np.exp(-np.nan_to_num(gap)))
        lengths = np.zeros(len(popularity), np.int64)
        for name, links in found.items():
            links = links.where(links.weight >= _LEAST_COSINE)
            lengths[new] = np.diff(links.offsets)
            found[name] = links._replace(offsets=offsets_of(lengths))
        return {name: links for name, links in found.items() if len(links.item)}

    def likeness(self, item: int, trust: Mapping[str, float]) -> Floats:
        """Every item's mean cosine with `item` over the views that it has, each by its `trust`."""
        cosines = {
            name: each @ each[item] for name, each in self.vectors.items() if each[item].any()
        }
        cosines |= {
            name: each.times(*row)
            for name, each in self.terms.items()
            if len((row := each.row(item))[0])
        }
        mean, weights = (
            np.zeros(len(self.log_price), np.float32),
            [trust.get(name, 1.0) for name in cosines],
        )
        for each, weight in zip(cosines.values(), weights, strict=True):
            mean += each * np.float32(weight / sum(weights))
        return np.where(mean >= _LEAST_COSINE, mean, 0)


def describing_columns(catalog: Catalog) -> list[str]:
    """The attributes that `Content` is made of, but for the price."""
    numbers = _numbers(catalog)
    return [
        name
        for name, kind in catalog.kinds.items()
        if kind in ("category", "terms", "vector")
        or (kind == "text" and (name == catalog.title or not holds_codes(name)))
        or name in numbers
    ]


def _weights(catalog: Catalog, *kinds: str) -> Links:
    items = len(catalog)
    parts = [
        _terms(catalog, name, place)
        for place, name in enumerate(describing_columns(catalog))
        if catalog.kinds[name] in kinds
    ]
    if not parts:
        return Links.empty(items)
    pairs = pl.concat(parts).group_by("item", "term").max().sort("term", "item")
    term = pairs["term"].rle_id().to_numpy().astype(np.int32)
    holders = np.bincount(term)
    weight = pairs["weight"].to_numpy() * np.log((items + 1) / holders)[term].astype(np.float32)
    weight *= (holders <= _COMMONEST * items)[term]
    by_term = Links(offsets_of(holders), pairs["item"].to_numpy(writable=True), weight)
    words = by_term.transposed(items).best(_MOST_TERMS)
    row = row_of_each(words.offsets)
    length = np.sqrt(np.bincount(row, np.square(words.weight), items) + _SHRINKAGE**2)
    words = words._replace(weight=(words.weight / length[row]).astype(np.float32))
    # A word that one item has alone dilutes its others, but leads nowhere.
    return words.where((holders[words.item] > 1) & (words.weight > 0))


def _terms(catalog: Catalog, name: str, place: int) -> pl.DataFrame:
    """Columns item, term and weight. Texts share their words, and other attributes do not."""
    column, weight, term = catalog.attributes[name].alias("term"), 1.0, pl.col("term")
    if is_text := catalog.kinds[name] == "text":
        plain = column.str.normalize("NFKD").str.replace_all(r"[\x{300}-\x{36f}'’]", "")
        column = plain.str.to_lowercase().str.extract_all(_WORD)
    pairs = column.to_frame().select(item=pl.int_range(pl.len(), dtype=pl.Int32), term=term)
    if column.dtype == pl.List:
        pairs = pairs.explode("term", empty_as_null=True)
    pairs = pairs.drop_nulls()
    if is_text and name != catalog.title:  # whose digits are mostly dates
        pairs, weight = pairs.filter(term.str.contains(r"\p{L}")), _DESCRIPTION
    term = (
        term.str.replace(r"(...)s$", "${1}") if is_text else f"{place} " + term.str.to_lowercase()
    )
    return pairs.with_columns(term=term, weight=pl.lit(weight, pl.Float32))


def _vectors(catalog: Catalog) -> dict[str, Floats]:
    table, found = catalog.attributes, {}
    if numbers := _numbers(catalog):
        ranks = table.select((pl.col(numbers).rank() / pl.col(numbers).count()).cast(pl.Float32))
        values = ranks.to_numpy(writable=True)
        values[(~np.isnan(values)).sum(axis=1) < _FEWEST_NUMBERS] = np.nan
        found[NUMBERS] = values
    for name, kind in catalog.kinds.items():
        if kind == "vector" and (column := table[name]).count():
            given = column.drop_nulls().explode().to_numpy().reshape(column.count(), -1)
            found[name] = np.full((len(column), given.shape[1]), np.nan, np.float32)
            found[name][column.is_not_null().to_numpy()] = given
    return {name: _directions(each) for name, each in found.items() if not np.isnan(each).all()}


def _directions(values: Floats) -> Floats:
    """From the mean, since raw embeddings all point much the same way. NaN counts as the mean."""
    known = ~np.isnan(values)
    values -= values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    values[~known] = 0
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
    return np.ascontiguousarray(values)


def _numbers(catalog: Catalog) -> list[str]:
    kinds = catalog.kinds.items()
    names = [name for name, kind in kinds if kind == "number" and not holds_amounts(name)]
    return names if len(names) >= _FEWEST_NUMBERS else []


def _log_price(catalog: Catalog) -> Floats:
    for name, kind in catalog.kinds.items():
        if kind == "number" and "price" in name_words(name):
            price = catalog.attributes[name].cast(pl.Float32).to_numpy()
            return np.log(np.where(price > 0, price, np.nan))
    return np.full(len(catalog), np.nan, np.float32)
