"""Lists with their public ids."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Id, Ids
from offbeat.io.write import arrow_table
from offbeat.query.attributes import Attributes, with_attributes
from offbeat.query.lists import SOURCES, Lists


class Contribution(NamedTuple):
    """A part of a score: from one `history` item, from `trending`, a `repeat`, or all `others`."""

    cause: str
    item: Id | None
    share: float


class Reason(NamedTuple):
    """Why an item is in a list. The shares in `because` add up to its score."""

    text: str
    because: list[Contribution]
    #: Whether the list would lack the item without exposure boosts.
    lifted: bool


class Contexts(NamedTuple):
    """One history as DANCE sees it."""

    #: Columns position, item, diversity, score and change.
    events: pl.DataFrame
    #: The position at which the current context began, and what its items share.
    start: int
    description: str


class Recommendations:
    """One list, best first. Iterating gives its items.

    Attributes:
        items: Their ids.
        scores: The model's score for each, before boosts.
        sources: For each, `model`, `fallback`, `repeat`, `new` or `promoted`.
        reasons: With `explain=True`, for each a `text`, the history items that it is there
            `because` of, and whether a boost `lifted` it into the list.
        context: With `explain=True`, what the items of the user's current context share.
        unknown_items: The items of the history that the model does not know, and left out.
        unknown_user: Whether the model does not know the user.

    Example:
        >>> result = offbeat.load("demo/music.offbeat").recommend(history=["t17", "nothing"])
        >>> len(result), result.unknown_items
        (10, ['nothing'])
    """

    __slots__ = (
        "_catalog",
        "_ids",
        "context",
        "items",
        "reasons",
        "scores",
        "sources",
        "unknown_items",
        "unknown_user",
    )

    def __init__(self, lists: Lists, ids: Ids, catalog: Catalog | None = None) -> None:
        codes, values = lists.item.tolist()[0], ids.values
        size = codes.index(-1) if codes and codes[-1] < 0 else len(codes)
        self._ids, self._catalog = ids, catalog
        self.items: list[Id] = [values[code] for code in codes[:size]]
        self.scores: list[float] = lists.score.tolist()[0][:size]
        self.sources: list[str] = [SOURCES[code] for code in lists.source.tolist()[0][:size]]
        self.reasons: list[Reason] | None = None
        self.context: str | None = None
        self.unknown_items: Sequence[Id] = ()
        self.unknown_user = False

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Id]:
        return iter(self.items)

    def __repr__(self) -> str:
        shown = ["items", "sources", "unknown_user", "unknown_items", "context"]
        parts = (f"{name}={getattr(self, name)!r}" for name in shown if getattr(self, name))
        return f"Recommendations({', '.join(parts)})"

    def to_polars(self, attributes: Attributes = False) -> pl.DataFrame:
        """The list as a table.

        Args:
            attributes: The items' columns to add, such as `["title", "price"]`; True for all.

        Returns:
            A row for each item. An explained list also has the columns reason, because and lifted.

        Example:
            >>> offbeat.load("demo/music.offbeat").recommend(1).to_polars(["title"]).columns
            ['item', 'title', 'rank', 'score', 'source']
        """
        id_type = self._ids.labels.dtype
        frame = pl.DataFrame(
            [self.items, range(1, len(self) + 1), self.scores, self.sources],
            {"item": id_type, "rank": pl.Int32, "score": pl.Float32, "source": pl.String},
            orient="col",
        )
        if self.reasons is not None:
            frame = frame.hstack(_reasons_frame(self.reasons, self._ids))
        return with_attributes(frame, self._catalog, attributes)

    def to_pandas(self, attributes: Attributes = False) -> Any:
        """`to_polars`, for pandas, which must be installed.

        Args:
            attributes: As in `to_polars`.

        Returns:
            A pandas frame.

        Example:
            >>> offbeat.load("demo/music.offbeat").recommend(1, n=3).to_pandas().shape
            (3, 4)
        """
        return arrow_table(self.to_polars(attributes)).to_pandas(use_threads=False)


def lists_frame(lists: Lists, users: pl.Series, items: Ids) -> pl.DataFrame:
    """Columns user, item, rank, score and source; `users` has one id for each list."""
    shown = lists.item >= 0
    row, place = np.nonzero(shown)
    return pl.DataFrame(
        {
            "user": users.gather(row),
            "item": items.decode(lists.item[shown]),
            "rank": (place + 1).astype(np.int32),
            "score": lists.score[shown],
            "source": pl.Series(SOURCES).gather(lists.source[shown]),
        }
    )


def _reasons_frame(reasons: list[Reason], items: Ids) -> pl.DataFrame:
    part = pl.Struct({"cause": pl.String, "item": items.labels.dtype, "share": pl.Float64})
    rows = [(text, [each._asdict() for each in parts], lifted) for text, parts, lifted in reasons]
    schema = {"reason": pl.String(), "because": pl.List(part), "lifted": pl.Boolean()}
    return pl.DataFrame(rows, schema, orient="row")
