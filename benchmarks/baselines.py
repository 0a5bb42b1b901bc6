"""The baselines beside Surprise's, and what the metrics cost beside the lists that they score."""

import time
from functools import partial

import numpy as np
import surprise

import offbeat
from benchmarks import logs
from benchmarks.harness import Table, best_time, duration
from offbeat.data.scale import Scale
from offbeat.data.splits import random_split
from offbeat.evaluation.scoreboard import Scoreboard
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


def run(quick):
    events = logs.load("ml-1m")
    yield beside_surprise(events.take(events.user % 8 == 0).compact() if quick else events)
    yield metrics_speed(50_000 if quick else 1_000_000)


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
