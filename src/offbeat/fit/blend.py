"""Training the blend's network on held-out events."""

from functools import partial
from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Histories
from offbeat.diversity.boosts import pick, rough_boosts
from offbeat.fit.budget import Trial
from offbeat.fit.validation import Fold
from offbeat.kernels.grouping import evenly_spaced
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.metrics.accuracy import ndcg
from offbeat.metrics.hits import Hits
from offbeat.models.base import NO_SETS, Candidates
from offbeat.models.blend import signals
from offbeat.models.blend.scorer import BlendScorer, Judge
from offbeat.models.blend.signals import Columns, Features, group_of
from offbeat.models.goal import Goal
from offbeat.network import Examples, Network, chances, train
from offbeat.parallel import run_all
from offbeat.query.pipeline import Pipeline
from offbeat.stored.fitted import Fitted

_HIDDEN = 12
#: The penalty on the weights, in lists. It keeps a small log's network nearly linear.
_DECAY = 20
#: Targets are scarce beside views. So a network first learns what draws any interest, and then
#: from the targets how to differ from that; these are the penalties of the two steps.
_INTEREST_DECAY, _TARGET_DECAY = 100, 200
#: Lists with a hit among their candidates; and, where interests are hits too, with a target.
_FEWEST_WITH_A_HIT, _FEWEST_WITH_A_TARGET = 50, 10
#: The share of lists, at each end of a signal of the user, that is too small to learn from.
_RARE = 0.01
_LISTS_AT_ONCE = 64
_LISTS_FOR_IMPORTANCE = 1000


class Trained(NamedTuple):
    judge: Judge
    #: For each fold, the candidates and their chances, from a network that did not see the list.
    trials: list[Trial]
    #: Each group of signals, and the share of nDCG that validation loses without it.
    importance: dict[str, float]


def train_blend(folds: list[Fold], pipelines: list[Pipeline], depth: int) -> Trained | None:
    """Two networks each learn from half of the lists, and are judged on the other half.

    The result is their mean. `pipelines` hold each fold's statistics, and each list has `depth`
    candidates. None if too few lists have a hit among those.
    """
    goal, edges = pipelines[0].fitted.goal, np.cumsum([len(fold.holdout) for fold in folds])[:-1]
    pairs = list(zip(folds, pipelines, strict=True))
    asked = [(each, fold.histories) for fold, each in pairs]
    asked += [(each, fold.interests.others) for fold, each in pairs if fold.interests]
    item, (values, columns) = _shortlists(asked, depth)
    user = values[:, columns[signals.user]]
    user_range = np.quantile(user[..., 0], (_RARE, 1 - _RARE), axis=0).astype(np.float32)
    np.clip(user, *user_range[..., None], out=user)
    interests = _interests(folds, item, values)
    judged = sum(len(fold.holdout) for fold in folds)
    item, values = item[:judged], values[:judged]
    by_fold = zip(folds, np.split(item, edges), strict=True)
    examples = Examples(
        values, np.vstack([fold.holdout.are_hits(its) for fold, its in by_fold]), item >= 0
    )
    with_a_hit = examples.hit.any(axis=1)
    learnable = (interests or examples).hit.any(axis=1).sum() >= _FEWEST_WITH_A_HIT
    if not learnable or with_a_hit.sum() < _FEWEST_WITH_A_TARGET:
        return None

    def learn(half: Flags) -> tuple[Network, Floats]:
        if interests:
            others = np.arange(len(interests.hit) - len(half)) % 2 == half[0]
            prior = _trained(interests, np.append(half, others), _INTEREST_DECAY, goal)
            network = _trained(examples, half, _TARGET_DECAY, goal, prior)
        else:
            network = _trained(examples, half, _DECAY, goal)
        return network, network(values, np.flatnonzero(~half))

    first, odds = np.cumsum(with_a_hit) % 2 == 1, np.empty(item.shape, np.float32)
    (one, odds[~first]), (other, odds[first]) = run_all(
        learn, [first, ~first], "Learning the blend"
    )
    odds[item < 0] = -np.inf
    order = np.argsort(-odds, axis=1)
    network, odds = calibrated(
        Network.mean_of([one, other]), examples, columns[signals.user], odds, order[:, : 2 * goal.n]
    )
    item, chance = np.take_along_axis(item, order, 1), chances(np.take_along_axis(odds, order, 1))
    retrieved = np.exp(
        np.take_along_axis(values[:, columns[signals.retrieval_score].start], order, 1)
    )
    ranked = item, np.where(item < 0, -np.inf, np.log(chance)), chance, retrieved * (item >= 0)
    trials = [
        Trial(
            fold.holdout,
            item,
            log_chance,
            chance,
            partial(_as_queried, item, log_chance, retrieved, pipeline.fitted),
        )
        for fold, pipeline, item, log_chance, chance, retrieved in zip(
            folds, pipelines, *(np.split(each, edges) for each in ranked), strict=True
        )
    ]
    relevant = np.concatenate([np.diff(fold.holdout.truth.offsets) for fold in folds])
    importance = _importance(network, examples, columns, relevant, goal.n)
    return Trained(Judge(network, user_range), trials, importance)


def _trained(
    examples: Examples, half: Flags, decay: float, goal: Goal, prior: Network | None = None
) -> Network:
    lists = int(examples.hit.any(axis=1).sum())
    # A list for the next item has a single hit, so it takes more of them to learn as much.
    steps = int(np.clip(lists / 12, 150, 400)) * (1 + goal.next_item)
    return train(
        examples,
        hidden=_HIDDEN,
        ranking=True,
        decay=decay / lists,
        steps=steps,
        lists=half,
        prior=prior,
    )


def _interests(folds: list[Fold], item: Codes, values: Floats) -> Examples | None:
    """Every list, with interests as hits too. The folds' own lists come first, then the others."""
    if not (wider := [fold.interests for fold in folds if fold.interests]):
        return None
    sizes = [*(len(fold.holdout) for fold in folds), *(each.others.rows for each in wider)]
    places, hit = np.split(np.arange(len(item)), np.cumsum(sizes)), np.empty(item.shape, np.bool_)
    for each, own, others in zip(wider, places, places[len(folds) :], strict=False):
        rows = np.append(own, others)
        hit[rows] = each.holdout.are_hits(item[rows])
    return Examples(values, hit, item >= 0)


def _shortlists(asked: list[tuple[Pipeline, Histories]], depth: int) -> tuple[Codes, Features]:
    """The candidates of all of the histories, end to end, and their features."""
    pipelines = [each for each, _ in asked]
    batches = [each.batch(histories) for each, histories in asked]
    boosts = [rough_boosts(each.fitted.popularity) for each in pipelines]
    candidates = Candidates(None, NO_SETS, NO_SETS, pipelines[0].fitted.goal.repeats)
    firsts = np.cumsum([0, *(len(batch.rows) for batch in batches)])

    def describe(fold: int, rows: Codes) -> tuple[Codes, Features]:
        scorer = pipelines[fold].fitted.scorer
        assert isinstance(scorer, BlendScorer)
        evidence = scorer.evidence(*batches[fold].of_rows(rows), candidates, boosts[fold], depth)
        return evidence.shortlists.item, Features.of(evidence)

    example, columns = describe(0, batches[0].rows[:1])[1]
    item = np.empty((firsts[-1], depth), np.int32)
    values = np.empty((firsts[-1], *example.shape[1:]), np.float32)

    def keep(block: tuple[int, Codes]) -> None:
        fold, rows = block
        item[firsts[fold] + rows], (values[firsts[fold] + rows], _) = describe(fold, rows)

    blocks = [
        (fold, batch.rows[start : start + _LISTS_AT_ONCE])
        for fold, batch in enumerate(batches)
        for start in range(0, len(batch.rows), _LISTS_AT_ONCE)
    ]
    run_all(keep, blocks, "Drawing candidates")
    return item, Features(values, columns)


def _as_queried(
    item: Codes, log_chance: Floats, retrieved: Floats, fitted: Fitted, boost: Floats
) -> Codes:
    """The lists under `boost`, from only those candidates that a query would retrieve."""
    assert isinstance(fitted.scorer, BlendScorer)
    depth, n = fitted.scorer.depth(fitted.goal.n), fitted.goal.n

    def among_best(scores: Floats, k: int) -> Flags:
        return scores >= np.partition(scores, -k, axis=1)[:, -k, None]

    boosted = np.where(among_best(retrieved, depth // 2), np.inf, retrieved * np.exp(boost)[item])
    kept = np.argsort(~among_best(boosted, depth), axis=1, kind="stable")[:, :depth]
    item, log_chance = np.take_along_axis(item, kept, 1), np.take_along_axis(log_chance, kept, 1)
    place = pick(item, log_chance, boost, min(n, len(boost)))
    return np.where(place < 0, -1, np.take_along_axis(item, place, 1))


def calibrated(
    network: Network, examples: Examples, of_user: slice, odds: Floats, best: Longs
) -> tuple[Network, Floats]:
    """The network and its held-out `odds` after Platt scaling on each list's `best` candidates.

    Training skips the lists without a hit, and so cannot tell how likely one is. That depends on
    the user, so each of the features `of_user` gets a term.
    """
    user = examples.features[:, of_user, :1]
    top = np.take_along_axis(odds, best, 1)
    hit, present = (np.take_along_axis(each, best, 1) for each in examples[1:])
    inputs = np.hstack([np.where(present, top, 0)[:, None], user.repeat(best.shape[1], 2)])
    (slopes,), (intercept,), _ = train(Examples(inputs, hit, present), decay=1e-3, steps=100)
    slope = max(slopes[0], np.float32(0.1))  # the order must survive a log with little to learn
    intercept += (slopes[0] - slope) * top[present].mean()
    weights, bias, output = (each.copy() for each in network)
    weights[0] *= slope
    weights[0, of_user] += slopes[1:]
    bias[0], output[1:] = slope * bias[0] + intercept, slope * output[1:]
    offset = user[..., 0] @ slopes[1:] + intercept
    return Network(weights, bias, output), slope * odds + offset[:, None]


def _importance(
    network: Network, examples: Examples, columns: Columns, relevant: Longs, n: int
) -> dict[str, float]:
    """To leave a group out, each of its features is held at its mean."""
    some = np.flatnonzero(examples.hit.any(axis=1))
    some = some[evenly_spaced(len(some), _LISTS_FOR_IMPORTANCE)]
    hit, present = examples.hit[some], examples.present[some]
    mean = examples.features[some[::5]].mean(axis=(0, 2), where=present[::5, None])

    def accuracy(group: str | None) -> float:
        weights, bias = network.weights.copy(), network.bias.copy()
        for span in (span for signal, span in columns.items() if group_of(signal) == group):
            bias += weights[:, span] @ mean[span]
            weights[:, span] = 0
        odds = network._replace(weights=weights, bias=bias)(examples.features, some)
        best = np.argsort(np.where(present, -odds, np.inf), axis=1)[:, :n]
        row, rank = np.nonzero(np.take_along_axis(hit, best, 1))
        return float(ndcg(Hits(row, rank, rank.astype(np.int32), relevant[some], n)).mean())

    groups = list(dict.fromkeys(map(group_of, columns)))
    whole, *without = run_all(accuracy, [None, *groups])
    losses = {
        group: 1 - each / whole if whole else 0.0
        for group, each in zip(groups, without, strict=True)
    }
    return dict(sorted(losses.items(), key=lambda each: -each[1]))
