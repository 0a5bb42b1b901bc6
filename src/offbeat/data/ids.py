"""The one id rule: an id is its text, so `1`, `1.0` and `"1"` are one id and `"01"` is another.

A UUID is spelled with dashes, and is found with or without them: exports and models hold both.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.errors import InputError
from offbeat.kernels.types import Codes, Flags
from offbeat.parallel import run_all, threads

Id = str | int
UNKNOWN = -1
_MANY_ROWS = 50_000
_PIECE_ROWS = 1 << 17
#: Where each group of a UUID's digits starts, and its length.
UUID_GROUPS = ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))
_UUID = re.compile(r"^([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$")


class Ids:
    """Distinct public ids, numbered in id order: whole numbers by value, then the rest by text.

    The order depends neither on row order nor on whether the ids came as numbers or as text, so
    ties broken by code are broken by id.
    """

    def __init__(self, labels: pl.Series) -> None:
        """`labels` are distinct and already in id order; `Ids.of` takes any column."""
        self.labels = labels

    @classmethod
    def of(cls, values: pl.Series) -> Ids:
        """The distinct ids in a column, without nulls."""
        labels = id_column(_tabulated(values)[0]).drop_nulls().unique().rename("id")
        if labels.dtype.is_integer():
            return cls(labels.sort())
        number = pl.col("id").cast(pl.Int128, strict=False)
        whole = pl.when(number.cast(pl.String) == pl.col("id")).then(number)
        return cls(labels.to_frame().sort(whole, "id", nulls_last=True).to_series())

    @classmethod
    def factorize(cls, values: pl.Series) -> tuple[Ids, Codes]:
        """The distinct ids in a column, and each row's code."""
        table, rows = _tabulated(values)
        ids = cls.of(table)
        return ids, ids._encode(table, rows)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Ids({len(self):,} of {self.labels.dtype})"

    def encode(self, values: pl.Series) -> Codes:
        """Each row's code; `UNKNOWN` for a null or an id that is not here."""
        return self._encode(*_tabulated(values))

    def _encode(self, table: pl.Series, rows: pl.Series | None) -> Codes:
        values, labels = id_column(table), self.labels
        if values.dtype != labels.dtype:
            values, labels = values.cast(pl.String), labels.cast(pl.String)
        known = pl.DataFrame({"id": labels, "code": np.arange(len(labels), dtype=np.int32)})

        def look_up(ids: pl.Series) -> Codes:
            found = ids.to_frame("id").join(known, on="id", how="left", maintain_order="left")
            return found["code"].fill_null(UNKNOWN).to_numpy(writable=True)

        codes = look_up(values)
        if values.dtype == pl.String and len(missed := np.flatnonzero(codes == UNKNOWN)):
            uuids = missed[values[missed].str.contains(_UUID.pattern).arg_true().to_numpy()]
            if len(uuids):
                codes[uuids] = look_up(_respelled(values[uuids]))
        if rows is None:
            return codes
        filled = rows.fill_null(len(codes)) if rows.null_count() else rows
        return mapped(filled, np.int32, np.append(codes, np.int32(UNKNOWN)).take)

    def code(self, value: Any) -> int:
        """One id's code, or `UNKNOWN`."""
        text = value if type(value) is str else id_text(value)
        code = self._codes.get(text, UNKNOWN)
        return self._codes.get(spellings(text)[-1], UNKNOWN) if code == UNKNOWN else code

    def codes(self, values: Iterable[Any]) -> Codes:
        """`encode` for a few Python values."""
        return np.array([self.code(value) for value in values], dtype=np.int32)

    def decode(self, codes: Codes) -> pl.Series:
        """The public ids of `codes`, in the type that went in."""
        return self.labels.gather(codes)

    def union(self, other: Ids) -> Ids:
        """These ids and `other`'s, in the type of these if that can hold them all."""
        return Ids.of(self.followed_by(other).labels)

    def followed_by(self, other: Ids) -> Ids:
        """`union`, but these keep their codes, and so the further ones come last."""
        text = other.labels.filter(self.encode(other.labels) == UNKNOWN).cast(pl.String)
        if text.is_empty():
            return self
        alike = text.cast(self.labels.dtype, strict=False)
        if alike.cast(pl.String).equals(text):
            return Ids(pl.concat([self.labels, alike], rechunk=True))
        return Ids(pl.concat([self.labels.cast(pl.String), text], rechunk=True))

    def without(self, values: Iterable[Any]) -> Ids:
        """These ids, less some."""
        return Ids(self.labels.filter(~np.isin(np.arange(len(self)), self.codes(values))))

    @cached_property
    def values(self) -> list[Id]:
        """The public ids as Python values, by code."""
        return self.labels.to_list()

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.labels.cast(pl.String).to_list(), range(len(self)), strict=True))


def some_of(ids: Sequence[Id]) -> str:
    """A few ids, for a message."""
    return ", ".join(map(str, ids[:5])) + f" and {len(ids) - 5:,} more" * (len(ids) > 5)


def id_text(value: Any) -> str:
    """The text that one id stands for."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return str(as_text(pl.Series([value]))[0])
    return str(value)


def id_series(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column of ids: integers if all are whole numbers, or else text."""
    whole = [
        int(each) if isinstance(each, float) and each.is_integer() else each for each in values
    ]
    if all(type(each) is int and abs(each) < 2**63 for each in whole):
        return pl.Series(name, whole, pl.Int64)
    return pl.Series(name, [None if each is None else id_text(each) for each in whole], pl.String)


def spellings(text: str) -> list[str]:
    """The texts by which an id is found: its own, and then a UUID's other one."""
    if not _UUID.fullmatch(text):
        return [text]
    return [text, UUID(text).hex if "-" in text else str(UUID(text))]


def spelled_alike(texts: pl.Series) -> pl.Series:
    """A column of text ids, with each UUID spelled as it is in its first row."""
    uuids = texts.filter(texts.str.contains(_UUID.pattern)).unique(maintain_order=True)
    table = pl.DataFrame({"own": uuids, "digits": uuids.str.replace_all("-", "", literal=True)})
    return texts.replace(uuids, table.select(pl.col("own").first().over("digits")).to_series())


def id_column(values: pl.Series) -> pl.Series:
    """A column as integers or text, the two types that ids have."""
    values = as_text(values)
    if values.dtype.is_integer() or values.dtype == pl.String:
        return values
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(
            f"column {values.name!r} holds {values.dtype}, but ids are text or numbers"
        )
    if values.dtype.is_float():
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        if whole.cast(values.dtype).equals(values):
            return whole
        return values.cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def as_text(values: pl.Series) -> pl.Series:
    """A column of bytes or of `UUID` objects as text; any other as it is."""
    if values.dtype == pl.Object and any(isinstance(each, UUID) for each in values):
        texts = [None if each is None else id_text(each) for each in values]
        return pl.Series(values.name, texts, pl.String)
    if values.dtype != pl.Binary:
        return values
    if (spelling := spelling_of(values)) == "text":
        return values.cast(pl.String)
    digits = values.bin.encode("hex")
    return _dashed(digits) if spelling == "uuid" else digits


def spelling_of(values: pl.Series) -> Literal["text", "uuid", "hex"]:
    """How a column of bytes is written. Typed tables hold a UUID as 16 bytes."""
    sixteen = (values.bin.size() == 16).all()
    try:
        text = values.cast(pl.String)
    except pl.exceptions.ComputeError:
        return "uuid" if sixteen else "hex"
    return "uuid" if sixteen and text.str.contains(r"\p{Cc}").any() else "text"


def _dashed(digits: pl.Series) -> pl.Series:
    groups = (pl.first().str.slice(*group) for group in UUID_GROUPS)
    return digits.to_frame().select(pl.concat_str(groups, separator="-")).to_series()


def _respelled(uuids: pl.Series) -> pl.Series:
    """With dashes where they have none, and the reverse."""
    digits = uuids.str.replace_all("-", "", literal=True)
    return digits.zip_with(digits != uuids, _dashed(digits))


def coded(values: pl.Series) -> pl.Series:
    """A long column of text as codes, so that it is hashed only once."""
    if values.dtype == pl.String and len(values) >= _MANY_ROWS:
        return values.cast(pl.Categorical(pl.Categories.random()))
    return values


def is_coded(values: pl.Series) -> bool:
    """Whether a column holds text as codes into a table of its distinct values."""
    return isinstance(values.dtype, pl.Categorical | pl.Enum)


def per_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(values)`, paying only for the distinct values of coded text."""
    table, rows = _tabulated(values) if is_coded(values) else (values, None)
    return convert(table) if rows is None else convert(table).gather(rows)


def mapped[Number: np.number[Any]](
    values: pl.Series, dtype: type[Number], convert: Callable[[NDArray[Any]], NDArray[Any]]
) -> NDArray[Number]:
    """`convert` of a column without nulls, piece by piece on the pool."""
    result = np.empty(len(values), dtype)
    parts = np.split(result, range(_PIECE_ROWS, len(values), _PIECE_ROWS))
    tasks = list(zip(parts, _pieces(values), strict=False))
    run_all(lambda task: np.copyto(task[0], convert(task[1].to_numpy())), tasks)
    return result


def _tabulated(values: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """A short table and each row's place in it; or, where that saves nothing, `values` and None.

    Small integers are their own places, and a run of equal values needs only one, which spares
    hashing every row.
    """
    text = values.dtype == pl.String or is_coded(values)
    if len(values) >= _MANY_ROWS and (text or values.dtype.is_integer()):
        values = coded(values)
        rows = values.to_physical()
        low, high = rows.min(), rows.max()
        if isinstance(low, int) and isinstance(high, int) and low >= 0 and high < len(values) // 2:
            used = _occurring(rows.drop_nulls() if rows.null_count() else rows, high + 1)
            places = pl.Series(values.name, np.arange(high + 1)).set(pl.Series(~used), None)
            table = places.cast(rows.dtype)
            if text:
                table = table.cat.to(values.dtype).cast(pl.String)
            return table, rows.cast(pl.UInt32)
        starts = rows.ne_missing(rows.shift()).scatter(0, True)
        if starts.sum() < len(values) // 2:
            runs = values.filter(starts)
            return runs.cast(pl.String) if text else runs, starts.cum_sum() - 1
    return values.cast(pl.String) if text else values, None


def _pieces(values: pl.Series) -> list[pl.Series]:
    # NumPy widens indices to 64 bits, which is cheap only while they fit the processor's cache.
    return [values.slice(start, _PIECE_ROWS) for start in range(0, len(values), _PIECE_ROWS)]


def _occurring(rows: pl.Series, size: int) -> Flags:
    def mark(pieces: list[pl.Series]) -> Flags:
        seen = np.zeros(size, np.bool_)
        for piece in pieces:
            seen[piece.to_numpy().astype(np.intp)] = True
        return seen

    pieces, count = _pieces(rows), threads()
    used: Flags = np.any(run_all(mark, [pieces[at::count] for at in range(count)]), axis=0)
    return used
