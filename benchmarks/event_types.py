"""What the blend gains from knowing each event's type, without boosts.

Every contender is the blend, is judged on the same held-out targets, and may show whatever the
typed log does not hide. One sees all events alike, and one the targets alone.
"""

from dataclasses import replace

import numpy as np

import offbeat
from benchmarks.cases import Case, train_and_test
from benchmarks.harness import Table, data
from offbeat.data.event_types import NO_TYPES, TARGET
from offbeat.data.histories import Histories
from offbeat.data.joins import with_catalog
from offbeat.data.splits import random_split, time_split
from offbeat.fit.validation import latest_share, next_item_cases
from offbeat.models.training import Training
from offbeat.query.query import Query


def cases(quick):
    shop = offbeat.read(data("retailrocket", "events.csv.gz"))
    yield (
        "retailrocket, purchases, at random",
        Case(shop, lambda log: train_and_test(random_split(log))),
    )
    if quick:
        return
    articles = offbeat.read(data("deskdrop", "events.csv.gz"))
    yield (
        "deskdrop, likes, bookmarks and comments, by time",
        Case(articles, lambda log: train_and_test(time_split(log))),
    )
    plays, tracks = with_catalog(
        offbeat.read(data("listening", "plays.csv.gz")),
        offbeat.read_items(data("listening", "tracks.csv.gz")),
    )
    yield (
        "listening, the next track played through",
        Case(
            replace(plays, catalog=tracks),
            lambda log: train_and_test(latest_share(log, 0.2)),
            True,
            True,
        ),
    )


def alike(events):
    return replace(events, type=None, types=NO_TYPES)


def targets_alone(events):
    return alike(events.take(events.types.roles[events.type] == TARGET))


def accuracy(case, view):
    """The nDCG of a blend that sees `view` of the events."""
    before, holdout = case.training, case.holdout
    if case.next_item:
        before = next_item_cases(case.events, case.split(case.events)[1], case.most_lists)[0]
    seen = view(before)
    # Only with repeats can a model that sees all events alike bring a viewed item back.
    repeats = case.repeats or view is alike
    model = offbeat.Recommender(offbeat.Blend(), None, repeats=repeats, next_item=case.next_item)
    pipeline = model.fit(view(case.training))._ready()
    histories = Histories.of(seen, seen.user, len(seen.users)).take(holdout.users)
    hidden = Training(before).profiles.take(holdout.users).hidden(case.repeats)
    ids = before.items.values
    deny = {
        row: [ids[item] for item in items]
        for row, items in enumerate(np.split(hidden.item, hidden.offsets[1:-1]))
    }
    batch = pipeline.batch(histories, range(len(holdout)))
    return holdout.ndcg(pipeline.lists(batch, Query.of(None, {"deny": deny})).item)


def run(quick):
    table = Table(
        "nDCG@10", ["Log", "Lists", "With types", "All alike", "Targets alone", "Over the better"]
    )
    for name, case in cases(quick):
        typed, *others = (accuracy(case, view) for view in (lambda log: log, alike, targets_alone))
        figures = (f"{each:.4f}" for each in (typed, *others))
        table.add(name, len(case.holdout), *figures, typed / max(others))
    yield table
