"""One reading of the file of fresh attributes, and the signs that it was cut short."""

import os
from dataclasses import replace
from pathlib import Path

from offbeat.data.catalog import Catalog
from offbeat.errors import InputError
from offbeat.io.items import read_fresh_items
from offbeat.io.tables.files import find_files
from offbeat.live.products.listing import outlasting, written_at
from offbeat.live.store import Change
from offbeat.recommender import Recommender

#: Of the items that the last reading listed, the share that a new one must list.
_SMALLEST_SHARE = 0.75


class CutShortError(InputError):
    """Its text names no item and no path, so /health may show it."""


class FreshItems:
    def __init__(
        self, path: Path, recommender: Recommender, before: FreshItems | None = None
    ) -> None:
        known, self._written = recommender.catalog, written_at(find_files(path))
        if before:  # Else a new column of counts becomes a flag on a day when all are 0 or 1.
            numbers = {
                name: kind for name, kind in before.catalog.kinds.items() if kind == "number"
            }
            known = replace(known or before.catalog, kinds=numbers | (known.kinds if known else {}))
        self.catalog: Catalog = read_fresh_items(path, known)
        self._ends_a_line = _last_byte(path) == b"\n"
        if before:
            self._check_whole(before, recommender)

    def listed(self, recommender: Recommender) -> int:
        """How many of the model's items have a row."""
        return int((self.catalog.ids.encode(recommender.items.labels) >= 0).sum())

    def still_valid(self, changes: list[Change], served: Catalog) -> list[Change]:
        """Without the changes to this file's columns that came before it.

        A product that a post added keeps its values until the file has a row for it.
        """
        added = {change.item for change in changes if not change.attribute}

        def speaks_of(item: str) -> bool:
            return item not in added or self.catalog.ids.code(item) >= 0

        return outlasting(changes, served, self._written, self.catalog.kinds, speaks_of)

    def _check_whole(self, before: FreshItems, recommender: Recommender) -> None:
        """Refuse a file that lost many rows, or lost some and now stops within a line."""
        now, then = self.listed(recommender), before.listed(recommender)
        broken_off = before._ends_a_line and not self._ends_a_line
        if now < then * (1 if broken_off else _SMALLEST_SHARE):
            raise CutShortError(
                f"the items file looks cut short: it lists {now:,} of the model's items, after "
                f"{then:,}. If that is meant, restart the server, or keep a row with empty values "
                "for each item that left"
            )


def _last_byte(path: Path) -> bytes:
    if not path.is_file():  # a folder of parts
        return b""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read()
