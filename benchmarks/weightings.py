"""Following contexts against tuned plain decay, on the same model."""

import offbeat
from benchmarks.harness import Table, data
from offbeat.evaluation.opponents import opponent
from offbeat.evaluation.search import Search, configured

WEIGHTINGS = ["whole history", "plain decay", "following contexts", "diverse at changes", "Offbeat"]


def run(quick):
    table = Table(
        "The next item: hit rate@10 (and intra-list diversity)",
        ["Log", *WEIGHTINGS, "Following over decay"],
    )
    clicks = {"user_col": "session", "session_col": "none", "time_col": "none"}
    logs = {"eshop": (offbeat.read(data("eshop", "clicks.csv.gz"), **clicks), None)}
    if not quick:
        logs["listening, natural"] = (
            data("listening", f"{name}.csv.gz") for name in ("natural", "tracks")
        )
    for name, (events, items) in logs.items():
        result = offbeat.evaluate(events, items, "next-item", models=contenders(events, items))
        cells = [
            "{hit_rate:.3f} ({intra_list_diversity:.2f})".format(**result[each])
            for each in WEIGHTINGS
        ]
        gain = result["following contexts"]["hit_rate"] / result["plain decay"]["hit_rate"]
        table.add(name, *cells, gain)
    yield table


def contenders(events, items):
    """The blend, and `LearnedContext` around the weighting that does best on the training part."""
    blend = offbeat.Recommender(offbeat.Blend(), None, repeats=True, next_item=True)
    training, _ = offbeat.split(events, items=items, next_item=True)
    plain = opponent(offbeat.LearnedContext(), training, blend.goal)
    model, best = configured(plain.model, Search(training, blend.goal).best("decay", plain))
    following = best.replace(change_decay=0.3)
    weightings = best.replace(decay=1), best, following, following.replace(change_diversity=0.5)
    variants = [offbeat.Recommender(model, None, weighting=each) for each in weightings]
    return dict(zip(WEIGHTINGS, [*variants, blend], strict=True))
