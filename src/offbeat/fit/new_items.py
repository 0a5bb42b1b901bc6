"""Learning how far to trust what items are said to be, by hiding some and ranking them as new."""

from dataclasses import replace

import numpy as np

from offbeat.data.links import Links
from offbeat.fit.blend import calibrated
from offbeat.fit.validation import Fold
from offbeat.kernels.grouping import evenly_spaced
from offbeat.kernels.types import Codes, Floats
from offbeat.metrics.hits import ItemSets
from offbeat.models.base import NO_SETS, Candidates
from offbeat.models.blend import signals
from offbeat.models.blend.new_items import NewItemJudge, NewItems, directions
from offbeat.models.blend.scorer import BlendScorer
from offbeat.models.cold_start import Neighbours, lenders
from offbeat.network import Examples, train
from offbeat.query.lists import NEW
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.similarity.content import Content
from offbeat.stored.fitted import Fitted

_HIDDEN_SHARE, _MOST_HIDDEN = 0.1, 5000
_MOST_LISTS, _CANDIDATES = 1500, 96
#: Lists in which a hidden item was used: at any time, and among the held-out events.
_FEWEST_WITH_A_USE, _FEWEST_WITH_A_HIT = 50, 5
_DECAY = 15
#: The share of hidden items that keep only one view, as a new product may have a title alone.
_BARE = 0.2
#: A view that told nothing still serves an item that has no other.
_LEAST_TRUST = 0.01


def train_new_items(
    fold: Fold, pipeline: Pipeline, content: Content
) -> tuple[dict[str, float], NewItemJudge | None]:
    """`Fitted.trust`; and a judge, unless too few users had a hidden item among their candidates.

    The order is learned from every use of a hidden item, and the chances from held-out ones.
    """
    fitted, scorer = pipeline.fitted, pipeline.fitted.scorer
    assert isinstance(scorer, BlendScorer)
    used = np.random.default_rng(0).permutation(np.flatnonzero(fitted.popularity))
    drawn = np.sort(used[: min(int(_HIDDEN_SHARE * len(used)), _MOST_HIDDEN)]).astype(np.int32)
    hidden = np.zeros(len(fitted.items), np.bool_)
    hidden[drawn] = True
    neighbours = content.neighbours(drawn, fitted.popularity)
    trust = _trust(neighbours, drawn, scorer.statistics.factors)
    neighbours = _with_gaps(neighbours, len(hidden))
    if (nearest := lenders(neighbours, trust)) is None:
        return trust, None
    new_items = NewItems(scorer.statistics.without(hidden), neighbours, nearest, tuple(neighbours))

    rows = evenly_spaced(len(fold.holdout), _MOST_LISTS)
    histories = fold.histories.take(rows)
    batch = pipeline.batch(histories.where(~hidden[histories.item]))
    evidence = scorer.borrowing(new_items).evidence(
        batch.histories,
        batch.profiles,
        Candidates(None, NO_SETS, NO_SETS, False),
        np.where(new_items.is_new, np.float32(1), np.nan),
        _CANDIDATES,
    )
    item, whole = evidence.shortlists.item, pipeline.batch(histories).profiles
    liked = ItemSets(*whole.where((whole.weight > 0) & fitted.scale.relevant(whole.rating))[:2])
    starts = np.arange(0, item.size + 1, _CANDIDATES)
    before = liked.contain(starts, item.ravel()).reshape(item.shape)
    later = fold.holdout.take(rows).are_hits(item) & ~before
    uses = Examples(new_items.features(evidence), before | later, item >= 0)
    lists = int(uses.hit.any(axis=1).sum())
    if lists < _FEWEST_WITH_A_USE or later.any(axis=1).sum() < _FEWEST_WITH_A_HIT:
        return trust, None
    network = train(uses, hidden=8, ranking=True, decay=_DECAY / lists, steps=150)
    hits = Examples(uses.features, later, uses.present & ~before)
    odds = np.where(hits.present, network(hits.features), -np.inf)
    user = slice(signals.user(evidence).shape[1])
    best = np.argsort(-odds, axis=1)[:, : _CANDIDATES // 4]
    seen = uses.features.transpose(1, 0, 2)[:, uses.present]
    bounds = np.stack([seen.min(axis=1), seen.max(axis=1)])
    return trust, NewItemJudge(
        calibrated(network, hits, user, odds, best)[0], tuple(neighbours), bounds
    )


def _with_gaps(neighbours: Neighbours, items: int) -> dict[str, Links]:
    random = np.random.default_rng(0)
    bare, kept = random.random(items) < _BARE, random.integers(len(neighbours) or 1, size=items)
    return {
        view: links.where(~(bare & (kept != at))[links.row_of_each()])
        for at, (view, links) in enumerate(neighbours.items())
    }


def _trust(neighbours: Neighbours, hidden: Codes, factors: Floats) -> dict[str, float]:
    """By how much closer in use hidden items are to their own neighbours than to another's."""
    gains = {}
    for view, links in neighbours.items():
        having = hidden[np.diff(links.offsets)[hidden] > 0]
        some = links.take(having)
        guessed = directions(factors, some._replace(weight=some.weight**3))
        gains[view] = max(
            float(((guessed - guessed.mean(axis=0)) * factors[having]).sum(axis=1).mean()), 0
        )
    best = max(gains.values(), default=0) or 1
    return {view: max((gain / best) ** 2, _LEAST_TRUST) for view, gain in gains.items()}


def with_unsold(fold: Fold, fitted: Fitted, content: Content, judge: NewItemJudge) -> NewItemJudge:
    """`judge`, which the fold's blend `fitted` has, once it has met the items that lack events.

    Hidden items are on sale, and these may be dead stock; their hits tell how much less they sell.
    """
    unsold = np.flatnonzero(fitted.popularity == 0)
    if not len(unsold):
        return judge
    neighbours = content.neighbours(unsold.astype(np.int32), fitted.popularity)
    pipeline, rows = (
        Pipeline(replace(fitted, content_neighbours=neighbours)),
        evenly_spaced(len(fold.holdout), _MOST_LISTS),
    )
    lists = pipeline.lists(pipeline.batch(fold.histories.take(rows)), Query())
    new, hit = lists.source == NEW, fold.holdout.take(rows).are_hits(lists.item)
    share = min((hit[new].sum() + 1) / (lists.score[new].sum() + 1), 1)
    return judge._replace(
        unsold=np.append(np.full(len(fitted.items), np.log(share)), 0).astype(np.float32)
    )
