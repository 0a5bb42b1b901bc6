"""What items are, going by their words, categories and vectors, with no need of events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.io.columns.attributes import holds_amounts, holds_codes, holds_states
from offbeat.io.columns.names import name_words
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.similarity.nearest import extended, nearest_dense, nearest_sparse

#: The views of an item beside those of its vectors, which go by their columns' names.
TITLE, TEXT, LABELS, PRICED, NUMBERS = "(title)", "(text)", "(labels)", "(price)", "(numbers)"
_NEIGHBOURS, _MOST_TERMS = 24, 32
#: A lower cosine is a chance word in common, and makes no neighbour.
_LEAST_COSINE = 0.1
#: Joins every item's length, so that one with only common words is not much like any other.
_SHRINKAGE = 0.5
#: A term that a larger share of the items have says nothing about any of them.
_COMMONEST = 2 / 3
#: Fewer numbers than this, as a weight and a rating, do not tell what an item is.
_FEWEST_NUMBERS = 4
#: Chinese and Japanese have no spaces, so each Han character and each run of katakana is a word.
_LETTER = r"[[\p{L}\p{N}]--[\p{Han}\p{Katakana}]]"
_WORD = rf"\p{{Han}}|\p{{Katakana}}[\p{{Katakana}}\p{{M}}ー]*|{_LETTER}[{_LETTER}\p{{M}}]*"
#: Shops export their descriptions as HTML.
_MARKUP = r"</?[A-Za-z][^<>]*>|&(nbsp|amp|quot|lt|gt|#\w+);"


class Content(NamedTuple):
    """A row for each item. One with nothing to go on has no terms, and vectors of zeros."""

    #: TF-IDF weights at a little under unit length: of the title, other text, and labels.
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
        columns: dict[str, list[str]] = {TITLE: [], TEXT: [], LABELS: []}
        for name in describing_columns(catalog):
            if name == catalog.title:
                columns[TITLE].append(name)
            elif view := {"text": TEXT, "category": LABELS, "terms": LABELS}.get(
                catalog.kinds[name]
            ):
                columns[view].append(name)
        views = {view: _weights(catalog, view, names) for view, names in columns.items() if names}
        terms, vectors = {k: v for k, v in views.items() if len(v.item)}, _vectors(catalog)
        return cls(terms, vectors, _log_price(catalog)) if terms or vectors else None

    def neighbours(self, new: Codes, popularity: Longs) -> dict[str, Links]:
        """For each view, a row for every item: the used items most like each `new` one.

        Each view also rates the other views' nearest. `new` is in ascending order. Of equally
        similar items the most used are found first.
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
        if len(found) > 1:  # or a sequel would lose to any film with exactly the same genres
            nearest, views = list(found.values()), self.terms | self.vectors
            found = {name: extended(found[name], nearest, views[name], new) for name in found}
        if not np.isnan(self.log_price).all():  # variants of one product cost the same
            alike = next(iter(found.values()))
            gap = abs(self.log_price[new][alike.row_of_each()] - self.log_price[alike.item])
            found[PRICED] = alike._replace(weight=alike.weight * np.exp(-np.nan_to_num(gap)))
        lengths = np.zeros(len(popularity), np.int64)
        for name, links in found.items():
            links = links.where(links.weight >= _LEAST_COSINE).best(2 * _NEIGHBOURS)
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
        if name == catalog.title
        or name in numbers
        or kind == "vector"
        or (kind in ("category", "terms") and not holds_states(name))
        or (kind == "text" and not (holds_states(name) or holds_codes(name)))
    ]


def _weights(catalog: Catalog, view: str, names: list[str]) -> Links:
    items, columns = len(catalog), catalog.attributes[names].get_columns()
    if view == LABELS:  # two attributes share no term, and two texts do
        by_term = Links.stack([_holders([each]) for each in columns])
    else:
        by_term = _holders([_words(each, digits=view == TITLE) for each in columns])
    holders = np.diff(by_term.offsets)
    # The rarest words of a long text are codes and slips, and would crowd out the rest.
    telling = (holders <= _COMMONEST * items) & (holders > (view == TEXT))
    rarity = np.log((items + 1) / holders, dtype=np.float32) * telling
    by_term = by_term._replace(weight=np.repeat(rarity, holders))
    terms = by_term.transposed(items).best(_MOST_TERMS)
    row = terms.row_of_each()
    length = np.sqrt(np.bincount(row, np.square(terms.weight), items) + _SHRINKAGE**2)
    terms = terms._replace(weight=(terms.weight / length[row]).astype(np.float32))
    # A term that one item has alone dilutes its others, but leads nowhere.
    return terms.where((holders[terms.item] > 1) & (terms.weight > 0))


def _words(texts: pl.Series, digits: bool) -> pl.Series:
    """In lower case, and without markup, accents, apostrophes or a final s."""
    plain = texts.str.replace_all(_MARKUP, " ").str.normalize("NFKD")
    plain = plain.str.replace_all(r"[\x{300}-\x{36f}'’]", "")
    plain = plain.str.to_lowercase().str.replace_all(r"(\w{3})s\b", "${1}")
    return (plain if digits else plain.str.replace_all(r"\b\d+\b", "")).str.extract_all(_WORD)


def _holders(columns: list[pl.Series]) -> Links:
    """A row of items for each term, from columns with a term or a list of them for each item."""
    items = len(columns[0])
    pairs = pl.concat(pl.DataFrame({"item": np.arange(items), "term": each}) for each in columns)
    if pairs["term"].dtype == pl.List:
        pairs = pairs.explode("term", empty_as_null=True)
    terms, term = Ids.factorize(pairs["term"])
    keys = pl.Series(term * np.int64(items) + pairs["item"].to_numpy()).filter(term >= 0)
    term, item = np.divmod(keys.sort().unique(maintain_order=True).to_numpy(), items)
    offsets = offsets_of(np.bincount(term, minlength=len(terms)))
    return Links(offsets, item.astype(np.int32), np.ones(len(item), np.float32))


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
