"""What a practitioner would try instead of Offbeat, each tuned on a case's validation part.

A rival is a function that fits on a log. What it returns gives histories × items scores.
Half-lives are shares of the log's span; `decay` weighs a history's item by each later event.
"""

from dataclasses import replace

import irspack
import numpy as np
import polars as pl
import scipy.sparse

from benchmarks import peers
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.sessions import owners
from offbeat.kernels.grouping import row_of_each
from offbeat.parallel import threads

#: EASE inverts an items × items matrix.
MOST_ITEMS_FOR_EASE = 20_000
_SCORES_AT_ONCE = 20_000_000


def ease(log, reg, half_life=None, decay=1):
    return _linear(irspack.DenseSLIMRecommender(_training_matrix(log, half_life), reg), decay)


def rp3beta(log, beta, k, alpha, normalize):
    settings = {"top_k": k, "normalize_weight": normalize, "n_threads": threads()}
    return _linear(irspack.RP3betaRecommender(_training_matrix(log), alpha, beta, **settings))


def item_knn(log, k, shrinkage, decay=1, by_session=False):
    if by_session:  # sessions stand in for users
        log = replace(log, user=log.session, users=Ids(pl.Series(np.arange(log.session.max() + 1))))
    settings = {"normalize": True, "top_k": k, "n_threads": threads()}
    return _linear(
        irspack.CosineKNNRecommender(_training_matrix(log), shrinkage, **settings), decay
    )


def als(log, **settings):
    model = peers.als_model(_training_matrix(log), **settings)

    def scores(histories):
        used = _latest(histories, len(log.items), 1)
        return model.recalculate_user(np.arange(histories.rows), used) @ model.item_factors.T

    return scores


def best_sellers(log, half_life):
    counts = _training_matrix(log, half_life).sum(axis=0).A1
    return lambda histories: np.tile(counts / counts.max(), (histories.rows, 1))


def follow_counts(log, window, decay, exponent):
    """Pairs within `window` events, by 1 / distance, over the follower's popularity^`exponent`."""
    events, items = _histories(log).in_time_order(), len(log.items)
    row, counts = row_of_each(events.offsets), 0
    for gap in range(1, window + 1):
        at = np.flatnonzero(row[gap:] == row[:-gap])
        pairs = np.full(len(at), 1 / gap, np.float32), (events.item[at], events.item[at + gap])
        counts += scipy.sparse.csr_matrix(pairs, (items, items))
    uses = np.bincount(events.item, minlength=items) + 1.0
    links = counts.multiply(1 / uses[:, None]).multiply(uses**-exponent).tocsr()
    rest = 1e-9 * uses / uses.max()
    return lambda histories: (_latest(histories, items, decay) @ links).toarray() + rest


def buy_it_again(log, half_life):
    """A history's own items by their faded number of uses, and then recent best-sellers."""
    rest = best_sellers(log, half_life)

    def scores(histories):
        weight = _faded(log, histories.time, half_life, len(histories.item)).astype(np.float64)
        own = weight, (row_of_each(histories.offsets), histories.item)
        shape = histories.rows, len(log.items)
        return scipy.sparse.csr_matrix(own, shape).toarray() + 1e-9 * rest(histories)

    return scores


_REGS, _HALF_LIVES = [150, 15, 50, 500, 1500, 5000], [0.1, 0.003, 0.01, 0.03, 0.3, 1]
_DECAYS = [0.9, 0.1, 0.4, 0.7, 0.97, 1]
#: Each rival's starting point, and the values tried for one setting after another.
GRIDS = {
    "EASE": (ease, {"reg": _REGS}),
    "RP3beta": (
        rp3beta,
        {
            "beta": [0.4, 0, 0.2, 0.6],
            "k": [200, 50, 800],
            "alpha": [1, 0.5],
            "normalize": [True, False],
        },
    ),
    "ALS": (
        als,
        {"alpha": [3, 1, 10, 30], "regularization": [30, 3, 100], "factors": [64, 32, 192]},
    ),
    "item-kNN": (item_knn, {"k": [100, 25, 400], "shrinkage": [10, 0, 100]}),
    "kNN with decay": (
        item_knn,
        {
            "by_session": [False, True],
            "decay": _DECAYS,
            "k": [100, 25, 400],
            "shrinkage": [10, 0, 100],
        },
    ),
    "EASE with recency": (ease, {"half_life": _HALF_LIVES, "decay": _DECAYS, "reg": _REGS}),
    "recent best-sellers": (best_sellers, {"half_life": _HALF_LIVES}),
    "what follows": (
        follow_counts,
        {"decay": _DECAYS, "window": [8, 1, 3, 20], "exponent": [0, 0.2, 0.4]},
    ),
    "buy it again": (buy_it_again, {"half_life": _HALF_LIVES}),
}


def tuned(name, case):
    """The rival fitted on the case's training part; None where it does not apply."""
    (fit, grid), validation = GRIDS[name], case.validation()
    too_large = fit is ease and len(case.events.items) > MOST_ITEMS_FOR_EASE
    if too_large or (fit is buy_it_again and not case.repeats):
        return None
    if case.events.time is None and "half_life" in grid:
        grid = grid | {"half_life": [None]}
    if case.events.session is None and "by_session" in grid:
        grid = grid | {"by_session": [False]}

    def accuracy(settings):
        return validation.holdout.ndcg(lists(fit(validation.training, **settings), validation)[0])

    settings = {key: values[0] for key, values in grid.items()}
    best = accuracy(settings)
    for key, values in grid.items():
        for value in values[1:]:
            if (tried := accuracy(settings | {key: value})) > best:
                best, settings = tried, settings | {key: value}
    return fit(case.training, **settings)


def lists(rival, case, penalties=(0,)):
    """Penalties × lists × n. A penalty divides the scores by popularity to that power."""
    (histories, _), items, found = case.asked, len(case.events.items), []
    popularity = np.bincount(case.training.item, minlength=items)
    step = _SCORES_AT_ONCE // items
    for start in range(0, histories.rows, step):
        some = histories.block(start, min(start + step, histories.rows))
        scores = np.array(rival(some), np.float32)
        scores[:, popularity == 0] = -np.inf
        if not case.repeats:
            scores[row_of_each(some.offsets), some.item] = -np.inf
        penalised = (scores / popularity.clip(1) ** each if each else scores for each in penalties)
        found.append([peers.best(each, case.n) for each in penalised])
    return np.concatenate(found, axis=1).astype(np.int32)


def _linear(model, decay=1):
    model.learn()
    return lambda histories: model.get_score_cold_user(_latest(histories, model.n_items, decay))


def _histories(log):
    return Histories.of(log, *owners(log))


def _training_matrix(log, half_life=None):
    events = _histories(log)
    return _heaviest(events, len(log.items), _faded(log, events.time, half_life, len(events.item)))


def _faded(log, time, half_life, size):
    if half_life is None:
        return np.ones(size, np.float32)
    age = (log.time.max() - time).clip(0) / np.ptp(log.time)
    return (0.5 ** np.minimum(age / half_life, 25)).astype(np.float32)


def _latest(histories, items, decay):
    """Each history's items, weighted by how many events came after their last use."""
    events = histories.in_time_order()
    later = np.repeat(events.offsets[1:], np.diff(events.offsets)) - np.arange(len(events.item)) - 1
    return _heaviest(events, items, np.maximum(decay ** later.astype(float), 1e-9))


def _heaviest(events, items, weight):
    """Histories × items, with each pair's largest weight."""
    key = row_of_each(events.offsets).astype(np.int64) * items + events.item
    order = np.lexsort((-weight, key))
    key, first = np.unique(key[order], return_index=True)
    entries = weight[order[first]].astype(np.float32), np.divmod(key, items)
    return scipy.sparse.csr_matrix(entries, (events.rows, items))
