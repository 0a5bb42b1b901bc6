"""The bodies of requests and answers, with their limits. The OpenAPI document is made from them."""

from collections.abc import Iterable
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, defstruct, structs, to_builtins

from offbeat.diversity import RERANKERS, make_reranker
from offbeat.errors import LimitError
from offbeat.query.query import BASKET_OPTIONS, FILTER_OPTIONS, OPTIONS
from offbeat.query.rules import Rules

MAX_BODY_BYTES = 1 << 20
MAX_N = 1_000
#: Of a re-ranked or ruled list, and of its candidates. DPP's time grows with candidates × n².
MAX_RERANKED, MAX_CANDIDATES = 100, 1_000
#: Of a history, `allow` and `deny`.
MAX_HISTORY = 10_000
#: Of the events or pairs in one request.
MAX_BATCH = 1_000
MAX_AUDIENCE = 10_000
MAX_ID_LENGTH = 256

Text = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Id = Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Ids = Annotated[list[Id], Meta(max_length=MAX_HISTORY)]
Length = Annotated[int, Meta(ge=1, le=MAX_N)]
Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
#: Seconds since 1970, or RFC 3339. Milliseconds, a common slip, are out of range.
Time = (
    Annotated[float, Meta(ge=0, le=1e11)]
    | Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})]
)
_ABOUT_TYPE = "One of the `event_types` of GET /model, or a usual word such as view or refund."


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt option is refused, not ignored."""


class HistoryEvent(Body, kw_only=True):
    item: Id
    rating: Number | None = None
    time: Time | None = None
    type: Annotated[Text, Meta(description=_ABOUT_TYPE)] | None = None
    quantity: Annotated[Number, Meta(description="Units; a negative one is a return.")] | None = (
        None
    )


class UserEvent(HistoryEvent, kw_only=True):
    user: Annotated[Id | None, Meta(description="A guest has only a `session`.")] = None
    #: The basket or the visit.
    session: Id | None = None
    id: Id | None = None
    list: Annotated[Id | None, Meta(description="The `id` of the list that led to it.")] = None


class EventsRequest(Body, kw_only=True):
    events: Annotated[list[UserEvent], Meta(max_length=MAX_BATCH)]


class HistoryRequest(Body, kw_only=True):
    """A user, a history (oldest first), or a user with further events that are not recorded."""

    user: Id | None = None
    history: Annotated[list[Id | HistoryEvent], Meta(max_length=MAX_HISTORY)] | None = None
    session: Annotated[Id | None, Meta(description="Stands for a guest, who has no `user`.")] = None


def _reranker_body(name: str) -> type:
    """A re-ranker's `name` and its settings."""
    bounded = {"candidates": Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] | None}
    fields: list[Any] = [
        (field.name, bounded.get(field.name, field.type), field.default)
        for field in structs.fields(RERANKERS[name])
    ]
    return defstruct(RERANKERS[name].__name__, fields, bases=(Body,), tag_field="name", tag=name)


_Reranker: Any = reduce(or_, map(_reranker_body, RERANKERS), Literal[tuple(RERANKERS)])
#: Where HTTP takes less than `Query` does.
_NARROWED: dict[str, dict[str, Any]] = {
    "n": {"type": Length | None},
    "allow": {"type": Ids | None, "description": "Only these items."},
    "deny": {"type": Ids | None, "description": "Never these items."},
    "adventure": {"type": Annotated[float, Meta(ge=0, le=1)] | None},
    "rerank": {"type": _Reranker | None},
    "rules": {"type": Rules | None},
}


def _with_options(base: type, names: Iterable[str]) -> Any:
    """`base`, with a field for each of these options of `Query`."""
    fields: list[Any] = []
    for name in names:
        kind, default, description = OPTIONS[name]._replace(**_NARROWED.get(name, {}))
        fields.append((name, Annotated[kind, Meta(description=description)], default))
    return defstruct("Options", fields, bases=(base,), kw_only=True)


class ListRequest(_with_options(HistoryRequest, OPTIONS)):  # type: ignore[misc]
    pass


class RecommendRequest(ListRequest):
    """A user, a history (oldest first) or both, and what shapes the list."""

    experiment: Annotated[bool, Meta(description="False keeps it out of any experiment.")] = True


class SimilarRequest(_with_options(Body, FILTER_OPTIONS), kw_only=True):  # type: ignore[misc, call-arg]
    item: Id


class TogetherRequest(_with_options(HistoryRequest, BASKET_OPTIONS), kw_only=True):  # type: ignore[misc, call-arg]
    """The `items` of a basket and, if their taste is to count, a user or a history."""

    items: Annotated[list[Id], Meta(min_length=1, max_length=MAX_BATCH)]


class AudienceRequest(Body, kw_only=True):
    item: Id
    n: Annotated[int, Meta(ge=1, le=MAX_AUDIENCE)] = 100
    repeats: Annotated[bool | None, Meta(description="Whether those who have it count.")] = None


def query_options(request: ListRequest | SimilarRequest | TogetherRequest) -> dict[str, Any]:
    """The options that a request sets, as the library takes them."""
    options = {
        name: value
        for name, option in OPTIONS.items()
        if (value := getattr(request, name, option.default)) is not option.default
    }
    check_cost(options)
    if rerank := options.get("rerank"):
        settings = {"name": rerank} if isinstance(rerank, str) else to_builtins(rerank)
        options["rerank"] = make_reranker(settings.pop("name"), settings)
    return options


def check_cost(options: dict[str, Any]) -> None:
    if options.get("n", 0) > MAX_RERANKED and (costly := options.keys() & {"rerank", "rules"}):
        raise LimitError(f"n: with `{min(costly)}`, the limit is {MAX_RERANKED}")


def guest(session: str | int) -> str:
    """The user id under which a guest is kept."""
    return f"guest:{session}"


def visitor(body: Any) -> str | None:
    """The `user` that a body names, or else the guest of its `session`."""
    if body.user is not None:
        return str(body.user)
    return None if body.session is None else guest(body.session)


class ContextsRequest(HistoryRequest, kw_only=True):
    #: How many of the latest events to return.
    n: Length = MAX_N


class Pair(Body, kw_only=True):
    user: Id
    item: Id


class PredictRequest(Body, kw_only=True):
    pairs: Annotated[list[Pair], Meta(max_length=MAX_BATCH)]


class Search(Struct):
    search: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] = ""
    n: Annotated[int, Meta(ge=1, le=100)] = 10


class UserSearch(Search):
    #: Draw from all that match, in place of taking the best matches.
    random: bool = False


class ValueSearch(Search, kw_only=True):
    attribute: Text


class UserPath(Struct):
    user: Text


class ScoreShare(Struct):
    cause: str
    item: str | None
    share: float


class Recommendation(Struct, omit_defaults=True):
    item: str
    score: float
    source: str
    title: str | None = None
    reason: str | None = None
    because: list[ScoreShare] | None = None
    lifted: bool | None = None


class RecommendResponse(Struct, omit_defaults=True):
    items: list[Recommendation]
    unknown_user: bool = False
    unknown_items: list[str] = []
    context: str | None = None
    #: During an experiment. `external` says to show the list of your own system instead.
    id: str | None = None
    variant: str | None = None
    external: bool = False


class Prospect(Struct):
    user: str
    score: float


class AudienceResponse(Struct):
    users: list[Prospect]


class Prediction(Struct):
    user: str
    item: str
    prediction: float
    source: str


class PredictResponse(Struct):
    predictions: list[Prediction]


class EventsResponse(Struct):
    accepted: int
    duplicates: int


class Step(Struct):
    position: int
    item: str
    title: str | None
    diversity: float | None
    score: float | None
    change: bool


class ContextsResponse(Struct):
    events: list[Step]
    changes: list[int]
    start: int
    description: str


class Item(Struct):
    item: str
    title: str | None
    #: A few of its attributes, in words.
    about: str


class PastEvent(Item):
    type: str | None
    rating: float | None
    #: Seconds since 1970.
    time: float | None


class History(Struct):
    #: The latest events, oldest first, and how many there are in all.
    events: list[PastEvent]
    total: int


class Overview(Struct):
    model: str
    model_time: datetime
    users: int
    items: int
    n: int
    repeats: bool
    accuracy_budget: float | None
    #: What the accuracy budget bought; null for a model without boosts.
    adventure: float | None
    attributes: dict[str, str]
    #: The types of event that the model knows beside the usual words, with their meanings.
    event_types: dict[str, str]
    #: The one that an event without a type has.
    usual_type: str


class Health(Struct, omit_defaults=True):
    status: Literal["ok", "stale"]
    #: When the file that is being served was written.
    model_time: datetime
    #: Whether a newer model or items file is not in service.
    stale: bool
    #: Which file that is, and what to do.
    problem: str | None = None


class Refusal(Struct):
    error: str


class Document(NamedTuple):
    """An answer that is sent as it is. Any other is sent as JSON, and None as a 204."""

    content: bytes
    media_type: str
    #: What a page may load.
    policy: str = "default-src 'self'"
