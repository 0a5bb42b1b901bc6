"""`Dance`: diversity over time, and the changes of context that it shows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.dance.detector import Curves
from offbeat.dance.fitted import FittedDance
from offbeat.dance.results import Detection
from offbeat.dance.sequences import silences
from offbeat.dance.settings import DanceSettings
from offbeat.dance.state import from_state, state_of
from offbeat.dance.stream import Stream
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import MINUTE, Interactions
from offbeat.errors import OffbeatError
from offbeat.io.log import read_with_items
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.parallel import before_polars


class Dance:
    """Finds where a user's context changes, from how diverse each item is against the last few.

    A setting that is None is chosen by `fit`.

    Args:
        detector: `paper`, `learned`, or by default `auto`, which learns if the log has enough
            session ends.
        history_size: How many earlier items an item is compared with. The paper's rule takes 3,
            and the learned detector 5.
        look_ahead: How many later items the learned detector waits for: 0 to 4, by default 4.
        weights: Each attribute's weight in the similarity of two items; 0 leaves it out.
        usage: Whether usage similarity counts. The paper's rule takes it only if there is no
            attribute.
        threshold: The score, from 0 to 1, that a change must exceed.
        share: In place of `threshold`, the share of the fitted log's events to flag.
        gap_minutes: The silence that ends a session in a log without sessions; by default 15.
        pauses: Whether a long pause starts a context too, as it does by default.
        pause_minutes: How long that pause is; by default an hour, or more in a slow log.

    Example:
        >>> dance = offbeat.Dance(detector="paper", weights={"price": 0})
        >>> "price" in dance.fit("demo/plays.csv", "demo/tracks.csv").weights
        False
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = DanceSettings.from_dict(settings)
        self._fitted: FittedDance | None = None

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"Dance(detector={self.settings.detector!r}, not fitted)"
        chosen = f"history_size={self.history_size}, threshold={self.threshold:.3g}"
        return f"Dance(detector={self.detector!r}, {chosen})"

    def fit(self, events: Any, items: Any = None) -> Self:
        """Fix the attributes' ranges and weights, the history size and the threshold.

        Args:
            events: Whatever `offbeat.read` takes, or its result.
            items: Attributes: whatever `offbeat.read_items` takes, or its result.

        Returns:
            This detector.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.history_size
            3
        """
        before_polars("fitting a detector")
        self._fitted = FittedDance.of(self.settings, *read_with_items(events, items))
        return self

    @property
    def detector(self) -> str:
        """`paper` or `learned`."""
        return "learned" if self._ready.detector.learned else "paper"

    @property
    def history_size(self) -> int:
        """How many earlier items an item is compared with."""
        return self._ready.detector.rule.history

    @property
    def look_ahead(self) -> int:
        """How many items later a change is confirmed."""
        return self._ready.detector.rule.delay

    @property
    def threshold(self) -> float:
        """The score that a change must exceed."""
        return self._ready.detector.rule.threshold

    @property
    def pause_minutes(self) -> float | None:
        """The silence that starts a context, if any does."""
        return None if self._ready.pause is None else self._ready.pause / MINUTE

    @property
    def weights(self) -> dict[str, float]:
        """Each attribute's weight in equation 1. Learned weights have a mean of 1."""
        return self._ready.weights

    def method(self, events: Interactions) -> tuple[str, ...]:
        """Say how this detector decides.

        Args:
            events: A result of `offbeat.read`. Pauses count only if it has times.

        Returns:
            A few sentences.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.method(offbeat.read("demo/plays.csv"))[-1]
            'A pause of over 60 minutes is a change too.'
        """
        return self._ready.method(timed=events.time is not None)

    def detect(self, events: Any, items: Any = None, *, explain: bool = False) -> pl.DataFrame:
        """Find the changes in a log. A user's rows depend on no other user's events.

        Args:
            events: Whatever `offbeat.read` takes, or its result.
            items: The attributes of items that the fitted catalogue lacks.
            explain: Add the columns pause, moved and description, and each attribute's diversity.

        Returns:
            A row for each event.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.detect("demo/plays.csv").columns
            ['user', 'position', 'item', 'diversity', 'score', 'change', 'context']
        """
        found = self.follow(events, items, explain=explain)
        return found.explained if explain else found.frame()

    def contexts(self, events: Any, items: Any = None) -> pl.DataFrame:
        """List the contexts in a log.

        Args:
            events, items: As in `detect`.

        Returns:
            A row for each context: its start, its length, why it began and what its items share.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.contexts({"user": [1, 1], "item": ["t1", "t1"]}).height
            1
        """
        return self.follow(events, items, explain=True).contexts()

    def context_ids(self, events: Interactions) -> Codes:
        """Number the contexts of a log, for use as sessions.

        Args:
            events: A result of `offbeat.read`.

        Returns:
            For each row of the log, a number that only its context has; -1 if it is in none.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.context_ids(offbeat.read({"user": [1, 2, 1], "item": ["t1"] * 3})).tolist()
            [0, 1, 0]
        """
        return self.follow(events).context_ids()

    def follow(self, events: Any, items: Any = None, *, explain: bool = False) -> Detection:
        """Scan a log once, for several views of the result.

        Args:
            events, items, explain: As in `detect`.

        Returns:
            The scan. Its `frame()`, `contexts()` and `context_ids()` are what `detect`, `contexts`
            and `context_ids` return. `contexts()` needs `explain`.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.follow("demo/plays.csv").frame().height
            150000
        """
        before_polars("following a log")
        return self._ready.follow(events, items, explain)

    def stream(self, state: str | bytes | None = None) -> Stream:
        """Follow one user, an item at a time.

        Args:
            state: What a stream's `to_json` returned, to go on from there.

        Returns:
            A stream, whose `update` takes the next item.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.stream().position
            0
        """
        before_polars("a stream")
        return Stream(self._ready.detector, self._ready.catalog, self._ready.pause, state)

    def curves(
        self, offsets: Longs, item: Codes, time: Longs | None = None, skipped: Flags | None = None
    ) -> Curves:
        """Scan unfinished sequences of item codes. Only confirmed changes count.

        Args:
            offsets: Where each sequence begins in `item`, and where the last one ends.
            item: Positions among the fitted items; -1 is an unknown one.
            time: Each event's start in microseconds, if pauses are to count.
            skipped: Which events were skipped, if any is known to be.

        Returns:
            The arrays `diversity`, `score` and `change`, with an entry for each event.

        Example:
            >>> import numpy as np
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.curves(np.array([0, 2]), np.int32([7, 7])).change.tolist()
            [False, False]
        """
        fitted, paused = self._ready, None
        if fitted.pause is not None and time is not None and len(time):
            paused = silences(offsets, time) > fitted.pause
        track = fitted.detector.follow(offsets, item, paused, skipped, ended=False)
        return Curves(track.diversity, track.score, track.change)

    def describe(self, item: Codes, skipped: Flags | None = None) -> str:
        """Say what a few items have in common.

        Args:
            item: Their positions among the fitted items.
            skipped: Which were skipped. Those count only if all were.

        Returns:
            What leads among them, as in `Nina Simone, jazz and soul, slow`, or else `mixed`.

        Example:
            >>> import numpy as np
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.describe(np.int32([-1]))
            'mixed'
        """
        return self.describe_each(np.array([0, len(item)]), item, skipped)[0]

    def describe_each(self, offsets: Longs, item: Codes, skipped: Flags | None = None) -> list[str]:
        """`describe` for consecutive runs of items.

        Args:
            offsets, item, skipped: As in `curves`.

        Returns:
            A description of each run.

        Example:
            >>> import numpy as np
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> len(dance.describe_each(np.array([0, 2, 5]), np.int32([1, 2, 3, 4, 5])))
            2
        """
        return self._ready.describer.describe(offsets, item, skipped)

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What a model file keeps of this detector, apart from the items and their catalogue.

        Returns:
            JSON values and arrays, for `from_state`.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> dance.state()[0]["settings"]["detector"]
            'paper'
        """
        values, arrays = state_of(self._ready)
        return values | {"settings": self.settings.to_dict()}, arrays

    @classmethod
    def from_state(
        cls,
        values: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        items: Ids,
        catalog: Catalog | None = None,
    ) -> Self:
        """The inverse of `state`.

        Args:
            values, arrays: What `state` returned.
            items: The ids of the fitted items: the log's and the catalogue's.
            catalog: Their attributes, if the fit had any.

        Returns:
            A fitted detector.

        Example:
            >>> tracks = offbeat.read_items("demo/tracks.csv")
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", tracks)
            >>> copy = offbeat.Dance.from_state(*dance.state(), tracks.ids, tracks)
            >>> copy.weights == dance.weights
            True
        """
        dance = cls(**values["settings"])
        dance._fitted = from_state(values, arrays, items, catalog)
        return dance

    @property
    def _ready(self) -> FittedDance:
        if self._fitted is None:
            raise OffbeatError("this Dance is not fitted; call fit(events, items) first")
        return self._fitted
