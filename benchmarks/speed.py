"""Fitting and listing with both main models, beside the peers, on the same threads."""

import sys
from functools import partial

import numpy as np
import surprise

from benchmarks import logs, peers
from benchmarks.harness import (
    OFFBEAT,
    SCRATCH,
    Table,
    best_time,
    data,
    duration,
    process_cost,
    verdict,
)
from offbeat import LearnedContext, Recommender, UsageContext
from offbeat.data.splits import k_fold

# A peer that scores every item for every user is timed on this many users, and scaled up.
_DENSE_USERS = 2_000


def run(quick):
    large = "2M" if quick else "20M"
    yield from knn(["ml-1m", "citeulike", "epinions", large])
    yield default_fit(["ml-1m", "anime", "amazon-music", "citeulike", "online-retail"])
    yield ease(["ml-1m"] if quick else ["ml-1m", "citeulike"])
    yield predicting()
    yield one_query(["ml-1m", "citeulike", "epinions"])
    yield processes()
    yield growth(["1M", "2M"] if quick else ["2M", "10M", "20M"])


def timed(work):
    """What `work` returns, and its best time."""
    results = []
    seconds = best_time(lambda: results.__setitem__(slice(None), [work()]))
    return results[0], seconds


def compare(table, label, ours, theirs, target):
    fastest = min(theirs, key=theirs.get)
    ratio = theirs[fastest] / ours
    table.add(
        label,
        duration(ours),
        f"{fastest} {duration(theirs[fastest])}",
        f"{ratio:.1f}×",
        f"{target}×",
        verdict(ratio >= target),
    )


def ratio_table(title):
    return Table(title, ["Log", "Offbeat", "Fastest peer", "Ratio", "Target", ""])


def knn(names):
    fits = ratio_table("UC-BCF fit against item-kNN fit, k = 25")
    lists = ratio_table("UC-BCF top 10 for every user, against item-kNN")
    boosted = ratio_table(
        "Default model's top 10 for every user, boosts on, against kNN (k = 100) and ALS"
    )
    Recommender().fit(logs.load("ml-latest-small")).recommend_all()
    Recommender(UsageContext(), None).fit(logs.load("ml-latest-small"))
    for name in names:
        events = logs.load(name)
        matrix, rows = logs.csr(events), np.arange(len(events.users))
        fit_times, list_times = {}, {25: {}, 100: {}}
        for peer, fit in peers.KNN.items():
            answer, fit_times[peer] = timed(partial(fit, matrix, 25))
            asked = rows[:_DENSE_USERS] if peer == "irspack" else rows
            for k, answer_at_k in (25, answer), (100, fit(matrix, 100)):
                list_times[k][peer] = (
                    best_time(partial(answer_at_k, asked)) * len(rows) / len(asked)
                )
        paper, seconds = timed(partial(Recommender(UsageContext(), None).fit, events))
        compare(fits, name, seconds, fit_times, 2)
        seconds = best_time(paper.recommend_all)
        for k, times in list_times.items():
            compare(lists, f"{name}, peers' k = {k}", seconds, times, 2)
        # How long ALS trains has no bearing on how long its lists take.
        als = partial(peers.implicit_als(matrix, iterations=1), rows[: 5 * _DENSE_USERS])
        list_times[100]["implicit ALS"] = best_time(als) * len(rows) / len(als.args[0])
        seconds = best_time(Recommender().fit(events).recommend_all)
        compare(
            boosted, name, seconds, list_times[100], 2 if name in ("citeulike", "epinions") else 4
        )
    return fits, lists, boosted


def default_fit(names):
    table = ratio_table("The default fit, tuning included, against three fits of ALS (64 factors)")
    for name in names:
        events = logs.load(name)
        als = 3 * best_time(partial(peers.implicit_als, logs.csr(events)))
        compare(table, name, best_time(partial(Recommender().fit, events)), {"implicit": als}, 1)
    return table


def ease(names):
    table = ratio_table("One fit of the default model with fixed settings, against EASE")
    for name in names:
        events = logs.load(name)
        theirs = best_time(partial(peers.irspack_ease, logs.csr(events, ratings=False)))
        ours = best_time(partial(Recommender(LearnedContext(), None).fit, events))
        compare(table, name, ours, {"irspack": theirs}, 20 if name == "citeulike" else 2)
    return table


def predicting():
    table, events = ratio_table("Predicting one test fold"), logs.load("ml-1m")
    test = k_fold(events)[0]
    training, pairs = (
        events.take(part).to_polars().select("user", "item", "rating") for part in (~test, test)
    )
    dataset = surprise.Dataset.load_from_df(training.to_pandas(), surprise.Reader())
    svd, rows = surprise.SVD(n_epochs=1).fit(dataset.build_full_trainset()), pairs.rows()
    ours = partial(Recommender(UsageContext(), None).fit(training).predict, pairs)
    compare(
        table, "ml-1m", best_time(ours), {"Surprise SVD": best_time(partial(svd.test, rows))}, 10
    )
    return table


def one_query(names):
    columns = [
        "Log",
        "Items",
        "By user",
        "By a history of 10",
        "implicit, bare",
        "Ratio (at most 3)",
        "",
    ]
    table = Table("One `recommend` with ids and boosts, against implicit's kNN (k = 100)", columns)
    for name in names:
        events = logs.load(name)
        recommender, matrix = Recommender().fit(events), logs.csr(events).astype(np.float64)
        knn = peers.implicit.nearest_neighbours.CosineRecommender(K=100)
        knn.fit(matrix, show_progress=False)
        rows = np.random.default_rng(0).integers(len(events.users), size=2000).tolist()
        histories = [
            {"history": [events.items.values[item] for item in matrix[row].indices[:10]]}
            for row in rows
        ]
        by_user = _per_call(
            recommender.recommend, [{"user": events.users.values[row]} for row in rows]
        )
        bare = _per_call(
            knn.recommend, [{"userid": row, "user_items": matrix[row]} for row in rows]
        )
        times = map(duration, (by_user, _per_call(recommender.recommend, histories), bare))
        table.add(
            name, len(events.items), *times, f"{by_user / bare:.1f}", verdict(by_user <= 3 * bare)
        )
    return table


def _per_call(function, calls):
    return best_time(lambda: [function(**call) and None for call in calls]) / len(calls)


def processes():
    title = (
        'Whole processes, second run, in units of `python -c "import numba, polars, scipy.sparse"`'
    )
    table = Table(title, ["Command", "Time", "Units", "At most", ""])
    model = SCRATCH / "ml-1m.offbeat"
    fit = ["fit", logs.path("ml-1m"), "--items", data("ml-1m", "movies.dat"), "-o", model]

    def seconds(*command):
        return min(process_cost(*command)[0] for _ in range(5))

    unit = seconds(sys.executable, "-c", "import numba, polars, scipy.sparse")
    for label, arguments, most in (
        ("`--help`", ["--help"], 0.5),
        (
            "`fit`, ml-1m, UC-BCF",
            [*fit, "--model", "usage-context", "--accuracy-budget", "none"],
            4,
        ),
        ("`recommend --user`", ["recommend", model, "--user", "1"], 2),
    ):
        taken = seconds(OFFBEAT, *arguments)
        table.add(
            label, duration(taken), f"{taken / unit:.2f}", str(most), verdict(taken <= most * unit)
        )
    return table


def growth(names):
    columns = ["Log", "Model", "Time", "Peak memory", "At most", ""]
    table = Table("`offbeat fit` from the files, as a whole process", columns)
    paper = ["--model", "usage-context", "--accuracy-budget", "none"]
    for model, options, most, more in ("UC-BCF", paper, 2, []), ("default", [], 4, ["epinions"]):
        for name in [*names, *more]:
            seconds, peak = process_cost(
                OFFBEAT, "fit", logs.path(name), *options, "-o", SCRATCH / "growth.offbeat"
            )
            table.add(
                name,
                model,
                duration(seconds),
                f"{peak / 1e9:.2f} GB",
                f"{most} GB",
                verdict(peak < most * 1e9),
            )
    return table
