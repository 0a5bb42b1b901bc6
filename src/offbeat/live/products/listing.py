"""Between a posted value and an items file that has its column, the later one counts."""

from collections.abc import Callable, Iterable
from pathlib import Path
from time import time_ns
from typing import TypedDict

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.live.products.values import column_name
from offbeat.live.store import Change

#: The key of `Recommender.metadata` for the `Listing` of the items file that it was fitted with.
LISTED = "items_file"


class Listing(TypedDict):
    """What a model must know of its items file to weigh it against posts."""

    written: int
    columns: list[str]
    #: The model's items for which the file has no row.
    lacking: list[str]


def written_at(paths: Iterable[Path]) -> int:
    """The time of the oldest of a table's files, in microseconds as positions are.

    A file that is dated in the future must not outlast every post, so it counts from when it was
    put in place. A pipe has no file, and counts from now.
    """
    stats = [path.stat() for path in paths]
    times = (min(each.st_mtime_ns, each.st_ctime_ns) for each in stats)
    return min(times, default=time_ns()) // 1000


def listing_of(file: Catalog, written: int, items: Ids) -> Listing:
    lacking = items.labels.filter(file.ids.encode(items.labels) == UNKNOWN)
    return Listing(written=written, columns=list(file.kinds), lacking=lacking.cast(str).to_list())


def outlasting(
    changes: list[Change],
    catalog: Catalog,
    written: int,
    columns: Iterable[str],
    speaks_of: Callable[[str], bool],
) -> list[Change]:
    """Without those that a later file replaces: in its columns, of the items it `speaks_of`."""
    own = {column_name(catalog, name) for name in columns}
    names = {change.attribute for change in changes}
    replaced = {name for name in names if column_name(catalog, name) in own}
    return [
        change
        for change in changes
        if change.position > written
        or change.attribute not in replaced
        or not speaks_of(change.item)
    ]
