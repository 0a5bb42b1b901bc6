"""Every feature, as a user calls it.

In `PYTHON`, a feature takes a `Case`, prepares what it needs, and returns the call to be timed.
Those after `FITTING` use the recommender that it fitted.
"""

from functools import partial
from typing import get_args

import numpy as np
import polars as pl

import offbeat
from offbeat.cooccurrence.measures import Measure
from offbeat.diversity import RERANKERS
from offbeat.evaluation import PROTOCOLS
from offbeat.io.write import write_table
from offbeat.models import MODELS

READING, FITTING = "Read CSV", "Default fit"
WHERE = "stock > 0"
RULES = {"at_most": {"artist": 1}, "promote": {WHERE: 2}, "most_repeats": 3}


def read(suffix, case):
    return partial(offbeat.read, case.file(f"log.{suffix}"))


def fit(model, case):
    return partial(offbeat.Recommender(model, None).fit, case.events)


def use(model, case):
    """Lists for a tenth of the users, and predictions for a tenth of the events."""

    def work():
        recommender = fit(model, case)()
        recommender.recommend_all(users=case.some_users)
        recommender.predict(case.pairs)

    return work


def sound(events):
    """Item vectors that cost nothing to make."""
    items = events["item"].unique()
    return items, np.random.default_rng(0).normal(size=(len(items), 64))


def lists(case, **options):
    return partial(case.recommender.recommend_all, **options)


def one_list(case, **options):
    """After a first one, which prepares the model and the filter."""
    case.recommender.recommend(case.user, **options)
    return partial(case.recommender.recommend, case.user, **options)


def warm(method, *arguments):
    method(*arguments)
    return partial(method, *arguments)


def add_product(case):
    twin = case.table.head(1).with_columns(item=pl.lit("new"))
    return lambda: case.recommender.with_items(twin).recommend(case.user)


def detect(detector, case):
    dance = offbeat.Dance(detector=detector)
    return lambda: dance.fit(case.events, case.items).detect(case.events)


def stream(case):
    items, live = case.log["item"].head(len(case.log) // 100).to_list(), case.dance.stream()
    return lambda: [live.update(item) for item in items]


def report(protocol, case):
    path = case.folder / "report.html"
    return lambda: offbeat.evaluate(case.events, case.items, protocol).to_html(path)


PYTHON = {
    READING: partial(read, "csv"),
    **{f"Read {suffix}": partial(read, suffix) for suffix in ("csv.gz", "parquet", "jsonl")},
    "Read items": lambda case: partial(offbeat.read_items, case.file("table.csv")),
    FITTING: lambda case: partial(case.recommender.fit, case.events, case.items),
    **{
        f"Fit, list, predict: {name}": partial(use, model(sound) if name == "vectors" else model())
        for name, model in MODELS.items()
    },
    **{
        f"Fit by {name}": partial(fit, offbeat.UsageContext(measure=name))
        for name in get_args(Measure)
    },
    "Save": lambda case: partial(case.recommender.save, case.folder / "saved.offbeat"),
    "Load, one list": lambda case: partial(
        lambda path: offbeat.load(path).recommend(case.user), case.file("model.offbeat")
    ),
    "One list": one_list,
    "One list, `where`": partial(one_list, where=WHERE),
    "One list, `deny`": lambda case: one_list(case, deny=[case.item]),
    "One list, explained": partial(one_list, explain=True),
    "One list, three rules": partial(one_list, rules=RULES),
    "Similar items": lambda case: warm(case.recommender.similar, case.item),
    "Together": lambda case: warm(case.recommender.together, case.item),
    "Audience": lambda case: warm(case.recommender.audience, case.item),
    "Shelves": lambda case: warm(case.recommender.shelves, case.user),
    "A new product, one list": add_product,
    "All lists": lists,
    "All lists, `where`": partial(lists, where=WHERE),
    "All lists, `allow`": lambda case: lists(case, allow=case.table["item"].head(100)),
    "All lists, three rules": partial(lists, rules=RULES),
    "All lists, attributes": partial(lists, attributes=True),
    "All lists, repeats": partial(lists, repeats=True),
    "A tenth, explained": lambda case: lists(case, users=case.some_users, explain=True),
    **{f"All lists, {name}": partial(lists, rerank=each()) for name, each in RERANKERS.items()},
    "All lists, mmr on usage": partial(lists, rerank=offbeat.MMR(on="usage")),
    "Re-rank outside lists": lambda case: partial(offbeat.rerank, case.lists, offbeat.Boosts()),
    "Write lists": lambda case: partial(write_table, case.lists, case.folder / "written.csv"),
    **{f"Detect: {name}": partial(detect, name) for name in ("paper", "learned")},
    "Describe contexts": lambda case: partial(case.dance.contexts, case.events),
    "Recurring contexts": lambda case: partial(offbeat.recurring, case.dance, case.events),
    "Stream 1% of events": stream,
    **{f"Evaluate, report: {name}": partial(report, name) for name in PROTOCOLS},
}

#: A word with a dot is a file of the case's; what follows `-o` or `--report` is written.
COMMANDS = [
    "inspect log.csv --items table.csv",
    "fit log.csv --items table.csv -o fitted.offbeat",
    "recommend model.offbeat --user USER --explain",
    "recommend model.offbeat -o all.csv",
    "similar model.offbeat ITEM",
    "together model.offbeat ITEM",
    "audience model.offbeat ITEM",
    "shelves model.offbeat --user USER",
    "predict model.offbeat pairs.csv",
    "rerank lists.csv",
    "contexts log.csv --items table.csv --report timeline.html",
    "contexts log.csv --items table.csv -o contexts.csv",
    "recurring log.csv --items table.csv -o recurring.csv",
    "evaluate log.csv --against popular --report report.html",
]


def requests(user, item):
    """The route and the body of each request; no body means GET."""
    return {
        "`/recommend`": ("/recommend", {"user": user}),
        "`/recommend`, history": ("/recommend", {"history": [item]}),
        "`/recommend`, `where`": ("/recommend", {"user": user, "where": WHERE}),
        "`/recommend`, `deny`": ("/recommend", {"user": user, "deny": [item]}),
        "`/recommend`, rules": ("/recommend", {"user": user, "rules": RULES}),
        "`/recommend`, explained": ("/recommend", {"user": user, "explain": True}),
        "`/similar`": ("/similar", {"item": item}),
        "`/together`": ("/together", {"items": [item], "user": user}),
        "`/audience`": ("/audience", {"item": item}),
        "`/shelves`": ("/shelves", {"user": user}),
        "`/predict`": ("/predict", {"pairs": [{"user": user, "item": item}]}),
        "`/contexts`": ("/contexts", {"user": user}),
        "`/events`": ("/events", {"events": [{"user": "new", "item": item}]}),
        "`POST /items`, stock": ("/items", {"items": [{"item": item, "stock": 3}]}),
        "`/items`": ("/items?search=1", None),
        "`/users`": ("/users?search=1", None),
        "`/metrics`": ("/metrics", None),
    }
