"""The opponents of `evaluate`, as it tunes them, beside their tuned outside counterparts.

Tuning the counterparts takes an hour, so their figures, for the very same cases, are those that
`quality` last wrote.
"""

from pathlib import Path

import offbeat
from benchmarks import cases
from benchmarks.harness import Table
from offbeat.evaluation.opponents import usual_opponents
from offbeat.evaluation.search import Search, configured

#: Each opponent, and its counterpart in `rivals.GRIDS`.
AT_RANDOM = {"ease": "EASE", "item-knn": "item-kNN", "biased-mf": "ALS"}
BY_TIME = AT_RANDOM | {
    "ease (recent)": "EASE with recency",
    "follows": "what follows",
    "buy-again": "buy it again",
    "popular (recent)": "recent best-sellers",
}
NEXT_ITEM = {
    "ease": "EASE with recency",
    "item-knn": "kNN with decay",
    "follows": "what follows",
    "buy-again": "buy it again",
}


def recorded(title):
    """A table of `results/quality.md`, by log and by column."""
    page = (Path(__file__).parent / "results" / "quality.md").read_text()
    lines = page.split(f"## {title}\n\n")[1].split("\n\n")[0].strip().splitlines()
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(names, row, strict=True)) for row in rows}


def accuracies(case, names):
    """Of those that `evaluate` has in this log's line-up."""
    goal = offbeat.Recommender(n=case.n, repeats=case.repeats, next_item=case.next_item).goal
    line_up, search = usual_opponents(case.training, goal), Search(case.training, goal)
    found = {}
    for name in (name for name in names if name in line_up):
        model, weighting = configured(line_up[name].model, search.best(name, line_up[name]))
        found[name] = case.score(case.fit(model, accuracy_budget=None, weighting=weighting))["ndcg"]
    return found


def compared(title, case_of, logs, pairs):
    table = Table(title, ["Log", *(f"{ours}, against {its}" for ours, its in pairs.items())])
    for log in logs:
        ours, theirs, cells = accuracies(case_of(log), pairs), recorded(title)[log], []
        for name, rival in pairs.items():
            cells.append(f"{ours[name]:.4f}" if name in ours else "–")
            if name in ours and theirs[rival] != "–":
                cells[-1] += f" ({ours[name] / float(theirs[rival]) - 1:+.0%})"
        table.add(log, *cells)
    return table


def run(quick):
    few = slice(3, 4) if quick else slice(None)
    yield compared("nDCG by time", cases.by_time, cases.BY_TIME[few], BY_TIME)
    yield compared("nDCG for the next item", cases.next_item, cases.NEXT_ITEM[few], NEXT_ITEM)
    yield compared("nDCG on a random split", cases.at_random, cases.AT_RANDOM[few], AT_RANDOM)
