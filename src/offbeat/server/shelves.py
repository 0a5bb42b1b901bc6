"""`POST /shelves`: its request and its answer."""

from typing import Annotated

from msgspec import Meta, Struct

from offbeat.errors import LimitError
from offbeat.limits import MAX_SHELVES
from offbeat.server import messages


class ShelvesRequest(messages.ListRequest, kw_only=True):  # type: ignore[call-arg]
    """A user, a history (oldest first) or both, and what shapes each shelf."""

    shelves: Annotated[int, Meta(ge=1, le=MAX_SHELVES)] = 3
    time_zone: Annotated[messages.Text, Meta(description="For `when`, as in Europe/Paris.")] = "UTC"

    def check_size(self) -> None:
        """All shelves together may be twice as long as one list."""
        most = messages.MAX_RERANKED if self.rerank or self.rules else messages.MAX_N
        if self.n and self.n * self.shelves > 2 * most:
            raise LimitError(f"n: all shelves together may hold {2 * most:,} items")


class Shelf(Struct):
    title: str
    #: Whether it is for the context that the history ends in.
    current: bool
    #: The context's share of the history, and when it happens; null on a shelf for no context.
    share: float | None
    when: str | None
    items: list[messages.Recommendation]


class ShelvesResponse(Struct, omit_defaults=True):
    shelves: list[Shelf]
    unknown_user: bool = False
    unknown_items: list[str] = []
