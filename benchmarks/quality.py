"""The default recommender's accuracy and reach, against rivals tuned on validation data.

`docs/benchmarks.md` gives the method. Offbeat has no boosts unless a column says "by default".
"""

import numpy as np

from benchmarks import cases, rivals
from benchmarks.harness import Table
from offbeat import Cover, LearnedContext

PENALTIES = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
_TIMELESS = ["EASE", "RP3beta", "ALS", "item-kNN"]
_TIMELY = ["EASE with recency", "recent best-sellers", "what follows", "buy it again"]
_SEQUENTIAL = ["kNN with decay", "EASE with recency", "what follows", "buy it again"]


def run(quick):
    few = slice(3, 4) if quick else slice(None)
    yield from compare("by time", cases.by_time, cases.BY_TIME[few], [*_TIMELESS, *_TIMELY])
    yield from compare("for the next item", cases.next_item, cases.NEXT_ITEM[few], _SEQUENTIAL)
    yield from compare("on a random split", cases.at_random, cases.AT_RANDOM[few], _TIMELESS)
    yield losses(few)


def compare(how, case_of, names, line_up):
    ours = ["learned-context", "Offbeat", "Of the best rival", "Hit rate", "MRR"]
    accuracy = Table(f"nDCG {how}", ["Log", *line_up, *ours])
    reach = Table(
        f"Reach {how}, beside the most accurate rival",
        [
            *("Log", "Rival", "nDCG by default", "Its nDCG", "Items shown by default"),
            *("With `--cover`", "Its items shown", "Distinct correct by default"),
            *("The same at its nDCG", "Its distinct correct", "Its, penalised to lose 3%"),
        ],
    )
    for name in names:
        case = case_of(name)
        curves = {each: rival_curve(each, case) for each in line_up}
        best = max(filter(curves.get, curves), key=lambda each: curves[each][0]["ndcg"])
        its, recommender = curves[best][0], case.fit()
        curve = [case.score(recommender, adventure=each) for each in np.linspace(0, 1, 13)]
        plain, usual = curve[0], case.score(recommender)
        accuracy.add(
            name,
            *(f"{each[0]['ndcg']:.4f}" if each else "–" for each in curves.values()),
            f"{case.score(case.fit(LearnedContext(), accuracy_budget=None))['ndcg']:.4f}",
            f"{plain['ndcg']:.4f}",
            f"{plain['ndcg'] / its['ndcg']:.2f}×",
            plain["hit_rate"],
            plain["mrr"],
        )
        reach.add(
            *(name, best, f"{usual['ndcg']:.4f}", f"{its['ndcg']:.4f}", usual["coverage"]),
            *(case.score(recommender, rerank=Cover())["coverage"], its["coverage"]),
            *(usual["aggregate_diversity"], correct_at(its["ndcg"], curve)),
            *(its["aggregate_diversity"], correct_at(0.97 * its["ndcg"], curves[best])),
        )
    return accuracy, reach


def rival_curve(name, case):
    """Its scores under each popularity penalty; None where it does not apply."""
    if rival := rivals.tuned(name, case):
        penalties = PENALTIES[: 4 if case.next_item else None]
        return [case.holdout.score(lists) for lists in rivals.lists(rival, case, penalties)]
    return None


def correct_at(ndcg, curve):
    """The most distinct correct items along `curve` at that nDCG or more."""
    steps, known = np.linspace(0, len(curve) - 1, 1000), range(len(curve))
    accuracy, correct = (
        np.interp(steps, known, [point[key] for point in curve])
        for key in ("ndcg", "aggregate_diversity")
    )
    return round(correct[accuracy >= ndcg].max()) if ndcg <= accuracy.max() else "never so accurate"


def losses(few):
    table = Table(
        "What the default budget of 3% costs and buys on test events: the mean of three cuts "
        "(before the last 10, 20 and 30%) or of three seeds",
        ["Log", "nDCG lost", "In each", "Items shown", "Distinct correct"],
    )
    splits = [(name, cases.by_time, (0.1, 0.2, 0.3), "") for name in cases.BY_TIME[few]]
    splits += [(name, cases.at_random, (0, 1, 2), " at random") for name in cases.AT_RANDOM[few]]
    for name, case_of, variants, suffix in splits:
        ratios = []
        for case in (case_of(name, each) for each in variants):
            recommender = case.fit()
            usual, plain = case.score(recommender), case.score(recommender, adventure=0)
            ratios.append(
                [usual[k] / plain[k] for k in ("ndcg", "coverage", "aggregate_diversity")]
            )
        ndcg, *gains = np.mean(ratios, axis=0)
        each = ", ".join(f"{1 - ratio[0]:.1%}" for ratio in ratios)
        table.add(name + suffix, f"{1 - ndcg:.1%}", each, *(f"{gain:.2f}×" for gain in gains))
    return table
