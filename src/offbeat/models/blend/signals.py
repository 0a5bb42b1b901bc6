"""The blend's signals. To add one, write a function and give it a line in a table below.

A signal gives lists × columns × candidates, or lists × columns × 1 if it describes the list as a
whole. It gives None for a log that cannot have it. Its value for a candidate must not depend on
the other candidates, nor its scale on the size of the log.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.kernels.types import Floats
from offbeat.models.blend import comparisons
from offbeat.models.blend.recency import (
    BY_TYPE,
    COUNT_DAYS,
    COUNT_FAST,
    COUNT_WEEKS,
    COUNTS_BY_TYPE,
    EVENTS_SINCE,
    FAST,
    LAST,
    SILENCE,
    SLOW,
    TIME_SINCE,
    WHOLE,
    Recency,
)
from offbeat.models.blend.retrieval import FOLLOWS, SCORE, Shortlists
from offbeat.models.blend.statistics import Statistics
from offbeat.models.vectors import summed

LEAST_SCORE = np.float32(1e-3)


class Evidence(NamedTuple):
    """What a signal may look at."""

    statistics: Statistics
    profiles: Profiles
    recency: Recency
    shortlists: Shortlists


Signal = Callable[[Evidence], Floats | None]


def profile_links(evidence: Evidence) -> Floats:
    """The ridge weights from the history: whole, by rarity and, if it has an order, decayed."""
    return _log1p(evidence.shortlists.sums[:, : FOLLOWS if evidence.statistics.ordered else SLOW])


def follow_links(evidence: Evidence) -> Floats | None:
    """How often the candidate follows the history's items: decayed, and the last alone."""
    if not evidence.statistics.ordered:
        return None
    return _log1p(evidence.shortlists.sums[:, FOLLOWS:SCORE])


def retrieval_score(evidence: Evidence) -> Floats:
    """The fixed mix by which candidates are chosen. A small log needs such a head start."""
    score: Floats = np.log(evidence.shortlists.sums[:, SCORE:] + LEAST_SCORE)
    return score


def usage_similarity(evidence: Evidence) -> Floats:
    """UC-BCF's equation 4, summed over the history."""
    statistics = evidence.statistics
    column = SLOW if statistics.ordered else WHOLE
    return _log1p(comparisons.shared_entries(evidence, statistics.vectors, None, (column,), 10))


def factors(evidence: Evidence) -> Floats:
    """The cosine with the history in a factorisation of the profile links."""
    statistics = evidence.statistics
    columns = (WHOLE, FAST, SLOW, LAST)[: 4 if statistics.next_item else 1 + statistics.ordered]
    return comparisons.cosines(evidence, statistics.factors, columns)


def follow_factors(evidence: Evidence) -> Floats | None:
    """The same for the follow links."""
    if not evidence.statistics.ordered:
        return None
    columns = (SLOW, FAST, WHOLE, LAST)[: 4 if evidence.statistics.next_item else 2]
    return comparisons.cosines(evidence, evidence.statistics.follow_factors, columns)


def follow_similarity(evidence: Evidence) -> Floats | None:
    """For the next item, UC-BCF's similarity by what follows: to the latest items, and the last."""
    if not evidence.statistics.next_item:
        return None
    vectors = evidence.statistics.follow_vectors
    return _log1p(comparisons.shared_entries(evidence, vectors, None, (SLOW, LAST), 10))


def popularity(evidence: Evidence) -> Floats:
    """Log popularity, how often the item is used again and, with ratings, how much it is liked."""
    return evidence.statistics.counts.take(evidence.shortlists.item, 0).transpose(0, 2, 1)


def trend(evidence: Evidence) -> Floats | None:
    """Log popularity at three half-lives, by first uses, all uses and targets; and its age."""
    if not evidence.statistics.period:
        return None
    return evidence.statistics.trends.take(evidence.shortlists.item, 0).transpose(0, 2, 1)


def own_use(evidence: Evidence) -> Floats | None:
    """Whether, how often and how lately the history used the candidate itself."""
    statistics = evidence.statistics
    if not statistics.own_items_return:
        return None
    uses = evidence.recency.uses
    columns = [
        np.ones(len(uses), np.float32),
        *_log1p(uses.T[: COUNT_FAST + 1 if statistics.ordered else 1]),
    ]
    if statistics.ordered:
        columns += [_log1p(uses[:, EVENTS_SINCE]), uses[:, EVENTS_SINCE] == 0]
    if statistics.period:
        columns += [
            *_log1p(uses.T[COUNT_DAYS : COUNT_WEEKS + 1]),
            np.log(uses[:, TIME_SINCE] + 0.003),
        ]
    return _of_own_items(evidence, columns)


def own_use_by_type(evidence: Evidence) -> Floats | None:
    """How often the history viewed, carted or skipped the candidate itself: in all, and lately."""
    statistics = evidence.statistics
    if not len(types := statistics.returning_types):
        return None
    columns = COUNTS_BY_TYPE + 3 * types[:, None] + np.arange(3 if statistics.ordered else 1)
    return _of_own_items(evidence, _log1p(evidence.recency.uses.T[columns.ravel()]))


def links_by_type(evidence: Evidence) -> Floats | None:
    """The profile links from the history's events of each type, apart."""
    statistics = evidence.statistics
    if not (columns := tuple(range(BY_TYPE, evidence.recency.weights.shape[1]))):
        return None
    own, links = statistics.identity, statistics.links
    return _log1p(comparisons.shared_entries(evidence, own, None, columns, 1, links))


def type_shares(evidence: Evidence) -> Floats | None:
    """How unusually often the candidate gets each type: its conversions, its skips."""
    if not len(evidence.statistics.type_roles):
        return None
    return evidence.statistics.type_shares.take(evidence.shortlists.item, 0).transpose(0, 2, 1)


def attributes(evidence: Evidence) -> Floats | None:
    """For each attribute, how much of the history shares the candidate's: overall and lately."""
    statistics = evidence.statistics
    if not len(statistics.attribute):
        return None
    columns = (WHOLE, FAST, LAST) if statistics.ordered else (WHOLE,)
    shared = comparisons.shared_entries(
        evidence, statistics.terms, statistics.attribute, columns, 10
    )
    return _log1p(shared)


def diversity(evidence: Evidence) -> Floats | None:
    """DANCE's equation 2 for the candidate, for the last event and for the one before."""
    if not evidence.statistics.ordered:
        return None
    return comparisons.diversities(evidence, evidence.statistics.follow_factors)


def user(evidence: Evidence) -> Floats:
    """The history's length, mean popularity, share of repeats, and the time since it ended."""
    return evidence.recency.users[:, : SILENCE + bool(evidence.statistics.period), None]


@dataclass(frozen=True)
class OutsideVectors:
    """The cosine with the history in one of `Blend.signals`: overall and lately."""

    label: str

    def __call__(self, evidence: Evidence) -> Floats:
        statistics, profiles, recency, shortlists = evidence
        vectors = statistics.outside[self.label]
        columns = (WHOLE, SLOW, FAST, LAST) if statistics.ordered else (WHOLE,)
        weights = np.ascontiguousarray(recency.weights.T[list(columns)])
        sums = [summed(vectors, profiles.offsets, profiles.item, each) for each in weights]
        return comparisons.cosines_with(np.stack(sums, axis=1), vectors, shortlists.item)


#: Each signal, with the group under which `fitted.importance` reports it. These are 0 for a
#: candidate that the history says nothing of, and a reason credits them to the history's items.
HISTORY_SIGNALS: dict[Signal, str] = {
    profile_links: "used together",
    follow_links: "what follows",
    usage_similarity: "similar usage",
    factors: "similar usage",
    follow_factors: "similar usage",
    follow_similarity: "similar usage",
    attributes: "attributes",
    links_by_type: "event types",
}
SIGNALS = HISTORY_SIGNALS | {
    retrieval_score: "used together",
    popularity: "popularity",
    trend: "trend",
    own_use: "own use",
    own_use_by_type: "event types",
    type_shares: "event types",
    diversity: "diversity",
    user: "the user",
}


def group_of(signal: Signal) -> str:
    return signal.label if isinstance(signal, OutsideVectors) else SIGNALS[signal]


def is_of_history(signal: Signal) -> bool:
    return isinstance(signal, OutsideVectors) or signal in HISTORY_SIGNALS


#: Which features each signal gave.
Columns = dict[Signal, slice]


class Features(NamedTuple):
    #: Lists × features × candidates.
    values: Floats
    columns: Columns

    @classmethod
    def of(cls, evidence: Evidence) -> Features:
        given, columns, width = [], {}, 0
        outside: list[Signal] = [OutsideVectors(label) for label in evidence.statistics.outside]
        for signal in [*SIGNALS, *outside]:
            if (part := signal(evidence)) is not None:
                given.append(part)
                columns[signal] = slice(width, width := width + part.shape[1])
        lists, depth = evidence.shortlists.item.shape
        values = np.empty((lists, width, depth), np.float32)
        for part, span in zip(given, columns.values(), strict=True):
            values[:, span] = part
        return cls(values, columns)


def _of_own_items(evidence: Evidence, columns: Any) -> Floats:
    """From columns with a value for each entry of the profiles; 0 for any other candidate."""
    table = np.zeros((len(columns[0]) + 1, len(columns)), np.float32)  # -1 finds the last row
    table[:-1].T[:] = columns
    return table.take(evidence.shortlists.entry, 0).transpose(0, 2, 1)


def _log1p(values: Floats) -> Floats:
    shifted = values + np.float32(1)  # NumPy's own log1p has no vector instructions
    np.log(shifted, out=shifted)
    return shifted
