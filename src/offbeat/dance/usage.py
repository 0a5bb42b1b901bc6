"""What the log itself says about items: which go together, and which open or close a session."""

from typing import NamedTuple

import numpy as np

from offbeat.cooccurrence import Significance, significant_cooccurrences
from offbeat.dance.out_of_fold import CLOSES, LAGS, OPENS, OutOfFold
from offbeat.dance.sequences import Sequences
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.kernels.grouping import group, offsets_of, row_of_each
from offbeat.kernels.types import Codes, Flags, Floats
from offbeat.parallel import run_all
from offbeat.similarity import Similarity

_SIGNIFICANCE = Significance("poisson", 50)
#: An item's weight in its own vector. Without it, two items that only meet each other are unlike.
_OWN_WEIGHT = 0.5
_FOLDS, _BLOCKS = 5, 40
#: The most items in a usage context: in a session, and in a stretch of a log without sessions.
_SESSION, _STRETCH = 100, 20
#: An item's rate of opening sessions is pulled to the log's, as if by this many more events.
_PRIOR_EVENTS = 15


class UsageFeatures(NamedTuple):
    vectors: Links | None
    #: Items × (`OPENS`, `CLOSES`): the log of an item's rate over the whole log's rate.
    edges: Floats
    out_of_fold: OutOfFold

    @classmethod
    def none(cls) -> UsageFeatures:
        return cls(None, np.zeros((0, LAGS), np.float32), OutOfFold.none())

    @classmethod
    def learn(cls, log: Sequences, starts: Flags | None, items: int, lags: int) -> UsageFeatures:
        """From a log and its session starts. Events are held out against `lags` earlier ones."""
        position, size = log.positions(), len(log.item)
        opens = position == 0 if starts is None else starts | (position == 0)
        within = np.arange(size) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
        cuts = within % (_STRETCH if starts is None else _SESSION) == 0
        context = np.cumsum(cuts) - 1
        # Folds are cut without regard to sessions, or a change of fold would leak a session's end.
        fold = np.arange(size) * min(_BLOCKS, max(_FOLDS, size // 200)) // size % _FOLDS
        values = np.full((size, LAGS + lags), np.nan, np.float32)

        def learn_without(left_out: int) -> tuple[Links, Floats]:
            seen, unseen = fold != left_out, np.flatnonzero(fold == left_out)
            lengths = np.bincount(context[seen], minlength=1)
            vectors = _vectors(Histories(offsets_of(lengths[lengths > 0]), log.item[seen]), items)
            edges = np.empty((items, LAGS), np.float32)
            edges[:, OPENS] = _log_rate(log.item[seen], opens[seen], items)
            edges[:, CLOSES] = _log_rate(log.item[seen], np.roll(opens, -1)[seen], items)
            if len(unseen):
                similarity = Similarity.of(vectors=vectors)
                values[unseen, :LAGS] = edges[log.item[unseen]]
                for lag in range(1, lags + 1):
                    at = unseen[position[unseen] >= lag]
                    values[at, LAGS + lag - 1] = similarity.pairs(log.item[at], log.item[at - lag])
            return vectors, edges

        # The extra fold holds no event, so leaving it out gives the fit on the whole log.
        learned = run_all(learn_without, range(_FOLDS + 1), "Learning usage similarity")
        return cls(*learned[-1], OutOfFold.of(log.offsets, log.item, values))


def _vectors(contexts: Histories, items: int) -> Links:
    profiles = contexts.profiles(Scale.of(None))
    others = significant_cooccurrences(profiles, items, _SIGNIFICANCE).normalized()
    own = np.unique(contexts.item)
    offsets, order = group(np.append(row_of_each(others.offsets), own), items)
    weight = np.append(others.weight, np.full(len(own), _OWN_WEIGHT, np.float32))
    return Links(offsets, np.append(others.item, own)[order], weight[order]).normalized()


def _log_rate(item: Codes, flags: Flags, items: int) -> Floats:
    usual = (flags.sum() + 1) / (len(flags) + 1)
    flagged, events = np.bincount(item, flags, items), np.bincount(item, minlength=items)
    rate: Floats = np.log((flagged / usual + _PRIOR_EVENTS) / (events + _PRIOR_EVENTS))
    return rate
