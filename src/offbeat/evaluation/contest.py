"""Running a line-up through every part of a question, and gathering the `Evaluation`."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from offbeat.errors import InputError
from offbeat.evaluation.exam import Exam
from offbeat.evaluation.example_lists import example_lists
from offbeat.evaluation.lineup import Lineup
from offbeat.evaluation.notes import logger, report_progress
from offbeat.evaluation.outside import lists_of_model, lists_of_table
from offbeat.evaluation.question import Question
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.scoreboard import Scoreboard
from offbeat.evaluation.summary import summarize
from offbeat.kernels.types import Codes
from offbeat.metrics.intra_list import intra_list_diversity
from offbeat.query.pipeline import Pipeline
from offbeat.query.rules import Rules
from offbeat.recommender import Recommender

#: How many more lists may be made to draw what other budgets would give.
_LISTS_FOR_THE_CURVE = 50_000


class Contest:
    """`tables` are lists that other tools made. The first contender also runs under any `rules`."""

    def __init__(
        self,
        question: Question,
        lineup: Lineup,
        tables: dict[str, pl.DataFrame],
        rules: Rules | None = None,
    ) -> None:
        self._rules = rules
        self._question, self._lineup, self._tables = question, lineup, tables
        self._single = len(question.split.parts) == 1
        axes = ("coverage", "hit_rate" if question.one_by_one else "ndcg")
        self._board = Scoreboard(axes)
        self._groups = {"returning": Scoreboard(axes), "new": Scoreboard(axes)}
        self._steps: list[dict[str, Any]] = []
        #: The first contender's name without its boosts and with the rules, and the fields that
        #: are about it alone.
        self._unboosted: str | None = None
        self._ruled: str | None = None
        self._about_lead: dict[str, Any] = {}

    def run(self) -> Evaluation:
        question, parts = self._question, self._question.split.parts
        latest, pairs, unseen = None, 0, 0
        for number, part in enumerate(parts, 1):
            exam = question.exam(part)
            if len(exam.holdout):
                latest = exam, self._score(exam, part.period)
                popularity = exam.holdout.popularity[exam.holdout.truth.item]
                pairs, unseen = pairs + len(popularity), unseen + int((popularity == 0).sum())
            if not self._single:
                report_progress(f"Tested part {number} of {len(parts)}.")
        if latest is None:
            raise InputError(question.why_nobody_is_tested())
        if unseen > pairs / 2:
            logger.warning(
                f"{unseen / pairs:.0%} of the relevant test items have no training events, which "
                "keeps every figure low. With more frequent fits (--refit-every), fewer are new."
            )
        return self._evaluation(*latest, question.rules(latest[0].scale, pairs, unseen))

    def _score(self, exam: Exam, period: tuple[datetime, datetime] | None) -> dict[str, Codes]:
        """Every contender on one part. Returns their lists."""
        holdout, persons, shown = exam.holdout, exam.persons, {}
        similarity = exam.similarity(self._question.catalog)
        members = {"returning": np.flatnonzero(~holdout.cold), "new": np.flatnonzero(holdout.cold)}
        for name, lists, fallback_share in self._lists(exam, replayed=period is not None):
            shown[name], variety = lists, intra_list_diversity(lists, similarity.pairs)
            more = {"intra_list_diversity": variety, "fallback_share": fallback_share}
            scores = self._board.add(name, holdout, lists, persons, **more)
            for group, rows in members.items():
                if len(rows):
                    self._groups[group].add(name, holdout.take(rows), lists[rows], persons[rows])
            if period:
                step = {"start": period[0], "end": period[1], "users": len(np.unique(persons))}
                self._steps.append(step | {"model": name} | scores)
        return shown

    def _lists(self, exam: Exam, replayed: bool) -> Iterator[tuple[str, Codes, float]]:
        """Each contender's name, its lists, and the share of them that the fallback filled."""
        names = list(self._lineup.entries)
        for name, fitted in self._lineup.fit(exam.training, replayed):
            if not isinstance(fitted, Recommender):
                yield name, lists_of_model(name, fitted, exam), np.nan
            elif name == names[0]:
                yield from self._examine_lead(name, Pipeline(fitted.fitted), exam)
            else:
                yield name, *exam.lists(Pipeline(fitted.fitted))
            del fitted  # before the next one is fitted
            if self._single:
                report_progress(f"Tested {name} ({names.index(name) + 1} of {len(names)}).")
        for name, table in self._tables.items():
            yield name, lists_of_table(name, table, exam), np.nan

    def _examine_lead(
        self, name: str, pipeline: Pipeline, exam: Exam
    ) -> Iterator[tuple[str, Codes, float]]:
        """Give its lists with and without boosts, and keep what its fit found out."""
        fitted, lists_at = pipeline.fitted, cache(partial(exam.lists, pipeline))
        about: dict[str, Any] = {"importance": fitted.importance}
        self._about_lead = about
        yield name, *lists_at(fitted.tuning and fitted.tuning.chosen.adventure)
        if self._rules is not None:
            self._ruled = f"{name}, with rules"
            yield self._ruled, *exam.lists(pipeline, rules=self._rules)
        if fitted.tuning is None:
            return
        frontier, self._unboosted = fitted.tuning.frontier, f"{name}, no boosts"
        about |= {"accuracy_budget": fitted.goal.accuracy_budget, "frontier": frontier}
        if self._single:  # else the table holds means, which one part's curve would miss
            about["adventures"] = pl.DataFrame(
                point | exam.holdout.score(lists_at(point["adventure"])[0])
                for point in _points_to_test(frontier, len(exam.holdout)).rows(named=True)
            )
        yield self._unboosted, *lists_at(0.0)

    def _evaluation(self, exam: Exam, lists: dict[str, Codes], rules: list[str]) -> Evaluation:
        question, names = self._question, self._board.metrics["model"].to_list()
        groups = {group: board for group, board in self._groups.items() if board}
        summary, rival = summarize(
            self._board.standings(),
            {group: board.standings() for group, board in groups.items()},
            self._unboosted,
            [*self._lineup.outsiders, *self._tables],
            self._ruled,
        )
        users = f"Users with a relevant test item: {self._board.users:,}."
        if "new" in groups:
            users += " New users, with no history, are counted with their fallback lists: "
            users += f"{groups['new'].users:,}."
        logger.info(users)
        described: dict[Any, str] = {
            **self._lineup.descriptions,
            **dict.fromkeys(self._tables, "Lists that another tool made."),
            self._unboosted: f"{names[0]}, with none of its accuracy budget spent.",
            self._ruled: f"{names[0]}, keeping to {self._rules and self._rules.in_words()}.",
        }
        # A contender that refused one part is in no table.
        throughout = pl.col("model").is_in(names)
        results = self._board.results() | self._about_lead
        if self._steps:
            results["steps"] = pl.DataFrame(self._steps).fill_nan(None).filter(throughout)
        if len(groups) > 1:
            results |= _by_group(self._board.metrics, groups, throughout)
        shown = (names[0], self._ruled, rival, self._unboosted, "popular")
        return Evaluation(
            protocol=question.protocol,
            summary=summary,
            rival=rival,
            method=(question.split.description, users, *rules),
            descriptions={name: described[name] for name in names},
            samples=example_lists(
                exam.histories,
                exam.user_ids,
                exam.holdout,
                {name: lists[name] for name in shown if name in lists},
                exam.events.items,
                question.catalog,
                exam.scale,
            ),
            **results,
        )


def _points_to_test(frontier: pl.DataFrame, lists: int) -> pl.DataFrame:
    """No boosts, the chosen and the strongest; and others, evenly, as far as the time allows."""
    spread = np.linspace(0, frontier.height - 1, 2 + _LISTS_FOR_THE_CURVE // lists).round()
    wanted = pl.col("chosen") | pl.int_range(pl.len()).is_in(spread.astype(int).tolist())
    return frontier.filter(wanted).select("adventure", "budget")


def _by_group(
    metrics: pl.DataFrame, boards: dict[str, Scoreboard], kept: pl.Expr
) -> dict[str, pl.DataFrame]:
    groups = pl.concat(
        board.table.filter(kept).select(pl.lit(group).alias("group"), pl.all())
        for group, board in boards.items()
    )
    returning = groups.filter(group="returning")["ndcg"].alias("ndcg_returning")
    at = metrics.columns.index("intra_list_diversity")
    return {"groups": groups, "metrics": metrics.clone().insert_column(at, returning)}
