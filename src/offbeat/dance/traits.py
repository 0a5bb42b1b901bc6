"""The words that could name an item's context: its categories, title words and notable numbers."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.catalog import Catalog
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Doubles
from offbeat.similarity.packing import term_rows

#: A number is low or high in this share of the catalogue at each end, or less where values tie.
_EXTREME = 0.25
#: What people call the low and the high end of a number, or the two values of a flag.
_ENDS = {
    "tempo": ("slow", "fast"),
    "bpm": ("slow", "fast"),
    "energy": ("calm", "energetic"),
    "loudness": ("quiet", "loud"),
    "valence": ("sombre", "cheerful"),
    "mode": ("minor key", "major key"),
    "duration": ("short", "long"),
    "length": ("short", "long"),
    "runtime": ("short", "long"),
    "popularity": ("little-known", "popular"),
    "price": ("low-priced", "high-priced"),
    "unitprice": ("low-priced", "high-priced"),
    # These are chances that a track is so, and say nothing where they are low.
    "danceability": (None, "danceable"),
    "acousticness": (None, "acoustic"),
    "instrumentalness": (None, "instrumental"),
    "speechiness": (None, "spoken"),
    "liveness": (None, "live"),
}
#: A value that means nothing without its attribute's name: a code, a number, a size or a level.
_UNCLEAR = r"(?i)^(\P{L}*\p{Latin}?\P{L}*|x+[sl]|yes|no|low|medium|high|other|none|unknown)$"
_LONGEST_PHRASE = 3
_FILLER = """
    a an and are as at by for from i ii iii in is it me my no not of on or the to with you your
    de del der des die du el en et la le les los und feat ft edit version remaster remastered
    set pack assorted design
"""


class Traits(NamedTuple):
    """The words of one attribute, and which items have each."""

    #: A value is named whenever it leads. A title word must lead among different items, and a
    #: quality, such as `fast`, must hold for nearly all of them.
    kind: Literal["value", "title word", "quality"]
    #: A row of codes for each item.
    of_items: Links
    words: NDArray[Any]
    #: The share of the catalogue that has each.
    chance: Doubles

    @classmethod
    def of(cls, kind: Any, of_items: Links, words: list[str]) -> Traits:
        chance = np.bincount(of_items.item, minlength=len(words)) / max(of_items.rows, 1)
        return cls(kind, of_items, np.array([*words, ""], object), chance)


def traits_of(catalog: Catalog, names: tuple[str, ...]) -> Iterator[Traits]:
    """For each of the attributes `names`, and for the titles."""
    for name, kind in catalog.kinds.items():
        column = catalog.attributes[name]
        if name in names and kind in ("number", "boolean"):
            yield _qualities(column)
        elif name in names:
            lists = column if kind == "terms" else column.cast(pl.String).reshape((-1, 1))
            rows, values = term_rows(lists.cast(pl.List(pl.String)))
            words = values.labels.cast(pl.String)
            unclear = words.str.contains(_UNCLEAR)
            yield Traits.of("value", rows, (f"{name} " + words).zip_with(unclear, words).to_list())
        elif name == catalog.title and kind == "text":
            yield _title_words(column)


def _qualities(column: pl.Series) -> Traits:
    name, values = column.name, column.cast(pl.Float64).to_numpy()
    known = np.sort(values[np.isfinite(values)])
    code = np.full(len(values), -1, np.int32)
    if not len(known):
        return _one_each(code, [])
    if "year" in name.lower() and 1000 <= known[len(known) // 2] < 2200:
        decades, code[np.isfinite(values)] = np.unique(
            values[np.isfinite(values)] // 10, return_inverse=True
        )
        return _one_each(code, [f"{decade * 10:.0f}s" for decade in decades])
    spoken, flag = name.replace("_", " "), column.dtype == pl.Boolean
    usual = (None, spoken.removeprefix("is ")) if flag else (f"low {spoken}", f"high {spoken}")
    low, high = _ENDS.get(name.lower().removesuffix("_ms").replace("_", "").replace(" ", ""), usual)
    ends = int(len(known) * _EXTREME)
    is_low, is_high = values < known[ends], values > known[-1 - ends]
    if flag or np.isin(known, (0, 1)).all():
        is_low, is_high = values == 0, values == 1
    if low is None:
        is_high &= values > (known[0] + known[-1]) / 2
    code[is_low & (low is not None)], code[is_high] = 0, 1
    return _one_each(code, [low or "", high])


def _one_each(code: Codes, words: list[str]) -> Traits:
    rows = Links(offsets_of(code >= 0), code[code >= 0], np.empty(0, np.float32))
    return Traits.of("quality", rows, words)


def _title_words(titles: pl.Series) -> Traits:
    """Words and short phrases that several titles share."""
    word, item = pl.col("word"), pl.col("item")
    tokens = (
        titles.cast(pl.String)
        .str.to_lowercase()
        .str.replace_all(r"\([^)]*\)", "()")  # a year, or a remark on the edition
        .str.extract_all(r"[\w'’]+|[^\w\s]")
        .to_frame("word")
        .with_row_index("item")
        .explode("word", empty_as_null=True)
        .with_columns(word=pl.when(word.str.contains(r"^\p{L}\D+$")).then(word))
        .with_columns(word=pl.when(~word.is_in(_FILLER.split())).then(word))
    )
    phrases = (
        tokens.with_columns(
            word=pl.when(item == item.shift(-more)).then(
                pl.concat_str([word.shift(-each) for each in range(more + 1)], separator=" ")
            )
        )
        for more in range(_LONGEST_PHRASE)
    )
    shared = pl.concat(phrases).drop_nulls().unique().filter(word.is_duplicated())
    # Longer phrases get lower codes, and so win ties.
    words = shared.select(word.unique().sort()).sort(
        word.str.count_matches(" "), descending=True, maintain_order=True
    )["word"]
    coded = shared.select(item, word.cast(pl.Enum(words)).to_physical()).sort("item", "word")
    offsets = offsets_of(np.bincount(coded["item"].to_numpy(), minlength=len(titles)))
    rows = Links(offsets, coded["word"].to_numpy().astype(np.int32), np.empty(0, np.float32))
    return Traits.of("title word", rows, words.to_list())
