"""What a worker knows of the store's products."""

import threading
from collections.abc import Iterable
from itertools import takewhile

from offbeat.live.store import Change


class Posted:
    """The last change of each attribute of each product. Safe to share between threads."""

    def __init__(self, edition: bytes = b"") -> None:
        #: The `Store.edition` that the changes come from, and the position of the last.
        self.edition, self.position = edition, 0
        self._changes: dict[tuple[str, str], Change] = {}
        self._lock = threading.Lock()

    def add(self, changes: Iterable[Change]) -> None:
        with self._lock:
            for change in changes:
                self._changes.pop(key := (change.item, change.attribute), None)  # keeps the order
                self._changes[key], self.position = change, change.position

    def since(self, position: int) -> list[Change]:
        """The changes past a position, in order."""
        with self._lock:
            newest_first = reversed(self._changes.values())
            return [*takewhile(lambda change: change.position > position, newest_first)][::-1]
