"""UC-BCF's choice of neighbours, with weights learned by ridge regression."""

from functools import cached_property
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from offbeat.cooccurrence import ContextIndex, Significance
from offbeat.cooccurrence.counting import context_weights
from offbeat.cooccurrence.measures import Measure
from offbeat.cooccurrence.ridge import Equations
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.expected_rating import ExpectedRating, item_bias
from offbeat.models.training import ContextKind, Training
from offbeat.settings import Positive, Share

_VECTOR_SIZE = 32
_LONGEST_CONTEXT = 2000
# An item's few users cannot tell apart more neighbours than this, each.
_NEIGHBOURS_PER_USER = 24
_PREDICTION_SHRINK = 0.1
_SMALLEST_WEIGHT = 1e-4


class RidgeLinks(Model, frozen=True, kw_only=True):
    """The settings and the steps that `LearnedContext` and `Blend` share."""

    measure: Measure = "chi2"
    vector_size: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 128
    contexts: tuple[ContextKind, ...] | ContextKind | None = None
    gap_minutes: Positive = 60
    liked: Share = 0.5
    ridge: Positive = 30
    damping: Share = 0.5

    @property
    def context_kinds(self) -> tuple[ContextKind, ...]:
        return (self.contexts,) if isinstance(self.contexts, str) else self.contexts or ()

    def learn_links(self, training: Training) -> tuple[Links, Links]:
        """Each item's significant co-occurrences, best first; and its positive weights on them."""
        sizes = _NEIGHBOURS_PER_USER * training.popularity
        with training.cooccurrences(self._index) as counted:
            neighbours = counted.select(Significance(self.measure, self.vector_size, 0, sizes))
            return neighbours, counted.regress(neighbours, self._solve)

    def _index(self, training: Training) -> ContextIndex:
        """The liked items of every context."""
        usual: tuple[ContextKind, ...] = ("profiles", "sessions")
        kinds = self.context_kinds or usual[: 1 + (training.events.session is not None)]
        contexts = Profiles.stack([training.contexts(kind, self.gap_minutes) for kind in kinds])
        contexts = contexts.where(contexts.weight >= self.liked).split(_LONGEST_CONTEXT)[0]
        return ContextIndex.of(contexts, training.items, weights=context_weights(contexts))

    def _solve(self, equations: Equations, typical_weight: float) -> Links:
        """The positive weights of a block of items."""
        weights = equations.solve(self.ridge * typical_weight, self.damping)
        return equations.neighbours._replace(weight=weights).where(weights > _SMALLEST_WEIGHT)


class LearnedContext(RidgeLinks, frozen=True, kw_only=True):
    """The plain, fastest model: a ridge regression of each item on its significant co-occurrences.

    With p the preference for a history's item i, and w the weight of i in item j's regression:

        score(j) = Σ p(i) · w(i, j) ^ exponent
                   × (recent / usual sales of j) ^ trend / popularity(j) ^ popularity_penalty

    Args:
        measure: The significance test: chi2, log-likelihood, poisson or binary.
        vector_size: How many co-occurrences each item is regressed on.
        contexts: One or several kinds of usage context; by default profiles, and any sessions.
        gap_minutes: The pause that ends a context, for `contexts="gaps"`.
        liked: The least preference, from 0 to 1, that an event needs to be learned from.
        ridge: The penalty on each weight, in users.
        damping: A further penalty, as a share of the neighbour's own count.
        exponent: Below 1, many weak links outweigh a strong one.
        popularity_penalty: Below 0, it favours what is popular.
        trend: 0 ignores when items sold.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.LearnedContext(ridge=100, trend=1)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "learned-context"
    by_item: ClassVar[ByItem] = {"weights": 0, "gain": 0, "bias": 0}

    exponent: Annotated[float, msgspec.Meta(ge=0.1, le=2)] = 0.9
    popularity_penalty: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.1
    trend: Share = 0.3

    def fit(self, training: Training) -> LearnedWeights:
        weights = self.learn_links(training)[1]
        totals, popularity = training.totals, training.popularity
        usual = np.maximum(popularity, 1) / max(popularity.max(), 1)
        gain = totals.rise**self.trend / usual**self.popularity_penalty
        weights = weights._replace(weight=weights.weight ** np.float32(self.exponent))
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
