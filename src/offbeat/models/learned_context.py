"""The default model: UC-BCF's choice of neighbours, with weights learned by ridge regression."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from offbeat.cooccurrence import ContextIndex, Significance, select_each
from offbeat.cooccurrence.measures import Measure
from offbeat.cooccurrence.ridge import Equations, item_blocks
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.models.base import Arrays, Model, Scorer
from offbeat.models.expected_rating import ExpectedRating, item_bias
from offbeat.models.training import ContextKind, Training
from offbeat.settings import Positive, Share

_VECTOR_SIZE = 32
_LONGEST_CONTEXT = 2000
# An item's few users cannot tell apart more neighbours than this, each.
_NEIGHBOURS_PER_USER = 24
# Recent sales are compared with expected ones as if both were this much higher.
_TREND_DAMPING = 3
_PREDICTION_SHRINK = 0.1
_SMALLEST_WEIGHT = 1e-4
_OTHER_RIDGES: tuple[float | None, ...] = (10, 100, 400)
_SAFE = {"liked": 0.5, "ridge": 30.0, "exponent": 0.9, "popularity_penalty": 0.1, "trend": 0.3}


#: The settings that decide what is counted: the contexts, and `liked`.
_LogView = tuple[tuple[ContextKind, ...], float | None]


class LearnedContext(Model, frozen=True, kw_only=True):
    """Learns how well each of an item's significant co-occurrences predicts it.

    A setting left at None is tuned where `fit` validates, and otherwise takes a safe value.
    """

    name: ClassVar[str] = "learned-context"

    measure: Measure = "chi2"
    #: How many co-occurrences each item is regressed on.
    vector_size: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 128
    #: The usage contexts to learn from together. Safe: profiles, and sessions if there are any.
    contexts: tuple[ContextKind, ...] | ContextKind | None = None
    gap_minutes: Positive = 60
    #: Only events of at least this preference are learned from. Safe: 0.5, the middle of the scale.
    liked: Share | None = None
    #: The penalty on each weight, in users. Safe: 30.
    ridge: Positive | None = None
    #: A further penalty, as a share of the neighbour's own count.
    damping: Share = 0.5
    #: Weights are raised to this power, so that many weak links outweigh one strong. Safe: 0.9.
    exponent: Annotated[float, msgspec.Meta(ge=0.1, le=2)] | None = None
    #: Scores are divided by the item's popularity to this power. Safe: 0.1.
    popularity_penalty: Annotated[float, msgspec.Meta(ge=-1, le=1)] | None = None
    #: Scores are multiplied by the item's recent over its usual sales, to this power. Safe: 0.3.
    trend: Share | None = None

    @property
    def context_kinds(self) -> tuple[ContextKind, ...]:
        return (self.contexts,) if isinstance(self.contexts, str) else self.contexts or ()

    def settled(self, training: Training) -> Self:
        sessions = training.events.session is not None
        safe = _SAFE | {"contexts": ("profiles", "sessions")[: 1 + sessions]}
        return self.replace(**{name: safe[name] for name in safe if getattr(self, name) is None})

    def choices(self, training: Training, next_item: bool) -> dict[str, list[Any]]:
        timed = training.recent is not None
        contexts: list[tuple[ContextKind, ...]] = [("profiles",)]
        if timed or next_item:
            contexts += [("profiles", "windows"), ("windows",)]
        if next_item:
            contexts.append(("windows", "detected"))
        if next_item and training.events.session is not None:
            contexts.append(("windows", "sessions"))
        return {
            "contexts": contexts,
            "liked": [0.7] if training.scale.quarter else [],
            "ridge": list(_OTHER_RIDGES),
            "exponent": [1, 0.75],
            "trend": [0, 0.6, 1] if timed else [],
            "popularity_penalty": [0, 0.2],
        }

    def fit(self, training: Training) -> Scorer:
        model = self.settled(training)
        with training.cooccurrences(model.usage) as counted:
            neighbours = counted.select(model.significance(training.popularity))
            return model.from_weights(counted.regress(neighbours, model.solve), training)

    def fitter(self, training: Training) -> Callable[[Self], Scorer]:
        @lru_cache(2)
        def neighbours(log: _LogView) -> tuple[ContextIndex, Links]:
            usage = self.replace(contexts=log[0], liked=log[1]).usage(training)
            return usage, select_each(usage, [self.significance(training.popularity)])[0]

        @lru_cache(4)
        def solved(log: _LogView, ridges: tuple[Any, ...]) -> list[Links]:
            usage, chosen = neighbours(log)
            models, blocks = [self.replace(ridge=ridge) for ridge in ridges], []
            for block in item_blocks(chosen, int(usage.work.sum())):
                given = (
                    Equations.of(usage, chosen, *block),
                    usage.frequency.sum() / max(len(usage.members), 1),
                )
                blocks.append([model.solve(*given) for model in models])
                del given  # before the next block's are made
            return [Links.stack(list(parts)) for parts in zip(*blocks, strict=True)]

        def fit(model: Self) -> Scorer:
            # Setting up costs more than solving, so the values to be tried share it.
            together = self.ridge is None and model.ridge in _OTHER_RIDGES
            ridges = _OTHER_RIDGES if together else (model.ridge,)
            weights = solved((model.context_kinds, model.liked), ridges)[ridges.index(model.ridge)]
            return model.from_weights(weights, training)

        return fit

    def usage(self, training: Training) -> ContextIndex:
        """The liked items of every context. A long context counts for less per pair of items."""
        parts = [training.contexts(kind, self.gap_minutes) for kind in self.context_kinds]
        contexts = Profiles.stack(parts)
        contexts = contexts.where(contexts.weight >= (self.liked or 0)).split(_LONGEST_CONTEXT)[0]
        lengths = np.diff(contexts.offsets)
        # Whole numbers, so that sums do not depend on the order in which they are made.
        weights = np.rint(256 / np.sqrt(np.maximum(lengths, 4))).astype(np.int32) * (lengths > 0)
        return ContextIndex.of(contexts, training.items, weights=weights)

    def significance(self, popularity: Longs) -> Significance:
        return Significance(self.measure, self.vector_size, 0, _NEIGHBOURS_PER_USER * popularity)

    def solve(self, equations: Equations, typical_weight: float) -> Links:
        """The positive weights of a block of items."""
        weights = equations.solve((self.ridge or 0) * typical_weight, self.damping)
        return equations.neighbours._replace(weight=weights).where(weights > _SMALLEST_WEIGHT)

    def from_weights(self, weights: Links, training: Training) -> "LearnedWeights":
        totals, popularity = training.totals, training.popularity
        expected = totals.events * (totals.recent_events.sum() / totals.events.sum())
        trend = (totals.recent_events + _TREND_DAMPING) / (expected + _TREND_DAMPING)
        usual = np.maximum(popularity, 1) / max(popularity.max(), 1)
        gain = trend ** (self.trend or 0) / usual ** (self.popularity_penalty or 0)
        weights = weights._replace(weight=weights.weight ** np.float32(self.exponent or 1))
        return LearnedWeights(weights, gain.astype(np.float32), item_bias(totals.rating_surplus))

    def restore(self, arrays: Arrays) -> Scorer:
        return LearnedWeights(Links.from_arrays(arrays, "weights"), arrays["gain"], arrays["bias"])


class LearnedWeights(Scorer):
    """A fitted `LearnedContext`. `weights` has a row for each item predicted."""

    def __init__(self, weights: Links, gain: Floats, bias: Doubles) -> None:
        self.weights, self._gain, self._bias = weights, gain, bias
        scaled = weights.weight * np.repeat(gain, np.diff(weights.offsets))
        self.hops = (weights._replace(weight=scaled).transposed(),)

    @property
    def vectors(self) -> Links:
        return self.weights.first(_VECTOR_SIZE).normalized()

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        return self._expected.predict(profiles, row, item)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        """The mean of the weights from each item to this one, and back."""
        sources, inward = self.weights.row(item)
        targets, outward = self.hops[0].row(item)
        others, position = np.unique(np.append(sources, targets), return_inverse=True)
        both = np.append(inward, outward / self._gain[targets])
        return others, (np.bincount(position, both) / 2).astype(np.float32)

    def arrays(self) -> Arrays:
        return {**self.weights.to_arrays("weights"), "gain": self._gain, "bias": self._bias}

    @cached_property
    def _expected(self) -> ExpectedRating:
        itself = Links.identity(self.weights.rows)
        return ExpectedRating(itself, self.weights, self._bias, _PREDICTION_SHRINK)
