"""What the impression log is told. Times are microseconds since 1970."""

from typing import NamedTuple

from msgspec import Struct


class Impression(Struct, array_like=True, tag=0, gc=False):
    """A list that was shown."""

    time: int
    id: str
    items: list[str]
    #: How many of the items only filled the list, and how many are in the long tail.
    fallbacks: int
    long_tail: int


class Outcome(Struct, array_like=True, tag=1, gc=False):
    """An event, with what it meant to the model in service."""

    time: int
    item: str
    #: In a log without targets, an event is both.
    click: bool
    target: bool
    #: It cancels earlier targets: so many units of them or, without a quantity, the last.
    undo: bool = False
    quantity: float | None = None
    long_tail: bool = False
    unknown_item: bool = False
    #: The id of the list that the event names.
    list: str | None = None


type Record = Impression | Outcome


class Note(NamedTuple):
    """A record on its way to the log."""

    #: Both from `Experiment.assign`.
    variant: str
    key: str
    arrived: int
    #: None for a user who asked for a list, and was left to the shop's own system.
    record: Record | None
    #: Whether the log may hold this list already.
    retry: bool = False
    #: For an event with a user and a session: the key of that session's guest.
    guest: str | None = None
    #: Of an event in the store.
    position: int | None = None

    @property
    def time(self) -> int:
        return self.record.time if self.record else self.arrived


#: The first letter of a list's id says whether it was made for a guest. Then comes its time.
GUESTS_LIST, USERS_LIST = "g", "u"
LIST_ID = f"^[{GUESTS_LIST}{USERS_LIST}][0-9a-f]{{19}}$"


def list_id(time: int, guest: bool, random: int) -> str:
    """`random` has 24 bits."""
    return f"{GUESTS_LIST if guest else USERS_LIST}{time:013x}{random:06x}"


def time_of(list_id: str) -> int:
    return int(list_id[1:14], 16)
