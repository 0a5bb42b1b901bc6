"""`Dance`: diversity over time, and the changes of context that it shows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.dance.coding import blank_catalog, with_unseen_items
from offbeat.dance.description import Describer
from offbeat.dance.detector import Curves, Detector
from offbeat.dance.learning import fit_detector
from offbeat.dance.out_of_fold import OutOfFold
from offbeat.dance.results import Detection
from offbeat.dance.scan import Rule
from offbeat.dance.sequences import Sequences, silences
from offbeat.dance.settings import DanceSettings
from offbeat.dance.stream import Stream
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import MINUTE, Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.links import Links
from offbeat.errors import OffbeatError
from offbeat.io.log import read_with_items
from offbeat.kernels.types import Codes, Longs
from offbeat.parallel import before_polars
from offbeat.similarity import Similarity

#: Unless it is set, a long pause is an hour, or this many usual steps where a log is slower.
_PAUSE, _STEPS_IN_A_PAUSE = 60 * MINUTE, 10


@dataclass(frozen=True, eq=False)
class _FittedDance:
    catalog: Catalog
    vectors: Links | None
    detector: Detector
    #: The silence that starts a context, in microseconds; None if none does.
    pause: int | None

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.catalog, self.detector.similarity)

    def __reduce__(self) -> tuple[Any, ...]:
        return _FittedDance, (
            self.catalog,
            self.vectors,
            self.detector,
            self.pause,
        )  # no `describer`


class Dance:
    """Finds where a user's context changes, from how diverse each item is against the last few.

    The keywords are those of `DanceSettings`. Wherever a method takes `events` or `items`, it takes
    whatever `offbeat.read` or `offbeat.read_items` does.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = DanceSettings.from_dict(settings)
        self._fitted: _FittedDance | None = None

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"Dance(detector={self.settings.detector!r}, not fitted)"
        chosen = f"history_size={self.history_size}, threshold={self.threshold:.3g}"
        return f"Dance(detector={self.detector!r}, {chosen})"

    def fit(self, events: Any, items: Any = None) -> Self:
        """Fix the ranges, weights, history size and threshold. Returns this object."""
        before_polars("fitting a detector")
        (events, listed), settings = read_with_items(events, items), self.settings
        events, catalog = with_catalog(events, listed or events.catalog)
        catalog = catalog or blank_catalog(events.items)
        log = Sequences.of(events)
        starts = log.session_starts(events, round(settings.gap_minutes * MINUTE))
        detector, usage = fit_detector(settings, log, starts, catalog)
        pause = _long_pause(settings, log.silences(events)) if settings.pauses else None
        self._fitted = _FittedDance(catalog, usage.vectors, detector, pause)
        return self

    @property
    def detector(self) -> str:
        """`paper` or `learned`."""
        return "learned" if self._ready.detector.rule.learned else "paper"

    @property
    def history_size(self) -> int:
        return self._ready.detector.rule.history

    @property
    def look_ahead(self) -> int:
        """How many items later a change is confirmed."""
        return self._ready.detector.rule.delay

    @property
    def threshold(self) -> float:
        return self._ready.detector.rule.threshold

    @property
    def pause_minutes(self) -> float | None:
        """The silence that starts a context, if any does."""
        return None if self._ready.pause is None else self._ready.pause / MINUTE

    @property
    def weights(self) -> dict[str, float]:
        """Each attribute's weight in equation 1. Learned weights have a mean of 1."""
        similarity = self._ready.detector.similarity
        return dict(zip(similarity.names, similarity.packed.weights.tolist(), strict=True))

    def method(self, events: Interactions) -> tuple[str, ...]:
        """How this detector decides on a log, in sentences."""
        kinds = self._ready.catalog.kinds
        pause = None if events.time is None else self.pause_minutes
        attributes = ", ".join(
            f"{name} ({kinds[name]}, {weight:.2g})" if name in kinds else f"{name} ({weight:.2g})"
            for name, weight in self.weights.items()
        )
        rule = (
            f"The learned detector compares each item with the {self.history_size} before it and "
            f"the {self.look_ahead} after it, and flags a chance of a new session above"
            if self.detector == "learned"
            else f"The paper's rule compares each item with the {self.history_size} before it, and "
            "flags a peak of diversity that rises by more than"
        )
        return (
            f"Attributes and weights: {attributes}.",
            f"{rule} {self.threshold:.2f}.",
            *(
                []
                if pause is None
                else [f"A pause of over {round(pause, 1):,.10g} minutes is a change too."]
            ),
        )

    def detect(self, events: Any, items: Any = None, *, explain: bool = False) -> pl.DataFrame:
        """A row per event: user, position, item, diversity, score, change, context.

        `explain` adds pause, moved, description and each attribute's diversity. `items` describes
        those that the fitted catalogue lacks. A user's rows depend on no other user's events.
        """
        found = self.follow(events, items, explain=explain)
        return found.explained if explain else found.frame()

    def contexts(self, events: Any, items: Any = None) -> pl.DataFrame:
        """A row per context: where it starts, its length, why it began and what its items share."""
        return self.follow(events, items, explain=True).contexts()

    def context_ids(self, events: Interactions) -> Codes:
        """For each row of the log, the number of its context among all users'; -1 for none."""
        return self.follow(events).context_ids()

    def follow(self, events: Any, items: Any = None, *, explain: bool = False) -> Detection:
        """The one scan that `detect`, `contexts` and `context_ids` are views of."""
        before_polars("following a log")
        fitted = self._ready
        events, listed = read_with_items(events, fitted.catalog if items is None else items)
        log, detector = Sequences.of(events), fitted.detector
        described = events.catalog if items is None else listed
        codes, catalog, similarity = with_unseen_items(
            fitted.catalog, detector.similarity, fitted.vectors, events.items, described
        )
        paused = np.zeros(len(log.item), np.bool_)
        if fitted.pause is not None and (silence := log.silences(events)) is not None:
            paused = silence > fitted.pause
        track = replace(detector, similarity=similarity).follow(
            log.offsets, codes[log.item], paused, by_attribute=explain
        )
        return Detection(events, log, track, paused, catalog, similarity)

    def stream(self, state: str | bytes | None = None) -> Stream:
        """A stream for one user: a new one, or one saved with `Stream.to_json`."""
        before_polars("a stream")
        return Stream(self._ready.detector, self._ready.catalog, self._ready.pause, state)

    def curves(self, offsets: Longs, item: Codes, time: Longs | None = None) -> Curves:
        """For unfinished sequences of the fitted item codes: only confirmed changes count.

        An unknown item is -1. `time` is in microseconds, and may be empty.
        """
        fitted, paused = self._ready, None
        if fitted.pause is not None and time is not None and len(time):
            paused = silences(offsets, time) > fitted.pause
        track = fitted.detector.follow(offsets, item, paused, ended=False)
        return Curves(track.diversity, track.score, track.change)

    def describe(self, item: Codes) -> str:
        """What a few items, by their fitted codes, have in common."""
        return self.describe_each(np.array([0, len(item)]), item)[0]

    def describe_each(self, offsets: Longs, item: Codes) -> list[str]:
        """`describe` for consecutive runs of items."""
        describer = self._ready.describer
        found = iter(describer.describe(np.unique(offsets), item) if len(item) else ())
        return [next(found) if size else "mixed" for size in np.diff(offsets)]

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON values and arrays for `from_state`. The items and their catalogue are left out."""
        fitted = self._ready
        history, delay, threshold, learned, model, intercept, edges = fitted.detector.rule
        keys, measured = fitted.detector.out_of_fold
        arrays: dict[str, Any] = {"model": model, "edges": edges, "keys": keys, "values": measured}
        values = {
            "settings": self.settings.to_dict(),
            "rule": {
                "history": history,
                "delay": delay,
                "threshold": threshold,
                "learned": learned,
                "intercept": intercept,
            },
            "weights": self.weights,
            "ranges": {
                name: list(span) for name, span in fitted.detector.similarity.ranges.items()
            },
            "pause": fitted.pause,
        }
        return values, arrays | (fitted.vectors.to_arrays("vectors") if fitted.vectors else {})

    @classmethod
    def from_state(
        cls,
        values: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        items: Ids,
        catalog: Catalog | None = None,
    ) -> Self:
        """The inverse of `state`. `items` are the fitted ones: the log's and the catalogue's."""
        catalog = blank_catalog(items) if catalog is None else catalog.aligned(items)
        vectors = Links.from_arrays(arrays, "vectors") if "vectors.item" in arrays else None
        weights = dict.fromkeys(catalog.kinds, 0.0) | values["weights"]
        ranges = {name: (low, high) for name, (low, high) in values["ranges"].items()}
        rule = values["rule"]
        head = rule["history"], rule["delay"], rule["threshold"], rule["learned"]
        detector = Detector(
            Similarity.of(catalog, vectors, weights, ranges),
            Rule(*head, arrays["model"], rule["intercept"], arrays["edges"]),
            OutOfFold(arrays["keys"], arrays["values"]),
        )
        dance = cls(**values["settings"])
        dance._fitted = _FittedDance(catalog, vectors, detector, values["pause"])
        return dance

    @property
    def _ready(self) -> _FittedDance:
        if self._fitted is None:
            raise OffbeatError("this Dance is not fitted; call fit(events, items) first")
        return self._fitted


def _long_pause(settings: DanceSettings, silence: Longs | None) -> int:
    if settings.pause_minutes is not None:
        return round(settings.pause_minutes * MINUTE)
    # A zero is a sequence's first event, or one in the same basket: neither is a step in time.
    steps = () if silence is None else silence[silence != 0]
    usual = int(np.median(steps)) if len(steps) else 0
    return max(_PAUSE, round(settings.gap_minutes * MINUTE), _STEPS_IN_A_PAUSE * usual)
