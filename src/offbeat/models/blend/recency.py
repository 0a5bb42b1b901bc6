"""How lately and how often a history used each of its items."""

from typing import NamedTuple

import numpy as np

from offbeat.data.event_types import SKIP
from offbeat.data.histories import Histories, Profiles
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import place_in, sort_span
from offbeat.kernels.types import Bytes, Codes, Floats, Longs
from offbeat.models.blend.statistics import Statistics

#: The columns of `Recency.weights`: an item's preference; the same, higher for a rare item; the
#: same, decayed by 0.95 and by 0.7 for each later event; the same, if it was among the last.
#: From `BY_TYPE` on, each type with signals has one more: 0.99 for each event since the
#: item's last one of that type.
WHOLE, RARE, SLOW, FAST, LAST, BY_TYPE = range(6)
#: The columns of `Recency.uses`: the number of uses; the same, decayed by 0.99 and by 0.9 an event,
#: and at two half-lives in time; the events since the last use, and the time, in spans of the log.
#: From `COUNTS_BY_TYPE` on, each type with signals has the first three again.
COUNT, COUNT_SLOW, COUNT_FAST, COUNT_DAYS, COUNT_WEEKS, EVENTS_SINCE, TIME_SINCE = range(7)
COUNTS_BY_TYPE = 7
#: The columns of `Recency.users`: the number of items, their mean log popularity, the events for
#: each, and the time since the last event.
ITEMS, POPULARITY, REUSE, SILENCE = range(4)

#: An item that weighs less than this share of the heaviest is not worth following.
FAINTEST = np.float32(0.05)
_SKIPPED = np.float32(0.5)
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
    def of(cls, statistics: Statistics, histories: Histories, profiles: Profiles) -> Recency:
        entries, (start, end) = len(profiles.item), statistics.period or (0, 0)
        types = len(statistics.type_roles)
        found = cls(
            np.zeros((entries, BY_TYPE + types), np.float32),
            np.zeros((entries, COUNTS_BY_TYPE + 3 * types), np.float32),
            np.zeros((profiles.rows, 4), np.float32),
        )
        events = histories.offsets, histories.item, histories.time, histories.type
        own = profiles.offsets, profiles.item, profiles.weight, profiles.role
        switches = statistics.ordered, statistics.rated, statistics.own_items_return
        tables = statistics.counts, statistics.rarity, _DECAYS, statistics.type_column
        _measure(events, own, switches, start, end, tables, *found)
        return found


@kernel
def _measure(
    events: tuple[Longs, Codes, Longs, Bytes],
    own: tuple[Longs, Codes, Floats, Bytes],
    switches: tuple[bool, bool, bool],
    start: int,
    end: int,
    tables: tuple[Floats, Floats, Floats, Codes],
    weights: Floats,
    uses: Floats,
    users: Floats,
) -> None:
    """Events at one time share the mean of their places, so their order plays no part."""
    (starts, item, time, kind), (offsets, owned, preference, role) = events, own
    (ordered, rated, repeats), (counts, rarity, decays, type_column) = switches, tables
    typed = weights.shape[1] > BY_TYPE and len(kind) > 0
    longest = 0
    for row in range(len(users)):
        longest = max(longest, starts[row + 1] - starts[row])
    order, scratch = np.arange(longest), np.empty(longest + 257, np.int64)
    timed, span = end > start and len(time) > 0, max(end - start, 1)
    totals = np.empty(weights.shape[1], np.float32)
    for row in range(len(users)):
        first, size, entry = starts[row], starts[row + 1] - starts[row], offsets[row]
        items = owned[entry : offsets[row + 1]]
        if not size:
            continue
        if ordered and len(time):
            sort_span(time[first:], order, size, scratch)
        latest = time[first + order[size - 1]] if timed else 0
        now, stop, newest = max(end, latest), size if ordered or repeats or typed else 0, -1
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
                its = type_column[kind[first + order[event]]] if typed else -1
                if its >= 0:
                    count = COUNTS_BY_TYPE + 3 * its
                    if uses[at, count] == 0:
                        weights[at, BY_TYPE + its] = decays[later, 2]
                    uses[at, count] += 1
                    uses[at, count + 1] += decays[later, 2]
                    uses[at, count + 2] += decays[later, 3]
            stop = begin
        for column in range(len(totals)):
            totals[column] = 1e-9
        for at in range(entry, offsets[row + 1]):
            liked, later = preference[at], int(2 * uses[at, EVENTS_SINCE])
            weights[at, WHOLE] = liked * liked if rated else liked
            weights[at, RARE] = liked * rarity[owned[at]]
            # A skipped track still tells where in an album or a playlist the listener is.
            liked = _SKIPPED if typed and role[at] == SKIP else liked
            weights[at, SLOW] = liked * decays[later, 0]
            weights[at, FAST] = liked * decays[later, 1]
            weights[at, LAST] = liked * (later == 0)
            users[row, POPULARITY] += counts[owned[at], 0]
            for column in range(len(totals)):
                totals[column] += weights[at, column]
        for column in range(len(totals)):
            totals[column] = 1 / np.sqrt(totals[column])
        for at in range(entry, offsets[row + 1]):
            for column in range(len(totals)):
                weights[at, column] *= totals[column]
        users[row, POPULARITY] /= len(items)
        users[row, ITEMS], users[row, REUSE] = np.log(len(items)), np.log(size / len(items))
        users[row, SILENCE] = np.log(((now - max(latest, start)) / span if timed else 0) + 0.003)
