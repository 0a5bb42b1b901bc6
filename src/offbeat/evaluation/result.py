"""What every protocol returns."""

from dataclasses import dataclass, replace

import polars as pl

from offbeat.io.atomic import StrPath
from offbeat.report.findings import Findings
lazy from offbeat.report.comparison import comparison_page
lazy from offbeat.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Findings):
    """A comparison, as plain frames. `offbeat.evaluate` makes it.

    `evaluation[name]` gives one contender's metrics. A frame that a protocol does not make is None.

    Args:
        protocol: Its name.
        summary: What is gained, and at what cost. The first sentence heads the report.
        metrics: A row for each contender, the one under test first: its name, then the metrics.
        log: The name of the log's file, if it came from one.
        date: When the evaluation ran, in UTC.
        accuracy_budget: That of the contender under test; None if it has no boosts.
        descriptions: What each contender does, in a line, with the settings that tuning chose.
        notes: What the reader and the fits decided or left out, apart from what `method` says.
        method: How the figures came about, in sentences.
        axes: The metrics that the summary weighs: one of diversity, then one of accuracy.
        rival: The contender that the summary compares the first with.
        differences: Columns model, metric, difference, low and high: a contender's mean less the
            first's, with a paired 95% interval.
        groups: Where the test has both returning and new users, a row for each `group` and `model`:
            its `users`, the metrics, and the difference, low and high of the accuracy in `axes`.
        steps: With `refit_every`, a row for each step and `model`: its `start`, `end` and `users`,
            and the metrics.
        adventures: The first contender's metrics on the test data at each `adventure`, with the
            `budget` that buys it.
        frontier: What each strength of its boosts gave on the validation data, the `budget` that
            buys it, and which was `chosen`.
        importance: For a blend, columns signals and loss: the share of nDCG that validation loses
            without each group of signals.
        exposure: Columns model, items and slots: the share of list slots that the most popular
            share of items takes.
        samples: A few users' lists, with columns user, model, item, title, hit and long_tail. The
            rows without a model are the user's history.
        file_mode: The most open mode for the report, which is that of the log.

    Example:
        >>> result = offbeat.evaluate("demo/plays.csv", models=["popular"])
        >>> 0 < result["popular"]["ndcg"] < 1
        True
    """

    file_mode: int | None = None

    def __repr__(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([*self.summary, str(self.brief())])

    def __getitem__(self, model: str) -> dict[str, float]:
        """One contender's metrics, by name."""
        return self.metrics.rows_by_key(self.metrics.columns[0], named=True, unique=True)[model]

    def to_polars(self) -> pl.DataFrame:
        """All of the metrics.

        Returns:
            `metrics`, and each row's difference in accuracy from the first, with its interval.

        Example:
            >>> result = offbeat.evaluate("demo/plays.csv", models=["popular"])
            >>> result.to_polars().columns[-3:]
            ['ndcg_difference', 'ndcg_difference_low', 'ndcg_difference_high']
        """
        if self.differences is None:
            return self.metrics
        main = self.differences.filter(metric=self.axes[1]).select(
            "model",
            pl.col("difference").alias(f"{self.axes[1]}_difference"),
            pl.col("low", "high").name.prefix(f"{self.axes[1]}_difference_"),
        )
        return self.metrics.join(main, on="model", how="left", maintain_order="left")

    def brief(self) -> pl.DataFrame:
        """The main metrics.

        Returns:
            As many columns of `metrics` as fit on a screen.

        Example:
            >>> result = offbeat.evaluate("demo/plays.csv", models=["popular"])
            >>> result.brief().columns[:3]
            ['model', 'ndcg', 'coverage']
        """
        name, *others = self.metrics.columns
        if len(others) <= 6 or not set(self.axes) <= set(others):
            return self.metrics
        accuracy = ("hit_rate", "ndcg", "mrr") if self.axes[1] == "hit_rate" else self.axes[1:]
        wanted = (*accuracy, self.axes[0], "aggregate_diversity", "rmse", "epc", "long_tail_share")
        return self.metrics.select(name, *[c for c in dict.fromkeys(wanted) if c in others][:5])

    def to_html(self, path: StrPath | None = None) -> str | None:
        """Make the report: one file that opens offline.

        Args:
            path: Where to write it.

        Returns:
            Without a `path`, the report as text.

        Example:
            >>> result = offbeat.evaluate("demo/plays.csv", models=["popular"])
            >>> result.to_html("comparison.html")
        """
        if path is None:
            return self.page().html
        replace(self.page(), file_mode=self.file_mode).save(path)
        return None

    def page(self) -> Page:
        """The report, for a notebook.

        Returns:
            A page, with its text in `html`.

        Example:
            >>> result = offbeat.evaluate("demo/plays.csv", models=["popular"])
            >>> "popular" in result.page().html
            True
        """
        return comparison_page(self)

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()
