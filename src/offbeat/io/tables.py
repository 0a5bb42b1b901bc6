"""Any source as one table."""

import gzip
from pathlib import Path
from typing import Any

import polars as pl


def read_table(source: Any, names: list[str]) -> pl.DataFrame:
    if not isinstance(source, str | Path):
        return pl.DataFrame(source)
    if str(source).endswith(".parquet"):
        return pl.read_parquet(source)
    data = Path(source).read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    first = data[: data.find(b"\n")]
    if b"::" in first:
        data = data.decode("latin-1").replace("::", "\t").encode()
    separator = "\t" if b"\t" in first or b"::" in first else ","
    header = not first[-1:].isdigit() and b"::" not in first
    frame = pl.read_csv(data, separator=separator, has_header=header, infer_schema=False)
    return frame if header else frame.rename(dict(zip(frame.columns, names, strict=False)))
