"""The default model.

    history ─► recency ─► retrieval ─► signals ─► network ─► the chance of a hit

`statistics.py` has what those steps read, and `offbeat.fit.blend` trains the network.
"""

from typing import Annotated, ClassVar, Self

import msgspec

from offbeat.data.interactions import Interactions
from offbeat.errors import SettingsError
from offbeat.models.base import Arrays, Scorer
from offbeat.models.blend.scorer import BlendScorer
from offbeat.models.goal import Goal
from offbeat.models.learned_context import LearnedContext, RidgeLinks
from offbeat.models.training import ContextKind, Training
from offbeat.models.vectors import Vectors
from offbeat.settings import Positive

#: Fewer profiles than this say too little of which items go together.
_FEWEST_PROFILES = 100


class Blend(RidgeLinks, frozen=True, kw_only=True):
    """Draws candidates from links, and turns their signals into the chance of a hit.

    A small network learns from held-out events how far to trust each signal on this log. A log
    with too little to hold out gets `LearnedContext`.

    Args:
        candidates: How many items are scored for a list; by default 128, or 64 where the log's
            events have no order.
        ridge: The penalty on a profile link, in users; by default 30, or 100 for the coming weeks
            of a log with times.
        contexts: The usage contexts of the profile links; by default profiles and, for the next
            item, sessions, or stretches of the histories if there are few users.
        signals: Other tools' `Vectors`, whose cosines with the history it learns to weigh too.
        measure, vector_size, gap_minutes, liked, damping, scale: As in `LearnedContext`.

    Example:
        >>> music = offbeat.Recommender(offbeat.Blend(candidates=64)).fit("demo/plays.csv")
        >>> all(0 < chance < 1 for chance in music.recommend(1).scores)
        True
    """

    name: ClassVar[str] = "blend"

    candidates: Annotated[int, msgspec.Meta(ge=8, le=1000)] | None = None
    ridge: Positive | None = None  # type: ignore[assignment]
    signals: tuple[Vectors, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({each.label for each in self.signals}) < len(self.signals):
            raise SettingsError("give each of several signals its own label, as in label='images'")

    def check(self, training: Training) -> None:
        for each in self.signals:
            each.check(training)

    def for_validation(self) -> Self:
        return self.replace(signals=[each.for_validation() for each in self.signals])

    def for_goal(self, goal: Goal, events: Interactions, timed: bool) -> Self:
        """With the settings that were left open."""
        # Links that must hold for weeks to come are shrunk more, and sessions say little of those.
        contexts: tuple[ContextKind, ...] = ("profiles",)
        if goal.next_item and events.session is not None:
            contexts += ("sessions",)
        elif goal.next_item and len(events.users) < _FEWEST_PROFILES:
            contexts += ("gaps" if timed else "windows",)
        ridge = 100 if timed and not goal.next_item else 30
        candidates = self.candidates or (128 if timed or goal.next_item else 64)
        return self.replace(
            contexts=self.contexts or contexts, ridge=self.ridge or ridge, candidates=candidates
        )

    def plain(self) -> LearnedContext:
        """The model that stands in on a small log."""
        shared = self.to_dict().items()
        return LearnedContext(
            **{k: v for k, v in shared if v is not None and k not in ("candidates", "signals")}
        )

    def fit(self, training: Training) -> Scorer:
        raise SettingsError("Blend learns from held-out events, so only a Recommender can fit it")

    def restore(self, arrays: Arrays) -> Scorer:
        return BlendScorer.from_arrays(arrays)

    def widened(self, scorer: Scorer, more: int) -> Scorer:
        assert isinstance(scorer, BlendScorer)
        return self.restore({**scorer.arrays(), **scorer.statistics.widened(more).to_arrays()})
