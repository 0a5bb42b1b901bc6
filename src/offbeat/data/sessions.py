"""Events in the order that they happened, and the sessions that they form."""

import numpy as np

from offbeat.data.interactions import GUEST, NO_TIME, Interactions
from offbeat.errors import InputError
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import group, sort_span
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.parallel import run_blocks


def owners(events: Interactions) -> tuple[Codes, int]:
    """Whose sequence each event is in, and how many sequences there are.

    Users come first, by code; then each guest's basket stands alone. A guest with no basket is -1.
    """
    users = len(events.users)
    if (
        events.session is None
        or not (guest := (events.user == GUEST) & (events.session >= 0)).any()
    ):
        return events.user, users
    baskets, basket = np.unique(events.session[guest], return_inverse=True)
    owner = events.user.copy()
    owner[guest] = users + basket
    return owner, users + len(baskets)


def sequences(events: Interactions) -> tuple[Longs, Codes]:
    """Offsets by owner, and the rows of each owner's events, oldest first."""
    offsets, order = group(*owners(events))
    if events.time is not None:
        order = order[time_order(offsets, events.time[order])]
    return offsets, order


def time_order(offsets: Longs, time: Longs) -> Codes:
    """The positions that put each row's entries in time order; equal times keep their order."""
    order = np.empty(len(time), np.int32)
    run_blocks(lambda start, stop: _sort_rows(offsets[start : stop + 1], time, order), offsets, 2e5)
    return order


def session_starts(events: Interactions, offsets: Longs, order: Codes, gap: int) -> Flags:
    """For `sequences(events)`: which events follow a pause longer than `gap`, or come first.

    Where the log has durations, the pause runs from one event's end to the next one's start.
    """
    if events.time is None:
        raise InputError("sessions from pauses need a time column, and this log has none")
    start = events.time[order]
    end = start if events.duration is None else start + events.duration[order]
    starts = np.ones(len(order) + 1, np.bool_)
    starts[1:-1] = (start[1:] > end[:-1] + gap) | (start[1:] == NO_TIME)
    starts[offsets] = True
    return starts[:-1]


def sessions_from_gaps(events: Interactions, gap: int) -> Codes:
    """Each event's session, where a pause longer than `gap` starts a new one."""
    offsets, order = sequences(events)
    session = np.full(len(events), -1, np.int32)
    session[order] = np.cumsum(session_starts(events, offsets, order, gap)) - 1
    return session


def windows(events: Interactions, size: int) -> Codes:
    """Each event's stretch of about `size` consecutive ones. Equal times are never parted."""
    offsets, order = sequences(events)
    starts = np.ones(len(order) + 1, np.bool_)
    if events.time is not None:
        starts[1:-1] = np.diff(events.time[order]) != 0
        starts[offsets] = True
    first_at_that_time = np.maximum.accumulate(np.where(starts[:-1], np.arange(len(order)), 0))
    stretch = (first_at_that_time - np.repeat(offsets[:-1], np.diff(offsets))) // size
    starts[1:-1] = np.diff(stretch) != 0
    starts[offsets] = True
    window = np.full(len(events), -1, np.int32)
    window[order] = np.cumsum(starts[:-1]) - 1
    return window


@kernel
def _sort_rows(offsets: Longs, keys: Longs, order: Codes) -> None:
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    within, scratch = np.empty(longest, np.int64), np.empty(longest + 257, np.int64)
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        sort_span(keys[start:], within, size, scratch)
        for at in range(size):
            order[start + at] = start + within[at]
