"""The one rule by which live events continue a history, in the server and in the next fit.

A deletion drops the user's history and all earlier entries. The other events follow in order of
time, without those that the history holds too: they may have reached its log some other way.
"""

from collections.abc import Container, Iterable
from itertools import repeat
from operator import attrgetter

from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import NO_TIME
from offbeat.live.store import Entry, is_deleted

_POSITION, _TIME = attrgetter("position"), attrgetter("time")


def since_deletion(entries: Iterable[Entry]) -> list[Entry]:
    """One user's entries in order of arrival, from the last deletion on."""
    ordered = sorted(entries, key=_POSITION)
    return ordered[max((at for at, entry in enumerate(ordered) if entry.item is None), default=0) :]


class Merger:
    """Applies the rule to `histories`, which has a row for each of `users`."""

    def __init__(self, users: Ids, items: Ids, types: EventTypes, histories: Histories) -> None:
        self._users, self._items, self._types, self._histories = users, items, types, histories
        self._latest = int(histories.time.max(initial=NO_TIME))

    def __call__(self, user: str, entries: Iterable[Entry]) -> tuple[bool, list[Entry]]:
        """Whether the user's history is deleted, and the events to add, oldest first."""
        entries = since_deletion(entries)
        deleted = is_deleted(entries)
        events = sorted(entries[deleted:], key=_TIME)
        if events and not deleted and (held := self._held_since(user, _TIME(events[0]))):
            events = [each for each in events if self._key(each) not in held]
        return deleted, events

    def _key(self, event: Entry) -> tuple[int, int, int | None]:
        returned = (event.quantity or 0) < 0
        kind = None if returned else self._types.code(self._types.name_for(event.type))
        return self._items.code(event.item), event.time, kind

    def _held_since(self, user: str, start: int) -> Container[tuple[int, int, int | None]]:
        """The `_key` of each event in the user's history from `start` on."""
        if start > self._latest or (code := self._users.code(user)) == UNKNOWN:
            return ()
        own = self._histories.block(code, code + 1)
        own = own.where(own.time >= start)
        kinds = own.type.tolist() or repeat(self._types.usual)
        return set(zip(own.item.tolist(), own.time.tolist(), kinds, strict=False))
