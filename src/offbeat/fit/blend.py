"""Training the blend's network on held-out events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offbeat.fit.budget import Trial
from offbeat.fit.validation import Fold
from offbeat.kernels.types import Codes, Flags, Floats
from offbeat.metrics.accuracy import ndcg
from offbeat.metrics.hits import Hits
from offbeat.models.base import NO_SETS, Candidates
from offbeat.models.blend import signals
from offbeat.models.blend.scorer import BlendScorer
from offbeat.models.blend.signals import SIGNALS, Features
from offbeat.network import Examples, Network, chances, train
from offbeat.parallel import run_all
from offbeat.query.pipeline import Pipeline

DEPTHS = (64, 128, 192)
_HIDDEN = 12
#: Fewer candidates are enough if they lose no more than this share of the accuracy.
_NEGLIGIBLE = 0.005
_LISTS_AT_ONCE = 64
_LISTS_FOR_IMPORTANCE = 1500


class Trained(NamedTuple):
    network: Network
    depth: int
    #: For each fold, the candidates and their chances, from a network that did not see the list.
    trials: list[Trial]
    #: Each group of signals, and the share of nDCG that validation loses without it.
    importance: dict[str, float]


def train_blend(folds: list[Fold], pipelines: list[Pipeline], depth: int | None) -> Trained | None:
    """Two networks each learn from half of the lists, and are judged on the other half.

    The result is their mean. `pipelines` hold each fold's statistics. None if too few of the
    candidates are hits.
    """
    n = pipelines[0].fitted.goal.n
    depths = [max(each, n + n // 2) for each in ([depth] if depth else DEPTHS)]
    item, (values, columns) = _shortlists(folds, pipelines, depths[-1])
    edges = np.cumsum([len(fold.holdout) for fold in folds])[:-1]
    hit = np.concatenate(
        [f.holdout.are_hits(i) for f, i in zip(folds, np.split(item, edges), strict=True)]
    )
    examples = Examples(values, hit, item >= 0)
    second = np.cumsum(hit.any(axis=1)) % 2 == 0
    if (lists := int(hit.any(axis=1).sum())) < 50:
        return None

    def learn(half: Flags) -> Network:
        steps = int(np.clip(lists / 12, 150, 400))
        return train(
            examples, hidden=_HIDDEN, ranking=True, decay=20 / lists, steps=steps, lists=half
        )

    networks = run_all(learn, [~second, second], "Learning the blend")
    odds = np.empty(item.shape, np.float32)

    def judge(start: int) -> None:
        for row in range(start, min(start + _LISTS_AT_ONCE, len(item))):
            odds[row] = networks[not second[row]](values[row : row + 1])[0]

    run_all(judge, range(0, len(item), _LISTS_AT_ONCE))
    odds[item < 0] = -np.inf
    order = np.argsort(-odds, axis=1)
    network, odds = _calibrated(
        Network.mean_of(networks), examples, odds, order[:, : 2 * n], columns
    )
    item, chance = np.take_along_axis(item, order, 1), chances(np.take_along_axis(odds, order, 1))
    retrieved = np.where(
        examples.present, values[:, columns[signals.retrieval_score].start], -np.inf
    )

    def accuracy(depth: int) -> float:
        least = np.partition(retrieved, -depth, axis=1)[:, -depth, None]
        kept = np.take_along_axis(retrieved >= least, order, 1)
        rank = np.cumsum(kept, axis=1)
        return _gain(np.take_along_axis(hit, order, 1) & kept & (rank <= n), rank, relevant, n)

    relevant = np.concatenate([np.diff(fold.holdout.truth.offsets) for fold in folds])
    accuracies = [accuracy(each) for each in depths]
    enough = next(
        at for at, each in enumerate(accuracies) if each >= (1 - _NEGLIGIBLE) * max(accuracies)
    )
    log_chance = np.where(item < 0, -np.inf, np.log(chance))
    parts = zip(folds, np.split(item, edges), np.split(log_chance, edges), strict=True)
    trials = [
        Trial(fold.holdout, item, log_chance, np.exp(log_chance))
        for fold, item, log_chance in parts
    ]
    importance = _importance(network, examples, columns, relevant, n)
    return Trained(network, depths[enough], trials, importance)


def _shortlists(folds: list[Fold], pipelines: list[Pipeline], depth: int) -> tuple[Codes, Features]:
    """The candidates of every fold's lists, end to end, and their features."""
    tasks = []
    for fold, pipeline in zip(folds, pipelines, strict=True):
        batch = pipeline.batch(fold.histories)
        tasks += [(pipeline, batch, start) for start in range(0, len(batch.rows), _LISTS_AT_ONCE)]
    sizes = [min(_LISTS_AT_ONCE, len(batch.rows) - start) for _, batch, start in tasks]
    firsts, boost = np.cumsum([0, *sizes]), np.ones(len(pipelines[0].fitted.items), np.float32)

    def describe(task: int) -> tuple[Codes, Features]:
        pipeline, batch, start = tasks[task]
        scorer, stop = pipeline.fitted.scorer, start + sizes[task]
        assert isinstance(scorer, BlendScorer)
        candidates = Candidates(None, NO_SETS, NO_SETS, pipeline.fitted.goal.repeats)
        rows = batch.histories.block(start, stop), batch.profiles.block(start, stop)
        evidence = scorer.evidence(*rows, candidates, boost, depth)
        return evidence.shortlists.item, Features.of(evidence)

    first = describe(0)[1]
    item = np.empty((firsts[-1], depth), np.int32)
    values = np.empty((firsts[-1], *first.values.shape[1:]), np.float32)

    def keep(task: int) -> None:
        span = slice(firsts[task], firsts[task + 1])
        item[span], (values[span], _) = describe(task)

    run_all(keep, range(len(tasks)), "Drawing candidates")
    return item, first._replace(values=values)


def _calibrated(
    network: Network,
    examples: Examples,
    odds: Floats,
    best: Codes,
    columns: dict[Callable[..., object], slice],
) -> tuple[Network, Floats]:
    """Platt scaling on each list's `best` candidates, with a term for each signal of the user.

    Training skips the lists without a hit, and so cannot tell how likely a hit is.
    """
    user = examples.features[:, columns[signals.user], :1]
    top, hit, present = (np.take_along_axis(each, best, 1) for each in (odds, *examples[1:]))
    inputs = np.concatenate(
        [np.where(present, top, 0)[:, None], user.repeat(best.shape[1], 2)], axis=1
    )
    (slopes,), (intercept,), _ = train(Examples(inputs, hit, present), decay=1e-3, steps=150)
    slope = max(slopes[0], np.float32(0.1))  # the order must survive a log with little to learn
    intercept += (slopes[0] - slope) * top[present].mean()
    weights, bias, output = (each.copy() for each in network)
    weights[0] *= slope
    weights[0, columns[signals.user]] += slopes[1:]
    bias[0], output[1:] = slope * bias[0] + intercept, slope * output[1:]
    return Network(weights, bias, output), slope * odds + (user[..., 0] @ slopes[1:] + intercept)[
        :, None
    ]


def _importance(
    network: Network,
    examples: Examples,
    columns: dict[Callable[..., object], slice],
    relevant: Codes,
    n: int,
) -> dict[str, float]:
    """Without a group, each of its features has the same value for all candidates of all lists."""
    some = np.flatnonzero(examples.hit.any(axis=1))
    some = some[:: 1 + len(some) // _LISTS_FOR_IMPORTANCE]
    values, hit, present = (each[some] for each in examples)
    mean = values.mean(axis=(0, 2), where=present[:, None])

    def accuracy(group: str | None) -> float:
        weights, bias = network.weights.copy(), network.bias.copy()
        for span in (span for signal, span in columns.items() if SIGNALS[signal] == group):
            bias += weights[:, span] @ mean[span]
            weights[:, span] = 0
        odds = np.where(present, network._replace(weights=weights, bias=bias)(values), -np.inf)
        best = np.argsort(-odds, axis=1)[:, :n]
        return _gain(
            np.take_along_axis(hit, best, 1), np.arange(1, best.shape[1] + 1), relevant[some], n
        )

    groups = list(dict.fromkeys(SIGNALS[signal] for signal in columns))
    whole, *without = run_all(accuracy, [None, *groups])
    losses = {
        group: 1 - each / whole if whole else 0.0
        for group, each in zip(groups, without, strict=True)
    }
    return dict(sorted(losses.items(), key=lambda each: -each[1]))


def _gain(hit: Flags, rank: Codes, relevant: Codes, n: int) -> float:
    """The mean nDCG of lists whose flagged candidates have these ranks, from 1."""
    row, place = np.nonzero(hit)
    ranks = np.broadcast_to(rank, hit.shape)[row, place] - 1
    return float(ndcg(Hits(row, ranks, place, relevant, n)).mean())
