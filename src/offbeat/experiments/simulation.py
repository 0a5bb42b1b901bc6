"""An experiment on simulated visitors, whose tastes are known, for the demo."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.interactions import DAY, MINUTE
from offbeat.experiments.best_sellers import best_sellers
from offbeat.experiments.definition import Experiment
from offbeat.experiments.log import open_log
from offbeat.experiments.records import Note, list_id
from offbeat.experiments.results import Results, read_results
from offbeat.experiments.tally import tally
from offbeat.experiments.viewpoint import Viewpoint
from offbeat.live.addresses import open_store
from offbeat.live.store import now
from offbeat.recommender import Recommender

_DAYS = 21
#: The chances of a click on a listed item that the visitor likes, and on any other; of a play
#: after the first kind of click; and of a play that the visitor finds without a list.
_CLICK, _STRAY_CLICK, _PLAY, _OWN_FIND = 0.5, 0.02, 0.7, 0.4
#: The chance that a visit is not the last.
_RETURN = 0.45
#: The share of visitors who bring no history. And what each day adds to the share of their own
#: finds that were released after the fit.
_NEWCOMERS, _NEW_RELEASES = 0.1, 0.02


class _Visitor(NamedTuple):
    name: str
    #: What the model is told, and what the visitor would like to hear next.
    history: list[str]
    likes: list[str]


def simulate(
    store: str, experiment: Experiment, recommender: Recommender, plays: pl.DataFrame, seed: int = 0
) -> Results:
    """Let the users of `plays` visit over the last three weeks, and record that beside `store`.

    The first half of a user's plays is their history, and the rest is their taste.
    """
    rng, first_day = np.random.default_rng(seed), now() // DAY - _DAYS
    shop = _Shop(experiment, recommender, rng)
    notes: list[Note] = []
    for user, items in plays.group_by("user", maintain_order=True).agg("item").rows():
        known = 0 if rng.random() < _NEWCOMERS else len(items) // 2
        visitor = _Visitor(str(user), items[:known], items[known:])
        visits = rng.integers(_DAYS) + np.cumsum(
            [0, *rng.integers(4, size=rng.geometric(1 - _RETURN) - 1)]
        )
        for day in visits[visits < _DAYS].tolist():
            notes += shop.visit(visitor, int((first_day + day + 0.9 * rng.random()) * DAY), day)
    notes.sort(key=lambda note: note.arrived)
    open_store(store).close()
    with closing(open_log(store)) as log:
        log.start(experiment, now())
        for day, daily in groupby(notes, lambda note: note.arrived // DAY):
            tally(log, experiment, list(daily), day * DAY)
        return read_results(log, experiment)


class _Shop:
    def __init__(
        self, experiment: Experiment, recommender: Recommender, rng: np.random.Generator
    ) -> None:
        self._experiment, self._rng, self._viewpoint = experiment, rng, Viewpoint(recommender)
        self._recommenders = {
            name: best_sellers(recommender) if variant.bestsellers else recommender
            for name, variant in experiment.variants.items()
        }

    def visit(self, visitor: _Visitor, time: int, day: int) -> Iterator[Note]:
        name, key = self._experiment.assign(visitor.name)
        variant, rng = self._experiment.variants[name], self._rng
        found = self._recommenders[name].recommend(history=visitor.history, **variant.options)
        items, id = list(map(str, found.items)), list_id(time, False, int(rng.integers(2**24)))
        fallbacks = 0 if variant.bestsellers else found.sources.count("fallback")
        yield Note(name, key, time, self._viewpoint.impression(time, id, items, fallbacks))
        find = "a new release" if rng.random() < _NEW_RELEASES * day else rng.choice(visitor.likes)
        events = [(str(find), "play")] if rng.random() < _OWN_FIND else []
        for item in items:
            liked = item in visitor.likes
            if rng.random() < (_CLICK if liked else _STRAY_CLICK):
                events += [(item, "click"), (item, "play")][: 1 + (liked and rng.random() < _PLAY)]
        for item, word in events:
            time += MINUTE
            visitor.history.extend([item] * (word == "play"))
            yield Note(name, key, time, self._viewpoint.outcome(time, item, word))
