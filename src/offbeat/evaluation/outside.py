"""Contenders from other tools: finished lists, or an object that makes them."""

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from offbeat.data.ids import Id, Ids
from offbeat.data.joins import check_overlap
from offbeat.errors import InputError, SettingsError
from offbeat.evaluation.exam import Exam
from offbeat.evaluation.notes import logger
from offbeat.io.lists import read_lists
from offbeat.kernels.grouping import offsets_of, row_of_each, spans
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.metrics.hits import ItemSets
from offbeat.parallel import progress

_HISTORIES_AT_ONCE = 500


@runtime_checkable
class OutsideModel(Protocol):
    """Any object with these two methods can be evaluated."""

    def fit(self, events: pl.DataFrame, /) -> object:
        """Learn from the training events, as `Interactions.to_polars` gives them."""

    def recommend(self, histories: list[list[Id]], n: int, /) -> Iterable[Iterable[Id]]:
        """For each history of item ids, oldest first: `n` item ids, best first."""


def read_outside(lists: Any) -> dict[str, pl.DataFrame]:
    """One table or path, several paths, or a mapping from names to either."""
    if lists is None:
        return {}
    if not isinstance(lists, Mapping):
        sources = lists if isinstance(lists, list | tuple) else [lists]
        lists = {_name(source): source for source in sources}
        if len(lists) < len(sources):
            raise InputError("two sets of lists have the same name; rename one, or pass a dict")
    return {str(name): read_lists(source) for name, source in lists.items()}


def _name(source: Any) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else "your lists"


def lists_of_table(name: str, table: pl.DataFrame, exam: Exam) -> Codes:
    """A table's user is one of the exam's `list_ids`, or a user, for all of their lists."""
    users, user = Ids.factorize(table["user"])
    row = users.encode(exam.list_ids)
    row = np.where(row < 0, users.encode(exam.user_ids), row)
    if (row < 0).all():
        check_overlap(users, Ids.of(exam.user_ids), f"the users of {name} and of the test")
    check_overlap(Ids.of(table["item"]), exam.events.items, f"the items of {name} and of the test")
    item = exam.events.items.encode(table["item"])[np.argsort(user, kind="stable")]
    offsets, entries = spans(offsets_of(np.bincount(user)), row)
    logger.info(f"{name} is comparable only if it was made from the training events alone.")
    # A tool that saw only the training part cannot know the new users, so it is not blamed.
    return _completed(name, offsets, item[entries], exam, exam.holdout.cold)


def lists_of_model(name: str, model: OutsideModel, exam: Exam) -> Codes:
    """A fresh copy is fitted, so that nothing carries over from another part of the split."""
    try:
        model = deepcopy(model)
    except TypeError as error:
        raise SettingsError(f"{name} cannot be copied for a fit: {error}") from None
    model.fit(exam.training.to_polars())
    items, histories, n = exam.events.items, exam.liked_histories, exam.goal.n
    ids, offsets = items.decode(histories.item), histories.offsets
    hidden = np.diff(exam.hidden.offsets)
    answers: list[list[int]] = [[] for _ in range(histories.rows)]

    def ask(rows: Codes | Longs, extra: Longs) -> tuple[Longs, Codes]:
        starts = range(0, len(rows), _HISTORIES_AT_ONCE)
        with progress(name, len(starts)) as advance:
            for some in (rows[start : start + _HISTORIES_AT_ONCE] for start in starts):
                asked = [ids[offsets[at] : offsets[at + 1]].to_list() for at in some.tolist()]
                wanted = n + int(extra[some].max())
                for at, answer in zip(some, _answers(name, model, asked, wanted), strict=True):
                    answers[at] = items.codes(answer).tolist()
                advance()
        lengths = np.array([len(each) for each in answers], np.int64)
        return offsets_of(lengths), np.fromiter(chain(*answers), np.int32)

    given = ask(np.flatnonzero(np.diff(offsets)), np.zeros_like(hidden))
    if len(given[1]) and (given[1] < 0).all():
        raise InputError(f"{name} recommends no item of the log; it must give the log's own ids")
    # A model that does not leave out what a user has is asked for more, to make up for those.
    short = np.unique(row_of_each(given[0])[exam.hidden.contain(*given)])
    given = ask(short[np.argsort(hidden[short], kind="stable")], hidden)
    return _completed(name, *given, exam, np.diff(offsets) == 0)


def _answers(name: str, model: OutsideModel, asked: list[list[Id]], n: int) -> list[list[Id]]:
    answer = model.recommend(asked, n)
    lists = list(answer) if isinstance(answer, Iterable) else []
    if len(lists) != len(asked) or not all(
        isinstance(each, Iterable) and not isinstance(each, str) for each in lists
    ):
        raise InputError(f"{name}.recommend(histories, n) must give a list of ids for each history")
    return [list(dict.fromkeys(islice(each, n))) for each in lists]


def _completed(name: str, offsets: Longs, item: Codes, exam: Exam, excused: Flags) -> Codes:
    """Lists as every model's are. An `excused` row without one gets the fallback list."""
    missing, n = np.diff(offsets) == 0, exam.goal.n
    lengths = (missing & excused) * (n + np.diff(exam.hidden.offsets))
    starts = offsets_of(lengths.clip(max=len(exam.best_sellers)))
    fallback = exam.best_sellers[np.arange(starts[-1]) - starts[row_of_each(starts)]]
    lists = np.full((len(missing), n), -1, np.int32)
    _write(lists, starts, fallback, exam.hidden)
    shown = _write(lists, offsets, item, exam.hidden)
    if new := np.count_nonzero(missing & excused):
        logger.info(f"{name} has no list for {new:,} of the new users, who get the fallback list.")
    if others := np.count_nonzero(missing) - new:
        logger.info(f"{name} has no list for {others:,} of the returning users, who score 0.")
    if unknown := np.count_nonzero(shown < 0):
        logger.info(f"In {name}, {unknown:,} entries are unknown items, and count as misses.")
    if empty := n * np.count_nonzero(~missing) - len(shown):
        logger.info(
            f"In {name}, {empty:,} places are empty once what users already have is taken out; "
            f"longer lists would fill all {n}."
        )
    return lists


def _write(lists: Codes, offsets: Longs, item: Codes, hidden: ItemSets) -> Codes:
    """Write each row's first items that are not hidden, and return those.

    An unknown item leaves its place empty: it took a slot and was no hit.
    """
    allowed = ~hidden.contain(offsets, item)
    offsets, item = offsets_of(allowed)[offsets], item[allowed]
    row = row_of_each(offsets)
    place = np.arange(len(row)) - offsets[row]
    kept = place < lists.shape[1]
    lists[row[kept], place[kept]] = item[kept]
    return np.compress(kept, item)
