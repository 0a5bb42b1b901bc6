"""The baselines beside their outside counterparts, and what the metrics cost beside the lists."""

import time
from functools import partial

import numpy as np
import surprise

import offbeat
from benchmarks import cases, logs, rivals
from benchmarks.harness import Table, best_time, duration
from offbeat.data.scale import Scale
from offbeat.data.splits import random_split
from offbeat.evaluation.opponents import usual_opponents
from offbeat.evaluation.scoreboard import Scoreboard
from offbeat.evaluation.search import Search, configured
from offbeat.fit.holdout import HoldOut
from offbeat.metrics.accuracy import rmse
from offbeat.metrics.intra_list import intra_list_diversity
from offbeat.query.ratings import predict
from offbeat.query.weights import weigh
from offbeat.similarity import Similarity


def _knn(user_based):
    options = {"name": "pearson", "user_based": user_based}
    return partial(surprise.KNNWithMeans, sim_options=options, verbose=False)


#: Surprise has no adjusted cosine; Pearson between items is its nearest.
COUNTERPARTS = {
    "KNNWithMeans, Pearson, items": (offbeat.ItemKNN(), _knn(False)),
    "KNNWithMeans, Pearson, users": (offbeat.UserKNN(), _knn(True)),
    "SVD": (offbeat.BiasedMF(), partial(surprise.SVD, random_state=0)),
    "SVD, biased=False": (offbeat.SVD(), partial(surprise.SVD, biased=False, random_state=0)),
}

#: The opponents of `evaluate`, and the counterpart of each in `rivals.GRIDS`.
OPPONENTS = {
    "ease": "EASE",
    "ease (recent)": "EASE with recency",
    "item-knn": "item-kNN",
    "biased-mf": "ALS",
    "follows": "what follows",
    "buy-again": "buy it again",
    "popular (recent)": "recent best-sellers",
}
NEXT_ITEM_OPPONENTS = {
    "ease": "EASE with recency",
    "item-knn": "kNN with decay",
    "follows": "what follows",
    "buy-again": "buy it again",
}


def run(quick):
    few = slice(3, 4) if quick else slice(None)
    yield beside_rivals("by time", cases.by_time, cases.BY_TIME[few], OPPONENTS)
    yield beside_rivals(
        "for the next item", cases.next_item, cases.NEXT_ITEM[few], NEXT_ITEM_OPPONENTS
    )
    timeless = {name: OPPONENTS[name] for name in ("ease", "item-knn", "biased-mf")}
    yield beside_rivals("on a random split", cases.at_random, cases.AT_RANDOM[few], timeless)
    events = logs.load("ml-1m")
    yield beside_surprise(events.take(events.user % 8 == 0).compact() if quick else events)
    yield metrics_speed(50_000 if quick else 1_000_000)


def beside_rivals(how, case_of, names, pairs):
    table = Table(
        f"nDCG {how}: each opponent as `evaluate` tunes it, and against its tuned counterpart",
        ["Log", *(f"{opponent}, against {rival}" for opponent, rival in pairs.items())],
    )
    for name in names:
        case, cells = case_of(name), []
        for opponent, ours in opponent_accuracies(case, pairs).items():
            if ours is not None and (rival := rivals.tuned(pairs[opponent], case)):
                its = case.holdout.ndcg(rivals.lists(rival, case)[0])
                cells.append(f"{ours:.4f} ({ours / its - 1:+.1%})")
            else:
                cells.append("–" if ours is None else f"{ours:.4f}")
        table.add(name, *cells)
    return table


def opponent_accuracies(case, names):
    """None for one that `evaluate` would leave out of this log's line-up."""
    goal = offbeat.Recommender(n=case.n, repeats=case.repeats, next_item=case.next_item).goal
    line_up, search = usual_opponents(case.training, goal), Search(case.training, goal)
    accuracies = dict.fromkeys(names)
    for name in accuracies.keys() & line_up:
        model, weighting = configured(line_up[name].model, search.best(name, line_up[name]))
        fitted = case.fit(model, accuracy_budget=None, weighting=weighting)
        accuracies[name] = case.score(fitted)["ndcg"]
    return accuracies


def beside_surprise(events, counterparts=COUNTERPARTS):
    table = Table(
        f"Baselines: fit on 80% of {len(events):,} ml-1m ratings and predict the rest",
        ["Model", "Surprise's", "RMSE", "Its RMSE", "Time", "Its time", "Ratio"],
    )
    tested = random_split(events)
    training, test = events.take(~tested), events.take(tested)
    for name, (model, peer) in counterparts.items():
        ours = partial(_predict, model, training, test)
        error, seconds = rmse(ours(), test.rating), best_time(ours)
        predicted, its_seconds = surprise_predictions(peer(), training, test.user, test.item)
        its_error, ratio = rmse(predicted, test.rating), its_seconds / seconds
        errors = f"{error:.4f}", f"{its_error:.4f}"
        times = duration(seconds), duration(its_seconds), f"{ratio:.1f}×"
        table.add(model.name, name, *errors, *times)
    return table


def _predict(model, training, test):
    fitted = offbeat.Recommender(model, None).fit(training).fitted
    return predict(fitted, weigh(fitted, fitted.histories), test.user, test.item)[0]


def surprise_predictions(algorithm, training, user, item):
    """Its predictions, and the seconds to fit and predict. Loading the data is not timed."""
    columns = training.user.tolist(), training.item.tolist(), training.rating.tolist()
    dataset = surprise.Dataset(surprise.Reader(rating_scale=Scale.of(training.rating)))
    trainset = dataset.construct_trainset([(*row, None) for row in zip(*columns, strict=True)])
    pairs = [(*pair, None) for pair in zip(user.tolist(), item.tolist(), strict=True)]
    start = time.perf_counter()
    predictions = algorithm.fit(trainset).test(pairs)
    seconds = time.perf_counter() - start
    return np.array([prediction.est for prediction in predictions]), seconds


def metrics_speed(users):
    table = Table(
        "Every metric, with intervals, beside making the lists (generated log, 20 events a user)",
        ["Lists", "Making them", "Scoring them"],
    )
    parts = logs.generated(20 * users, users=users)
    events = offbeat.read(parts)
    catalog = offbeat.read_items(parts.with_suffix(".tracks.parquet")).aligned(events.items)
    tested = random_split(events)
    training, test = events.take(~tested), events.take(tested)
    holdout = HoldOut(training, test, Scale(0, 0))  # any rating is a hit, so few users drop out
    recommender = offbeat.Recommender(accuracy_budget=None).fit(training)
    make, similarity = partial(recommender.rank, holdout.users, 10), Similarity.of(catalog)
    lists = make().item

    def score():
        # An interval takes two contenders, so this is the work for two sets of lists.
        board = Scoreboard(("coverage", "ndcg"))
        for name in ("one", "other"):
            variety = intra_list_diversity(lists, similarity.pairs)
            board.add(name, holdout, lists, intra_list_diversity=variety)
        board.results()

    score()
    making, scoring = best_time(make), best_time(score) / 2
    table.add(len(lists), duration(making), duration(scoring))
    return table
