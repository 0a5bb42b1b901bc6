"""Stage 5: fill each short list with best-sellers."""

import threading
from functools import cached_property

import numpy as np

from offbeat.data.histories import hides
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import row_of_each
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs
from offbeat.models.base import Candidates
from offbeat.query.lists import FALLBACK, MODEL, REPEAT, Batch, Lists
from offbeat.stored.fitted import Fitted

_OWN, _TAKEN = 1, 2


class Filler:
    """Walks down one order of all items. Safe to share between threads."""

    def __init__(self, fitted: Fitted) -> None:
        self._common, self._fallback = fitted.scorer.common, fitted.fallback
        self._zeros = np.zeros(len(fitted.items), np.float32)
        self._everything = np.ones(len(fitted.items), np.bool_)
        self._local = threading.local()

    def __call__(
        self, lists: Lists, batch: Batch, candidates: Candidates, scored: bool = True
    ) -> Lists:
        """Fill `lists` in place. A model's `common` scores are shown, unless not `scored`."""
        last = lists.item[:, -1]
        if (last.item() if len(last) == 1 else last.min(initial=0)) < 0:
            common = self._common if scored and self._common is not None else self._zeros
            self._walk(lists, batch, candidates, common, False)
        return lists

    def by_common_score(self, batch: Batch, candidates: Candidates, n: int) -> Lists:
        """Stage 2 for a model with one score for everybody, whose lists are this same walk."""
        assert self._common is not None
        lists = Lists.unwritten(len(batch.rows), n)
        lists.item[:], lists.score[:], lists.source[:] = -1, 0, FALLBACK
        self._walk(lists, batch, candidates, self._common, True)
        return lists

    def _walk(
        self, lists: Lists, batch: Batch, candidates: Candidates, scores: Floats, as_model: bool
    ) -> None:
        passing, allowed, denied, repeats, *_ = candidates
        order = self._order
        if len(allowed.offsets):
            order = allowed.item[
                np.lexsort((self._place[allowed.item], row_of_each(allowed.offsets)))
            ]
        elif passing is not None and len(batch.rows) > 1:
            order = order[passing[order]]
        if not hasattr(self._local, "marks"):
            self._local.marks = np.zeros(len(scores), np.uint8)
        profiles = batch.profiles
        own = profiles.offsets, profiles.item, profiles.role, batch.rows, repeats
        filters = self._everything if passing is None else passing, allowed.offsets, *denied
        _fill(order, scores, as_model, own, filters, self._local.marks, lists[:])

    @cached_property
    def _order(self) -> Codes:
        scores = self._fallback if self._common is None else self._common
        return np.argsort(-scores, kind="stable").astype(np.int32)

    @cached_property
    def _place(self) -> Longs:
        return np.argsort(self._order)


@kernel
def _fill(
    order: Codes,
    scores: Floats,
    as_model: bool,
    own: tuple[Longs, Codes, Bytes, Codes, bool],
    filters: tuple[Flags, Longs, Longs, Codes],
    marks: Bytes,
    out: tuple[Codes, Floats, Bytes],
) -> None:
    """Append items of `order` to each short list. With allowed sets, each has its own stretch.

    `marks` comes and is left as zeros.
    """
    offsets, owned, role, rows, repeats = own
    passing, allowed_offsets, denied_offsets, denied = filters
    item, score, source = out
    for at in range(len(item)):
        first, last = (offsets[rows[at]], offsets[rows[at] + 1]) if rows[at] >= 0 else (0, 0)
        if item[at, -1] >= 0 or (as_model and first == last):
            continue
        barred = denied[denied_offsets[at] : denied_offsets[at + 1]] if len(denied) else denied
        for entry in range(first, last):
            marks[owned[entry]] = _TAKEN if hides(role[entry], repeats) else _OWN
        for each in barred:
            marks[each] = _TAKEN
        size = 0
        while item[at, size] >= 0:
            marks[item[at, size]], size = _TAKEN, size + 1
        stretch = (
            order[allowed_offsets[at] : allowed_offsets[at + 1]] if len(allowed_offsets) else order
        )
        for each in stretch:
            if passing[each] and marks[each] != _TAKEN:
                item[at, size], score[at, size] = each, scores[each]
                source[at, size] = (REPEAT if marks[each] else MODEL) if as_model else FALLBACK
                size += 1
                if size == item.shape[1]:
                    break
        for marked in owned[first:last], barred, item[at, :size]:
            for each in marked:
                marks[each] = 0
