"""Tables about users and items that are not logs."""

from typing import Any

import polars as pl

from offbeat.io.tables import read_table


def read_pairs(source: Any) -> pl.DataFrame:
    frame = read_table(source, ["user", "item"])
    return frame.select(user=pl.nth(0), item=pl.nth(1))


def read_lists(source: Any) -> pl.DataFrame:
    return read_table(source, ["user", "item"]).cast({"rank": pl.Int32})


def read_ids(path: Any) -> pl.Series:
    return pl.read_csv(path, has_header=False, infer_schema=False).to_series()
