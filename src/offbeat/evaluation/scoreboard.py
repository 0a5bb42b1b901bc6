"""Collecting each contender's lists, fold by fold, and comparing them."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.errors import LimitError
from offbeat.evaluation.summary import Standing, compared
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes, Doubles
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ACCURACY
from offbeat.metrics.bootstrap import Bootstrap
from offbeat.metrics.hits import Hits

_SHARES = np.geomspace(0.001, 1, 61)
_LONGEST_LIST = 1_000
#: Resamples of fewer users agree by chance, so the interval is then the whole range.
_FEWEST_USERS = 10


def check_evaluation_n(n: int) -> None:
    """Refuse lists that are too long to keep for every user and contender."""
    if n > _LONGEST_LIST:
        raise LimitError(f"n is {n:,}; the limit for an evaluation is {_LONGEST_LIST:,}")


class _Round(NamedTuple):
    user: Codes
    hits: Hits
    scores: dict[str, float]
    curve: Doubles


class Scoreboard:
    """The results so far. The first contender to be added is the one under test."""

    def __init__(self, axes: tuple[str, str], owners: Codes | None = None) -> None:
        """`axes` are the metrics of diversity and of accuracy that the summary speaks of.

        If one person has several test cases, `owners` gives each case's person, for the bootstrap.
        """
        self._axes, self._owners = axes, owners
        self._rounds: defaultdict[str, list[_Round]] = defaultdict(list)
        self._demand: list[Doubles] = []

    def add(self, name: str, holdout: HoldOut, lists: Codes, **more: float) -> None:
        """One contender's lists on one fold, and `more` metrics. All must meet the same users."""
        if name == next(iter(self._rounds), name):
            self._demand.append(_curve(holdout.truth.item, holdout))
        scores, curve = holdout.score(lists) | more, _curve(lists, holdout)
        user = holdout.test_users if self._owners is None else self._owners[holdout.test_users]
        self._rounds[name].append(_Round(user, holdout.hits(lists), scores, curve))

    def results(
        self, unboosted: str | None = None, outsiders: Collection[str] = ()
    ) -> dict[str, Any]:
        """The fields of an `Evaluation` that follow from the scores.

        `unboosted` is the first contender without its boosts. The rival is the most accurate of
        `outsiders`, or else of all the others.
        """
        rounds = {name: of for name, of in self._rounds.items() if len(of) == len(self._demand)}
        means = {name: _means(of) for name, of in rounds.items()}
        differences = _differences(rounds)
        diversity, accuracy = self._axes
        lead, *others = rounds
        rivals = outsiders or [name for name in others if name != unboosted]
        rival = max(rivals, key=lambda name: means[name][accuracy], default=None)

        def standing(name: str) -> Standing:
            row = differences.filter(model=name, metric=accuracy)
            interval = (0.0, 0.0) if row.is_empty() else row.select("low", "high").row(0)
            return Standing(name, means[name][diversity], means[name][accuracy], *interval)

        role = None if outsiders or len(rivals) < 2 else "the most accurate alternative"
        summary = [compared(standing(lead), standing(rival) if rival else None, self._axes, role)]
        if unboosted in rounds:
            plain = standing(unboosted)._replace(name="it would without boosts")
            summary.append(compared(standing(lead)._replace(name="It"), plain, self._axes))
        curves = {name: [each.curve for each in of] for name, of in rounds.items()}
        return {
            "summary": tuple(summary),
            "metrics": pl.DataFrame([{"model": name} | row for name, row in means.items()]),
            "axes": self._axes,
            "rival": rival,
            "differences": differences,
            "exposure": pl.concat(
                pl.DataFrame({"items": _SHARES, "slots": np.mean(of, axis=0)}).select(
                    pl.lit(name, pl.String).alias("model"), pl.all()
                )
                for name, of in [*curves.items(), (None, self._demand)]
            ),
        }


def _curve(lists: Codes, holdout: HoldOut) -> Doubles:
    shown = exposure.exposure(lists, len(holdout.popularity))
    return exposure.exposure_curve(shown, holdout.popularity, _SHARES)


def _means(rounds: list[_Round]) -> dict[str, Any]:
    """Over the folds, each weighing by its users. Counts stay whole; a NaN becomes null."""
    means: dict[str, Any] = {}
    for metric, first in rounds[0].scores.items():
        values = [each.scores.get(metric, np.nan) for each in rounds]
        mean = float(np.average(values, weights=[len(each.user) for each in rounds]))
        means[metric] = None if np.isnan(mean) else round(mean) if type(first) is int else mean
    return means


def _differences(rounds: dict[str, list[_Round]]) -> pl.DataFrame:
    lead, *others = rounds
    user = np.concatenate([each.user for each in rounds[lead]])
    bootstrap, enough = Bootstrap(user), len(np.unique(user)) >= _FEWEST_USERS
    rows = []
    for metric, per_user in ACCURACY.items():
        own = np.concatenate([per_user(each.hits) for each in rounds[lead]])
        for name in others:
            difference = np.concatenate([per_user(each.hits) for each in rounds[name]]) - own
            interval = bootstrap.interval(difference) if enough else (-1.0, 1.0)
            rows.append((name, metric, difference.mean(), *interval))
    schema = {"model": str, "metric": str, "difference": float, "low": float, "high": float}
    return pl.DataFrame(rows, schema, orient="row")
