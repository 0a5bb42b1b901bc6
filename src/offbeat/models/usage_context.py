"""UC-BCF (Niemann and Wolpers, KDD 2013): an item is what it is significantly often used with.

With unit vectors v, similarity (equation 4) is a dot product, so a sum of similarities over a
profile is one dot product with the sum of the profile's vectors. No similarity matrix is needed.
"""

from typing import ClassVar, Literal

import numpy as np

from offbeat.arrays import Codes, Doubles, Floats, Longs, kernel, unsigned, unsigned_code
from offbeat.cooccurrence import Agreement, Significance, Usage, select_each
from offbeat.cooccurrence.measures import Measure
from offbeat.data.grouping import group, spans
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.models.base import Arrays, Model, Scorer
from offbeat.models.training import ContextKind, Training
from offbeat.parallel import run_blocks
from offbeat.settings import Count, NonNegative, Positive

# An item's bias is shrunk as if it had this many more ratings, all average.
_BIAS_DAMPING = 10


class UsageContext(Model, frozen=True, kw_only=True):
    """The paper's model. Items are alike if they co-occur with the same items."""

    name: ClassVar[str] = "usage-context"

    #: The significance test. `binary` keeps every co-occurrence at weight 1, as in Tables 1 to 6.
    measure: Measure = "chi2"
    #: How many co-occurrences describe an item: 25, or at most 1,000 with a `threshold`.
    vector_size: Count | None = None
    #: Keep the scores that reach this, in place of those that reach the item's mean score.
    threshold: NonNegative | None = None
    #: Two ratings agree if they differ by at most `tolerance`, by default a quarter of the scale.
    agree_by_tolerance: bool = True
    tolerance: NonNegative | None = None
    #: Two ratings agree if both lie above, or both below, the user's mean.
    agree_by_mean: bool = True
    contexts: ContextKind = "profiles"
    #: The pause that ends a context, for `contexts="gaps"`.
    gap_minutes: Positive = 60
    #: Predict what is left after the user's mean and this share of the item's bias.
    bias_weight: NonNegative = 0
    #: Rank by the sum of similarity × preference, or by the predicted rating (equation 5).
    rank_by: Literal["sum", "prediction"] = "sum"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vector_size is None:
            self._settle("vector_size", 25 if self.threshold is None else 1000)

    @property
    def significance(self) -> Significance:
        return Significance(self.measure, self.vector_size or 25, self.threshold)

    def usage(self, training: Training) -> Usage:
        """The log's contexts under the agreement rules, ready to count."""
        agreement = None
        if training.scale.quarter and (self.agree_by_tolerance or self.agree_by_mean):
            tolerance = training.scale.quarter if self.tolerance is None else self.tolerance
            agreement = Agreement(
                tolerance if self.agree_by_tolerance else None,
                training.user_means(self.contexts, self.gap_minutes)
                if self.agree_by_mean
                else None,
            )
        contexts = training.contexts(self.contexts, self.gap_minutes)
        return Usage.of(contexts, training.items, agreement)

    def fit(self, training: Training) -> "UsageVectors":
        return self.from_vectors(
            select_each(self.usage(training), [self.significance])[0], training
        )

    def from_vectors(self, vectors: Links, training: Training) -> "UsageVectors":
        """The scorer for co-occurrences that are already selected."""
        bias = np.zeros(training.items)
        if self.bias_weight:
            bias = self.item_bias(self.rating_surplus(training))
        return self.restore({**vectors.normalized().to_arrays("vectors"), "bias": bias})

    def rating_surplus(self, training: Training) -> Doubles:
        """Per item: the sum of its ratings less their users' means, and how many those are."""
        profiles = training.profiles
        surplus = profiles.rating - profiles.mean_ratings()[profiles.row_of_each()]
        rated = ~np.isnan(surplus)
        weights = (surplus[rated], None)
        return np.stack([np.bincount(profiles.item[rated], w, training.items) for w in weights])

    def item_bias(self, rating_surplus: Doubles) -> Doubles:
        total, count = rating_surplus
        bias: Doubles = self.bias_weight * total / (count + _BIAS_DAMPING)
        return bias

    def restore(self, arrays: Arrays) -> "UsageVectors":
        vectors = Links.from_arrays(arrays, "vectors")
        return UsageVectors(vectors, arrays["bias"], self.rank_by == "sum")


class UsageVectors(Scorer):
    """A fitted `UsageContext`. `vectors` holds each item's co-occurrences, at unit length."""

    def __init__(self, vectors: Links, bias: Doubles, by_sum: bool) -> None:
        self.vectors, self._holders, self._bias = vectors, vectors.transposed(), bias
        self.hops = (vectors, self._holders) if by_sum else ()

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        asked, order = group(row, profiles.rows)
        predictions = np.full(len(item), np.nan, np.float32)

        def predict(start: int, stop: int) -> None:
            sums = np.zeros((self.vectors.rows, 3))
            block = profiles.block(start, stop)[:3]
            pairs = asked[start : stop + 1], order, item
            _expected_ratings(*self.vectors, self._bias, *block, *pairs, sums, predictions)

        run_blocks(predict, asked + profiles.offsets, max(1e5, self.vectors.rows), "Predicting")
        return predictions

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


@kernel
def _expected_ratings(
    starts: Longs,
    feature: Codes,
    weight: Floats,
    bias: Doubles,
    offsets: Longs,
    owned: Codes,
    rating: Floats,
    asked: Longs,
    order: Codes,
    item: Codes,
    sums: Doubles,
    predictions: Floats,
) -> None:
    """Equation 5: v_i · Σ r_j v_j / v_i · Σ v_j, over the profile's items j other than i.

    It is an average, so a user's own bias cancels out and only the items' need be taken off.
    """
    for row in range(len(offsets) - 1):
        if asked[row] == asked[row + 1]:
            continue
        for entry in range(offsets[row], offsets[row + 1]):
            if not np.isnan(rating[entry]):
                other = owned[entry]
                residual = rating[entry] - bias[other]
                sums[other, 2] = entry + 1
                for link in range(unsigned(starts[other]), unsigned(starts[other + 1])):
                    sums[unsigned_code(feature[link]), 0] += weight[link] * residual
                    sums[unsigned_code(feature[link]), 1] += weight[link]
        for pair in order[asked[row] : asked[row + 1]]:
            target, rated, similarity = item[pair], 0.0, 0.0
            own = int(sums[target, 2])
            residual = rating[own - 1] - bias[target] if own else 0.0
            for link in range(unsigned(starts[target]), unsigned(starts[target + 1])):
                itself, shared = weight[link] * (own > 0), unsigned_code(feature[link])
                rated += weight[link] * (sums[shared, 0] - itself * residual)
                similarity += weight[link] * (sums[shared, 1] - itself)
            if similarity > 0:
                predictions[pair] = bias[target] + rated / similarity
        for other in owned[offsets[row] : offsets[row + 1]]:
            sums[other, 2] = 0
            for link in range(unsigned(starts[other]), unsigned(starts[other + 1])):
                sums[unsigned_code(feature[link]), 0] = sums[unsigned_code(feature[link]), 1] = 0
