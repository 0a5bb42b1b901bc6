"""Choosing a history's candidates: where its links lead, the best-sellers, and its own items."""

import threading
from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Profiles, hides
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned, unsigned_code
from offbeat.kernels.simd import add_scaled, prefetch
from offbeat.kernels.top_k import item_of, key_buffer, top_k
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs
from offbeat.models.base import Candidates
from offbeat.models.blend.recency import (
    COUNT,
    COUNT_FAST,
    COUNT_SLOW,
    FAINTEST,
    FAST,
    SLOW,
    WHOLE,
    Recency,
)
from offbeat.models.blend.statistics import Statistics

#: Each item that a history reaches has eight sums. Lanes 0 to 3 take the profile links, weighted by
#: the first four of `Recency.weights`; 4 to 6 the follow links, by the last three; 7 the `kin`.
_LANES, FOLLOWS, _KIN = 8, 4, 7
#: In `Shortlists.sums`, the retrieval score takes the place of the last.
SCORE = _KIN
#: About how many items one item's links reach.
_USUAL_REACH = 200
#: The most that links count for an item of the history, beside its use, which counts up to 1.
_MOST_FOR_OWN = 3
#: A long history follows only the heaviest links of each item: about so many in all.
_MOST_LINKS, _FEWEST_EACH = 16_000, 12
_LEAST = np.float32(1e-30)

_Links = tuple[Longs, Codes, Floats]
#: Offsets, items and roles of the profiles, then `Recency.weights` and `.uses`.
_Own = tuple[Longs, Codes, Bytes, Floats, Floats]
#: The offsets and items of the allowed sets, the same of the denied, and the rest of `Candidates`.
_Filters = tuple[Longs, Codes, Longs, Codes, bool, Flags, bool]


class Shortlists(NamedTuple):
    """Lists × depth, in no particular order. `item` is -1 where a list has run out."""

    item: Codes
    #: The entry of the profiles that holds the item, or -1.
    entry: Codes
    #: Lists × 8 × depth: lanes 0 to 6, and the retrieval score before boosts.
    sums: Floats


class Retrieval:
    """Safe to share between threads."""

    def __init__(self, statistics: Statistics, links: Links) -> None:
        """`links` stand in for `statistics.links`."""
        popularity, self._local = statistics.prior[:, 0], threading.local()
        order = np.argsort(-popularity, kind="stable")[: np.count_nonzero(popularity)]
        self._links = (links[:], statistics.follows[:], statistics.kin[:])
        self._priors = statistics.prior, order.astype(np.int32)

    def __call__(
        self,
        profiles: Profiles,
        recency: Recency,
        candidates: Candidates,
        boost: Floats,
        depth: int,
    ) -> Shortlists:
        """`boost` multiplies each item's retrieval score, and NaN bars the item."""
        if not hasattr(self._local, "scratch"):
            slots = len(boost) + 2
            maps = np.zeros((5, slots), np.int32)
            maps[2], maps[3] = np.arange(1, slots + 1), np.arange(-1, slots - 1)
            self._local.scratch = (
                maps,
                np.zeros((slots, _LANES), np.float32),
                np.zeros((3, slots), np.float32),
            )
        item, entry = np.empty((2, profiles.rows, depth), np.int32)
        sums = np.zeros((profiles.rows, _LANES, depth), np.float32)
        own = profiles.offsets, profiles.item, profiles.role, recency.weights, recency.uses
        filters = *candidates.allowed, *candidates.denied, *candidates[3:]
        scratch = self._local.scratch
        _retrieve(self._links, *self._priors, own, filters, boost, scratch, item, entry, sums)
        return Shortlists(item, entry, sums)


@kernel
def _retrieve(
    links: tuple[_Links, _Links, _Links],
    prior: Floats,
    best_sellers: Codes,
    own: _Own,
    filters: _Filters,
    boost: Floats,
    scratch: tuple[Codes, Floats, Floats],
    item: Codes,
    entry: Codes,
    sums: Floats,
) -> None:
    """Each item that a history reaches gets a *slot*, from 1 on; later passes skip the rest.

    `maps` has five rows: the slot of each item and the item in each slot, filled as items are
    reached; the same with a fixed slot for every item, which is quicker for a history that will
    reach most of them; and for each slot, 1 + the profile's entry that holds its item. The first
    and the last come and leave as zeros, as `lanes` does.
    """
    (offsets, owned, role, _, uses), (maps, lanes, scores) = own, scratch
    allowed_offsets, allowed, denied_offsets, denied, repeats, promoted, wants_new = filters
    entry_in, plain, spare, boosted = maps[4], scores[0], scores[1], scores[2]
    depth, keys = item.shape[1], key_buffer(item.shape[1])
    for row in range(len(item)):
        first, last = offsets[row], offsets[row + 1]
        fixed = (last - first) * _USUAL_REACH > len(boost)
        slot_of, item_in = maps[2 * fixed], maps[2 * fixed + 1]
        slots = _follow_links(links, own, first, last, slot_of, item_in, lanes, fixed)
        likes = slots > 0
        slots = len(boost) + 1 if fixed else max(slots, 1)
        for at in range(first, last):
            slots = _reach(owned[at], slot_of, item_in, slots)
            entry_in[slot_of[owned[at]]] = at + 1
        permitted = (
            allowed[allowed_offsets[row] : allowed_offsets[row + 1]]
            if len(allowed_offsets)
            else best_sellers
        )
        barred = denied[denied_offsets[row] : denied_offsets[row + 1]] if len(denied) else denied
        wanted = len(permitted) if len(allowed_offsets) else depth + len(barred) + last - first
        for each in permitted[: 0 if fixed else len(permitted)]:
            if not np.isnan(boost[unsigned_code(each)]):
                slots, wanted = _reach(each, slot_of, item_in, slots), wanted - 1
                if not wanted:
                    break

        _mix(lanes, slots, item_in, entry_in, prior, boost, scores)
        most_used = np.float32(1e-9)
        for at in range(first, last):
            most_used = max(most_used, _use(uses, at))
        for at in range(first, last):
            slot, boosted[slot_of[owned[at]]] = slot_of[owned[at]], np.nan
            if not hides(role[at], repeats):
                use = np.sqrt(_use(uses, at) / most_used)
                plain[slot] = min(plain[slot], _MOST_FOR_OWN) + use + 1e-6
                boosted[slot] = plain[slot] * boost[owned[at]]
        for each in barred:
            boosted[slot_of[each]] = np.nan
        if len(allowed_offsets):
            for slot in range(slots):
                spare[slot], boosted[slot] = boosted[slot], np.nan
            for each in permitted:
                boosted[slot_of[each]] = spare[slot_of[each]]

        reached = slots if likes else 1
        # The best half by plain score are sure of a place, so that boosts cannot crowd them out.
        for slot in range(reached):
            spare[slot] = plain[slot] + np.float32(0) * boosted[slot]  # NaN where barred
        for place in range(top_k(spare[1:reached], item_in[1:reached], _LEAST, depth // 2, keys)):
            boosted[slot_of[item_of(keys[place])]] = np.inf
        for for_new in (False, True):  # So is an eighth for each thing that rules will ask for.
            if wants_new if for_new else len(promoted) > 0:
                for slot in range(1, reached):
                    due = entry_in[slot] == 0 if for_new else promoted[item_in[slot]]
                    spare[slot] = boosted[slot] if due else np.nan
                sure = top_k(spare[1:reached], item_in[1:reached], _LEAST, depth // 8, keys)
                for place in range(sure):
                    boosted[slot_of[item_of(keys[place])]] = np.inf
        size = top_k(boosted[1:reached], item_in[1:reached], _LEAST, depth, keys)
        for place in range(depth):
            item[row, place] = entry[row, place] = -1
        for place in range(size):
            slot = unsigned_code(slot_of[item_of(keys[place])])
            item[row, place], entry[row, place] = item_of(keys[place]), entry_in[slot] - 1
            for lane in range(SCORE):
                sums[row, lane, place] = lanes[slot, lane]
            sums[row, SCORE, place] = plain[slot]
        for at in range(first, last):
            entry_in[slot_of[owned[at]]] = 0
        for slot in range(1, 0 if fixed else slots):
            slot_of[unsigned_code(item_in[slot])] = 0
        for slot in range(slots):
            for lane in range(_LANES):
                lanes[slot, lane] = 0


@kernel
def _follow_links(
    links: tuple[_Links, _Links, _Links],
    own: _Own,
    first: int,
    last: int,
    slot_of: Codes,
    item_in: Codes,
    lanes: Floats,
    fixed: bool,
) -> int:
    """Sum the links of the entries from `first` to `last`. Return the next free slot, or 0 if the
    history likes nothing."""
    _, owned, _, weights, _ = own
    slots, latest, strength = signed(1), np.float32(0), np.zeros(4, np.float32)
    for at in range(first, last):
        latest = max(latest, weights[at, SLOW])
    for kind in range(3):
        offsets, target, weight = links[kind]
        column, lane = (WHOLE, SLOW, FAST)[kind], FOLLOWS if kind else 0
        least = FAINTEST * latest if kind else 0
        most = len(target) if kind else max(_MOST_LINKS // max(last - first, 1), _FEWEST_EACH)
        for at in range(first, last if len(target) else first):
            if weights[at, column] <= least:
                continue
            ahead = offsets[unsigned_code(owned[min(at + 2, last - 1)])]
            for line in range(0, 64, 16):
                prefetch(target, ahead + line), prefetch(weight, ahead + line)
            for place in range(4):
                strength[place] = weights[at, place] if kind == 0 else 0
            for place in range(3 if kind == 1 else 0):
                strength[place] = weights[at, SLOW + place]
            strength[3] += weights[at, FAST] * (kind == 2)
            start = offsets[unsigned_code(owned[at])]
            span = range(unsigned(start), unsigned(min(offsets[owned[at] + 1], start + most)))
            if fixed:
                for link in span:
                    add_scaled(
                        lanes, (target[link] + 1) * _LANES + lane, strength, 0, weight[link], 4
                    )
            else:
                for link in span:
                    slots = _reach(target[link], slot_of, item_in, slots)
                    slot = slot_of[unsigned_code(target[link])]
                    add_scaled(lanes, slot * _LANES + lane, strength, 0, weight[link], 4)
    return slots if latest > 0 else 0


@kernel
def _mix(
    lanes: Floats,
    slots: int,
    item_in: Codes,
    entry_in: Codes,
    prior: Floats,
    boost: Floats,
    scores: Floats,
) -> None:
    """Each slot's retrieval score, plain in `scores[0]` and boosted in `scores[2]`.

    Each kind of link counts relative to its highest sum, the history's own items aside.
    """
    by_links = by_follows = by_kin = np.float32(1e-9)
    for slot in range(unsigned(1), unsigned(slots)):
        linked = lanes[slot, WHOLE] + lanes[slot, SLOW] + lanes[slot, FAST]
        follows = lanes[slot, FOLLOWS] + lanes[slot, FOLLOWS + 1] + lanes[slot, FOLLOWS + 2]
        scores[0, slot], scores[1, slot], kin = linked, follows, lanes[slot, _KIN]
        if (linked > by_links or follows > by_follows or kin > by_kin) and not entry_in[slot]:
            by_links, by_follows = max(by_links, linked), max(by_follows, follows)
            by_kin = max(by_kin, kin)
    by_links, by_follows = np.float32(1) / by_links, np.float32(1) / by_follows
    by_kin = np.float32(0.3) / by_kin
    for slot in range(unsigned(1), unsigned(slots)):
        each = unsigned_code(item_in[slot])
        score = (
            scores[0, slot] * by_links + scores[1, slot] * by_follows + lanes[slot, _KIN] * by_kin
        )
        scores[0, slot] = score = (score + prior[each, 0]) * prior[each, 1]
        scores[2, slot] = score * boost[each]


@kernel_step
def _reach(item: int, slot_of: Codes, item_in: Codes, slots: int) -> int:
    """Give an item the next slot, unless it has one. A branch here would often mispredict."""
    slot = slot_of[unsigned_code(item)]
    slot_of[unsigned_code(item)], item_in[unsigned(slots)] = slot + slots * (slot == 0), item
    return int(slots + (slot == 0))


@kernel_step
def _use(uses: Floats, at: int) -> np.float32:
    use: np.float32 = (
        uses[at, COUNT_SLOW] + uses[at, COUNT_FAST] + np.float32(0.05) * uses[at, COUNT]
    )
    return use
