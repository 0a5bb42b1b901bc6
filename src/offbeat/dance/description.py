"""What the items of a context share, in words: "tempo 120–128, house"."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of, row_of_each, spans
from offbeat.kernels.types import Codes, Doubles, Longs
from offbeat.similarity import Similarity

#: A value describes a context only if more than this share of its items have it.
_SHARED = 0.5
#: A range of numbers leaves out this share of the values at each end. It is worth naming if it
#: holds no more than `_NARROW` of the catalogue.
_TAIL, _NARROW = 0.1, 0.4
_MOST_TRAITS = 3


class _Traits(NamedTuple):
    """One attribute's best trait in each context."""

    #: How unlikely it is by chance; negative if the context has none.
    surprise: Doubles
    words: Callable[[int], str]


class Describer:
    """Describes runs of item codes by the traits that are rarest in the catalogue."""

    def __init__(self, catalog: Catalog, similarity: Similarity) -> None:
        self._catalog = catalog
        self._attributes = list(_attributes(catalog, similarity))

    def describe(self, offsets: Longs, item: Codes) -> list[str]:
        """A description for each run. No run is empty; an unknown item has no traits."""
        item = np.minimum(item, len(self._catalog))
        context, sizes = row_of_each(offsets).astype(np.int64), np.diff(offsets)
        if not self._attributes:
            return self._by_example(context, item, len(sizes))
        traits = [attribute(context, item, sizes) for attribute in self._attributes]
        surprise = np.stack([each.surprise for each in traits], axis=1)
        best = np.argsort(-surprise, axis=1, kind="stable")[:, :_MOST_TRAITS]
        best[np.take_along_axis(surprise, best, axis=1) < 0] = -1
        return [
            ", ".join(traits[attribute].words(row) for attribute in chosen if attribute >= 0)
            or "mixed"
            for row, chosen in enumerate(best.tolist())
        ]

    def _by_example(self, context: Longs, item: Codes, contexts: int) -> list[str]:
        catalog = self._catalog
        known = (item >= 0) & (item < len(catalog))
        usual, count = _commonest(context[known], item[known], np.zeros(len(catalog)), contexts)
        names = catalog.ids.labels.cast(pl.String)
        names = names if catalog.titles is None else catalog.titles.fill_null(names)
        examples = zip(names.gather(usual), count, strict=True)
        return [f"like {name}" if count else "mixed" for name, count in examples]


_Attribute = Callable[[Longs, Codes, Longs], _Traits]


def _attributes(catalog: Catalog, similarity: Similarity) -> Iterator[_Attribute]:
    packed, labels = similarity.packed, similarity.packed.labels.shape[1]
    for name in similarity.ranges:
        yield _numbers(name, catalog.attributes[name].cast(pl.Float64).to_numpy())
    for column, (name, vocabulary) in enumerate(similarity.vocabularies.items()):
        words = vocabulary.labels.to_list()
        if column < labels:
            present = packed.labels[:, column] >= 0
            offsets, values = offsets_of(present), packed.labels[present, column]
        else:
            sets = column - labels + np.arange(len(packed.bounds)) * packed.bounds.shape[1]
            offsets, entries = spans(packed.bounds.ravel(), sets)
            values = packed.members[entries]
        if catalog.kinds[name] == "boolean":
            words = [name if word == "true" else f"not {name}" for word in words]
        elif catalog.kinds[name] == "category":
            words = [f"{name} {word}" for word in words]
        yield _terms(Links(offsets, values, np.empty(0, np.float32)), words)


def _numbers(name: str, values: Doubles) -> _Attribute:
    known = np.isfinite(values)
    levels, rank, count = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks, below = np.full(len(values) + 1, -1), offsets_of(count) / max(known.sum(), 1)
    ranks[:-1][known] = rank

    def traits(context: Longs, item: Codes, sizes: Longs) -> _Traits:
        present = ranks[item] >= 0
        if not present.any():
            return _Traits(np.full(len(sizes), -1.0), str)
        ordered = np.sort(context[present] * len(levels) + ranks[item[present]]) % len(levels)
        offsets = offsets_of(np.bincount(context[present], minlength=len(sizes)))
        tail = (np.diff(offsets) * _TAIL).astype(np.int64)
        low = ordered.take(offsets[:-1] + tail, mode="clip")
        high = np.maximum(ordered.take(offsets[1:] - 1 - tail, mode="clip"), low)
        share, usual = (np.diff(offsets) - 2 * tail) / sizes, below[high + 1] - below[low]
        # Any few items span a narrow range by chance, so a short context is discounted.
        surprise = share * -np.log(usual) * (1 - 1 / sizes)
        worthy = (share > _SHARED) & ((usual <= _NARROW) | (low == high))
        return _Traits(
            np.where(worthy, surprise, -1),
            lambda row: f"{name} {_span(levels[low[row]], levels[high[row]])}",
        )

    return traits


def _terms(terms: Links, words: list[str]) -> _Attribute:
    usual = np.bincount(terms.item, minlength=len(words)) / max(terms.rows - 1, 1)

    def traits(context: Longs, item: Codes, sizes: Longs) -> _Traits:
        if not words:
            return _Traits(np.full(len(sizes), -1.0), str)
        offsets, entries = spans(terms.offsets, item)
        holders = np.repeat(context, np.diff(offsets))
        term, count = _commonest(holders, terms.item[entries], usual, len(sizes))
        share, chance = count / sizes, usual[term]
        worthy = (share == 1) | (share - chance > _SHARED * (1 - chance))
        surprise = np.where(worthy, share * -np.log(chance), -1)
        return _Traits(surprise, lambda row: words[term[row]])

    return traits


def _commonest(context: Longs, value: Codes, usual: Doubles, contexts: int) -> tuple[Longs, Longs]:
    """Each context's commonest value and its count. Ties go to the least `usual`."""
    keys, counts = np.unique(context * len(usual) + value, return_counts=True)
    holder, values = np.divmod(keys, len(usual))
    order = np.lexsort([-values, -usual[values], counts, holder])
    last = order[np.diff(holder[order], append=-1) != 0]
    commonest, count = np.zeros((2, contexts), np.int64)
    commonest[holder[last]], count[holder[last]] = values[last], counts[last]
    return commonest, count


def _span(low: float, high: float) -> str:
    first, last = (
        format(v, ".0f" if abs(v) >= 1000 else ".4g" if abs(v) >= 100 else ".3g")
        for v in (low, high)
    )
    return first if first == last else f"{first} to {last}" if low < 0 else f"{first}–{last}"
