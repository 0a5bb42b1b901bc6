"""What the learned detector looks at, around a candidate for the first item of a context.

Each feature is a dissimilarity in one attribute, or NaN where nothing can be compared.
"""

import math

import numpy as np

from offbeat.kernels.compile import kernel_step, signed
from offbeat.kernels.types import Floats

#: The candidate splits the nearby items into those before it and those from it on. ACROSS is the
#: mean over pairs with one item on each side; BEFORE and AFTER, over pairs within one side; NEAR is
#: ACROSS with only the last two items before. CLOSEST is the minimum over ACROSS's pairs.
ACROSS, BEFORE, AFTER, NEAR, CLOSEST = range(5)
#: STEP is between the candidate and the item before; PREVIOUS and NEXT are the steps around that.
#: SUDDEN is high where STEP is large and PREVIOUS small, and SETTLED where NEXT is the small one.
STEP, PREVIOUS, NEXT, SUDDEN, SETTLED = range(5, 10)
FEATURES = 10
_MEANS = 4


@kernel_step
def measure(
    apart: Floats, candidate: int, last: int, history: int, counts: Floats, features: Floats
) -> None:
    """Fill `features` (`FEATURES` × attributes) from the items up to the position `last`.

    `apart[position % len(apart), lag - 1]` holds an item's dissimilarities to the one `lag` back.
    """
    attributes, first = apart.shape[2], max(candidate - history, 0)
    for feature in range(FEATURES):
        for attribute in range(attributes):
            features[feature, attribute] = 0 if feature < _MEANS else math.nan
            counts[feature, attribute] = 0
    for later in range(first + 1, last + 1):
        slot = later % len(apart)
        for earlier in range(first, later):
            lag = later - earlier - 1
            side = BEFORE if later < candidate else ACROSS if earlier < candidate else AFTER
            _add(apart, slot, lag, side, counts, features)
            if side == ACROSS:
                if earlier >= candidate - 2:
                    _add(apart, slot, lag, signed(NEAR), counts, features)
                for attribute in range(attributes):
                    value = apart[slot, lag, attribute]
                    features[CLOSEST, attribute] = np.fmin(features[CLOSEST, attribute], value)
    here, before, after = (
        candidate % len(apart),
        (candidate - 1) % len(apart),
        (candidate + 1) % len(apart),
    )
    for attribute in range(attributes):
        for feature in range(_MEANS):
            features[feature, attribute] /= counts[feature, attribute]
        step = apart[here, 0, attribute]
        previous = apart[before, 0, attribute] if candidate > 1 else math.nan
        following = apart[after, 0, attribute] if candidate < last else math.nan
        features[STEP, attribute] = step
        features[PREVIOUS, attribute], features[NEXT, attribute] = previous, following
        features[SUDDEN, attribute] = step * (1 - previous)
        features[SETTLED, attribute] = step * (1 - following)


@kernel_step
def _add(apart: Floats, slot: int, lag: int, mean: int, counts: Floats, sums: Floats) -> None:
    for attribute in range(apart.shape[2]):
        value = apart[slot, lag, attribute]
        known = not math.isnan(value)
        sums[mean, attribute] += value if known else np.float32(0)
        counts[mean, attribute] += np.float32(known)
