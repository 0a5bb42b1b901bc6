"""The default recommender's accuracy and reach, against peers tuned on validation data."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import logs, peers
from benchmarks.harness import Table, verdict
from offbeat import Cover, Popular, Recommender
from offbeat.data.scale import Scale
from offbeat.data.splits import random_split, spans_time, split_at, time_split
from offbeat.evaluation.lineup import OwnItems
from offbeat.fit.holdout import HoldOut

LIKED = {"ml-1m": 4, "anime": 8}
RETAIL_CUT = np.datetime64("2011-11-11", "us").astype(np.int64)
BUDGETS = (0, 0.01, 0.05)
PENALTIES = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
#: Each peer's starting point, and the values tried for one setting after another.
GRIDS = {
    "EASE": (peers.irspack_ease, {"reg": [150, 15, 50, 500, 1500]}),
    "RP3beta": (
        peers.irspack_rp3beta,
        {
            "beta": [0.4, 0, 0.2, 0.6],
            "k": [200, 50, 800],
            "alpha": [1, 0.5],
            "normalize": [True, False],
        },
    ),
    "ALS": (
        peers.implicit_als,
        {"alpha": [3, 1, 10, 30], "regularization": [30, 3, 100], "factors": [64, 32, 192]},
    ),
    "item-kNN": (peers.irspack_knn, {"k": [100, 25, 400], "shrinkage": [10, 0, 100]}),
}


def run(quick):
    accuracy = Table(
        "nDCG@10 with a budget of 0", ["Log", *GRIDS, "Offbeat", "Of the best peer", "(0.98)"]
    )
    budgets = Table(
        "Spending the budget, beside EASE with a popularity penalty at the same nDCG "
        "(† it is never that accurate, so at its best)",
        [
            "Log",
            "Budget",
            "nDCG",
            "Loss",
            "",
            "Coverage",
            "Distinct correct",
            "EASE",
            "EASE with a penalty",
            "",
        ],
    )
    cover = Table("Budget 1% with `--cover`", ["Log", "nDCG", "Coverage", "EASE's", "Ratio"])
    names = (
        ["amazon-music"]
        if quick
        else ["ml-1m", "anime", "amazon-music", "citeulike", "online-retail", "ml-1m by time"]
    )
    for name in names:
        scores = measure(name)
        best, plain = max(scores[peer]["ndcg"] for peer in GRIDS), scores[0]["ndcg"]
        accuracy.add(
            name,
            *(scores[peer]["ndcg"] for peer in GRIDS),
            plain,
            plain / best,
            verdict(plain >= 0.98 * best),
        )
        ease = scores["EASE"]
        unpenalised = ease["aggregate_diversity"]
        for budget in BUDGETS[1:]:
            ours = scores[budget]
            loss, correct = 1 - ours["ndcg"] / plain, ours["aggregate_diversity"]
            curve = [scores["EASE", penalty] for penalty in PENALTIES]
            rival = _correct_at(ours["ndcg"], curve)
            reached = max(point["ndcg"] for point in curve) >= ours["ndcg"]
            budgets.add(
                name,
                f"{budget:.0%}",
                ours["ndcg"],
                f"{loss:.1%}",
                verdict(loss <= budget + 0.01),
                round(ours["coverage"]),
                round(correct),
                f"{unpenalised:,.0f} ({correct / unpenalised:.2f}×)",
                f"{rival:,.0f}{'' if reached else ' †'}",
                verdict(correct >= rival),
            )
        shown = scores["cover"]["coverage"], ease["coverage"]
        cover.add(name, scores["cover"]["ndcg"], *map(round, shown), f"{shown[0] / shown[1]:.1f}×")
    yield from (accuracy, budgets, cover, shop())


def splits(name):
    """Training and test parts: one pair under a time cut, else one for each of three seeds."""
    events = logs.load(name.removesuffix(" by time"))
    if name == "online-retail":
        tests = [split_at(events, RETAIL_CUT)]
    elif name.endswith("by time"):
        events = replace(events.take(events.rating >= LIKED["ml-1m"]).compact(), rating=None)
        tests = [time_split(events)]
    else:
        events = events.take(events.rating >= LIKED[name]).compact() if name in LIKED else events
        events = replace(events, rating=None, time=None)
        tests = [random_split(events, 0.2, seed) for seed in range(3)]
    return [(events.take(~test), events.take(test)) for test in tests]


def holdout_of(training, test, repeats=False):
    """Peers have nothing to say to a user without a history, so only returning users count."""
    return HoldOut(training, test, Scale(0, 0), repeats, cold=False)


def tuned(training):
    """Each peer with the settings that do best on a part of `training`."""
    held_out = time_split(training) if spans_time(training) else random_split(training)
    holdout = holdout_of(training.take(~held_out), training.take(held_out))
    matrix, chosen = logs.csr(training.take(~held_out), ratings=False), {}
    for peer, (fit, grid) in GRIDS.items():

        def accuracy(settings, fit=fit):
            return holdout.ndcg(fit(matrix, **settings)(holdout.users))

        settings = {key: values[0] for key, values in grid.items()}
        best = accuracy(settings)
        for key, values in grid.items():
            for value in values[1:]:
                if (tried := accuracy(settings | {key: value})) > best:
                    best, settings = tried, settings | {key: value}
        chosen[peer] = partial(fit, **settings)
    return chosen


def measure(name):
    """Mean scores by contender. Peers are tuned once, within the first training part."""
    parts, found = splits(name), defaultdict(list)
    chosen = tuned(parts[0][0])
    for training, test in parts:
        holdout, matrix = holdout_of(training, test), logs.csr(training, ratings=False)
        for peer, fit in chosen.items():
            answer = fit(matrix)
            found[peer].append(holdout.score(answer(holdout.users)))
            if peer == "EASE":
                for penalty, lists in zip(PENALTIES, answer(holdout.users, PENALTIES), strict=True):
                    found[peer, penalty].append(holdout.score(lists))
        for budget in BUDGETS:
            recommender = Recommender(accuracy_budget=budget).fit(training)
            found[budget].append(holdout.score(recommender.rank(holdout.users, 10).item))
            if budget == 0.01:
                users = training.users.decode(holdout.users)
                covered = recommender.recommend_all(users=users, rerank=Cover())["item"]
                found["cover"].append(holdout.score(training.items.encode(covered).reshape(-1, 10)))
    return {
        key: {metric: float(np.mean([run[metric] for run in runs])) for metric in runs[0]}
        for key, runs in found.items()
    }


def _correct_at(ndcg, curve):
    """The most distinct correct items along `curve` at that nDCG, or else at its best one."""
    steps, known = np.linspace(0, len(curve) - 1, 1000), range(len(curve))
    accuracy, correct = (
        np.interp(steps, known, [point[key] for point in curve])
        for key in ("ndcg", "aggregate_diversity")
    )
    return correct[accuracy >= min(ndcg, accuracy.max())].max()


def shop():
    columns = ["Repeats", "Offbeat, default", "Own most-bought", "Last 28 days' best-sellers", ""]
    table = Table("online-retail by time: nDCG@10 against a shop's own baselines", columns)
    ((training, test),) = splits("online-retail")
    for repeats in False, True:
        holdout = holdout_of(training, test, repeats)
        recommenders = [
            Recommender(repeats=repeats),
            *(
                Recommender(model, None, repeats=repeats)
                for model in (OwnItems(), Popular(recent_days=28))
            ),
        ]
        scores = [
            holdout.ndcg(each.fit(training).rank(holdout.users, 10).item) for each in recommenders
        ]
        table.add("yes" if repeats else "no", *scores, verdict(scores[0] >= max(scores[1:])))
    return table
