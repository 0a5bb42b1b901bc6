"""Fitting and listing beside the peers, on the same threads. A ratio above 1 is Offbeat's lead."""

import sys
from functools import partial

import numpy as np
import surprise

from benchmarks import logs, peers
from benchmarks.harness import OFFBEAT, SCRATCH, Table, best_time, data, duration, process_cost
from offbeat import Blend, LearnedContext, Recommender, UsageContext
from offbeat.data.splits import k_fold

# A peer that scores every item for every user is timed on this many users, and scaled up.
_DENSE_USERS = 2_000


def run(quick):
    large = "2M" if quick else "20M"
    public = ["ml-1m", "anime", "amazon-music", "citeulike", "online-retail", "epinions"]
    Recommender().fit(logs.load("ml-latest-small")).recommend_all()
    Recommender(UsageContext(), None).fit(logs.load("ml-latest-small")).recommend_all()
    Recommender(LearnedContext()).fit(logs.load("ml-latest-small")).recommend_all()
    yield from fits_and_lists(public[:1] if quick else [*public, large])
    yield ease(["ml-1m"] if quick else ["ml-1m", "citeulike"])
    yield predicting()
    yield one_query(["ml-1m", "citeulike", "epinions"])
    yield processes()
    yield growth(["1M", "2M"] if quick else ["2M", "10M", "20M", "epinions"])


def timed(work):
    """What `work` returns, and its best time."""
    results = []
    seconds = best_time(lambda: results.__setitem__(slice(None), [work()]))
    return results[0], seconds


def against(ours, theirs):
    """The cell for the fastest of some peers' times."""
    fastest = min(theirs, key=theirs.get)
    return f"{fastest} {duration(theirs[fastest])} ({theirs[fastest] / ours:.1f}×)"


def fits_and_lists(names):
    fits = Table("Fits", ["Log", "Default", "Three of ALS", "UC-BCF", "Fastest kNN, k = 25"])
    lists = Table(
        "The top 10 for every user; the blend and learned-context have boosts",
        ["Log", "Model", "Time", "ALS", "Fastest kNN, k = 100", "The same, k = 25"],
    )
    for name in names:
        events = logs.load(name)
        matrix, rows = logs.csr(events), np.arange(len(events.users))
        knn_fits, knn_lists = {}, {100: {}, 25: {}}
        for peer, fit in peers.KNN.items():
            answer, knn_fits[peer] = timed(partial(fit, matrix, 25))
            asked = rows[:_DENSE_USERS] if peer == "irspack" else rows
            for k, answer_at_k in (25, answer), (100, fit(matrix, 100)):
                knn_lists[k][peer] = best_time(partial(answer_at_k, asked)) * len(rows) / len(asked)
        answer, als_fit = timed(partial(peers.implicit_als, matrix))
        asked = rows[: 5 * _DENSE_USERS]
        als_lists = {"implicit": best_time(partial(answer, asked)) * len(rows) / len(asked)}

        default, default_fit = timed(partial(Recommender().fit, events))
        paper, paper_fit = timed(partial(Recommender(UsageContext(), None).fit, events))
        fits.add(
            *(name, duration(default_fit), against(default_fit, {"implicit": 3 * als_fit})),
            *(duration(paper_fit), against(paper_fit, knn_fits)),
        )
        for recommender in default, Recommender(LearnedContext()).fit(events), paper:
            seconds = best_time(recommender.recommend_all)
            theirs = (against(seconds, each) for each in (als_lists, *knn_lists.values()))
            lists.add(name, recommender.fitted.model.name, duration(seconds), *theirs)
    return fits, lists


def ease(names):
    table = Table("One fit of learned-context without boosts", ["Log", "Time", "EASE"])
    for name in names:
        events = logs.load(name)
        theirs = best_time(partial(peers.irspack_ease, logs.csr(events, ratings=False)))
        ours = best_time(partial(Recommender(LearnedContext(), None).fit, events))
        table.add(name, duration(ours), against(ours, {"irspack": theirs}))
    return table


def predicting():
    table, events = Table("Predicting a fifth of ml-1m", ["UC-BCF", "SVD"]), logs.load("ml-1m")
    test = k_fold(events)[0]
    training, pairs = (
        events.take(part).to_polars().select("user", "item", "rating") for part in (~test, test)
    )
    dataset = surprise.Dataset.load_from_df(training.to_pandas(), surprise.Reader())
    svd, rows = surprise.SVD(n_epochs=1).fit(dataset.build_full_trainset()), pairs.rows()
    ours = best_time(partial(Recommender(UsageContext(), None).fit(training).predict, pairs))
    table.add(duration(ours), against(ours, {"Surprise": best_time(partial(svd.test, rows))}))
    return table


def one_query(names):
    table = Table(
        "One `recommend` with ids and boosts",
        ["Log", "Items", "Model", "By user", "By a history of 10", "A bare kNN by user, k = 100"],
    )
    for name in names:
        events = logs.load(name)
        matrix = logs.csr(events).astype(np.float64)
        knn = peers.implicit.nearest_neighbours.CosineRecommender(K=100)
        knn.fit(matrix, show_progress=False)
        rows = np.random.default_rng(0).integers(len(events.users), size=2000).tolist()
        users = [{"user": events.users.values[row]} for row in rows]
        histories = [
            {"history": [events.items.values[item] for item in matrix[row].indices[:10]]}
            for row in rows
        ]
        bare = _per_call(
            knn.recommend, [{"userid": row, "user_items": matrix[row]} for row in rows]
        )
        for model in Blend(), LearnedContext():
            recommend = Recommender(model).fit(events).recommend
            by_user, by_history = _per_call(recommend, users), _per_call(recommend, histories)
            times = duration(by_user), duration(by_history), against(by_user, {"implicit": bare})
            table.add(name, len(events.items), model.name, *times)
    return table


def _per_call(function, calls):
    return best_time(lambda: [function(**call) and None for call in calls]) / len(calls)


def processes():
    table = Table("Whole processes, on their second run", ["Command", "Time"])
    model = SCRATCH / "ml-1m.offbeat"
    fit = ["fit", logs.path("ml-1m"), "--items", data("ml-1m", "movies.dat"), "-o", model]
    for label, command in {
        "Importing Numba and Polars": [sys.executable, "-c", "import numba, polars"],
        "`--help`": [OFFBEAT, "--help"],
        "`fit`, ml-1m": [OFFBEAT, *fit],
        "`recommend --user`": [OFFBEAT, "recommend", model, "--user", "1"],
    }.items():
        table.add(label, duration(min(process_cost(*command)[0] for _ in range(3))))
    return table


def growth(names):
    columns = ["Log", "Model", "Time", "Peak memory"]
    table = Table("`offbeat fit` from the files, as a whole process", columns)
    paper = ["--model", "usage-context", "--accuracy-budget", "none"]
    for model, options in ("default", []), ("UC-BCF", paper):
        for name in names:
            seconds, peak = process_cost(
                OFFBEAT, "fit", logs.path(name), *options, "-o", SCRATCH / "growth.offbeat"
            )
            table.add(name, model, duration(seconds), f"{peak / 1e9:.2f} GB")
    return table
