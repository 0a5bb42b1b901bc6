"""The paper's rule: a change is a peak of relative diversity that rises steeply."""

import math

from offbeat.dance.out_of_fold import OutOfFold, find
from offbeat.dance.relative_diversity import Tile, compare
from offbeat.dance.track import Track, record
from offbeat.kernels.compile import kernel, kernel_step, signed
from offbeat.kernels.types import Floats, Longs
from offbeat.similarity.equations import Packed


@kernel
def score_peaks(
    packed: Packed,
    out_of_fold: OutOfFold,
    track: Track,
    tile: Tile,
    spread: Floats,
    offsets: Longs,
    resume: int,
    mask: int,
    by_slot: bool,
    ended: bool,
) -> None:
    """Follow each sequence from the position `resume` on. A score needs the next item too.

    With `by_slot`, `packed` has a row for each entry of `track`, not for each item, then a blank.
    With `ended`, a sequence's last item is scored without a next one.
    """
    history, room, blank = len(tile.alike), len(tile.held), len(packed.numbers) - 1
    for sequence in range(len(offsets) - 1):
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for first in range(resume, length, room):
            size = min(room, length - first)
            lags = min(history, first + size - 1)
            for place in range(lags + size):
                position = first - lags + place
                slot = (start + max(position, 0)) & mask
                row = slot if by_slot else min(track.item[slot], blank)
                tile.rows[place] = blank if position < 0 else row
            for event in range(size):
                tile.position[event] = first + event
            held = tile.held[:size]
            find(out_of_fold, track.item, start + first, mask, tile.position, tile.bits, held)
            compare(packed, out_of_fold, tile, spread, lags, size)
            record(packed.weights, tile, lags, (signed(0), size), start + first, mask, track)
        for candidate in range(max(resume - 1, 1), length - 1 + ended):
            at = start + candidate
            rise = _peak_rise(track.diversity, at, candidate, length - 1, history, mask)
            track.score[at & mask] = track.strength[at & mask] = rise


@kernel_step
def _peak_rise(
    diversity: Floats, at: int, candidate: int, last: int, history: int, mask: int
) -> float:
    """The rise to a local maximum, else 0."""
    here = diversity[at & mask]
    if candidate < last and here < diversity[(at + 1) & mask]:
        return 0.0
    # The rise is from the last known value, but never from the first item's 0.
    for back in range(1, min(history + 1, candidate)):
        before = diversity[(at - back) & mask]
        if not math.isnan(before):
            return float(here - before) if here > before else 0.0
    return 0.0
