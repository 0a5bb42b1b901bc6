"""What the kernels fill in about each event.

A batch gives arrays with an entry per event. A stream gives rings of a few entries, a `mask` that
wraps positions onto them, and one new event at a time.
"""

from typing import NamedTuple

import numpy as np

from offbeat.dance.relative_diversity import (
    Tile,
    attribute_diversity,
    diversity_of,
    relative_diversity,
)
from offbeat.kernels.compile import kernel_step
from offbeat.kernels.types import Codes, Doubles, Flags, Floats

#: The mask of a batch, which wraps nothing.
UNWRAPPED = -1
#: Two values that are this alike are the same, but for rounding.
_SAME = 1 - 1e-5
#: An attribute moved if its diversity rose by at least `_MOVED` of the largest rise, and its
#: weighted rise is at least `_NEGLIGIBLE` of the largest weighted one.
_MOVED, _NEGLIGIBLE = 1 / 3, 1 / 20
#: A pause is a change even if nothing moved, so there a rise has to reach this.
_NOTICEABLE = 0.05


class Track(NamedTuple):
    """An entry per event. The kernels read `item` and fill the rest."""

    item: Codes
    #: Comes in true where a pause starts a context.
    change: Flags
    diversity: Floats
    score: Floats
    #: What boundaries are chosen by: the score, as far as the items on both sides bear it out.
    strength: Floats
    #: Events × attributes, or no rows: each one's diversity, and whether it differs from that of
    #: the item before. `Detector.follow` narrows the latter, at each change, to `what_moved`.
    by_attribute: Floats
    moved: Flags

    @classmethod
    def of(cls, item: Codes, change: Flags, attributes: int = 0) -> Track:
        table = len(item) if attributes else 0, attributes
        diversity, score, strength = np.zeros((3, len(item)), np.float32)
        tables = np.zeros(table, np.float32), np.zeros(table, np.bool_)
        return cls(item, change, diversity, score, strength, *tables)


@kernel_step
def record(
    weights: Doubles,
    tile: Tile,
    history: int,
    events: tuple[int, int],
    base: int,
    mask: int,
    track: Track,
) -> None:
    """Write the curves of a range of the tile's events. Its event 0 is the track's `base`."""
    first, stop = events
    relative_diversity(weights, tile, history, stop)
    for event in range(first, stop):
        track.diversity[(base + event) & mask] = diversity_of(tile, event)
    for attribute in range(track.by_attribute.shape[1]):
        attribute_diversity(tile, history, stop, attribute)
        for event in range(first, stop):
            slot = (base + event) & mask
            track.by_attribute[slot, attribute] = diversity_of(tile, event)
            track.moved[slot, attribute] = not tile.alike[0, attribute, event] > _SAME


def what_moved(
    before: Floats, at: Floats, differs: Flags, weights: Doubles, paused: Flags | bool
) -> Flags:
    """Of the attributes that differ from the last item's, those whose diversity rose most."""
    level = np.where(np.isnan(at) | ~differs, 0, at)
    rise = np.where(np.isnan(before), level, level - before)
    # A change that only the look-ahead shows has no rise: then name what differs most.
    evidence = np.where(rise.max(axis=-1, keepdims=True) > 0, rise, level)
    evidence *= evidence >= _NOTICEABLE * np.asarray(paused)[..., None]
    parts = evidence * weights
    evidence *= parts >= _NEGLIGIBLE * parts.max(axis=-1, keepdims=True)
    flags: Flags = (evidence > 0) & (evidence >= _MOVED * evidence.max(axis=-1, keepdims=True))
    return flags
