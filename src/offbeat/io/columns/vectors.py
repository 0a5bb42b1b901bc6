"""A column with a vector in each cell, such as embeddings."""

import polars as pl

from offbeat.errors import InputError
from offbeat.io.tables.table import is_text

#: A longer list of fractions is an embedding, and not the sizes that a shoe comes in.
_LONGEST_TERM_LIST = 24


def holds_vectors(column: pl.Series) -> bool:
    """Lists of fractions, all of one length; also as a CSV file has them, as `[0.1, 0.2]`."""
    lists = as_number_lists(column.drop_nulls().head(200))
    if lists is None:
        return False
    lengths, numbers = lists.list.len(), lists.explode(empty_as_null=False)
    lengths = lengths.filter(lengths > 0)
    alike = lengths.n_unique() == 1 or (lengths > _LONGEST_TERM_LIST).any()
    return alike and lengths[0] > 1 and not numbers.has_nulls() and (numbers % 1 != 0).any()


def as_vectors(column: pl.Series) -> pl.Series:
    """An empty one is missing."""
    if not column.count():
        return pl.Series(column.name, [None] * len(column), pl.List(pl.Float32))
    if (lists := as_number_lists(column)) is None:
        raise InputError(f"column {column.name!r} holds no vector, as in [0.1, 0.2]")
    lengths = lists.list.len()
    given = lengths.filter(lengths > 0)
    if given.n_unique() > 1:
        raise InputError(
            f"the vectors in column {column.name!r} have from {given.min()!s} to {given.max()!s} "
            "numbers, but must all have as many"
        )
    whole = lists.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    return pl.select(pl.when(whole & (lengths > 0)).then(lists)).to_series().alias(column.name)


def as_number_lists(column: pl.Series) -> pl.Series | None:
    """A column of lists of numbers, also where a CSV file has them as `[0.1, 0.2]`."""
    if is_text(column) and column.cast(pl.String).str.contains(r"^\[[^\[]*\]$").any():
        column = column.cast(pl.String).str.extract_all(r"[^\s,;\[\]]+")
    if not isinstance(column.dtype, pl.List | pl.Array):
        return None
    lists = column.cast(pl.List(pl.Float32), strict=False)
    return lists if lists.explode().is_not_null().any() else None
