"""The kernel that turns scores into a full list of unseen, permitted items."""

import numpy as np

from offbeat.arrays import (
    Bytes,
    Codes,
    Floats,
    Longs,
    kernel,
    kernel_step,
    signed,
    unsigned,
    unsigned_code,
)
from offbeat.data.best import item_of, keep_best, pack, score_of, sort_best
from offbeat.recommender.spreading import clear, score_profile

#: Where an entry of a list came from: the model's score, the best-sellers, the user's own history,
#: or the neighbours borrowed by an item that has no events yet.
SOURCES = ("model", "fallback", "repeat", "new")
MODEL, FALLBACK, REPEAT, NEW = range(len(SOURCES))

_OWN, _BARRED = 1, 2


@kernel_step
def _boosted(score: np.float32, boost: np.float32, sparse: bool) -> np.float32:
    return score * boost if sparse else score + boost


@kernel_step
def _add_habits(
    scores: Floats, touched: Codes, count: int, item: Codes, habit: Floats, repeat_weight: float
) -> None:
    """The most used item gains `repeat_weight` times the best score; the others in proportion."""
    best, most = 0.0, 1e-30
    for at in range(count if count >= 0 else len(scores)):
        score = scores[touched[at] if count >= 0 else at]
        best = score if score > best else best
    for used in habit:
        most = max(most, used)
    gain = repeat_weight * (best if best > 0 else 1.0) / most
    for at in range(len(item)):
        scores[item[at]] = (scores[item[at]] if scores[item[at]] > 0 else 0) + gain * habit[at]


@kernel
def _take_best(
    scores: Floats,
    touched: Codes,
    count: int,
    boost: Floats,
    sparse: bool,
    plain: Floats,
    keys: Longs,
    ordered: Longs,
) -> int:
    """Choose by boosted score, and fill `ordered` in order of plain score. Return how many."""
    n, size, places = len(ordered), signed(0), count if count >= 0 else len(scores)
    floor = np.float32(1e-30 if sparse else -3e38)
    for start in range(0, places, 32):
        stop = min(start + 32, places)
        if count < 0:  # most stretches hold no contender, which one vector test shows
            contenders = np.int32(0)
            for at in range(unsigned(start), unsigned(stop)):
                contenders |= np.int32(_boosted(scores[at], boost[at], sparse) >= floor)
            if not contenders:
                continue
        for at in range(start, stop):
            item = unsigned_code(touched[at] if count >= 0 else at)
            boosted = _boosted(scores[item], boost[item], sparse)
            if boosted >= floor:
                keys[size], plain[item] = pack(boosted, signed(item)), scores[item]
                scores[item] = 0  # `touched` may list an item again
                size += 1
                if size == len(keys):
                    floor, size = score_of(keep_best(keys, size, n)), n
    if size > n:
        keep_best(keys, size, n)
        size = n
    for at in range(size):
        keys[at] = pack(plain[item_of(keys[at])], item_of(keys[at]))
    sort_best(keys, size, ordered)
    return size


@kernel
def rank_rows(
    starts: Longs,
    target: Codes,
    link: Floats,
    second_starts: Longs,
    second_target: Codes,
    second_link: Floats,
    given: Floats,
    offsets: Longs,
    owned: Codes,
    weight: Floats,
    habit: Floats,
    rows: Codes,
    repeat_weight: float,
    boost: Floats,
    fill: Codes,
    common: Floats,
    source_of: Bytes,
    sums: Floats,
    touched: Codes,
    marks: Bytes,
    item: Codes,
    score: Floats,
    source: Bytes,
) -> None:
    n, sparse = item.shape[1], len(given) == 0
    keys, ordered = np.empty(2 * n + 8, np.int64), np.empty(n, np.int64)
    for out in range(len(rows)):
        first, last = (offsets[rows[out]], offsets[rows[out] + 1]) if rows[out] >= 0 else (0, 0)
        own, strength, size = owned[first:last], weight[first:last], signed(0)
        for at in range(len(own)):
            marks[own[at]] = _OWN if repeat_weight >= 0 and strength[at] > 0 else _BARRED
        if len(own) and (len(starts) or not sparse):
            scores, count = sums[0] if sparse else given[out], signed(-1)
            if sparse:
                hops = starts, target, link, second_starts, second_target, second_link
                count = score_profile(*hops, own, strength, sums, touched)
            if repeat_weight > 0:
                _add_habits(scores, touched[0], count, own, habit[first:last], repeat_weight)
                count = count + len(own) if 0 <= count < len(scores) - len(own) else -1
                for at in range(len(own) if count >= 0 else 0):
                    touched[0, count - 1 - at] = own[at]
            for seen in own:
                if marks[seen] == _BARRED:
                    scores[seen] = 0 if sparse else np.nan
            size = _take_best(scores, touched[0], count, boost, sparse, sums[2], keys, ordered)
            clear(scores, touched[0], count)
        for at in range(size):
            chosen = item_of(ordered[at])
            item[out, at], score[out, at] = chosen, score_of(ordered[at])
            source[out, at] = REPEAT if marks[chosen] == _OWN else source_of[chosen]
            marks[chosen] = _BARRED
        for chosen in fill:
            if size == n:
                break
            if marks[chosen] != _BARRED:
                item[out, size], score[out, size] = chosen, common[chosen] if len(common) else 0
                source[out, size] = MODEL if len(common) and len(own) else FALLBACK
                size += 1
        for at in range(n):
            if at < size:
                marks[item[out, at]] = 0
            else:
                item[out, at], score[out, at], source[out, at] = -1, 0, FALLBACK
        for seen in own:
            marks[seen] = 0
