"""The items that are left out of a log: postage and fees, and those that the user excludes."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Id, Ids
from offbeat.io.formats.fees import find_fees
from offbeat.io.options import Options
from offbeat.io.tables.table import counted, some
from offbeat.kernels.types import Flags


def unwanted_items(
    items: Ids, catalogs: Iterable[Catalog | None], shop: bool, options: Options, notes: list[str]
) -> Flags:
    """A title comes from the first of `catalogs` that has it: product lists lack postage."""
    unwanted, named = np.zeros(len(items), np.bool_), None
    if shop:
        if titles := [each.aligned(items).titles for each in catalogs if each and each.title]:
            named = Catalog(items, pl.select(title=pl.coalesce(titles)), {"title": "text"}, "title")
        unwanted |= find_fees(items, named)
    unwanted[_codes(items, options.keep, "--keep", notes)] = False
    if unwanted.any():
        names = items.labels.cast(pl.String)
        if named and named.titles is not None:
            names = (names + " (" + named.titles + ")").fill_null(names)
        fees = some(names.filter(unwanted).to_list(), 30)
        notes.append(
            f"Left out as postage or fees: {fees}. --keep ID keeps one; --exclude ID adds one."
        )
    if excluded := _codes(items, options.exclude, "--exclude", notes):
        notes.append(f"Left out {counted(len(excluded), 'item')} that --exclude names.")
        unwanted[excluded] = True
    return unwanted


def _codes(items: Ids, ids: Iterable[Id], option: str, notes: list[str]) -> list[int]:
    codes = {each: items.code(each) for each in ids}
    if absent := [str(each) for each, code in codes.items() if code == UNKNOWN]:
        notes.append(f"{option} names items that the log lacks: {some(absent)}.")
    return [code for code in codes.values() if code != UNKNOWN]
