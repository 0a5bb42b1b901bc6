"""The decisions about a log, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from offbeat.data.event_types import EventTypes
from offbeat.errors import InputError, LimitError
from offbeat.io.columns.ids import IdFormat
from offbeat.io.columns.ratings import RatingFormat
from offbeat.io.columns.times import TimeFormat
from offbeat.io.formats.exporters import Exporter
from offbeat.io.options import Kinds
from offbeat.io.roles.choices import Choice
from offbeat.io.roles.reversals import Reversal


@dataclass(frozen=True)
class Schema:
    """Each column's role and how its values are written. Applying it decides nothing more."""

    source: str
    exporter: Exporter
    columns: dict[str, Choice]  #: by role
    reversals: tuple[Reversal, ...]
    shop: bool
    ids: dict[str, IdFormat]  #: by role
    marks: dict[str, str]  #: the decimal mark of each role that is a number
    rating: RatingFormat | None
    time: TimeFormat | None
    #: Whether the log gets a column of types: from its own, or from its skips.
    typed: bool
    meanings: Mapping[str, str]
    play_words: tuple[str, ...]  #: the types that a skip replaces
    rating_words: tuple[str, ...]  #: if any, only events of these types have a rating
    refund_words: tuple[str, ...]  #: without an item, such an event undoes its whole `order`
    #: The id of each name that stands in for a blank item, where other rows give it.
    named_items: dict[str, str]
    anonymous_prefix: str  #: it keeps visitors' numbers apart from users'
    timed_at_end: bool
    earliest_time: int | None = None  #: a play stamped before it has no date
    newest_first: bool = False
    #: The columns that describe the items, each with the name of its attribute.
    attributes: dict[str, str] = field(default_factory=dict)
    kinds: Kinds = field(default_factory=dict)
    unused: tuple[str, ...] = ()

    def column(self, role: str) -> str | None:
        """The column that has a role."""
        return self.columns[role].column if role in self.columns else None

    def used(self, *roles: str) -> list[str]:
        """The columns of some roles; by default, all that events are made from."""
        names = [each.column for role, each in self.columns.items() if role in roles or not roles]
        return list(dict.fromkeys(names + [each.column for each in self.reversals if not roles]))

    def types(self, counts: Mapping[str, int]) -> EventTypes:
        """The log's event types, from how often it has each word."""
        if not (column := self.column("event")):
            return EventTypes.of(counts, self.meanings)
        try:
            return EventTypes.of(counts, self.meanings)
        except (InputError, LimitError) as error:
            raise type(error)(
                f"{self.source}, column {column!r}: {error}; "
                "or set --event-col none if it does not say what happened"
            ) from None
