"""`POST /items`, and how each worker keeps up with what any of them took.

A worker gives no list unless it has looked at the store within the last few milliseconds, and a
post is answered only once that much time has passed. So the next list obeys it on every worker and
replica, without a look at the store for each list.

A new product takes seconds on a large catalogue, so each worker takes it in while it goes on giving
lists. The one that got the post marks it in the store when it is done, and only then do the others
wait for their own work, which began at much the same time.
"""

import asyncio
from time import monotonic
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from offbeat.errors import InputError
from offbeat.live.events import LiveEvents
from offbeat.live.products.checking import MOST_ATTRIBUTES, checked
from offbeat.live.products.overlay import catalog_of, spellings_of
from offbeat.live.products.posted import Posted
from offbeat.live.products.values import LARGEST_NUMBER
from offbeat.live.store import Change, Store, StoreError
from offbeat.server import messages
from offbeat.server.reloading import Reloader

_SECONDS_TRUSTED = 0.005
#: While no request comes. It spares the next one the wait for a new product.
_SECONDS_BETWEEN_LOOKS = 0.25

_Id: Any = messages.Id
_Value = (
    bool
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    | Annotated[float, Meta(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
    | Annotated[str, Meta(max_length=10_000)]
    | Annotated[list[messages.Id | float], Meta(max_length=4_096)]
    | None
)
_Product = Annotated[
    dict[messages.Text, Any],
    Meta(
        max_length=MOST_ATTRIBUTES + 1,
        description="`item` and the attributes to set. Others stay as they are; null clears one.",
        extra_json_schema={
            "required": ["item"],
            "properties": {"item": msgspec.json.schema(_Id)},
            "additionalProperties": msgspec.json.schema(_Value),
        },
    ),
]


class ItemsRequest(messages.Body, kw_only=True):
    items: Annotated[list[_Product], Meta(max_length=messages.MAX_BATCH)]


class ItemsResponse(Struct, omit_defaults=True):
    accepted: int
    #: What the server did not know before, so that a slip in an id or a name shows.
    new_items: list[str]
    new_attributes: list[str]
    #: Those that the fit left out, as fees or exclusions. They are kept, but not served.
    left_out: list[str] = []


class Products:
    def __init__(self, store: Store, events: LiveEvents) -> None:
        self._store, self._events = store, events
        self.posted = Posted(store.edition())
        self.posted.add(store.changes())
        #: The models that get the products. Posts are checked against the first.
        self.followers: list[Reloader] = []
        #: When the last finished look began, and whether the store answered it.
        self._looked, self._reachable = 0.0, True
        self._looking: asyncio.Task[None] | None = None

    async def record_items(self, request: ItemsRequest) -> ItemsResponse:
        """Add products, or change some of their attributes: all of them or none."""
        recommender = self.followers[0].model.recommender
        catalog = catalog_of(recommender.items, recommender.catalog)
        products = (_product(at, each) for at, each in enumerate(request.items))
        changes, items, attributes = await asyncio.to_thread(checked, products, catalog)
        unwanted = spellings_of(recommender.fitted.left_out)
        await self._publish(changes)
        position, posted = self.posted.position, {change.item for change in changes}
        if not all(follower.was_fitted_with(posted) for follower in self.followers):
            await self._grow_to(position)
        if items:
            await self._publish([Change(item, value=position) for item in items])
        served = [item for item in items if item not in unwanted]
        left_out = [item for item in items if item in unwanted]
        return ItemsResponse(len(request.items), served, attributes, left_out)

    async def catch_up(self) -> None:
        """Take in every post that has been answered. A store that is down holds up no list."""
        if self._reachable and self._looked < (since := monotonic() - _SECONDS_TRUSTED):
            await self._look_since(since)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await self._look_since(monotonic())
            await self._grow_to(0)  # Starts on any that were posted during a change of model.

    async def _publish(self, changes: list[Change]) -> None:
        await self._events.change(changes)
        # Twice as long, since a timer may fire early.
        await asyncio.gather(asyncio.sleep(2 * _SECONDS_TRUSTED), self._look_since(monotonic()))

    async def _grow_to(self, position: int) -> None:
        await asyncio.gather(*(follower.grow_to(position) for follower in self.followers))

    async def _look_since(self, time: float) -> None:
        while self._looked < time:
            self._looking = self._looking or asyncio.create_task(self._look())
            await asyncio.shield(self._looking)

    async def _look(self) -> None:
        began = monotonic()
        try:
            changes = await self._changes(self.posted.position)
            if restored := (edition := self._store.edition()) != self.posted.edition:
                changes, self.posted = await self._changes(0), Posted(edition)
            self._reachable = True
            if changes or restored:
                self.posted.add(changes)
                for follower in self.followers:
                    await self._events.in_thread(follower.take, self.posted)
                await self._grow_to(max((each.due for each in changes), default=0))
        except StoreError:
            self._reachable = False
        finally:
            self._looked, self._looking = began, None

    async def _changes(self, after: int) -> list[Change]:
        if self._store.remote:
            return await self._events.in_thread(self._store.changes, after)
        return self._store.changes(after)


def _product(at: int, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The id and the attributes. Each is checked alone, so that a refusal can name it."""
    if "item" not in fields:
        raise InputError(f"items[{at}]: it has no `item`, the product's id")
    for name, value in fields.items():
        try:
            msgspec.convert(value, _Id if name == "item" else _Value)
        except msgspec.ValidationError as error:
            raise InputError(f"items[{at}].{name}: {error}") from None
    return str(fields.pop("item")), fields
