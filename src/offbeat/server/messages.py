"""The bodies of requests and answers, with their limits. The OpenAPI document is made from them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_BODY_BYTES = 1 << 20
MAX_N = 1_000
#: Of a history, `allow` and `deny`, and of the live events that are read for one user.
MAX_HISTORY = 10_000
#: Of the events or pairs in one request.
MAX_BATCH = 1_000
MAX_ID_LENGTH = 256

Text = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Id = Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Ids = Annotated[list[Id], Meta(max_length=MAX_HISTORY)]
Length = Annotated[int, Meta(ge=1, le=MAX_N)]
Rating = Annotated[float, Meta(ge=-1e9, le=1e9)]
#: Seconds since 1970, or RFC 3339. Milliseconds, a common slip, are out of range.
Time = (
    Annotated[float, Meta(ge=0, le=1e11)]
    | Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})]
)


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt option is refused, not ignored."""


class HistoryEvent(Body, kw_only=True):
    item: Id
    rating: Rating | None = None
    time: Time | None = None


class Event(HistoryEvent, kw_only=True):
    user: Id
    id: Id | None = None


class EventsRequest(Body, kw_only=True):
    events: Annotated[list[Event], Meta(max_length=MAX_BATCH)]


class Asker(Body, kw_only=True):
    """A user, a history (oldest first), or a user with further events that are not recorded."""

    user: Id | None = None
    history: Annotated[list[Id | HistoryEvent], Meta(max_length=MAX_HISTORY)] | None = None


class RecommendRequest(Asker, kw_only=True):
    n: Length | None = None
    where: str | None = None
    allow: Ids | None = None
    deny: Ids | None = None
    repeats: bool | None = None
    explain: bool = False
    adventure: Annotated[float, Meta(ge=0, le=1)] | None = None


class ContextsRequest(Asker, kw_only=True):
    #: How many of the latest events to return.
    n: Length = MAX_N


class SimilarRequest(Body, kw_only=True):
    item: Id
    n: Length | None = None
    where: str | None = None
    allow: Ids | None = None
    deny: Ids | None = None


class Pair(Body, kw_only=True):
    user: Id
    item: Id


class PredictRequest(Body, kw_only=True):
    pairs: Annotated[list[Pair], Meta(max_length=MAX_BATCH)]


class Search(Struct):
    search: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] = ""
    n: Annotated[int, Meta(ge=1, le=100)] = 10


class UserPath(Struct):
    user: Text


class Contribution(Struct):
    cause: str
    item: str | None
    share: float


class Recommendation(Struct, omit_defaults=True):
    item: str
    score: float
    source: str
    title: str | None = None
    reason: str | None = None
    because: list[Contribution] | None = None
    lifted: bool | None = None


class Recommendations(Struct, omit_defaults=True):
    items: list[Recommendation]
    unknown_user: bool = False
    unknown_items: list[str] = []
    context: str | None = None


class Prediction(Struct):
    user: str
    item: str
    prediction: float
    source: str


class Predictions(Struct):
    predictions: list[Prediction]


class Acknowledgement(Struct):
    accepted: int
    duplicates: int


class Step(Struct):
    position: int
    item: str
    title: str | None
    diversity: float | None
    score: float | None
    change: bool


class Contexts(Struct):
    events: list[Step]
    changes: list[int]
    start: int
    description: str


class Item(Struct):
    item: str
    title: str | None
    #: A few of its attributes, in words.
    about: str


class Overview(Struct):
    model: str
    users: int
    items: int
    n: int
    repeats: bool
    #: What the accuracy budget bought; null for a model without boosts.
    adventure: float | None
    attributes: dict[str, str]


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
