"""Which of one user's events count, and which of them count for a list."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from offbeat.experiments.records import Impression, Outcome, Record

_LEAST_UNITS = 1e-6


class Credit(NamedTuple):
    counts: Counter[str]
    #: The items of the targets that count for a list.
    taken: Counter[str]


def attribute(records: Sequence[Record], enrolled: int | None, window: int) -> Credit:
    """What one user's `records` add up to, in whatever order they arrived.

    An event counts from the time `enrolled` on. It counts for a list if it names the list, or if
    its item was in a list within the `window` before it.
    """
    counts, taken = credit = Credit(Counter(), Counter())
    events = [each for each in records if isinstance(each, Outcome)]
    if enrolled is None or not events:
        return credit
    lists = [each for each in records if isinstance(each, Impression)]
    ids, wanted = {each.id for each in lists}, {event.item for event in events}
    shown_at = defaultdict(list)
    for each in sorted(lists, key=attrgetter("time")):
        for item in wanted.intersection(each.items):
            shown_at[item].append(each.time)

    for event in _standing(events):
        named = event.list in ids
        if event.time < enrolled and not named:
            continue
        counts["events"] += 1
        counts["unknown_items"] += event.unknown_item
        counts["all_targets"] += event.target
        times = shown_at[event.item]
        before = bisect_right(times, event.time)
        if named or (before and event.time - times[before - 1] <= window):
            counts["clicks"] += event.click
            if event.target:
                counts["targets"] += 1
                counts["long_tail_taken"] += event.long_tail
                taken[event.item] += 1
    return credit


def _standing(events: list[Outcome]) -> list[Outcome]:
    """Without the undoing events, and the targets that they cancel in full, the latest first."""
    if not any(event.undo for event in events):
        return events
    others: list[Outcome] = []
    targets: dict[str, list[tuple[Outcome, float]]] = defaultdict(list)
    for event in sorted(events, key=attrgetter("time", "undo")):
        held = targets[event.item]
        if event.target:
            held.append((event, event.quantity or 1))
        elif not event.undo:
            others.append(event)
        elif held:
            returned = event.quantity or held[-1][1]
            while held and returned > _LEAST_UNITS:
                target, units = held.pop()
                if units - returned > _LEAST_UNITS:
                    held.append((target, units - returned))
                returned -= units
    return others + [target for held in targets.values() for target, _ in held]
