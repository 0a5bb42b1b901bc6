"""The stage of the rules: choose each list from ever more candidates, until no more could help."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offbeat.data.histories import Histories
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.kernels.types import Flags, Floats, Longs
from offbeat.limits import MAX_RULED_LENGTH
from offbeat.models.base import Candidates
from offbeat.parallel import run_blocks
from offbeat.query.lists import FALLBACK, PROMOTED, Batch, Lists
from offbeat.query.rules import Rules
from offbeat.query.rules.choosing import Ranking, choose
from offbeat.query.rules.rulebook import Rulebook
from offbeat.query.rules.search import PROMOTED_PLACE
from offbeat.stored.fitted import Fitted

#: Gives full lists of a length for some users, under filters and boosts; a length of None stands
#: for as many as come at no cost beside the list's own.
Offer = Callable[[Batch, Candidates, Floats, int | None], Lists]
_CANDIDATES_AT_ONCE, _DEEPER = 2_000_000, 4
_NO_VALUES = np.empty(0, np.float32)


def check_rules(rules: Any) -> Rules:
    if isinstance(rules, Mapping):
        return Rules.from_dict(rules)
    if not isinstance(rules, Rules):
        raise SettingsError(f"rules must be an offbeat.Rules(), not {rules!r}")
    return rules


class Ruling:
    """Applies `Rules` for one fitted model, and remembers the last few. Safe between threads."""

    def __init__(self, fitted: Fitted, passing: Callable[[str], Flags]) -> None:
        self._items, scorer = len(fitted.items), fitted.scorer
        self._sales = fitted.fallback if scorer.common is None else scorer.common
        self._multiplies, self._local = scorer.nonnegative, threading.local()
        self._rulebook = lru_cache(8)(partial(Rulebook.of, fitted, passing))
        self._checked = lru_cache(32)(self._check)

    def valued(self, rules: Rules, boost: Floats) -> Floats:
        """The boosts, times each item's value if that is a rule."""
        value = self._rulebook(rules).value
        if value is None:
            return boost
        last = getattr(self._local, "valued", None)
        if not (last and last[0] is boost and last[1] is value):
            self._local.valued = last = boost, value, boost * value
        return last[2]

    def __call__(
        self,
        rules: Rules,
        offer: Offer,
        batch: Batch,
        candidates: Candidates,
        boost: Floats,
        picks: Lists,
        ordered: bool,
        n: int,
    ) -> Lists:
        """A re-ranker's `picks` go first, and give the lists' order if they are `ordered`."""
        book, most = self._rulebook(rules), self._checked(rules, n)
        value = _NO_VALUES if book.value is None else book.value
        ranking = boost, value, self._sales, self._multiplies, picks.item.shape[1], ordered
        wants_new = rules.most_repeats is not None and rules.most_repeats < n
        candidates = candidates._replace(promoted=book.any_promoted, wants_new=wants_new)
        lists, rows = Lists.unwritten(len(batch.rows), n), np.arange(len(batch.rows))

        merit, first_depth = np.zeros(len(rows), np.int64), max(4 * n, 128)

        def attempt(rows: Longs, depth: int | None, goal: int) -> Flags:
            """Write the lists of `rows`, and tell which of them more candidates might mend."""
            some, filters = batch._replace(rows=batch.rows[rows]), candidates.take(rows)
            offered = best = offer(some, filters, boost, depth)
            parts = [picks.take(rows), best]
            if depth:
                so_far = lists.take(rows)
                parts += _wanted(book, offer, some, filters, boost, so_far)
                if depth > first_depth:  # which costs passes over the catalogue
                    parts.append(_uncrowded(book, offer, some, filters, boost, so_far))
            if depth or picks.item.size:
                offered = Lists._make(map(np.hstack, zip(*parts, strict=True)))
            found, merit[rows], places = self._choose(
                book, some, offered, ranking, goal, bool(depth), n
            )
            lists.item[rows], lists.score[rows], lists.source[rows] = found
            if not depth:
                return merit[rows] < goal
            settled = merit[rows] >= np.minimum(goal, places * PROMOTED_PLACE + n)
            return ~settled & (best.item[:, -1] >= 0) & (depth < self._items)

        def unsettled(rows: Longs, depth: int | None, goal: int) -> Longs:
            step = 1 + _CANDIDATES_AT_ONCE // ((depth or 128) + n * (4 + len(book.promoted)))
            blocks = (rows[at : at + step] for at in range(0, max(len(rows), 1), step))
            return np.concatenate([some[attempt(some, depth, goal)] for some in blocks])

        if not len(rows := unsettled(rows, None, book.full_merit(n))):
            return lists
        # No user's list can beat the best of all the items that pass.
        passing = candidates.passing
        goal = most if passing is None else self._best_possible(book, passing, n)[0]
        pending = [(rows[merit[rows] < goal], first_depth)]
        while pending:
            rows, depth = pending.pop()
            if len(rows):
                before, rows = merit.copy(), unsettled(rows, min(depth, self._items), goal)
                grown = merit[rows] > before[rows]
                pending += [(rows[~grown], _DEEPER * depth), (rows[grown], depth)]
        return lists

    def _check(self, rules: Rules, n: int) -> int:
        """Refuse rules that no list can keep to. Returns the highest merit that one can have."""
        if n > MAX_RULED_LENGTH:
            raise LimitError(f"n is {n:,}; with rules, the limit is {MAX_RULED_LENGTH:,}")
        book = self._rulebook(rules)
        merit, on_offer = self._best_possible(book, np.ones(self._items, np.bool_), n)
        if merit // PROMOTED_PLACE < on_offer:
            raise InputError(
                f"the rules contradict each other: `promote` asks for {on_offer} places, and a "
                f"list of {n} that keeps to the other rules can give it {merit // PROMOTED_PLACE}"
            )
        for (condition, quota), passing in zip(rules.promote.items(), book.promoted, strict=True):
            if (count := passing.sum()) < quota:
                note = f"`promote` asks for {quota} items with {condition}, but {count} pass."
                logging.getLogger("offbeat").warning(note)
        return merit

    def _best_possible(self, book: Rulebook, passing: Flags, n: int) -> tuple[int, int]:
        """For nobody in particular: the merit, and the promoted places that there are items for."""
        item = np.flatnonzero(passing).astype(np.int32)[None]
        offered = Lists(item, np.zeros(item.shape, np.float32), np.full(item.shape, FALLBACK, "B"))
        promotions = np.zeros(self._items, np.float32)  # as sales, so that those items go first
        for each in book.promoted:
            promotions += each
        ranking = promotions, _NO_VALUES, promotions, True, 0, False
        nothing = Histories(np.zeros(2, np.int64), np.empty(0, np.int32))
        nobody = Batch(nothing, nothing, np.zeros(1, np.int32))  # type: ignore[arg-type]
        goal = book.full_merit(n)
        _, (merit,), (on_offer,) = self._choose(book, nobody, offered, ranking, goal, True, n)
        return int(merit), int(on_offer)

    def _choose(
        self,
        book: Rulebook,
        batch: Batch,
        offered: Lists,
        ranking: Ranking,
        goal: int,
        thorough: bool,
        n: int,
    ) -> tuple[Lists, Longs, Longs]:
        """The lists, their merits, and the promoted places that each had candidates for."""
        histories, profiles, rows, *_ = batch
        lists, merits = Lists.unwritten(len(rows), n), np.empty((len(rows), 2), np.int64)
        users = histories.offsets, histories.item, histories.time, profiles.offsets, profiles.item

        def block(start: int, stop: int) -> None:
            choose(
                book.groups[:],
                (*users, rows[start:stop]),
                offered.block(start, stop)[:],
                ranking,
                goal,
                thorough,
                self._scratch(len(book.groups.cap)),
                lists.block(start, stop)[:],
                merits[start:stop],
            )

        if len(rows) == 1:
            block(0, 1)
        else:
            run_blocks(block, np.arange(len(rows) + 1) * offered.item.shape[1], 5e4, "Ruling")
        return lists, merits[:, 0], merits[:, 1]

    def _scratch(self, groups: int) -> Any:
        scratch = getattr(self._local, "scratch", None)
        if not scratch or scratch[0].shape[1] < groups:
            scratch = np.zeros((3, groups), np.int32), np.zeros(self._items, np.bool_)
            self._local.scratch = scratch
        return scratch


def _wanted(
    book: Rulebook, offer: Offer, batch: Batch, filters: Candidates, boost: Floats, lists: Lists
) -> list[Lists]:
    """The `lists` so far, and the best items of each kind that they may lack, however rare."""
    n, everybody = lists.item.shape[1], np.arange(len(batch.rows))
    parts = [lists._replace(source=lists.source % PROMOTED)]
    parts += [_among(each, everybody, offer, batch, filters, boost, n) for each in book.promoted]
    if filters.wants_new and filters.repeats:
        parts.append(offer(batch, filters._replace(repeats=False), boost, n))
    return parts


def _uncrowded(
    book: Rulebook, offer: Offer, batch: Batch, filters: Candidates, boost: Floats, lists: Lists
) -> Lists:
    """For each of `lists`, the best items outside the groups that it has filled."""
    by_crowded = defaultdict(list)
    for row, item in enumerate(lists.item):
        by_crowded[book.crowded_groups(item[item >= 0])].append(row)
    fitting, n = Lists.unwritten(*lists.item.shape), lists.item.shape[1]
    for groups, rows in by_crowded.items():
        found = _among(book.outside(groups), np.array(rows), offer, batch, filters, boost, n)
        fitting.item[rows], fitting.score[rows], fitting.source[rows] = found
    return fitting


def _among(
    items: Flags,
    rows: Longs,
    offer: Offer,
    batch: Batch,
    filters: Candidates,
    boost: Floats,
    n: int,
) -> Lists:
    theirs = filters.take(rows)._replace(
        passing=items & (filters.passing is None or filters.passing)
    )
    return offer(batch._replace(rows=batch.rows[rows]), theirs, np.where(items, boost, np.nan), n)
