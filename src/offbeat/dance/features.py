"""What the learned detector sees of the items around a candidate for a context's first.

Each feature is a dissimilarity in one attribute, or NaN where nothing can be compared.
`apart[lag - 1, attribute, event]` holds an item's dissimilarity to the one `lag` back, and the
candidate `c` is the event `history + c`. Every innermost loop runs over the candidates.
"""

import math

import numpy as np

from offbeat.kernels.compile import kernel_step, signed, unsigned
from offbeat.kernels.types import Codes, Floats

#: The candidate splits the nearby items into those before it and those from it on. ACROSS is the
#: mean over pairs with one item on each side; BEFORE and AFTER, over pairs within one side; NEAR is
#: ACROSS with only the last two items before. CLOSEST is the minimum over ACROSS's pairs.
ACROSS, BEFORE, AFTER, NEAR, CLOSEST = range(5)
#: STEP is between the candidate and the item before; PREVIOUS and NEXT are the steps around that.
#: SUDDEN is high where STEP is large and PREVIOUS small, and SETTLED where NEXT is the small one.
STEP, PREVIOUS, NEXT, SUDDEN, SETTLED = range(5, 10)
FEATURES = 10
#: The contrast compares the items from the candidate on with this many before it.
CONTRASTED = 4
#: Rows of scratch space: running sums over pairs, and a mean for the contrast.
_SUM, _COUNT, _BEFORE, SCRATCH_ROWS = range(4)


@kernel_step
def measure(
    apart: Floats,
    owner: Codes,
    history: int,
    sight: int,
    size: int,
    scratch: Floats,
    features: Floats,
    contrast: Floats,
) -> None:
    """Fill `features` (`FEATURES` × attributes rows) and `contrast` (a row for each attribute).

    The contrast is how much more unlike the items are across the candidate than on either side of
    it. It is near 1 between two uniform runs, and 0 around one odd item. `owner` is each event's
    sequence.
    """
    attributes, here, end = apart.shape[1], history, history + sight + 1
    view = apart, owner, here, size, scratch
    for attribute in range(attributes):
        # The sums grow by one earlier item at a time, so the nearer means come on the way.
        closest, after = attribute + attributes * CLOSEST, attribute + attributes * AFTER
        _restart(scratch, size)
        for at in range(size):
            features[closest, at] = math.inf
        for back in range(1, history + 1):
            _add_pairs(view, attribute, here - back, here, end)
            for later in range(here, end):
                for at in range(size):
                    value = apart[later - here + back - 1, attribute, unsigned(at + later)]
                    least = features[closest, at]
                    lower = (owner[unsigned(at + later)] == owner[unsigned(at + here)]) & (
                        value < least
                    )
                    features[closest, at] = value if lower else least
            if back == min(2, history):
                _mean(scratch, size, features, attribute + attributes * NEAR)
            if back == min(CONTRASTED, history):
                _mean(scratch, size, contrast, attribute)
        _mean(scratch, size, features, attribute + attributes * ACROSS)
        _restart(scratch, size)
        for back in range(1, history + 1):
            _add_pairs(view, attribute, here - back, here - back + 1, here)
            if back == min(CONTRASTED, history):
                _mean(scratch, size, scratch, signed(_BEFORE))
        _mean(scratch, size, features, attribute + attributes * BEFORE)
        _restart(scratch, size)
        for earlier in range(here, end):
            _add_pairs(view, attribute, earlier, earlier + 1, end)
        _mean(scratch, size, features, after)
        for at in range(size):
            least = features[closest, at]
            features[closest, at] = least if least < math.inf else np.float32(math.nan)
        for at in range(size):
            one, other, across = scratch[_BEFORE, at], features[after, at], contrast[attribute, at]
            within = other if math.isnan(one) else one if math.isnan(other) else (one + other) / 2
            contrast[attribute, at] = across - within
        for feature, later in (STEP, here), (PREVIOUS, here - 1), (NEXT, here + 1):
            row = attribute + attributes * feature
            for at in range(size):
                event = unsigned(at + min(later, end - 1))
                ours = (later < end) & (owner[event] == owner[unsigned(at + here)])
                features[row, at] = apart[0, attribute, event] if ours else np.float32(math.nan)
        for feature, beside in (SUDDEN, PREVIOUS), (SETTLED, NEXT):
            row, step = attribute + attributes * feature, attribute + attributes * STEP
            for at in range(size):
                calm = np.float32(1) - features[attribute + attributes * beside, at]
                features[row, at] = features[step, at] * calm


@kernel_step
def _restart(scratch: Floats, size: int) -> None:
    for at in range(size):
        scratch[_SUM, at] = scratch[_COUNT, at] = 0


@kernel_step
def _add_pairs(
    view: tuple[Floats, Codes, int, int, Floats], attribute: int, earlier: int, first: int, end: int
) -> None:
    """Those of one event of each candidate's window with a range of later ones."""
    apart, owner, here, size, scratch = view
    for later in range(first, end):
        for at in range(size):
            event = unsigned(at + later)
            value = apart[later - earlier - 1, attribute, event]
            known = (owner[event] == owner[unsigned(at + here)]) & (not math.isnan(value))
            scratch[_SUM, at] += value if known else np.float32(0)
            scratch[_COUNT, at] += np.float32(1) if known else np.float32(0)


@kernel_step
def _mean(scratch: Floats, size: int, means: Floats, row: int) -> None:
    for at in range(size):
        means[row, at] = scratch[_SUM, at] / scratch[_COUNT, at]
