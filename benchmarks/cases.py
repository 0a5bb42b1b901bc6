"""The questions that accuracy is measured on: a log, how it is split, and what counts as a hit.

`case.validation()` asks the same question of the training part alone. Settings, Offbeat's and the
peers', are chosen there.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

import offbeat
from benchmarks import logs
from benchmarks.harness import data
from offbeat.data.histories import Histories
from offbeat.data.interactions import Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.scale import Scale
from offbeat.data.sessions import sequences
from offbeat.data.splits import random_split, time_split
from offbeat.fit.holdout import HoldOut
from offbeat.fit.validation import latest_share, next_item_cases
from offbeat.query.query import Query

BY_TIME = [
    "ml-1m",
    "online-retail",
    "online-retail, repeats",
    "amazon-music",
    "foursquare",
    "deskdrop",
    "groceries",
    "groceries, repeats",
]
AT_RANDOM = ["ml-1m", "anime", "amazon-music", "citeulike"]
NEXT_ITEM = ["beauty", "ml-1m", "diginetica", "eshop", "listening", "ml-1m, with times"]
_LIKED = {"ml-1m": 4, "anime": 8}


@dataclass(frozen=True)
class Case:
    """`split` gives two masks over a log: the events to learn from, and those to find."""

    events: Interactions
    split: object
    repeats: bool = False
    next_item: bool = False
    n: int = 10
    most_lists: int = 10**9

    @cached_property
    def training(self):
        """Coded like the whole log. Only the items that it holds have attributes."""
        events = self.events.take(self.split(self.events)[0])
        catalog = events.catalog and events.catalog.aligned(events.compact().items)
        return replace(events, catalog=catalog and catalog.aligned(events.items))

    @cached_property
    def asked(self):
        """The history behind each list, and the `HoldOut` that judges the lists."""
        test, scale = self.split(self.events)[1], Scale.of(self.training.rating)
        before, after = self.training, self.events.take(test)
        if self.next_item:
            before, after = next_item_cases(self.events, test, self.most_lists)
        # Peers have nothing to say to a user without a history, so only returning users count.
        holdout = HoldOut(before, after, scale, self.repeats, cold=False)
        return Histories.of(before, before.user, len(before.users)).take(holdout.users), holdout

    @property
    def holdout(self):
        return self.asked[1]

    def validation(self):
        return replace(self, events=self.training)

    def fit(self, model=None, **settings):
        goal = {"n": self.n, "repeats": self.repeats, "next_item": self.next_item}
        return offbeat.Recommender(model, **goal, **settings).fit(self.training)

    def lists(self, recommender, **options):
        pipeline = recommender._ready()
        return pipeline.lists(pipeline.batch(self.asked[0]), Query(**options))

    def score(self, recommender, **options):
        return self.holdout.score(self.lists(recommender, **options).item)


def by_time(name, share=0.2):
    """A cut before the last `share` of the events."""
    log = name.removesuffix(", repeats")
    return Case(_liked(log), lambda events: train_and_test(time_split(events, share)), log != name)


def at_random(name, seed=0):
    """A fifth of the pairs, without times or ratings."""
    events = replace(_liked(name), rating=None, time=None)
    return Case(events, lambda events: train_and_test(random_split(events, 0.2, seed)))


def next_item(name):
    """Under the papers' protocols where there are any, or else that of `offbeat evaluate`."""
    if name == "diginetica":
        parts = [pl.read_csv(data(name, f"{part}.csv.gz")) for part in ("train", "test")]
        sessions = parts[1]["user"].n_unique()

        def last_sessions(events):
            return train_and_test(events.user > events.user.max() - sessions)

        return Case(offbeat.read(pl.concat(parts)), last_sessions, True, True, 20)
    if (log := name.removesuffix(", with times")) in ("beauty", "ml-1m"):
        events = replace(logs.load(log), rating=None, catalog=None)
        events = events.take(np.bincount(events.item)[events.item] >= 5).compact()
        if log == name:  # the papers' models get sequences, in which equal times keep their order
            events = replace(events.take(sequences(events)[1]), time=None)
        return Case(events, _last_event, next_item=True)
    if name == "eshop":
        clicks = {"user_col": "session", "session_col": "none", "time_col": "none"}
        events = offbeat.read(data("eshop", "clicks.csv.gz"), **clicks)
    else:
        tracks = offbeat.read_items(data(name, "tracks.csv.gz"))
        events, catalog = with_catalog(offbeat.read(data(name, "natural.csv.gz")), tracks)
        events = replace(events, catalog=catalog)
    return Case(
        events, lambda log: train_and_test(latest_share(log, 0.2)), True, True, most_lists=20_000
    )


def _liked(name):
    events = logs.load(name)
    if name in _LIKED:
        return replace(events.take(events.rating >= _LIKED[name]).compact(), rating=None)
    return events


def train_and_test(test):
    return ~test, test


def _last_event(events):
    """The papers keep the event before it for validation: in the history, but not in training."""
    offsets, order = sequences(events)
    from_end = np.empty(len(events), np.int64)
    from_end[order] = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(order))
    return from_end > 2, from_end == 1
