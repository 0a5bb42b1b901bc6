"""What fitting a `Dance` gives: a detector, with the catalogue and the pause that go with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from offbeat.dance.coding import blank_catalog, with_unseen_items
from offbeat.dance.description import Describer
from offbeat.dance.detector import Detector
from offbeat.dance.learning import fit_detector
from offbeat.dance.results import Detection
from offbeat.dance.sequences import Sequences
from offbeat.dance.settings import DanceSettings
from offbeat.data.catalog import Catalog
from offbeat.data.interactions import MINUTE, Interactions
from offbeat.data.joins import with_catalog
from offbeat.io.log import read_with_items
from offbeat.kernels.types import Longs

#: Unless it is set, a long pause is an hour, or this many usual steps where a log is slower.
_PAUSE, _STEPS_IN_A_PAUSE = 60 * MINUTE, 10


@dataclass(frozen=True, eq=False)
class FittedDance:
    catalog: Catalog
    detector: Detector
    #: The silence that starts a context, in microseconds; None if none does.
    pause: int | None

    @classmethod
    def of(
        cls, settings: DanceSettings, events: Interactions, listed: Catalog | None
    ) -> FittedDance:
        events, catalog = with_catalog(events, listed or events.catalog)
        catalog = catalog or blank_catalog(events.items)
        log = Sequences.of(events)
        starts = log.session_starts(events, round(settings.gap_minutes * MINUTE))
        detector = fit_detector(settings, log, starts, log.skipped(events), catalog)
        pause = _long_pause(settings, log.silences(events)) if settings.pauses else None
        return cls(catalog, detector, pause)

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedDance, (self.catalog, self.detector, self.pause)  # without `describer`

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.catalog, self.detector.similarity.names)

    @property
    def weights(self) -> dict[str, float]:
        similarity = self.detector.similarity
        return dict(zip(similarity.names, similarity.packed.weights.tolist(), strict=True))

    def follow(self, events: Any, items: Any, explain: bool) -> Detection:
        """Scan a log, which may hold new items."""
        events, listed = read_with_items(events, self.catalog if items is None else items)
        log, detector = Sequences.of(events), self.detector
        described = events.catalog if items is None else listed
        codes, catalog, similarity = with_unseen_items(
            self.catalog, detector.similarity, detector.vectors, events.items, described
        )
        paused = np.zeros(len(log.item), np.bool_)
        if self.pause is not None and (silence := log.silences(events)) is not None:
            paused = silence > self.pause
        track = replace(detector, similarity=similarity).follow(
            log.offsets, codes[log.item], paused, log.skipped(events), by_attribute=explain
        )

        def describer() -> Describer:
            unchanged = catalog is self.catalog
            return self.describer if unchanged else Describer(catalog, similarity.names)

        return Detection(events, log, track, paused, catalog, similarity, describer)

    def method(self, timed: bool) -> tuple[str, ...]:
        """How it decides, in a few sentences."""
        kinds, detector, rule = self.catalog.kinds, self.detector, self.detector.rule
        attributes = ", ".join(
            f"{name} ({kinds[name]}, {weight:.2g})" if name in kinds else f"{name} ({weight:.2g})"
            for name, weight in self.weights.items()
        )
        start = "that another history begins" if detector.spliced else "of a new session"
        how = (
            f"The learned detector compares each item with the {rule.history} before it and "
            f"the {rule.sight} after it, and flags a chance {start} above"
            if detector.learned
            else f"The paper's rule compares each item with the {rule.history} before it, and "
            "flags a peak of diversity that rises by more than"
        )
        sentences = [f"Attributes and weights: {attributes}.", f"{how} {rule.threshold:.2f}."]
        if detector.learned and rule.shortest > 1:
            plain = detector.learned.kinds.any()
            sentences.append(
                f"The items on the two sides must differ, and number at least {rule.shortest} "
                f"without skips{'; a plain change of kind always counts' * bool(plain)}."
            )
        if timed and self.pause is not None:
            minutes = round(self.pause / MINUTE, 1)
            sentences.append(f"A pause of over {minutes:,.10g} minutes is a change too.")
        return tuple(sentences)


def _long_pause(settings: DanceSettings, silence: Longs | None) -> int:
    if settings.pause_minutes is not None:
        return round(settings.pause_minutes * MINUTE)
    # A zero is a sequence's first event, or one in the same basket: neither is a step in time.
    steps = () if silence is None else silence[silence != 0]
    usual = int(np.median(steps)) if len(steps) else 0
    return max(_PAUSE, round(settings.gap_minutes * MINUTE), _STEPS_IN_A_PAUSE * usual)
