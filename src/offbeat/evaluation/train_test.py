"""From the options that describe a split to training and test events."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from offbeat.data import splits
from offbeat.data.event_types import TARGET
from offbeat.data.interactions import DAY, SECOND, Interactions, microseconds
from offbeat.data.sessions import sequences
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.fit.validation import latest_share
from offbeat.io.log import read_with_items
from offbeat.io.tables.table import counted
from offbeat.kernels.grouping import row_of_each
from offbeat.kernels.types import Flags
from offbeat.parallel import before_polars
from offbeat.settings import Settings

Method = Literal["auto", "time", "random", "k-fold", "leave-last-out"]
Folds = Annotated[int, msgspec.Meta(ge=2, le=100)]
Seed = Annotated[int, msgspec.Meta(ge=0)]
TEST_SHARE = 0.2
_MOST_STEPS = 400
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7}
_PERIOD = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(h|hours?|d|days?|w|weeks?)")


class Part(NamedTuple):
    """Which events of a log are learned from, and which are to be found."""

    training: Flags
    test: Flags
    #: For a step of a replay, when it starts and ends.
    period: tuple[datetime, datetime] | None = None


class Split(NamedTuple):
    events: Interactions
    parts: list[Part]
    #: One sentence for the method.
    description: str
    #: The types of event that can be hits, in the test's own words; empty if it has no types.
    hit_types: str
    at_random: bool = False


class Splitting(Settings, frozen=True, kw_only=True):
    """How to hold out test events; see `split`."""

    split: Method = "auto"
    test_share: Annotated[float, msgspec.Meta(gt=0, lt=1)] = TEST_SHARE
    test_from: Any = None
    folds: Folds | None = None
    refit_every: Any = None
    seed: Seed = 0
    repeats: bool | None = None
    next_item: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        chosen_by = f"split={self.split!r}"
        for option, method in (("test_from", "time"), ("refit_every", "time"), ("folds", "k-fold")):
            if getattr(self, option) is not None:
                if self.split not in ("auto", method):
                    raise SettingsError(f"{option} does not go with {chosen_by}")
                self._settle("split", method)
                chosen_by = option
        sized = self.test_from is not None or self.split in ("k-fold", "leave-last-out")
        if sized and self.test_share != TEST_SHARE:
            raise SettingsError("test_share does not go with test_from, folds or leave-last-out")
        if self.next_item and self.split in ("random", "k-fold"):
            raise SettingsError(
                f"a {self.split} split has no next item; use time or leave-last-out"
            )
        if self.refit_every is not None:
            _period(self.refit_every)

    @property
    def has_one_part(self) -> bool:
        return self.split != "k-fold" and self.refit_every is None

    def of(self, events: Interactions) -> Split:
        if not (len(events.users) or self.next_item):
            raise InputError(
                "the log names no user to test; baskets can stand in as the user column"
            )
        parts, description = self._parts(events)
        for training, test, _ in parts:
            if self.next_item and not test.any() and self.split != "time":
                raise InputError("no user has enough events to hold the last ones out")
            if not (training.any() and test.any()):
                part = "training" if test.any() else "test"
                raise InputError(f"the split leaves no {part} events, of {len(events):,} in all")
        by_default = not (self.next_item or splits.spans_time(events))
        at_random = self.split in ("random", "k-fold") or (self.split == "auto" and by_default)
        return Split(events, parts, description, types_of(events, are_targets(events)), at_random)

    def _parts(self, events: Interactions) -> tuple[list[Part], str]:
        drawn = "events" if self.repeats else "user-item pairs"
        if self.split == "k-fold":
            tests = splits.k_fold(events, self.folds or 5, self.seed, bool(self.repeats))
            return [Part(~test, test) for test in tests], (
                f"Random {drawn} form {len(tests)} folds (seed {self.seed}); figures are means "
                "over them."
            )
        if self.split == "leave-last-out" and self.next_item:
            return [_last_and_one_before(events)], (
                "The test is each user's last event. The one before it is in their history but, "
                "as in the papers on the next item, is not learned from."
            )
        if self.split == "leave-last-out":
            test, which = splits.leave_last_out(events), "each user's last, and any at that time"
        elif self.split == "auto" and self.next_item:
            test = latest_share(events, self.test_share)
            which = f"the last {self.test_share:.0%} of each user's"
        elif self.split == "time" or (self.split == "auto" and splits.spans_time(events)):
            return self._in_time(events)
        else:
            test = splits.random_split(events, self.test_share, self.seed, bool(self.repeats))
            which = f"random {drawn}, with seed {self.seed}"
        return [Part(~test, test)], f"The test is {_share(test)}: {which}."

    def _in_time(self, events: Interactions) -> tuple[list[Part], str]:
        if self.refit_every is not None and not splits.spans_time(events):
            raise InputError("refit_every needs events at different times, and this log has none")
        if self.test_from is None:
            test = splits.time_split(events, self.test_share)
        else:
            test = splits.split_at(events, _test_start(self.test_from))
        assert events.time is not None
        start = int(events.time[test].min()) if test.any() else 0
        said = f"The test is the {_share(test)} from {_moment(start):%Y-%m-%d %H:%M} UTC on."
        if self.refit_every is None or not test.any():
            return [Part(~test, test)], said
        first = start if self.test_from is None else _test_start(self.test_from)
        steps = list(_steps(events, first, _period(self.refit_every)))
        return steps, (
            f"{said} It is replayed in {counted(len(steps), 'step')} of {self.refit_every}: the "
            "models are fitted anew before each, and their lists are scored on it alone. Figures "
            "are means over the steps, each weighing by its lists."
        )


def _steps(events: Interactions, first: int, period: int) -> Iterator[Part]:
    """The periods that have events."""
    time = events.time
    assert time is not None
    steps = np.unique((time[time >= first] - first) // period)
    if len(steps) > _MOST_STEPS:
        raise LimitError(
            f"that is {len(steps):,} refits, and the limit is {_MOST_STEPS}; refit less often, "
            "or start the test later"
        )
    last = int(time.max())
    for start in (first + period * step for step in steps.tolist()):
        test = (time >= start) & (time < start + period)
        yield Part(time < start, test, (_moment(start), _moment(min(start + period, last))))


def are_targets(events: Interactions) -> Flags:
    """Which events can be hits, by their type."""
    kind = np.full(len(events), events.types.usual) if events.type is None else events.type
    return np.equal(events.types.roles[kind], TARGET)


def types_of(events: Interactions, some: Flags) -> str:
    """The types of some events, as in "like or bookmark"."""
    codes = () if events.type is None else np.unique(events.type[some])
    return " or ".join(events.types.names[code] for code in codes)


def _last_and_one_before(events: Interactions) -> Part:
    offsets, order = sequences(events)
    row, at, last = row_of_each(offsets), np.arange(len(order)), offsets[:-1].copy()
    targets = at[are_targets(events)[order]]
    np.maximum.at(last, row[targets], targets)
    tested = (last > offsets[:-1])[row]
    part = Part(np.ones(len(events), np.bool_), np.zeros(len(events), np.bool_))
    part.training[order] = ~tested | (at < last[row] - 1)
    part.test[order] = tested & (at == last[row])
    return part


def split(
    events: Any,
    split: Method = "auto",
    *,
    items: Any = None,
    test_share: float = TEST_SHARE,
    test_from: str | date | None = None,
    seed: int = 0,
    repeats: bool = False,
    next_item: bool = False,
) -> tuple[Interactions, Interactions]:
    """Split a log as `evaluate` does with the same options, so that another tool can take part.

    Args:
        events: Whatever `offbeat.read` takes, or its result.
        split: `time`, `random` or `leave-last-out`. `auto` is `time` where the log has times.
        items: The items, whose names tell which of a shop's lines are fees.
        test_share: The share of the log to hold out.
        test_from: In place of a share, the date at which the test begins; in UTC unless it says.
        seed: Of a random split.
        repeats: Draw single events at random, and not user-item pairs with all their events.
        next_item: As the `next-item` protocol does, where `auto` is the end of each history.

    Returns:
        The training events and the test events.

    Example:
        >>> training, test = offbeat.split("demo/plays.csv", test_from="2025-10-01")
        >>> bool(training.time.max() < test.time.min())
        True
    """
    before_polars("`split`")
    if split == "k-fold":
        raise SettingsError("k-fold has no single training part; choose another split")
    splitting = Splitting(
        split=split,
        test_share=test_share,
        test_from=test_from,
        seed=seed,
        repeats=repeats,
        next_item=next_item,
    )
    log, (part,), *_ = splitting.of(read_with_items(events, items)[0])
    return log.take(part.training).compact(), log.take(part.test).compact()


def _share(test: Flags) -> str:
    return f"{np.count_nonzero(test):,} of {len(test):,} events"


def _moment(time: int) -> datetime:
    return datetime.fromtimestamp(time / SECOND, UTC)


def _test_start(moment: str | date) -> int:
    try:
        return microseconds(datetime.fromisoformat(str(moment)))
    except ValueError:
        raise SettingsError(f"test_from takes a date such as 2025-10-01, not {moment!r}") from None


def _period(given: str | timedelta) -> int:
    days = given / timedelta(1) if isinstance(given, timedelta) else 0
    if found := _PERIOD.fullmatch(str(given).strip().lower()):
        days = float(found[1]) * _DAYS_IN[found[2][0]]
    if days * DAY < SECOND:
        raise SettingsError(f"refit_every takes a period such as 12h, 7d or 4w, not {given!r}")
    return round(min(days, 1e6) * DAY)
