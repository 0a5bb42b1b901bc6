"""What a report is made from."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    """The fields of an `Evaluation`, which describes them."""

    protocol: str
    summary: tuple[str, ...]
    metrics: pl.DataFrame
    log: str | None = None
    date: datetime = field(default_factory=lambda: datetime.now(UTC))
    accuracy_budget: float | None = None
    descriptions: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    method: tuple[str, ...] = ()
    axes: tuple[str, str] = ("coverage", "ndcg")
    rival: str | None = None
    differences: pl.DataFrame | None = None
    groups: pl.DataFrame | None = None
    steps: pl.DataFrame | None = None
    adventures: pl.DataFrame | None = None
    frontier: pl.DataFrame | None = None
    importance: pl.DataFrame | None = None
    exposure: pl.DataFrame | None = None
    samples: pl.DataFrame | None = None
