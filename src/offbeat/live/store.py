"""What every store of live events and products promises.

A store is a log. Each entry has a position: its arrival in microseconds, or one past the entry
before. So a model needs one number to say which entries it holds, and a store that was restored
from a backup never hands out a position again.

Of a product it keeps only the last change of each attribute, so it grows with the catalogue and
not with the number of updates.

Its outbox holds a message for each event that an experiment has yet to count. The message is
written in the event's own commit, so a crash keeps both or neither. No backup or export has it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import msgspec

from offbeat.data.catalog import Kind
from offbeat.errors import OffbeatError

#: Format 1 had no type, quantity or session; its entries are read as if those were blank.
#: Format 2 had no products.
FORMAT_VERSION = 3


class StoreError(OffbeatError):
    """A store that is down, full, damaged or not Offbeat's."""


class MissingStoreError(StoreError):
    """No store is at the address: it was never made, or it is gone."""


class Write(NamedTuple):
    """An event to keep or, without an item, a user to delete."""

    user: str
    item: str | None = None
    rating: float | None = None
    #: Microseconds since 1970; by default the time of arrival.
    time: int | None = None
    type: str | None = None
    quantity: float | None = None
    session: str | None = None
    #: A write is a retry if the store has seen any of these. They outlast a deletion.
    receipts: Sequence[bytes] = ()
    #: For the outbox, unless the write is a retry.
    message: str | None = None


class Entry(NamedTuple):
    """What a store keeps of a `Write`. A deletion has no item, and is its user's first entry."""

    position: int
    item: str | None
    rating: float | None
    time: int
    type: str | None = None
    quantity: float | None = None
    session: str | None = None


UserEntry = tuple[str, Entry]
Value = bool | int | float | str | list[Any] | None


class Change(msgspec.Struct, frozen=True, gc=False):
    """A new value for one attribute of a product."""

    item: str
    #: Blank in the change that adds a product.
    attribute: str = ""
    value: Value = None
    #: The attribute's kind when it was posted, which a null value does not show.
    kind: Kind = "text"
    #: Given by the store.
    position: int = 0

    @property
    def due(self) -> int:
        """If this acknowledges a new product: the position up to which those must be served."""
        return self.value if not self.attribute and isinstance(self.value, int) else 0


class Snapshot(NamedTuple):
    """All that a store holds. Each part can be read once."""

    identity: str
    receipts: Iterable[bytes]
    entries: Iterable[UserEntry]
    changes: Iterable[Change] = ()


class Store(ABC):
    """One thread may write while another reads. Any failure is a `StoreError`."""

    #: Whether a read waits for a network.
    remote: bool

    @abstractmethod
    def __init__(self, address: str, create: bool) -> None: ...

    @classmethod
    @abstractmethod
    def restore(cls, address: str, snapshot: Snapshot) -> None:
        """Make a store that holds `snapshot`. Refuses to replace one."""

    @abstractmethod
    def identity(self) -> str:
        """The name by which a model file knows this store."""

    @abstractmethod
    def access(self) -> int:
        """The most open mode for a file that is made from this store."""

    @abstractmethod
    def append(self, writes: Sequence[Write]) -> list[bool]:
        """Make all of the writes durable, or none. Says for each whether it was new."""

    @abstractmethod
    def read(self, user: str, after: int, limit: int) -> list[Entry]:
        """A user's entries past a position, in order: any deletion, and the last `limit` events."""

    @abstractmethod
    def entries(self) -> Iterator[UserEntry]:
        """Every entry with its user. None is missing whose position is below one that is given."""

    @abstractmethod
    def change(self, changes: Sequence[Change]) -> None:
        """Make all of the changes durable, or none."""

    @abstractmethod
    def changes(self, after: int = 0) -> list[Change]:
        """The changes past a position, in order. A later one replaces an earlier one."""

    @abstractmethod
    def outbox(self, limit: int) -> list[tuple[int, str]]:
        """The oldest messages, each with its event's position. For the thread that writes."""

    @abstractmethod
    def dismiss(self, position: int) -> None:
        """Drop the outbox's messages up to and including a position."""

    def edition(self) -> bytes:
        """Differs once the store is seen to have been restored under a running server."""
        return b""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """What a backup copies, while others go on writing."""

    @abstractmethod
    def guard(self, verify: Callable[[Store], None]) -> None:
        """Call `verify` now, and before any use of a store that may have changed under us."""

    @abstractmethod
    def check(self) -> None:
        """Raise if the store is unfit for use in a way that one small write might not show."""

    @abstractmethod
    def purge(self) -> None:
        """Erase deleted events from the store's journal, or leave that to a later call."""

    @abstractmethod
    def close(self) -> None: ...

    def check_durable(self) -> None:  # noqa: B027
        """Refuse a store that is set up so that it could lose what it acknowledged."""


def is_deleted(entries: Sequence[Entry]) -> bool:
    """Whether what `Store.read` gave begins with a deletion."""
    return bool(entries) and entries[0].item is None


def now() -> int:
    return time.time_ns() // 1000


def check_format(version: int, name: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the event store {name} has format {version}, newer than the {FORMAT_VERSION} that "
            "this release reads; upgrade Offbeat"
        )
