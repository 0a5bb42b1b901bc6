"""Collecting each contender's lists, part by part, and comparing them."""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.errors import LimitError
from offbeat.evaluation.summary import Standing, Standings
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes, Doubles
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ACCURACY
from offbeat.metrics.bootstrap import Bootstrap
from offbeat.metrics.hits import Hits

_SHARES = np.geomspace(0.001, 1, 61)
_LONGEST_LIST = 1_000
#: Resamples agree by chance where fewer users have a hit, so the interval is then the whole range.
_FEWEST_WITH_A_HIT = 10


def check_evaluation_n(n: int) -> None:
    """Refuse lists that are too long to keep for every user and contender."""
    if n > _LONGEST_LIST:
        raise LimitError(f"n is {n:,}; the limit for an evaluation is {_LONGEST_LIST:,}")


class _Round(NamedTuple):
    person: Codes
    hits: Hits
    scores: dict[str, float]
    curve: Doubles


class Scoreboard:
    """The first contender to be added is the one under test. Add all before reading results."""

    def __init__(self, axes: tuple[str, str]) -> None:
        """`axes` are the metrics of diversity and of accuracy that the summary speaks of."""
        self._axes = axes
        self._added: defaultdict[str, list[_Round]] = defaultdict(list)
        self._demand: list[Doubles] = []

    def __bool__(self) -> bool:
        return bool(self._added)

    def add(
        self, name: str, holdout: HoldOut, lists: Codes, persons: Codes | None = None, **more: float
    ) -> dict[str, float]:
        """Score one contender's lists on one part, beside `more` metrics.

        All must meet the same users. `persons` says whose each list is, if not its test user's.
        """
        if name == next(iter(self._added), name):
            self._demand.append(_curve(holdout.truth.item, holdout))
        scores, curve = holdout.score(lists) | more, _curve(lists, holdout)
        person = holdout.test_users if persons is None else persons
        self._added[name].append(_Round(person, holdout.hits(lists), scores, curve))
        return scores

    def results(self) -> dict[str, Any]:
        """The fields of an `Evaluation` that follow from the scores alone."""
        curves = {name: [each.curve for each in of] for name, of in self._rounds.items()}
        return {
            "metrics": self.metrics,
            "axes": self._axes,
            "differences": self.differences,
            "exposure": pl.concat(
                pl.DataFrame({"items": _SHARES, "slots": np.mean(of, axis=0)}).select(
                    pl.lit(name, pl.String).alias("model"), pl.all()
                )
                for name, of in [*curves.items(), (None, self._demand)]
            ),
        }

    @cached_property
    def metrics(self) -> pl.DataFrame:
        return pl.DataFrame([{"model": name} | _means(of) for name, of in self._rounds.items()])

    @cached_property
    def differences(self) -> pl.DataFrame:
        lead, *others = self._rounds
        bootstrap, rows = Bootstrap(self._person), []
        for metric, per_list in ACCURACY.items():
            own = np.concatenate([per_list(each.hits) for each in self._rounds[lead]])
            for name in others:
                its = np.concatenate([per_list(each.hits) for each in self._rounds[name]])
                enough = len(np.unique(self._person[own + its > 0])) >= _FEWEST_WITH_A_HIT
                interval = bootstrap.interval(its - own) if enough else (-1.0, 1.0)
                rows.append((name, metric, (its - own).mean(), *interval))
        schema = {"model": str, "metric": str, "difference": float, "low": float, "high": float}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def table(self) -> pl.DataFrame:
        """`metrics`, with the number of users and the difference in accuracy."""
        main = self.differences.filter(metric=self._axes[1]).drop("metric")
        table = self.metrics.join(main, on="model", how="left", maintain_order="left")
        return table.select("model", pl.lit(self.users).alias("users"), pl.exclude("model"))

    @property
    def users(self) -> int:
        return len(np.unique(self._person))

    def standings(self) -> Standings:
        rows = self.table.select("model", *self._axes, pl.col("low", "high").fill_null(0)).rows()
        return Standings([Standing(*row) for row in rows], self._axes, self.users)

    @cached_property
    def _rounds(self) -> dict[str, list[_Round]]:
        """Of those who took part every time."""
        return {name: of for name, of in self._added.items() if len(of) == len(self._demand)}

    @cached_property
    def _person(self) -> Codes:
        return np.concatenate([each.person for each in next(iter(self._rounds.values()))])


def _curve(lists: Codes, holdout: HoldOut) -> Doubles:
    shown = exposure.exposure(lists, len(holdout.popularity))
    return exposure.exposure_curve(shown, holdout.popularity, _SHARES)


def _means(rounds: list[_Round]) -> dict[str, Any]:
    """Over the parts, each weighing by its lists. Counts stay whole; a NaN becomes null."""
    means: dict[str, Any] = {}
    for metric, first in rounds[0].scores.items():
        values = [each.scores[metric] for each in rounds]
        mean = float(np.average(values, weights=[len(each.person) for each in rounds]))
        means[metric] = None if np.isnan(mean) else round(mean) if type(first) is int else mean
    return means
