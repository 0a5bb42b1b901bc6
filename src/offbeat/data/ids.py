"""The one id rule: an id is its text, so `1`, `1.0` and `"1"` are one id and `"01"` is another."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from offbeat.arrays import Codes
from offbeat.errors import InputError

Id = str | int
UNKNOWN = -1


class Ids:
    """Distinct public ids, numbered in id order: whole numbers by value, then the rest by text.

    The order depends neither on row order nor on whether the ids came as numbers or as text, so
    ties broken by code are broken by id.
    """

    def __init__(self, labels: pl.Series) -> None:
        """`labels` are distinct and already in id order; `Ids.of` takes any column."""
        self.labels = labels

    @classmethod
    def of(cls, values: pl.Series) -> "Ids":
        """The distinct ids in a column, without nulls."""
        labels = id_column(values).drop_nulls().unique().rename("id")
        if labels.dtype.is_integer():
            return cls(labels.sort())
        number = pl.col("id").cast(pl.Int128, strict=False)
        whole = pl.when(number.cast(pl.String) == pl.col("id")).then(number)
        return cls(labels.to_frame().sort(whole, "id", nulls_last=True).to_series())

    @classmethod
    def factorize(cls, values: pl.Series) -> tuple["Ids", Codes]:
        """The distinct ids in a column, and each row's code."""
        ids = cls.of(values)
        return ids, ids.encode(values)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Ids({len(self):,} of {self.labels.dtype})"

    def encode(self, values: pl.Series) -> Codes:
        """Each row's code; `UNKNOWN` for a null or an id that is not here."""
        values, labels = id_column(values), self.labels
        if values.dtype != labels.dtype:
            values, labels = values.cast(pl.String), labels.cast(pl.String)
        known = pl.DataFrame({"id": labels, "code": np.arange(len(labels), dtype=np.int32)})
        found = values.to_frame("id").join(known, on="id", how="left", maintain_order="left")
        return found["code"].fill_null(UNKNOWN).to_numpy(writable=True)

    def code(self, value: Any) -> int:
        """One id's code, or `UNKNOWN`."""
        return self._codes.get(value if type(value) is str else id_text(value), UNKNOWN)

    def codes(self, values: Iterable[Any]) -> Codes:
        """`encode` for a few Python values."""
        return np.array([self.code(value) for value in values], dtype=np.int32)

    def decode(self, codes: Codes) -> pl.Series:
        """The public ids of `codes`, in the type that went in."""
        return self.labels.gather(codes)

    def union(self, other: "Ids") -> "Ids":
        """These ids and `other`'s, in the type of these if that can hold them all."""
        text = other.labels.cast(pl.String)
        alike = text.cast(self.labels.dtype, strict=False)
        if alike.cast(pl.String).equals(text):
            return Ids.of(pl.concat([self.labels, alike]))
        return Ids.of(pl.concat([self.labels.cast(pl.String), text]))

    @cached_property
    def values(self) -> list[Id]:
        """The public ids as Python values, by code."""
        return self.labels.to_list()

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.labels.cast(pl.String).to_list(), range(len(self)), strict=True))


def id_text(value: Any) -> str:
    """The text that one id stands for."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def id_column(values: pl.Series) -> pl.Series:
    """A column as integers or text, the two types that ids have."""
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
