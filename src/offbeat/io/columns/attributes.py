"""What kind of attribute a column is, and what a log's own columns say about its items."""

from collections.abc import Callable
from typing import get_args

import polars as pl

from offbeat.data.catalog import Kind
from offbeat.data.ids import is_coded
from offbeat.errors import InputError, SettingsError
from offbeat.io.columns.names import name_words
from offbeat.io.columns.vectors import as_vectors, holds_vectors
from offbeat.io.formats import recbole
from offbeat.io.formats.movielens import NO_GENRES

#: Programs' words for a missing value, in lower case.
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "<na>", "nat"]
TRUTH = {"true": True, "yes": True, "y": True, "t": True, "1": True, "1.0": True}
TRUTH |= {"false": False, "no": False, "n": False, "f": False, "0": False, "0.0": False}

#: The last word of a name says what its column holds.
_CODES = set("id ids code sku ean upc isbn asin mbid uri url link zip postcode no index".split())
_LABELS = set(
    "artist album author brand category subcategory class cluster colour color country department "
    "director group key label language location model publisher region section segment seller "
    "signature supplier type vendor aisle genre page".split()
)
_LISTS = set("genre genres tags tag keywords categories labels styles moods actors cast".split())
_AMOUNTS = set("stock price cost quantity count inventory".split())
#: These change with the shop's day. A number's name may have any of them, a label's ends in one.
_STATES = set("stock inventory status availability available warehouse".split())
_TRADE = set("qty units hand reorder reserved sold sales revenue margin discount vat tax".split())
#: A few stray words, such as "unknown", do not stop a column from being numbers.
_SHARE_OF_NUMBERS = 0.9

Numbers = Callable[[pl.Series], pl.Series]


def typed_attribute(
    column: pl.Series, as_numbers: Numbers, kind: Kind | None = None
) -> tuple[pl.Series, Kind]:
    """A column, one row an item, in the type of its kind, which is inferred unless given."""
    if kind not in (None, *get_args(Kind)):
        raise SettingsError(f"{kind!r} is not a kind; choose from {', '.join(get_args(Kind))}")
    if kind == "vector" or (kind is None and holds_vectors(column)):
        return as_vectors(column), "vector"
    if isinstance(column.dtype, pl.List | pl.Array):
        terms = column.cast(pl.List(pl.String)).list.drop_nulls()
        if kind in (None, "terms"):
            return terms, "terms"
        column = terms.list.join("|")
    if column.dtype == pl.Boolean and kind == "number":
        column = column.cast(pl.Int64)
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        numbers = column if column.dtype.is_integer() else _finite(column)
        text = numbers.cast(pl.String).str.strip_suffix(".0")
    elif kind in (None, "number"):
        numbers = as_numbers(text)
    if kind != "text":
        text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    kind = kind or recbole.kind_of(column.name) or _infer(text, numbers)
    if kind == "number":
        values = numbers
    elif kind == "boolean":
        counts = text.cast(pl.Float64, strict=False)  # 5 in stock is a yes
        words = text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
        values = words.fill_null(counts > 0)
    else:
        values = _split(text) if kind == "terms" else text
    if text.count() and not values.count() and kind != "terms":
        raise InputError(f"column {column.name!r} holds no {kind}, only such as {text.max()!r}")
    return values.alias(column.name), kind


def holds_codes(name: str) -> bool:
    """Whether a column's name says that its text is no prose, but ids or addresses."""
    return not _CODES.union(("image", "img", "photo", "path")).isdisjoint(name_words(name)[-1:])


def holds_amounts(name: str) -> bool:
    """Whether a column's name says that its numbers are the shop's, and not the item's nature."""
    return not (_AMOUNTS | _STATES | _TRADE).isdisjoint(name_words(name))


def holds_states(name: str) -> bool:
    """Whether a column's name says that its words tell if an item is to be had, not what it is."""
    return not _STATES.isdisjoint(name_words(name)[-1:])


def commonest_by_item(item: pl.Series, column: pl.Series, items: int) -> pl.Series:
    """For each item code, its commonest value; the least one in a tie."""
    counts = pl.DataFrame({"item": item, "value": column}).drop_nulls().group_by(pl.all()).len()
    if is_coded(column):
        counts = counts.cast({"value": pl.String})
    best = counts.sort("len", "value", descending=[True, False]).unique("item", keep="first")
    return _by_code(best, items).alias(column.name)


def median_by_item(item: pl.Series, column: pl.Series, items: int) -> pl.Series:
    """For each item code, its median value."""
    medians = pl.DataFrame({"item": item, "value": column}).group_by("item").median()
    return _by_code(medians, items).alias(column.name)


def _by_code(values: pl.DataFrame, items: int) -> pl.Series:
    codes = pl.select(item=pl.int_range(items, dtype=pl.Int32))
    return codes.join(values, on="item", how="left", maintain_order="left")["value"]


def _infer(text: pl.Series, numbers: pl.Series) -> Kind:
    words = name_words(text.name)
    word = words[-1] if words else ""
    if word == "name" and len(words) > 1:
        word = words[-2]
    values = text.drop_nulls()
    distinct = values.unique()
    if values.is_empty():
        return "text"
    two_valued = distinct.str.to_lowercase().is_in(list(TRUTH)).all()
    if two_valued and word not in _LABELS and not (word in _AMOUNTS and numbers.count()):
        return "boolean"
    numeric = numbers.count() >= min(_SHARE_OF_NUMBERS * len(values), max(len(values) - 1, 3))
    if word in _AMOUNTS and numbers.count() * 2 >= len(values):
        return "number"
    if numeric and word not in _CODES | _LABELS | _LISTS and not _are_codes(values, numbers):
        return "number"
    repeats = len(values) - len(distinct)
    listed = values.str.contains(r"[|,;]|^\[.*\]$" if word in _LISTS else r"\S\|\S|^\[.*\]$")
    if listed.any() if word in _LISTS else listed.sum() * 10 > len(values):
        return "terms"
    if word in _LISTS and word.endswith("s"):
        return "terms"
    return "category" if word in _LABELS or repeats * 4 >= len(values) else "text"


def _are_codes(values: pl.Series, numbers: pl.Series) -> bool:
    """Whether numbers are labels: padded with zeros, as long as a barcode, or a row counter."""
    if not values.str.contains(r"^\d+$").all():
        return False
    if values.str.contains(r"^0\d").any() or values.str.contains(r"^\d{12,}$").all():
        return True
    counter = numbers.drop_nulls().sort()
    return len(counter) > 20 and counter[0] <= 1 and bool((counter.diff() == 1).all())


def _split(text: pl.Series) -> pl.Series:
    bare = text.replace(NO_GENRES, None).str.replace(r"^\[(.*)\]$", "${1}")
    usual = recbole.TERM_SEPARATOR if recbole.kind_of(text.name) == "terms" else ","
    mark = next((mark for mark in "|;" if bare.str.contains(mark, literal=True).any()), usual)
    term = pl.element().str.strip_chars().str.replace(r"""^['"](.*)['"]$""", "${1}")
    return bare.str.split(mark).list.eval(term.filter(term != ""))


def _finite(column: pl.Series) -> pl.Series:
    numbers = column if column.dtype.is_float() else column.cast(pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(True), None)
