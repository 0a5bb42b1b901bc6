"""A log as one sequence of item codes per user, and the pauses in it."""

from typing import NamedTuple

import numpy as np

from offbeat.data.interactions import NO_TIME, Interactions
from offbeat.data.sessions import sequences, session_starts
from offbeat.errors import InputError
from offbeat.kernels.grouping import offsets_of, row_of_each, spans
from offbeat.kernels.types import Codes, Flags, Longs

_LONGEST_PIECE = 5_000
#: The range of lengths that histories are cut into for splicing.
_STRETCHES = 4, 20


class Sequences(NamedTuple):
    """Each user's items, oldest first, then each guest's basket."""

    offsets: Longs
    item: Codes
    #: The row of the log that each event came from.
    row: Codes

    @classmethod
    def of(cls, events: Interactions) -> Sequences:
        offsets, order = sequences(events)
        if not len(order):
            raise InputError("contexts need events with a user or a session, and this log has none")
        return cls(offsets, events.item[order], order)

    def positions(self) -> Longs:
        """Each event's place in its sequence, from 0."""
        return np.arange(len(self.item)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))

    def firsts(self) -> Longs:
        """Where each sequence that has events begins."""
        return self.offsets[:-1][np.diff(self.offsets) > 0]

    def session_starts(self, events: Interactions, gap: int) -> Flags | None:
        """By the log's sessions, or else by pauses over `gap`; None if it has no times either."""
        if events.session is not None and events.session.max() >= 0:
            session = events.session[self.row]
            starts: Flags = session != np.roll(session, 1)
            starts[self.firsts()] = True
            return starts
        return None if events.time is None else session_starts(events, self.offsets, self.row, gap)

    def silences(self, events: Interactions) -> Longs | None:
        """The time with nothing playing before each event, if the log has times."""
        if events.time is None:
            return None
        duration = None if events.duration is None else events.duration.take(self.row)
        return silences(self.offsets, events.time.take(self.row), duration)

    def sample(self, limit: int) -> tuple[Sequences, Longs]:
        """About `limit` events at most, in long pieces from all over, and where they stand."""
        if len(self.item) <= limit:
            return self, np.arange(len(self.item))
        cuts = np.flatnonzero(self.positions() % _LONGEST_PIECE == 0)
        pieces = np.append(cuts, len(self.item))
        shuffled = np.random.default_rng(0).permutation(len(cuts))
        fitting = np.searchsorted(offsets_of(np.diff(pieces)[shuffled]), limit)
        offsets, entries = spans(pieces, np.sort(shuffled[:fitting]))
        return Sequences(offsets, self.item[entries], self.row[entries]), entries

    def skipped(self, events: Interactions) -> Flags | None:
        return None if events.skipped is None else events.skipped.take(self.row)

    def without(self, left_out: Flags, starts: Flags) -> tuple[Sequences, Flags]:
        """The other events. One of them starts a session if any did since the one before it."""
        kept = ~left_out
        rest = Sequences(offsets_of(kept)[self.offsets], self.item[kept], self.row[kept])
        return rest, np.diff(np.cumsum(starts)[kept], prepend=0) > 0

    def spliced(self) -> tuple[Sequences, Flags]:
        """Short stretches of the sequences, end to end at random, and where each begins."""
        random = np.random.default_rng(0)
        cuts = np.cumsum(random.integers(*_STRETCHES, len(self.item) // _STRETCHES[0] + 1))
        cuts = np.union1d(cuts[cuts < len(self.item)], self.offsets)
        joints, entries = spans(cuts, random.permutation(len(cuts) - 1))
        starts = np.zeros(len(entries), np.bool_)
        starts[joints[:-1]] = True
        offsets = np.append(np.arange(0, len(entries), _LONGEST_PIECE), len(entries))
        return Sequences(offsets, self.item[entries], self.row[entries]), starts

    def owners(self) -> Codes:
        return row_of_each(self.offsets)


def silences(offsets: Longs, time: Longs, duration: Longs | None = None) -> Longs:
    """From each event's start back to the last one's end; 0 where either is unknown."""
    silence = np.zeros(len(time) + 1, np.int64)
    silence[1:-1] = time[1:] - (time if duration is None else time + duration)[:-1]
    blank = np.flatnonzero(time == NO_TIME)
    silence[blank] = silence[blank + 1] = silence[offsets] = 0
    return silence[:-1]
