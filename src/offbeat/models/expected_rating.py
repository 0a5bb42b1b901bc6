"""Equation 5 of the UC-BCF paper: a user's ratings, averaged by similarity to the item."""

from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned, unsigned_code
from offbeat.kernels.grouping import group
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.parallel import run_blocks

# An item's bias is shrunk as if it had this many more ratings, all average.
_BIAS_DAMPING = 10


def rating_surplus(profiles: Profiles, items: int) -> Doubles:
    """Two rows: the sum of each item's ratings less their users' means, and how many they are."""
    totals = np.zeros((2, items))
    _add_surplus(*profiles[:3], profiles.mean_ratings(), totals)
    return totals


def item_bias(surplus: Doubles) -> Doubles:
    """How far above its users' means each item is rated, from `rating_surplus`."""
    bias: Doubles = surplus[0] / (surplus[1] + _BIAS_DAMPING)
    return bias


class ExpectedRating(NamedTuple):
    """The similarity of a rated item j to an asked item i is `rated[j] · asked[i]`.

    So a sum of similarities over a profile is one dot product with the sum of the profile's rows,
    and no similarity matrix is needed. Unless the two are one, no item is similar to itself.
    """

    rated: Links
    asked: Links
    #: Taken off the ratings, and added to the average. A user's own bias would cancel out.
    bias: Doubles
    #: The user's mean joins the average with this similarity.
    shrink: float = 0.0

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        """See `Scorer.predict`."""
        starts, order = group(row, profiles.rows)
        predictions = np.full(len(item), np.nan, np.float32)

        def predict(start: int, stop: int) -> None:
            model = *self.rated, *self.asked, self.bias, self.shrink, self.rated is self.asked
            users = profiles.offsets[start : stop + 1], profiles.item, profiles.rating
            pairs = starts[start : stop + 1], order, item
            _equation_5(*model, *users, *pairs, np.zeros((len(self.bias), 3)), predictions)

        run_blocks(predict, starts + profiles.offsets, max(1e5, len(self.bias)), "Predicting")
        return predictions


@kernel
def _add_surplus(
    offsets: Longs, item: Codes, rating: Floats, means: Doubles, totals: Doubles
) -> None:
    for row in range(len(means)):
        for at in range(offsets[row], offsets[row + 1]):
            if not np.isnan(rating[at]):
                totals[0, item[at]] += rating[at] - means[row]
                totals[1, item[at]] += 1


@kernel
def _equation_5(
    rated_starts: Longs,
    rated_feature: Codes,
    rated_weight: Floats,
    asked_starts: Longs,
    asked_feature: Codes,
    asked_weight: Floats,
    bias: Doubles,
    shrink: float,
    symmetric: bool,
    offsets: Longs,
    owned: Codes,
    rating: Floats,
    pair_starts: Longs,
    order: Codes,
    item: Codes,
    sums: Doubles,
    predictions: Floats,
) -> None:
    """`sums` holds, per feature, Σ r_j v_j and Σ v_j; and per item, its place in the profile."""
    for row in range(len(offsets) - 1):
        if pair_starts[row] == pair_starts[row + 1]:
            continue
        total, ratings = 0.0, 0
        for entry in range(offsets[row], offsets[row + 1]):
            if not np.isnan(rating[entry]):
                other, residual = owned[entry], rating[entry] - bias[owned[entry]]
                sums[other, 2], total, ratings = entry + 1, total + residual, ratings + 1
                for link in range(unsigned(rated_starts[other]), unsigned(rated_starts[other + 1])):
                    sums[unsigned_code(rated_feature[link]), 0] += rated_weight[link] * residual
                    sums[unsigned_code(rated_feature[link]), 1] += rated_weight[link]
        for pair in order[pair_starts[row] : pair_starts[row + 1] if ratings else 0]:
            target, weighted, similarity = item[pair], shrink * total / ratings, shrink
            own = int(sums[target, 2])
            residual = rating[own - 1] - bias[target] if own else 0.0
            # An item that the user has rated is left out of its own average.
            mine = own > 0 and symmetric
            for link in range(unsigned(asked_starts[target]), unsigned(asked_starts[target + 1])):
                feature, itself = unsigned_code(asked_feature[link]), asked_weight[link] * mine
                weighted += asked_weight[link] * (sums[feature, 0] - itself * residual)
                similarity += asked_weight[link] * (sums[feature, 1] - itself)
            if similarity > 0:
                predictions[pair] = bias[target] + weighted / similarity
        for other in owned[offsets[row] : offsets[row + 1]]:
            sums[other, 2] = 0
            for feature in rated_feature[rated_starts[other] : rated_starts[other + 1]]:
                sums[unsigned_code(feature), 0] = sums[unsigned_code(feature), 1] = 0
