"""The similarity of a catalogue's items."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from offbeat.data.catalog import INCOMPARABLE, Catalog
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Codes, Floats
from offbeat.parallel import run_blocks
from offbeat.similarity.equations import Packed, item_similarity
from offbeat.similarity.packing import (
    Range,
    pack_labels,
    pack_numbers,
    pack_sets,
    range_of,
    term_rows,
)

#: The name under which usage vectors count as an attribute.
USAGE = "usage similarity"
_BLOCK = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Similarity:
    """How alike two items are, from 0 to 1. Items are codes; -1 is an item with no attributes.

    Kernels take `packed` and call `item_similarity(packed, left, right)`.
    """

    packed: Packed
    #: The attributes that count, in `packed`'s order. Empty if there is nothing to compare by.
    names: tuple[str, ...]
    #: The lowest and highest value of each number.
    ranges: dict[str, Range]
    #: The values of each category, boolean and term list.
    vocabularies: dict[str, Ids]

    @classmethod
    def of(
        cls,
        catalog: Catalog | None = None,
        vectors: Links | None = None,
        weights: Mapping[str, float] | None = None,
        ranges: Mapping[str, Range] | None = None,
    ) -> Similarity:
        """By a catalogue's attributes, by the cosine of unit `vectors`, or by both, coded alike.

        An attribute weighs 1 unless `weights` names it (the vectors are `USAGE`); 0 leaves it out.
        `ranges` replaces the catalogue's own range of a number.
        """
        if catalog is not None and vectors is not None and len(catalog) != vectors.rows:
            raise InputError(f"{vectors.rows} usage vectors do not match {len(catalog)} items")
        kinds: dict[str, str] = {} if catalog is None else dict(catalog.kinds)
        table = pl.DataFrame() if catalog is None else catalog.attributes
        # One blank item at the end, which is where the code -1 points.
        items = 1 + (len(catalog) if catalog is not None else vectors.rows if vectors else 0)
        table = pl.concat([table, table.clear(1)])
        weight = _weights(kinds | ({USAGE: "usage"} if vectors else {}), weights or {})

        def having(*wanted: str) -> list[str]:
            return [name for name in weight if kinds.get(name) in wanted]

        spans = {n: (ranges or {}).get(n) or range_of(table[n]) for n in having("number")}
        labelled, listed = having("category", "boolean"), having("terms")
        labels, vocabularies = pack_labels(items, [table[name] for name in labelled])
        sets = []
        for name in listed:
            rows, vocabulary = term_rows(table[name])
            sets.append(rows)
            vocabularies.append(vocabulary)
        names = (*spans, *labelled, *listed)
        if vectors and USAGE in weight:
            rows = vectors.transposed().transposed()
            sets.append(rows._replace(offsets=np.append(rows.offsets, rows.offsets[-1])))
            names += (USAGE,)
        packed = Packed(
            pack_numbers(items, table, spans),
            labels,
            *pack_sets(items, sets),
            len(listed),
            np.array([weight[name] for name in names], np.float64),
        )
        return cls(packed, names, spans, dict(zip(labelled + listed, vocabularies, strict=True)))

    def __len__(self) -> int:
        return len(self.packed.numbers) - 1

    def __repr__(self) -> str:
        return f"Similarity({len(self):,} items; {', '.join(self.names) or 'no attributes'})"

    def pairs(self, left: ArrayLike, right: ArrayLike) -> Floats:
        """Each pair's similarity; NaN where the two have no attribute in common. Broadcasts."""
        one, other = np.broadcast_arrays(self._codes(left), self._codes(right))
        shape, one, other = one.shape, one.flatten(), other.flatten()
        alike = np.empty(len(one), np.float32)

        def block(start: int, stop: int) -> None:
            span = slice(start * _BLOCK, stop * _BLOCK)
            _pairs(self.packed, one[span], other[span], alike[span])

        run_blocks(block, np.arange(math.ceil(len(one) / _BLOCK) + 1), 1)
        return alike.reshape(shape)

    def among(self, items: ArrayLike) -> Floats:
        """The square matrix of `pairs` over a few items."""
        codes = self._codes(items)
        alike = np.empty((len(codes), len(codes)), np.float32)
        _square(self.packed, codes, alike)
        return alike

    def _codes(self, items: ArrayLike) -> Codes:
        codes = np.array(items, np.int32, order="C")
        if codes.size and not -1 <= codes.min() <= codes.max() < len(self):
            raise InputError(f"item codes must be below {len(self)}, the size of the catalogue")
        return codes


def _weights(kinds: Mapping[str, str], given: Mapping[str, float]) -> dict[str, float]:
    """The positive weight of each attribute that counts."""
    names = [name for name, kind in kinds.items() if kind not in INCOMPARABLE]
    for name, weight in given.items():
        if name not in names and weight != 0 and name in kinds:
            raise SettingsError(
                f"{name!r} is {kinds[name]}, so it has no weight; give it another kind"
            )
        if name not in kinds and name != USAGE:
            known = ", ".join(names) or "none"
            raise SettingsError(f"there is no attribute {name!r} to weigh; there are: {known}")
        if not 0 <= weight < math.inf:
            raise SettingsError(f"the weight of {name!r} must be 0 or more, not {weight}")
    return {name: given.get(name, 1.0) for name in names if given.get(name, 1.0) > 0}


@kernel
def _pairs(packed: Packed, left: Codes, right: Codes, alike: Floats) -> None:
    for at in range(len(alike)):
        alike[at] = item_similarity(packed, left[at], right[at])


@kernel
def _square(packed: Packed, items: Codes, alike: Floats) -> None:
    for row in range(len(items)):
        for column in range(row + 1):
            value = item_similarity(packed, items[row], items[column])
            alike[row, column] = alike[column, row] = value
