"""How lately and how often a history used each of its items."""

from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Histories, Profiles
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import place_in, sort_span
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.models.blend.statistics import Statistics

#: The columns of `Recency.weights`: an item's preference; the same, higher for a rare item; the
#: same, decayed by 0.95 and by 0.7 for each later event; the same, if it was among the last.
WHOLE, RARE, SLOW, FAST, LAST = range(5)
#: The columns of `Recency.uses`: the number of uses; the same, decayed by 0.99 and by 0.9 an event,
#: and at two half-lives in time; the events since the last use, and the time, in spans of the log.
COUNT, COUNT_SLOW, COUNT_FAST, COUNT_DAYS, COUNT_WEEKS, EVENTS_SINCE, TIME_SINCE = range(7)
#: The columns of `Recency.users`: the number of items, their mean log popularity, the events for
#: each, and the time since the last event.
ITEMS, POPULARITY, REUSE, SILENCE = range(4)

#: An item that weighs less than this share of the heaviest is not worth following.
FAINTEST = np.float32(0.05)
#: By twice the number of later events.
_DECAYS = (np.array([0.95, 0.7, 0.99, 0.9]) ** (np.arange(1024)[:, None] / 2)).astype(np.float32)
_DECAYS[_DECAYS < 1e-6] = 0  # arithmetic on denormal numbers is slow


class Recency(NamedTuple):
    """`weights` and `uses` have a row for each entry of some profiles, `users` for each profile.

    A column of weights is divided by the square root of its sum within the profile.
    """

    weights: Floats
    uses: Floats
    users: Floats

    @classmethod
    def of(cls, statistics: Statistics, histories: Histories, profiles: Profiles) -> "Recency":
        entries, (start, end) = len(profiles.item), statistics.period or (0, 0)
        found = cls(
            np.empty((entries, 5), np.float32),
            np.zeros((entries, 7), np.float32),
            np.zeros((profiles.rows, 4), np.float32),
        )
        events = histories.offsets, histories.item, histories.time
        own = profiles.offsets, profiles.item, profiles.weight
        switches = statistics.ordered, statistics.rated, statistics.repeats
        _measure(
            events, own, switches, start, end, statistics.counts, statistics.rarity, _DECAYS, *found
        )
        return found


@kernel
def _measure(
    events: tuple[Longs, Codes, Longs],
    own: tuple[Longs, Codes, Floats],
    switches: tuple[bool, bool, bool],
    start: int,
    end: int,
    counts: Floats,
    rarity: Floats,
    decays: Floats,
    weights: Floats,
    uses: Floats,
    users: Floats,
) -> None:
    """Events at one time share the mean of their places, so their order plays no part."""
    (starts, item, time), (offsets, owned, preference) = events, own
    ordered, rated, repeats = switches
    longest = 0
    for row in range(len(users)):
        longest = max(longest, starts[row + 1] - starts[row])
    order, scratch = np.arange(longest), np.empty(longest + 257, np.int64)
    timed, span = end > start and len(time) > 0, max(end - start, 1)
    totals = np.empty(5, np.float32)
    for row in range(len(users)):
        first, size, entry = starts[row], starts[row + 1] - starts[row], offsets[row]
        items = owned[entry : offsets[row + 1]]
        if not size:
            continue
        if ordered and len(time):
            sort_span(time[first:], order, size, scratch)
        latest = time[first + order[size - 1]] if timed else 0
        now, stop, newest = max(end, latest), size if ordered or repeats else 0, -1
        while stop:  # from the latest step back
            begin = stop - 1 if ordered else 0
            while (
                begin and len(time) and time[first + order[begin - 1]] == time[first + order[begin]]
            ):
                begin -= 1
            newest = max(newest, begin + stop)
            later = min(newest - begin - stop, len(decays) - 1)  # twice the number of later events
            since = (now - max(time[first + order[begin]], start)) / span if timed else 0.0
            days, weeks = (0.5 ** (since / 0.04), 0.5 ** (since / 0.17)) if repeats else (0.0, 0.0)
            for event in range(begin, stop):
                at = entry + place_in(items, item[first + order[event]])
                if uses[at, COUNT] == 0:
                    uses[at, EVENTS_SINCE], uses[at, TIME_SINCE] = later / 2, since
                uses[at, COUNT] += 1
                uses[at, COUNT_SLOW] += decays[later, 2]
                uses[at, COUNT_FAST] += decays[later, 3]
                uses[at, COUNT_DAYS] += days
                uses[at, COUNT_WEEKS] += weeks
            stop = begin
        for column in range(5):
            totals[column] = 1e-9
        for at in range(entry, offsets[row + 1]):
            liked, later = preference[at], int(2 * uses[at, EVENTS_SINCE])
            weights[at, WHOLE] = liked * liked if rated else liked
            weights[at, RARE] = liked * rarity[owned[at]]
            weights[at, SLOW] = liked * decays[later, 0]
            weights[at, FAST] = liked * decays[later, 1]
            weights[at, LAST] = liked * (later == 0)
            users[row, POPULARITY] += counts[owned[at], 0]
            for column in range(5):
                totals[column] += weights[at, column]
        for column in range(5):
            totals[column] = 1 / np.sqrt(totals[column])
        for at in range(entry, offsets[row + 1]):
            for column in range(5):
                weights[at, column] *= totals[column]
        users[row, POPULARITY] /= len(items)
        users[row, ITEMS], users[row, REUSE] = np.log(len(items)), np.log(size / len(items))
        users[row, SILENCE] = np.log(((now - max(latest, start)) / span if timed else 0) + 0.003)
