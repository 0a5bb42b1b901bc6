"""The stage of the rules: choose each list from ever more candidates, until no more could help."""

import logging
import threading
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
from offbeat.query.lists import FALLBACK, Batch, Lists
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
        lists, rows = Lists.unwritten(len(batch.rows), n), np.arange(len(batch.rows))

        def attempt(rows: Longs, depth: int | None, goal: int) -> Flags:
            """Write the lists of `rows`, and tell which of them more candidates might mend."""
            some, filters = batch._replace(rows=batch.rows[rows]), candidates.take(rows)
            best = offer(some, filters, boost, depth)
            parts = [picks.take(rows), best] if picks.item.size else [best]
            for promoted in book.promoted if depth else ():
                passing = promoted & (filters.passing is None or filters.passing)
                only = np.where(promoted, boost, np.nan)
                parts.append(offer(some, filters._replace(passing=passing), only, depth))
            offered = (
                parts[0] if len(parts) == 1 else Lists(*map(np.hstack, zip(*parts, strict=True)))
            )
            found, merit, on_offer = self._choose(
                book, some, offered, ranking, goal, bool(depth), n
            )
            lists.item[rows], lists.score[rows], lists.source[rows] = found
            if not depth:
                return merit < goal
            settled = (merit >= goal) | (merit >= on_offer * PROMOTED_PLACE + n)
            return ~settled & (best.item[:, -1] >= 0) & (depth < self._items)

        depth, goal = None, int(book.groups.quota.sum()) * PROMOTED_PLACE + n
        while len(rows):
            step = 1 + _CANDIDATES_AT_ONCE // (depth or max(128, 4 * n)) // (1 + len(book.promoted))
            open_ = [attempt(rows[at : at + step], depth, goal) for at in range(0, len(rows), step)]
            rows = rows[np.concatenate(open_)]
            if len(rows) and not depth:  # No user's list can beat the best of all that pass.
                passing = candidates.passing
                goal = most if passing is None else self._best_possible(book, passing, n)[0]
            depth = min(_DEEPER * (depth or max(n, 16)), self._items)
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
        promotions = np.sum([np.zeros(self._items), *book.promoted], 0, np.float32)  # go first
        ranking = promotions, _NO_VALUES, promotions, True, 0, False
        nothing = Histories(np.zeros(2, np.int64), np.empty(0, np.int32))
        nobody = Batch(nothing, nothing, np.zeros(1, np.int32))  # type: ignore[arg-type]
        goal = int(book.groups.quota.sum()) * PROMOTED_PLACE + n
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
        histories, profiles, rows, _ = batch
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
