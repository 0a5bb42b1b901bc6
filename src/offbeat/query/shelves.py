"""A titled list for each of a user's recurring contexts.

The model scores the whole history, as for any list. A shelf is that list among the items that
belong to its context, so filters, boosts, re-rankers and rules hold for it as they are.
"""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from offbeat.dance import Dance
from offbeat.dance.recurring import Grouper, Recurrence, Recurring
from offbeat.dance.recurring.when import zone_named
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Id
from offbeat.data.interactions import NO_TIME
from offbeat.errors import InputError, LimitError
from offbeat.io.write import arrow_table
from offbeat.kernels.types import Doubles, Flags, Longs
from offbeat.limits import MAX_HISTORY_LENGTH, MAX_SHELVES
from offbeat.query.attributes import Attributes
from offbeat.query.explanation import explain
from offbeat.query.history import History, encode_history
from offbeat.query.lists import PROMOTED, Batch, Lists
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.query.results import Recommendations
from offbeat.stored.fitted import Fitted

#: An item belongs on a shelf if it is at least this much as close to it as to any other shelf.
_NEARLY_CLOSEST = 0.5
#: It must also be at least this much as close as the context's own items usually are.
_TYPICAL = 0.4
#: A narrow context is widened until it has this many new items for each place on its shelf.
_CHOICE = 2
#: With fewer users, a model's vectors say whose an item is, and not what it goes with.
_FEWEST_USERS = 100


class Shelf(Recommendations):
    """One list, with these attributes beside those of any other."""

    __slots__ = ("current", "share", "title", "when")

    title: str
    #: Whether it is for the context that the history ends in.
    current: bool
    #: The context's share of the history, and when it happens. None on a shelf for no context.
    share: float | None
    when: str | None

    def __repr__(self) -> str:
        return f"Shelf({self.title!r}, items={self.items!r})"


class Shelves(list[Shelf]):
    """A list of `Shelf`, the current context's first."""

    unknown_items: Sequence[Id] = ()
    unknown_user = False
    #: The columns of a list without entries.
    _blank: Recommendations

    def to_polars(self, attributes: Attributes = False) -> pl.DataFrame:
        """A row for each item: its `shelf`, from 1, the shelf's `heading`, and a list's columns."""

        def rows(number: int, title: str, listed: Recommendations) -> pl.DataFrame:
            return listed.to_polars(attributes).select(
                pl.lit(number, pl.Int32).alias("shelf"), pl.lit(title).alias("heading"), pl.all()
            )

        frames = [rows(number, shelf.title, shelf) for number, shelf in enumerate(self, 1)]
        return pl.concat(frames or [rows(0, "", self._blank)])

    def to_pandas(self, attributes: Attributes = False) -> Any:
        """`to_polars`, for pandas, which must be installed."""
        return arrow_table(self.to_polars(attributes)).to_pandas(use_threads=False)


class _Asked(NamedTuple):
    """One history, and the contexts of what it likes."""

    events: Histories
    found: Recurrence
    #: Of the events in `found`.
    time: Longs
    unknown_items: list[Id]
    unknown_user: bool

    @classmethod
    def of(
        cls, fitted: Fitted, grouper: Grouper, user: Id | None, history: History | None
    ) -> _Asked:
        if user is None and history is None:
            raise InputError("give a user or a history")
        if isinstance(user, list | tuple | set):
            raise InputError("user is one id; ask for each user by itself")
        if history is None and not fitted.knows_users:
            raise InputError("this model was fitted on Spark and holds no user's history; give one")
        code = UNKNOWN if user is None else fitted.users.code(user)
        events, unknown = encode_history([] if history is None else history, fitted, code)
        ordered, profile = events.in_time_order(), events.profiles(fitted.scale, fitted.types)
        likes = np.isin(ordered.item, profile.item[profile.weight > 0])
        context = grouper.contexts(ordered, ordered.skipped(fitted.types))
        found = grouper.group(ordered.item[likes], context[likes])
        time = _true_times(fitted, ordered)[likes]
        return cls(events, found, time, unknown, user is not None and code == UNKNOWN)

    def describe(self, grouper: Grouper, time_zone: str) -> list[Recurring]:
        return grouper.describe(self.found, self.time, zone_named(time_zone))


def _true_times(fitted: Fitted, history: Histories) -> Longs:
    """Each event's time, without those that `encode_history` made up to keep the order.

    These lie a microsecond after another event, or just after the log's end, or just before 1970.
    """
    time, now = history.time, fitted.scorer.now
    if not len(time):
        return np.full(len(history.item), NO_TIME)
    made_up = np.isin(time - 1, time) | (now < time) & (time <= now + MAX_HISTORY_LENGTH)
    made_up |= (-len(time) <= time) & (time < 0)
    return np.where(made_up, NO_TIME, time)


def grouper_of(fitted: Fitted, dance: Dance) -> Grouper:
    """A detector may have learned from a part of the log; the model's vectors know all of it."""
    usage = None if 0 < len(fitted.users) < _FEWEST_USERS else fitted.scorer.vectors
    return Grouper(dance, fitted.items, fitted.catalog, usage)


def recurring_in(
    fitted: Fitted, grouper: Grouper, user: Id | None, history: History | None, time_zone: str
) -> list[Recurring]:
    """The recurring contexts of one history, the largest first."""
    return _Asked.of(fitted, grouper, user, history).describe(grouper, time_zone)


def shelves_for(
    pipeline: Pipeline,
    grouper: Grouper,
    user: Id | None,
    history: History | None,
    shelves: int,
    query: Query,
    time_zone: str,
) -> Shelves:
    """The current context's shelf, those of other contexts, and then general ones."""
    _check_count(shelves)
    fitted = pipeline.fitted
    asked = _Asked.of(fitted, grouper, user, history)
    asked = asked._replace(found=asked.found.with_current())
    contexts = asked.describe(grouper, time_zone)
    batch = pipeline.batch(asked.events, None if user is None else [user])
    result, free = Shelves(), np.ones(len(fitted.items), np.bool_)
    result.unknown_items, result.unknown_user = asked.unknown_items, asked.unknown_user
    result._blank = Recommendations(Lists.unwritten(1, 0), fitted.items, fitted.catalog)

    def add(title: str, among: Flags, group: int | None = None) -> None:
        within, lists = _list_among(pipeline, batch, query, among, free)
        if not (shelf := Shelf(lists, fitted.items, fitted.catalog)):
            return
        shelf.title, shelf.current = title, group is not None and group == current
        shelf.share, shelf.when = (None, None) if group is None else contexts[group][1:3]
        if query.explain:
            (why,) = explain(pipeline, within, query, lists)
            shelf.reasons = why.reasons()
        free[lists.item[lists.item >= 0]] = False
        result.append(shelf)

    if contexts:
        current, affinities = int(asked.found.group[-1]), grouper.affinities(asked.found)
        n = query.n or fitted.goal.n
        order = _by_promise(pipeline, batch, query, shelves * n, affinities, current)
        rivals = affinities[order[:shelves]].max(axis=0)
        for group in order:  # one that the filters leave empty gives way to the next
            if len(result) < shelves:
                among = free & (affinities[group] >= _NEARLY_CLOSEST * rivals)
                add(contexts[group].name, _close(affinities, asked.found, group, among, n), group)
    for title in islice(_general_titles(bool(contexts)), shelves - len(result)):
        add(title, free.copy())
    return result


def _check_count(shelves: Any) -> None:
    if isinstance(shelves, bool) or not isinstance(shelves, Integral) or int(shelves) < 1:
        raise InputError(f"shelves must be a whole number of at least 1, not {shelves!r}")
    if int(shelves) > MAX_SHELVES:
        raise LimitError(f"shelves is {shelves:,}; the limit is {MAX_SHELVES}")


def _by_promise(
    pipeline: Pipeline, batch: Batch, query: Query, n: int, affinities: Doubles, current: int
) -> list[int]:
    """The current group, then the others by how much of one list of `n` is closest to each."""
    plain = replace(query, n=min(n, 1_000), rerank=None, rules=None)
    (item,) = pipeline.lists(batch, plain).item
    closest = affinities[:, item[item >= 0]]
    gain = (closest.max(axis=0) > 0) / np.log2(np.arange(closest.shape[1]) + 2)
    promise = np.bincount(closest.argmax(axis=0), gain, len(affinities)).astype(np.float64)
    promise[current] = np.inf
    return np.argsort(-promise, kind="stable").tolist()


def _close(affinities: Doubles, found: Recurrence, group: int, among: Flags, n: int) -> Flags:
    """Those of `among` that are close enough to a group for its shelf of `n`."""
    affinity = affinities[group]
    usual = float(np.median(affinity[found.item[found.of_events == group]]))
    related: Flags = among & (affinity > 0)
    new = np.delete(np.where(related, affinity, 0), found.item)
    enough = float(np.sort(new)[-_CHOICE * n :].min(initial=np.inf))
    related &= affinity >= min(_TYPICAL * usual, enough)
    return related


def _list_among(
    pipeline: Pipeline, batch: Batch, query: Query, among: Flags, free: Flags
) -> tuple[Batch, Lists]:
    """A list of those items. A promotion that they cannot keep takes other `free` ones."""
    within = batch._replace(among=among)
    lists = pipeline.lists(within, query)
    if query.rules is None or not among.any():
        return within, lists
    anywhere = pipeline.lists(batch._replace(among=free), query)
    promoted = anywhere.item[anywhere.source >= PROMOTED]
    if np.count_nonzero(lists.source >= PROMOTED) >= len(promoted):
        return within, lists
    among[promoted] = True
    return within, pipeline.lists(within, query)


def _general_titles(personal: bool) -> Iterator[str]:
    title = "More for you" if personal else "Popular"
    return (title if number == 1 else f"{title} ({number})" for number in count(1))
