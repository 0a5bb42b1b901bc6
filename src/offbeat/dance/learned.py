"""A learned detector's parameters, and the scratch space that its kernel works in."""

from itertools import product
from typing import NamedTuple

import numpy as np

from offbeat.dance.features import SCRATCH_ROWS
from offbeat.dance.out_of_fold import LAGS
from offbeat.dance.relative_diversity import Tile
from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.network import Network
from offbeat.similarity.equations import Packed

#: An item or a category is recent if it came up among so many events before.
RECENT = 24
#: Series have a value for each event. After those that `OutOfFold` holds come how far into its
#: sequence it is; how many attributes can be compared with the previous item's; and then, for the
#: item and for each category, how recently, how often and how many times running it came up.
DEPTH, COMPARABLE, RECENCY = range(LAGS, LAGS + 3)
#: Rows of `Work.summary`, each over the attributes: the two sums of the contrasts' weighted mean,
#: the largest contrast in a kind, and the largest dissimilarity across the candidate.
CONTRAST, WEIGHT, SHARPEST, WIDEST = range(4)


class Learned(NamedTuple):
    """The fitted parameters of a learned detector."""

    network: Network
    #: What stands in for each feature where it is missing.
    filling: Floats
    #: After those of `measure`, each feature is a series at some distance from the candidate.
    series: Codes
    distance: Codes
    #: See `UsageFeatures`.
    edges: Floats
    follows: Links
    #: A candidate needs this weighted mean of the attributes' contrasts, unless its chance is high.
    least_contrast: float
    #: The attributes in which `changes_kind` makes a change, and `keeps_kind` forbids one.
    kinds: Flags
    fine_kinds: Flags


def taps(packed: Packed, sight: int) -> tuple[Codes, Codes]:
    """`Learned.series` and `Learned.distance`. Past the end of a sequence, a series is 0."""
    near = range(-1, min(sight, 2) + 1)
    pairs = [*product(range(_count_series(packed)), near), (COMPARABLE, sight)]
    series, distance = np.array(pairs, np.int32).T.copy()
    return series, distance


def _count_series(packed: Packed) -> int:
    return RECENCY + 3 * (1 + int(packed.labels.shape[1]))


class Work(NamedTuple):
    """Scratch space. The last axis runs over the tile's events, or over its candidates."""

    #: Each event's sequence. `keys` has rows for the item and its categories, from `RECENT` back.
    owner: Codes
    keys: Codes
    matches: Codes
    #: See `measure`. Being the same item counts as one more attribute.
    apart: Floats
    series: Floats
    scratch: Floats
    contrast: Floats
    summary: Floats
    features: Floats
    units: Floats
    odds: Floats
    first_list: Longs

    @classmethod
    def of(cls, learned: Learned, packed: Packed, tile: Tile) -> Work:
        lags, attributes, events = tile.alike.shape
        units, features = learned.network.weights.shape
        room = events - lags
        shapes = [
            (lags, attributes + 1, events),
            (_count_series(packed), events),
            (SCRATCH_ROWS, room),
            (attributes + 1, room),
            (WIDEST + 1, room),
            (1, features, room),
            (1, units, room),
            (1, room),
        ]
        keys = np.zeros((1 + packed.labels.shape[1], RECENT + events), np.int32)
        tables = (np.zeros(shape, np.float32) for shape in shapes)
        owner, matches = np.zeros((2, events), np.int32)
        return cls._make((owner, keys, matches, *tables, np.zeros(1, np.int64)))
