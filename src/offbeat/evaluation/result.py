"""What every protocol returns."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import polars as pl

from offbeat.io.atomic import StrPath

if TYPE_CHECKING:
    from offbeat.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """A comparison, as plain frames. The report shows whichever of them are given."""

    protocol: str
    #: What is gained, and at what cost. The first sentence heads the report.
    summary: tuple[str, ...]
    #: One row per contender, the one under test first: its name, then a column for each metric.
    metrics: pl.DataFrame
    #: How the figures came about, in sentences.
    method: tuple[str, ...] = ()
    #: The metrics that the summary weighs: one of diversity, then one of accuracy.
    axes: tuple[str, str] = ("coverage", "ndcg")
    #: The contender that the summary compares the first with.
    rival: str | None = None
    #: model, metric, difference, low, high: its mean less the first's, with a paired 95% interval.
    differences: pl.DataFrame | None = None
    #: adventure and the metrics: the first contender on the test data, at each strength of boost.
    adventures: pl.DataFrame | None = None
    #: strength, ndcg, coverage, aggregate_diversity, chosen: its choice, on validation data.
    frontier: pl.DataFrame | None = None
    #: model, items, slots: the share of slots that the most popular share of items takes.
    exposure: pl.DataFrame | None = None
    #: user, model, item, title, hit, long_tail: a few users' lists. Their history has no model.
    samples: pl.DataFrame | None = None
    #: That of the log; see `Interactions`.
    file_mode: int | None = None

    def __repr__(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([*self.summary, str(self.brief())])

    def __getitem__(self, model: str) -> dict[str, float]:
        """One contender's metrics, by name."""
        return self.metrics.rows_by_key(self.metrics.columns[0], named=True, unique=True)[model]

    def to_polars(self) -> pl.DataFrame:
        """The metrics, with the paired interval of the main one's difference from the first row."""
        if self.differences is None:
            return self.metrics
        main = self.differences.filter(metric=self.axes[1]).select(
            "model",
            pl.col("difference").alias(f"{self.axes[1]}_difference"),
            pl.col("low", "high").name.prefix(f"{self.axes[1]}_difference_"),
        )
        return self.metrics.join(main, on="model", how="left", maintain_order="left")

    def brief(self) -> pl.DataFrame:
        """As many of the metrics as fit on a screen, the main ones first."""
        name, *others = self.metrics.columns
        if len(others) <= 6 or not set(self.axes) <= set(others):
            return self.metrics
        wanted = (*self.axes[::-1], "aggregate_diversity", "rmse", "epc", "long_tail_share")
        return self.metrics.select(name, *[c for c in dict.fromkeys(wanted) if c in others][:5])

    def to_html(self, path: StrPath | None = None) -> str | None:
        """Write the report to `path`; without one, return it as text."""
        if path is None:
            return self.page().html
        replace(self.page(), file_mode=self.file_mode).save(path)
        return None

    def page(self) -> "Page":
        from offbeat.report.comparison import comparison_page

        shown = (field.name for field in fields(self) if field.name != "file_mode")
        return comparison_page(**{name: getattr(self, name) for name in shown})

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()
