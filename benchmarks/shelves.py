"""Recurring contexts against the known ones, and three shelves of ten against one list of 30.

The test is the last fifth of the log for online-retail, and of each history for listening. A shop's
customer with earlier orders is asked once. The 11 listeners are asked every 50 plays, about their
next 300. A hit's recurring context is the one that the item is closest to; the test's own contexts
are the runs that the detector finds in the later events.
"""

import time

import numpy as np
import polars as pl

import offbeat
from benchmarks import logs
from benchmarks.harness import Table, data, duration
from offbeat.dance.recurring import recurring_of
from offbeat.dance.recurring.when import zone_named
from offbeat.data.event_types import TARGET
from offbeat.data.histories import Histories
from offbeat.data.splits import time_split
from offbeat.fit.validation import latest_share
from offbeat.synthetic.music import generate

SHELVES, N = 3, 10


def adjusted_rand_index(one, other):
    def pairs(*labels):
        sizes = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
        return (sizes * (sizes - 1) / 2).sum()

    chance = pairs(one) * pairs(other) / max(len(one) * (len(one) - 1) / 2, 1)
    most = (pairs(one) + pairs(other)) / 2
    return 1.0 if most == chance else (pairs(one, other) - chance) / (most - chance)


def recovery(quick):
    table = Table(
        "Recurring contexts on the generated service: each user's plays, against the known groups",
        ["Items known by", "Adjusted Rand index", "Lowest tenth of users", "Time for a user"],
    )
    music = generate(*((500, 1_000, 40_000) if quick else ()))
    known, users = music.truth["recurring"].to_numpy(), np.arange(music.plays["user"].n_unique())
    for name, tracks in ("attributes and usage", music.tracks), ("usage alone", None):
        dance = offbeat.Dance().fit(music.plays, tracks)
        found, start = dance.follow(music.plays), time.perf_counter()
        groups = [each for each, _ in recurring_of(dance, found, users, zone_named("UTC"))]
        seconds, truths = time.perf_counter() - start, known[found.log.row]
        # A context that is in no group stands alone.
        scores = [
            adjusted_rand_index(np.where(own.of_events < 0, -1 - own.context, own.of_events), truth)
            for own, truth in zip(groups, np.split(truths, found.log.offsets[1:-1]), strict=True)
        ]
        mean, low = float(np.mean(scores)), float(np.quantile(scores, 0.1))
        table.add(name, mean, low, duration(seconds / len(users)))
    return table


def questions(model, events, test, step, horizon):
    """A user, their test events so far as a table, and the events to come."""
    trained = model.users.encode(events.users.labels)
    later = events.take(test)
    histories = Histories.of(later, later.user, len(later.users)).in_time_order()
    for user in np.flatnonzero(np.diff(histories.offsets)):
        code, own = trained[user], histories.block(user, user + 1)
        if code < 0 or not len(model.fitted.histories.block(code, code + 1).item):
            continue
        table = pl.DataFrame({"item": events.items.decode(own.item), "time": own.time / 1e6})
        if len(own.type):
            table = table.with_columns(type=pl.Series(events.types.names).gather(own.type))
        wanted = events.types.roles[own.type] == TARGET if len(own.type) else True
        table = table.with_columns(wanted=wanted)
        for cut in range(0, len(table) - step, step) if step else [0]:
            yield model.users.values[code], table[:cut].drop("wanted"), table.slice(cut, horizon)


def answer(model, user, history, future):
    """For one list and for the shelves: hits, the contexts of those, and the contexts listed."""
    start = time.perf_counter()
    shelves = model.shelves(user, history, SHELVES, N)
    seconds = time.perf_counter() - start
    plain = model.recommend(user, history, SHELVES * N).items
    grouper, past = model._grouping(), model.contexts(user, history).events
    item = model.items.encode(past["item"])
    found = grouper.group(item, past["change"].cum_sum().to_numpy()).with_current()
    closest = grouper.affinities(found).argmax(axis=0)
    ahead = model.items.encode(future["item"])
    times = (future["time"] * 1e6).cast(pl.Int64).to_numpy()
    run = grouper.contexts(Histories(np.array([0, len(ahead)]), ahead, time=times))
    measures = []
    for items in plain, [item for shelf in shelves for item in shelf.items]:
        listed = model.items.codes(items)
        hit = np.isin(ahead, listed) & future["wanted"].to_numpy()
        counted = ahead[hit], closest[ahead[hit]], run[hit], closest[listed]
        measures.append([len(set(each)) for each in counted])
    return measures, seconds


def against_one_list(quick):
    table = Table(
        "Three shelves of ten over one list of 30 (whose own mean is in brackets)",
        [
            *("Log", "Repeats", "Questions", "Hits", "Recurring contexts with a hit"),
            *("The test's own contexts with a hit", "Recurring contexts listed", "Median time"),
        ],
    )
    plays = offbeat.read(data("listening", "plays.csv.gz"))
    tracks = offbeat.read_items(data("listening", "tracks.csv.gz"))
    orders = logs.load("online-retail")
    for name, events, items, test, steps in (
        ("listening", plays, tracks, latest_share(plays, 0.2), (50, 300)),
        ("online-retail", orders, None, time_split(orders), (0, None)),
    ):
        for repeats in (True,) if quick else (True, False):
            model = offbeat.Recommender(repeats=repeats).fit(events.take(~test), items)
            asked = list(questions(model, events, test, *steps))[:: 10 if quick else 1]
            measures, seconds = zip(*(answer(model, *each) for each in asked), strict=True)
            plain, shelves = np.mean(measures, axis=0)
            ratios = (f"{a / b:.2f}× ({b:.2f})" for a, b in zip(shelves, plain, strict=True))
            took = duration(np.median(seconds))
            table.add(name, "yes" if repeats else "no", len(asked), *ratios, took)
    return table


def run(quick):
    yield recovery(quick)
    yield against_one_list(quick)
