"""What the log itself says about items: what goes with each, follows it, and opens a session."""

from typing import NamedTuple

import numpy as np

from offbeat.cooccurrence import Significance, significant_cooccurrences
from offbeat.cooccurrence.counting import Counts
from offbeat.cooccurrence.follows import FollowIndex
from offbeat.dance.out_of_fold import (
    CLOSES,
    FOLLOWS,
    KIND_CLOSES,
    KIND_OPENS,
    LAGS,
    OPENS,
    PLAYS,
    OutOfFold,
)
from offbeat.dance.relative_diversity import LANES, Tile, compare_usage
from offbeat.dance.sequences import Sequences
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.kernels.compile import kernel, kernel_step
from offbeat.kernels.grouping import group, offsets_of, place_in, row_of_each
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.parallel import run_all
from offbeat.similarity import Similarity
from offbeat.similarity.equations import Packed

_SIGNIFICANCE = Significance("poisson", 50)
#: An item's weight in its own vector. Without it, two items that only meet each other are unlike.
_OWN_WEIGHT = 0.5
_FOLDS, _BLOCKS = 5, 40
#: The most items in a usage context: in a session, and in a stretch of a log without sessions.
_SESSION, _STRETCH = 100, 20
#: An item's rate of opening sessions is pulled to the log's, as if by this many more events.
_PRIOR_EVENTS = 15
#: What follows an item is pulled to what is popular, as if by this many more of its events.
_PRIOR_FOLLOWERS, _MOST_FOLLOWERS = 5, 200


class UsageFeatures(NamedTuple):
    vectors: Links | None
    #: A row per item. `OPENS` and `CLOSES` are the log of its rate over the whole log's rate, and
    #: the two for its kind are the mean of that over its categories. `PLAYS` is a log of its count.
    edges: Floats
    #: For each item, in ascending order, those that it follows. See `expectedness`.
    follows: Links
    out_of_fold: OutOfFold

    @classmethod
    def none(cls) -> UsageFeatures:
        return cls(None, np.zeros((0, FOLLOWS), np.float32), Links.empty(0), OutOfFold.none())

    @classmethod
    def learn(cls, log: Sequences, starts: Flags | None, labels: Codes, lags: int) -> UsageFeatures:
        """From a log, its session starts and each item's categories.

        Events are held out against `lags` earlier ones.
        """
        position, size, items = log.positions(), len(log.item), len(labels)
        opens = position == 0 if starts is None else starts | (position == 0)
        within = np.arange(size) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
        cuts = within % (_STRETCH if starts is None else _SESSION) == 0
        context = np.cumsum(cuts) - 1
        # Folds are cut without regard to sessions, or a change of fold would leak a session's end.
        fold = np.arange(size) * min(_BLOCKS, max(_FOLDS, size // 200)) // size % _FOLDS
        values = np.full((size, LAGS + lags), np.nan, np.float32)

        def learn_without(left_out: int) -> tuple[Links, Floats, Links]:
            seen, unseen = fold != left_out, np.flatnonzero(fold == left_out)
            lengths = np.bincount(context[seen], minlength=1)
            contexts = Histories(offsets_of(lengths[lengths > 0]), log.item[seen])
            # The whole log's counts are scaled to those of the folds, which the network learns on.
            scale = size * (1 - 1 / _FOLDS) / max(len(contexts.item), 1)
            plays = np.bincount(contexts.item, minlength=items).astype(np.float64) * scale
            edges = _edges(contexts.item, opens[seen], np.roll(opens, -1)[seen], labels)
            edges[:, PLAYS] = np.log1p(plays / _PRIOR_FOLLOWERS)
            vectors, follows = _vectors(contexts, items), _follows(contexts, plays)
            if len(unseen):
                values[unseen, :FOLLOWS] = edges[log.item[unseen]]
                packed = Similarity.of(vectors=vectors).packed
                scratch = Tile.of(lags, 1, 8 * LANES), np.zeros(items * LANES, np.float32)
                _hold_out(packed, follows, edges, *scratch, log.item, position, unseen, values)
            return vectors, edges, follows

        # The extra fold holds no event, so leaving it out gives the fit on the whole log.
        learned = run_all(learn_without, range(_FOLDS + 1), "Learning usage similarity")
        return cls(*learned[-1], OutOfFold.of(log.offsets, log.item, values))


@kernel_step
def expectedness(follows: Links, edges: Floats, earlier: int, later: int) -> float:
    """The log of how much likelier `later` is soon after `earlier` than anywhere.

    It is negative where `later` comes as a surprise, and 0 where `earlier` is unknown.
    """
    if not 0 <= earlier < len(edges):
        return 0.0
    lift = np.float32(0)
    if 0 <= later < len(edges) and follows.offsets[later] < follows.offsets[later + 1]:
        first = follows.offsets[later]
        at = first + place_in(follows.item[first : follows.offsets[later + 1]], earlier)
        lift = follows.weight[at] if follows.item[at] == earlier else lift
    return float(lift - edges[earlier, PLAYS])


@kernel
def _hold_out(
    packed: Packed,
    follows: Links,
    edges: Floats,
    tile: Tile,
    spread: Floats,
    item: Codes,
    position: Longs,
    events: Longs,
    values: Floats,
) -> None:
    """Fill the rows `events` of `values` from `FOLLOWS` on, a few consecutive ones at a time."""
    lags, done = len(tile.alike), 0
    while done < len(events):
        first, size = events[done], 1
        while (
            size < min(len(tile.held), len(events) - done) and events[done + size] == first + size
        ):
            size += 1
        done += size
        for place in range(lags + size):
            tile.rows[place] = item[max(first - lags + place, 0)]
        compare_usage(packed, tile, spread, lags, size)
        for at in range(first, first + size):
            for lag in range(min(lags, position[at])):
                values[at, LAGS + lag] = tile.alike[lag, 0, at - first]
            for lag in range(min(LAGS - FOLLOWS, position[at])):
                earlier = item[at - lag - 1]
                values[at, FOLLOWS + lag] = expectedness(follows, edges, earlier, item[at])


def _follows(contexts: Histories, plays: Doubles) -> Links:
    def commonest(counts: Counts, _: int) -> Links:
        links = Links(counts.offsets, counts.item, counts.count.astype(np.float32))
        return links.best(_MOST_FOLLOWERS)

    links = FollowIndex.of(contexts, len(plays), repeats=True).links(commonest)
    # How many events the earlier item would need for so many of this follower to come by chance.
    share = (plays[links.item] + 0.5) / max(plays.sum(), 1)
    worth = links.weight * (plays.sum() / max(links.weight.sum(dtype=np.float64), 1)) / share
    lift = np.log1p(worth / _PRIOR_FOLLOWERS).astype(np.float32)
    return links._replace(weight=lift).transposed()


def _edges(item: Codes, opens: Flags, closes: Flags, labels: Codes) -> Floats:
    edges = np.zeros((len(labels), FOLLOWS), np.float32)
    for flags, own, of_kind in (opens, OPENS, KIND_OPENS), (closes, CLOSES, KIND_CLOSES):
        edges[:, own] = _log_rate(item, flags, len(labels))
        for label in labels.T + 1:  # a missing value is one more
            rates = _log_rate(label[item], flags, label.max() + 1)
            edges[:, of_kind] += rates[label] / labels.shape[1]
    return edges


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
