"""A column with a vector in each cell, such as embeddings."""

import polars as pl

from offbeat.errors import InputError
from offbeat.io.columns.names import name_words
from offbeat.io.tables.table import is_text

#: A longer list of fractions is an embedding, and not the sizes that a shoe comes in.
_LONGEST_TERM_LIST = 24
_NAMES = {"embedding", "embeddings", "emb", "vector", "vec"}
_BRACKETED = r"^\[[^\[]*\]$"
_CELL = r"[^\s,;\[\](){}]+"
_TWO_NUMBERS = r"[0-9][.)]?[ \t\n,;].*[0-9]"
_NUMPY_TYPE = r"np\.\w+"
#: NumPy prints only the ends of an array of over 1,000 numbers.
_CUT_SHORT = r"^\[[-+\d\s.,e]+\s\.\.\.,?\s[-+\d\s.,e]+\]$"


def holds_vectors(column: pl.Series) -> bool:
    """Lists of fractions, all of one length; also as a CSV file has them, as `[0.1, 0.2]`.

    Whole numbers count in a column that is named as vectors are. Other brackets, or none, count
    there too, and around long lists.
    """
    sample = column.drop_nulls().head(200)
    if is_text(sample) and not sample.cast(pl.String).str.contains(_TWO_NUMBERS).any():
        return False
    if (lists := _lists(sample)) is None:
        return False
    lengths = lists.list.len()
    numbers = lists.drop_nulls().explode(empty_as_null=False).drop_nans()
    lengths = lengths.filter(lengths > 0)
    named = not _NAMES.isdisjoint(name_words(column.name)[-1:])
    long = (lengths > _LONGEST_TERM_LIST).any()
    even, plain = lengths.n_unique() == 1, named or _is_listed(sample)
    return (
        ((even or long) if plain else (even and long))
        and lengths[0] > 1
        and not numbers.has_nulls()
        and (named or (numbers % 1 != 0).any())
    )


def as_vectors(column: pl.Series) -> pl.Series:
    """An empty one is missing."""
    if not column.count():
        return pl.Series(column.name, [None] * len(column), pl.List(pl.Float32))
    if (lists := _lists(column)) is None:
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
    return _lists(column) if _is_listed(column) else None


def _is_listed(column: pl.Series) -> bool:
    if is_text(column):
        return column.cast(pl.String).str.contains(_BRACKETED).any()
    return isinstance(column.dtype, pl.List | pl.Array)


def _lists(column: pl.Series) -> pl.Series | None:
    """The numbers in each cell, with null for other words. One without any is missing."""
    if is_text(column):
        text = column.cast(pl.String)
        if text.str.contains(_CUT_SHORT).any():
            raise InputError(
                f"the vectors in column {column.name!r} were cut short with '...' when they were "
                "saved; save them as lists, with tolist(), or in a Parquet file"
            )
        cells = text.str.replace_all(_NUMPY_TYPE, "").str.extract_all(_CELL)
        column = pl.select(pl.when(text.str.contains(r"[\d\[]")).then(cells)).to_series()
        column = column.alias(text.name)
    if not isinstance(column.dtype, pl.List | pl.Array):
        return None
    lists = column.cast(pl.List(pl.Float32), strict=False)
    return lists if lists.explode().is_not_null().any() else None
