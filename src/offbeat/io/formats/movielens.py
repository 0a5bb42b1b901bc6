"""What is particular to the MovieLens downloads."""

from dataclasses import replace

import polars as pl

from offbeat.io.tables.table import Table

NO_GENRES = "(no genres listed)"
#: The last columns of the 100K download's items file.
_GENRE_FLAGS = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
).split()
#: The files without a header: what a line looks like, the separator and the columns.
LAYOUTS = [
    (r"\d+::\d+::[\d.]+::\d+", "::", "user item rating timestamp".split()),
    (r"\d+::.*\D::\D*", "::", "item title genres".split()),
    (r"\d+(\|[^|]*){4}(\|[01]){19}", "|", "item title released video url".split() + _GENRE_FLAGS),
]


def with_genre_lists(table: Table) -> Table:
    """One list of genres, in place of the 100K download's column of 0 and 1 for each."""
    if table.frame.columns[-len(_GENRE_FLAGS) :] != _GENRE_FLAGS:
        return table
    flagged = (
        pl.when(pl.col(name).cast(pl.String) == "1").then(pl.lit(name)) for name in _GENRE_FLAGS
    )
    frame = table.frame.with_columns(genres=pl.concat_list(flagged))
    return replace(table, frame=frame.drop(*_GENRE_FLAGS, "video", "url", strict=False))
