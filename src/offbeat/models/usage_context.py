"""UC-BCF (Niemann and Wolpers, KDD 2013): an item is what it is significantly often used with."""

from typing import ClassVar, Literal

import numpy as np

from offbeat.cooccurrence import (
    Agreement,
    ContextIndex,
    Significance,
    significant_cooccurrences,
)
from offbeat.cooccurrence.measures import Measure
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.grouping import spans
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.expected_rating import ExpectedRating, item_bias
from offbeat.models.training import ContextKind, Training
from offbeat.settings import Count, NonNegative, Positive

_LONGEST_CONTEXT = 10_000


class UsageContext(Model, frozen=True, kw_only=True):
    """The paper's model, UC-BCF. Items are alike if they co-occur with the same items.

    Args:
        measure: The test of significance: `chi2`, `log-likelihood` or `poisson`. `binary` keeps
            every co-occurrence at weight 1, as in the paper's Tables 1 to 6.
        vector_size: How many co-occurrences describe an item: 25, or 1,000 with a `threshold`.
        threshold: Keep the scores that reach this, in place of those that reach the item's mean.
        agree_by_tolerance: Two ratings agree if they differ by at most `tolerance`.
        tolerance: By default, a quarter of the scale.
        agree_by_mean: Two ratings agree if both lie above, or both below, the user's mean.
        contexts: What counts as used together: `profiles`, `sessions`, `gaps`, `windows` or
            `detected`.
        gap_minutes: The pause that ends a context, for `contexts="gaps"`.
        bias_weight: Predict what is left after the user's mean and this share of the item's bias.
        rank_by: The `sum` of similarity × preference, or the `prediction` of equation 5.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.UsageContext(measure="log-likelihood", contexts="sessions")
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "usage-context"
    by_item: ClassVar[ByItem] = {"vectors": 0, "bias": 0}

    measure: Measure = "chi2"
    vector_size: Count | None = None
    threshold: NonNegative | None = None
    agree_by_tolerance: bool = True
    tolerance: NonNegative | None = None
    agree_by_mean: bool = True
    contexts: ContextKind = "profiles"
    gap_minutes: Positive = 60
    bias_weight: NonNegative = 0
    rank_by: Literal["sum", "prediction"] = "sum"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vector_size is None:
            self._settle("vector_size", 25 if self.threshold is None else 1000)

    @property
    def significance(self) -> Significance:
        """The settings that select an item's co-occurrences."""
        return Significance(self.measure, self.vector_size or 25, self.threshold)

    @property
    def context_kinds(self) -> tuple[ContextKind, ...]:
        return (self.contexts,)

    def usage(self, training: Training) -> ContextIndex:
        """The log's contexts under the agreement rules, ready to count."""
        contexts, means = training.contexts(self.contexts, self.gap_minutes), None
        if self.agree_by_mean and training.scale.graded:
            means = training.user_means(self.contexts, self.gap_minutes)
        # Low ratings agree with each other, as in the paper; a skip or a dislike is no use at all.
        contexts = contexts.where((contexts.weight > 0) | ~np.isnan(contexts.rating))
        contexts, origin = contexts.split(_LONGEST_CONTEXT)
        tolerance = training.scale.quarter if self.tolerance is None else self.tolerance
        agreement = Agreement(
            tolerance if self.agree_by_tolerance else None, None if means is None else means[origin]
        )
        rated = training.scale.graded and (self.agree_by_tolerance or self.agree_by_mean)
        return ContextIndex.of(contexts, training.items, agreement if rated else None)

    def fit(self, training: Training) -> UsageVectors:
        with training.cooccurrences(self.usage) as counted:
            return self.from_vectors(counted.select(self.significance), training)

    def from_vectors(self, vectors: Links, training: Training) -> UsageVectors:
        """The scorer for co-occurrences that are already selected."""
        bias = np.zeros(training.items)
        if self.bias_weight:
            bias = self.bias_weight * item_bias(training.totals.rating_surplus)
        return self.restore({**vectors.normalized().to_arrays("vectors"), "bias": bias})

    def restore(self, arrays: Arrays) -> UsageVectors:
        vectors = Links.from_arrays(arrays, "vectors")
        return UsageVectors(vectors, arrays["bias"], self.rank_by == "sum")


def usage_vectors(profiles: Profiles, items: int) -> Links:
    """Unit vectors for comparing items by usage, where a model has none of its own."""
    contexts = profiles.split(_LONGEST_CONTEXT)[0]
    return significant_cooccurrences(contexts, items, Significance()).normalized()


class UsageVectors(Scorer):
    """A fitted `UsageContext`. `vectors` holds each item's co-occurrences, at unit length."""

    def __init__(self, vectors: Links, bias: Doubles, by_sum: bool) -> None:
        self._vectors, self._holders, self._bias = vectors, vectors.transposed(), bias
        self.hops = (vectors, self._holders) if by_sum else ()

    @property
    def vectors(self) -> Links:
        return self._vectors

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        return ExpectedRating(self.vectors, self.vectors, self._bias).predict(profiles, row, item)

    def scores(self, profiles: Profiles) -> Floats:
        row, item = np.indices((profiles.rows, self.vectors.rows), np.int32).reshape(2, -1)
        return self.predict(profiles, row, item).reshape(profiles.rows, -1)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        """Equation 4, for every item whose vector overlaps this one's."""
        shared, weights = self.vectors.row(item)
        offsets, entries = spans(self._holders.offsets, shared)
        products = self._holders.weight[entries] * np.repeat(weights, np.diff(offsets))
        others, position = np.unique(self._holders.item[entries], return_inverse=True)
        return others, np.bincount(position, products).astype(np.float32)

    def arrays(self) -> Arrays:
        return {**self.vectors.to_arrays("vectors"), "bias": self._bias}
