"""Where a log ends, and which of its events count as recent."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from offbeat.data.interactions import DAY, NO_TIME
from offbeat.data.scale import most_outliers
from offbeat.kernels.grouping import pieces
from offbeat.kernels.types import Flags, Longs

_RECENT_DAYS = 28
_RECENT_SHARE = 0.02

#: A map-reduce over the times of a log's parts: it takes the map, and then the reduce.
OverTimes = Callable[[Callable[[Longs], Any], Callable[[Any, Any], Any]], Any]


class Period(NamedTuple):
    """The times after `since`, up to and including `until`."""

    since: int
    until: int

    def holds(self, time: Longs) -> Flags:
        return (time > self.since) & (time <= self.until)


def recent_period(over_times: OverTimes) -> Period | None:
    """The log's last four weeks, or more if those were too quiet to say what sells.

    None if no event has a time.
    """
    end, by_age = _end(over_times)
    if end == NO_TIME:
        return None
    enough = np.cumsum(by_age).searchsorted(_RECENT_SHARE * by_age.sum())
    return Period(end - DAY * max(_RECENT_DAYS, int(enough) + 1), end)


def log_period(over_times: OverTimes) -> Period:
    """From the first event of a log with times to its last.

    Misdated events do not start it: a few before four weeks of silence, or under half of all
    before a silence of years, as placeholders such as 1970-01-01 are.
    """
    end, by_age = _end(over_times)
    days, total = np.flatnonzero(by_age), int(by_age.sum())
    silence, earlier = np.diff(days), total - np.cumsum(by_age)[days[:-1]]
    stray = (silence > _RECENT_DAYS) & (earlier <= most_outliers(total))
    stray |= (silence > np.maximum(days[:-1], 2 * 365)) & (2 * earlier < total)
    since = end - DAY * (int(days[np.append(stray, True).argmax()]) + 1)
    return Period(over_times(partial(_earliest, since), min), end)


def _end(over_times: OverTimes) -> tuple[int, Longs]:
    """The time of the last event, and the events by their age then, in days.

    A few events that follow four weeks of silence are taken for misdated, and do not end the log.
    """
    end = over_times(partial(_latest, np.iinfo(np.int64).max), max)
    by_age = over_times(partial(_count_by_age, end), _padded_sum)
    rare = np.cumsum(by_age).searchsorted(most_outliers(int(by_age.sum())), "right")
    active_days = np.flatnonzero(by_age[: rare + 1])
    if len(silences := np.flatnonzero(np.diff(active_days) > _RECENT_DAYS)):
        end = over_times(partial(_latest, end - DAY * int(active_days[silences[-1] + 1])), max)
        by_age = over_times(partial(_count_by_age, end), _padded_sum)
    return end, by_age


def _latest(bound: int, time: Longs) -> int:
    return int(time.max(initial=NO_TIME, where=time <= bound))


def _earliest(since: int, time: Longs) -> int:
    return int(time.min(initial=np.iinfo(np.int64).max, where=time > since))


def _count_by_age(end: int, time: Longs) -> Longs:
    """The number of events in the day up to `end`, in the day before, and so on."""
    by_age: Longs = np.zeros(0, np.int64)
    for some in (time[piece] for piece in pieces(len(time))):
        ages = (end - some[Period(NO_TIME, end).holds(some)]) // DAY
        by_age = _padded_sum(by_age, np.bincount(ages))
    return by_age


def _padded_sum(first: Longs, second: Longs) -> Longs:
    size = max(len(first), len(second))
    return np.pad(first, (0, size - len(first))) + np.pad(second, (0, size - len(second)))
