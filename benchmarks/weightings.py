"""Following contexts against tuned plain decay, on the same model."""

import offbeat
from benchmarks.harness import Table, data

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
        result = offbeat.evaluate(events, items, "next-item")
        cells = [
            "{hit_rate:.3f} ({intra_list_diversity:.2f})".format(**result[each])
            for each in WEIGHTINGS
        ]
        gain = result["following contexts"]["hit_rate"] / result["plain decay"]["hit_rate"]
        table.add(name, *cells, gain)
    yield table
