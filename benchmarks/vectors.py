"""Another tool's vectors as a model and as a signal, and what it costs if they leak."""

import offbeat
from benchmarks import cases, logs, peers
from benchmarks.harness import Table

CASES = {
    "amazon-music, a cut in time": lambda: cases.by_time("amazon-music"),
    "online-retail, a cut in time": lambda: cases.by_time("online-retail"),
    "ml-1m, a cut in time": lambda: cases.by_time("ml-1m"),
    "citeulike, at random": lambda: cases.at_random("citeulike"),
}


def als(events):
    log = offbeat.Interactions.from_frame(events)
    model = peers.als_model(logs.csr(log, ratings=False), regularization=30, alpha=10)
    return log.items.values, model.item_factors


def run(quick):
    table = Table(
        "implicit's ALS through Vectors: test nDCG@10 without boosts, and at a 3% budget",
        ["Log", "Given as", "Blend", "With the signal", "As the model", "Its change with boosts"],
    )
    for name, make in list(CASES.items())[: 1 if quick else None]:
        case = make()
        plain = case.score(case.fit(), adventure=0)["ndcg"]
        learned = als(case.training.to_polars())
        ways = {
            "a function": offbeat.Vectors(als),
            "a table": offbeat.Vectors(learned),
            "a table wrongly called independent": offbeat.Vectors(learned, independent=True),
        }
        for way, vectors in ways.items():
            blended = case.score(case.fit(offbeat.Blend(signals=[vectors])), adventure=0)["ndcg"]
            model = case.fit(vectors)
            alone, boosted = case.score(model, adventure=0)["ndcg"], case.score(model)["ndcg"]
            figures = (f"{each:.4f}" for each in (plain, blended, alone))
            table.add(name, way, *figures, f"{boosted / alone - 1:+.1%}")
    yield table
