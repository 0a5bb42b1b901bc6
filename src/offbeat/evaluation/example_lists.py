"""A few users' lists, to read side by side."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes
from offbeat.metrics.exposure import long_tail

_USERS, _HISTORY, _LONGEST = 4, 6, 20
_SCHEMA = {"user": str, "model": str, "item": str, "title": str, "hit": bool, "long_tail": bool}


def example_lists(
    training: Interactions, holdout: HoldOut, lists: Mapping[str, Codes], catalog: Catalog | None
) -> pl.DataFrame:
    """For returning users drawn at random: what they liked last, then each contender's list."""
    returning = np.flatnonzero(~holdout.cold)
    rows = np.random.default_rng(0).choice(returning, min(_USERS, len(returning)), replace=False)
    titles = catalog.titles if catalog else None
    tail, truth, entries = long_tail(holdout.popularity), holdout.truth, []
    for row in np.sort(rows):
        user = int(holdout.users[row])
        relevant = truth.item[truth.offsets[row] : truth.offsets[row + 1]]
        shown = {name: of[row, :_LONGEST] for name, of in lists.items()}
        for model, items in [(None, _last_liked(training, user)), *shown.items()]:
            for item in items[items >= 0].tolist():
                public = str(training.items.values[item])
                title = (titles is not None and titles[item]) or public
                hit = model is not None and item in relevant
                entries.append(
                    (str(training.users.values[user]), model, public, title, hit, bool(tail[item]))
                )
    return pl.DataFrame(entries, _SCHEMA, orient="row")


def _last_liked(training: Interactions, user: int) -> Codes:
    own = training.user == user
    if training.rating is not None:
        own &= Scale.of(training.rating).relevant(training.rating)
    item = training.item[own]
    if training.time is not None:
        item = item[np.lexsort((item, training.time[own]))]
    return np.array(list(dict.fromkeys(item[::-1].tolist()))[:_HISTORY], np.int32)
