"""Choosing a history's candidates: where its links lead, the best-sellers, and its own items."""

import threading
from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned, unsigned_code
from offbeat.kernels.simd import add_scaled, prefetch
from offbeat.kernels.top_k import item_of, key_buffer, top_k
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.models.base import Candidates
from offbeat.models.blend.recency import (
    COUNT,
    COUNT_FAST,
    COUNT_SLOW,
    FAST,
    LAST,
    SLOW,
    WHOLE,
    Recency,
)
from offbeat.models.blend.statistics import Statistics

#: What is summed for each item reached. The first four lanes take the profile links, weighted as
#: the first four of `Recency.weights`; the next three the follow links, weighted as the last three.
_LANES, _FOLLOWS, _KIN = 8, 4, 7
#: An event that weighs less than this share of the latest is not worth following.
_FAINTEST = 0.05
_Links = tuple[Longs, Codes, Floats]


class Shortlists(NamedTuple):
    """Lists × depth, in no particular order. `item` is -1 where a list has run out."""

    item: Codes
    #: The entry of the profiles that holds the item, or -1.
    entry: Codes
    #: Lists × 8 × depth: the seven sums of links, each over its typical size, and the retrieval
    #: score before boosts.
    sums: Floats


class Retrieval:
    """Safe to share between threads."""

    def __init__(self, statistics: Statistics, links: Links) -> None:
        """`links` are the ridge weights, with a row for each item of a history."""
        self.links, self.follows = (
            _over_typical(each, statistics) for each in (links, statistics.follows)
        )
        self._fixed = self.links[:], self.follows[:], statistics.kin[:], statistics.prior
        best_first = np.argsort(-statistics.prior[:, 0], kind="stable").astype(np.int32)
        self._best_sellers = best_first[: np.count_nonzero(statistics.prior[:, 0])]
        self._local = threading.local()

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
            self._local.scratch = (
                np.zeros(slots, np.int32),
                np.zeros(slots, np.int32),
                np.zeros((slots, _LANES), np.float32),
                np.zeros((3, slots), np.float32),
            )
        item, entry = np.empty((2, profiles.rows, depth), np.int32)
        sums = np.zeros((profiles.rows, _LANES, depth), np.float32)
        own = profiles.offsets, profiles.item, recency.weights, recency.uses
        filters = *candidates.allowed, *candidates.denied, candidates.repeats
        _retrieve(
            *self._fixed,
            self._best_sellers,
            own,
            filters,
            boost,
            self._local.scratch,
            item,
            entry,
            sums,
        )
        return Shortlists(item, entry, sums)


def _over_typical(links: Links, statistics: Statistics) -> Links:
    """Scaled so that a typical link weighs 4, however large the log."""
    weight = links.weight * np.repeat(np.exp(statistics.counts[:, 0]), np.diff(links.offsets))
    typical = (weight * links.weight).sum(dtype=np.float64) / max(
        weight.sum(dtype=np.float64), 1e-30
    )
    return links._replace(weight=links.weight * np.float32(4 / (typical or 1)))


@kernel
def _retrieve(
    links: _Links,
    follows: _Links,
    kin: _Links,
    prior: Floats,
    best_sellers: Codes,
    own: tuple[Longs, Codes, Floats, Floats],
    filters: tuple[Longs, Codes, Longs, Codes, bool],
    boost: Floats,
    scratch: tuple[Codes, Codes, Floats, Floats],
    item: Codes,
    entry: Codes,
    sums: Floats,
) -> None:
    """Each item that a history reaches gets the next free *slot*, from 1 on, and its own come first.

    So all later passes run over consecutive memory. `slot_of` and `lanes` come and leave as zeros.
    """
    offsets, owned, weights, uses = own
    allowed_offsets, allowed, denied_offsets, denied, repeats = filters
    slot_of, item_in, lanes, scores = scratch
    plain, by_follows, boosted = scores[0], scores[1], scores[2]
    depth, strength, keys = item.shape[1], np.zeros(4, np.float32), key_buffer(item.shape[1])
    for row in range(len(item)):
        first, last, slots, latest = offsets[row], offsets[row + 1], signed(1), np.float32(0)
        for at in range(first, last):
            slots = _reach(owned[at], slot_of, item_in, slots)
            latest = max(latest, weights[at, SLOW])
        others = slots
        for at in range(first, last):
            ahead = links[0][unsigned_code(owned[min(at + 3, last - 1)])]
            for line in range(0, 64, 16):
                prefetch(links[1], ahead + line), prefetch(links[2], ahead + line)
            if weights[at, WHOLE] > 0:
                for lane in range(4):
                    strength[lane] = weights[at, lane]
                slots = _spread(links, owned[at], strength, signed(0), scratch, slots)
            if weights[at, SLOW] > _FAINTEST * latest:
                strength[0], strength[1] = weights[at, SLOW], weights[at, FAST]
                strength[2], strength[3] = weights[at, LAST], 0
                slots = _spread(follows, owned[at], strength, signed(_FOLLOWS), scratch, slots)
            if weights[at, FAST] > _FAINTEST * latest:
                strength[0], strength[1], strength[2], strength[3] = 0, 0, 0, weights[at, FAST]
                slots = _spread(kin, owned[at], strength, signed(_FOLLOWS), scratch, slots)
        if len(allowed_offsets):
            for each in allowed[allowed_offsets[row] : allowed_offsets[row + 1]]:
                slots = _reach(each, slot_of, item_in, slots)
        wanted = depth + (denied_offsets[row + 1] - denied_offsets[row] if len(denied) else 0)
        for each in best_sellers[: 0 if len(allowed_offsets) else len(best_sellers)]:
            if not np.isnan(boost[unsigned_code(each)]):
                slots = _reach(each, slot_of, item_in, slots)
                wanted -= slot_of[unsigned_code(each)] >= others
                if not wanted:
                    break

        # The mean of the link scores, each over its highest; plus recent popularity and own use.
        by_links = by_followers = by_kin = by_use = np.float32(1e-9)
        for slot in range(unsigned(1), unsigned(slots)):
            plain[slot] = lanes[slot, WHOLE] + lanes[slot, SLOW] + lanes[slot, FAST]
            by_follows[slot] = lanes[slot, 4] + lanes[slot, 5] + lanes[slot, 6]
            if slot >= others:
                by_links, by_followers = (
                    _larger(by_links, plain[slot]),
                    _larger(by_followers, by_follows[slot]),
                )
                by_kin = _larger(by_kin, lanes[slot, _KIN])
        by_links, by_followers, by_kin = 1 / by_links, 1 / by_followers, np.float32(0.3) / by_kin
        for slot in range(unsigned(1), unsigned(slots)):
            each = unsigned_code(item_in[slot])
            score = (
                plain[slot] * by_links
                + by_follows[slot] * by_followers
                + lanes[slot, _KIN] * by_kin
            )
            plain[slot] = (score + prior[each, 0]) * prior[each, 1]
            boosted[slot] = plain[slot] * boost[each]
        for at in range(first, last):
            by_use = max(by_use, _use(uses, at))
        for at in range(first, last):
            slot = 1 + at - first
            plain[slot] = min(plain[slot], 3) + 3 * np.sqrt(_use(uses, at) / by_use) + 1e-6
            returns = repeats and weights[at, WHOLE] > 0
            boosted[slot] = plain[slot] * boost[owned[at]] if returns else np.nan
        if len(denied):
            for each in denied[denied_offsets[row] : denied_offsets[row + 1]]:
                boosted[slot_of[each]] = np.nan
        if len(allowed_offsets):
            for slot in range(slots):
                by_follows[slot], boosted[slot] = boosted[slot], np.nan
            for each in allowed[allowed_offsets[row] : allowed_offsets[row + 1]]:
                boosted[slot_of[each]] = by_follows[slot_of[each]]

        reached = slots if latest > 0 else 1  # a history that likes nothing has no candidates
        size = top_k(boosted[1:reached], item_in[1:reached], np.float32(1e-30), depth, keys)
        for place in range(depth):
            item[row, place] = entry[row, place] = -1
        for place in range(size):
            item[row, place] = item_of(keys[place])
            slot = slot_of[item_of(keys[place])]
            entry[row, place] = first + slot - 1 if slot < others else -1
            for lane in range(_KIN):
                sums[row, lane, place] = lanes[slot, lane]
            sums[row, _KIN, place] = plain[slot]
        for slot in range(unsigned(slots)):
            slot_of[unsigned_code(item_in[slot])] = 0
            for lane in range(_LANES):
                lanes[slot, lane] = 0


@kernel_step
def _reach(item: int, slot_of: Codes, item_in: Codes, slots: int) -> int:
    """Give an item the next slot, unless it has one. It has no branch, which would mispredict."""
    slot = slot_of[unsigned_code(item)]
    slot_of[unsigned_code(item)], item_in[unsigned(slots)] = slot + slots * (slot == 0), item
    return int(slots + (slot == 0))


@kernel_step
def _spread(
    links: _Links,
    source: int,
    strength: Floats,
    lane: int,
    scratch: tuple[Codes, Codes, Floats, Floats],
    slots: int,
) -> int:
    """Add `strength` × each of an item's links to four lanes of the link's target."""
    (offsets, target, weight), (slot_of, item_in, lanes, _) = links, scratch
    for link in range(unsigned(offsets[source]), unsigned(offsets[source + 1])):
        each = unsigned_code(target[link])
        known = slot_of[each]
        slot_of[each] = slot = known + slots * (known == 0)
        item_in[unsigned(slots)] = each
        slots += known == 0
        add_scaled(lanes, slot * _LANES + lane, strength, 0, weight[link], 4)
    return slots


@kernel_step
def _use(uses: Floats, at: int) -> np.float32:
    return uses[at, COUNT_SLOW] + uses[at, COUNT_FAST] + np.float32(0.05) * uses[at, COUNT]  # type: ignore[no-any-return]


@kernel_step
def _larger(first: np.float32, second: np.float32) -> np.float32:
    return first if first > second else second
