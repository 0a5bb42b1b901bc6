"""What the learned detector looks at, around a candidate for the first item of a context.

Each feature is a dissimilarity in one attribute, or NaN where nothing can be compared.
"""

import math

import numpy as np

from offbeat.kernels.compile import kernel_step, signed
from offbeat.kernels.types import Floats

#: Means over pairs of items: one from each side, both before, both from the candidate on, and
#: one from each side with the earlier among the last two. Then the lowest from side to side.
ACROSS, BEFORE, AFTER, NEAR, CLOSEST = range(5)
#: Between neighbours: into the candidate, the step before, the step after. Then the step into the
#: candidate, as far as the step before or after it was small.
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
