"""A few users' lists, to read side by side."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.scale import Scale
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes
from offbeat.metrics.exposure import long_tail

_USERS, _HISTORY, _LONGEST = 4, 6, 20
_SCHEMA = {"user": str, "model": str, "item": str, "title": str, "hit": bool, "long_tail": bool}


def example_lists(
    histories: Histories,
    users: pl.Series,
    holdout: HoldOut,
    lists: Mapping[str, Codes],
    items: Ids,
    catalog: Catalog | None,
    scale: Scale,
) -> pl.DataFrame:
    """For returning users drawn at random: what they liked last, then each contender's list.

    `histories`, which are in time order, and `users` have a row for each list.
    """
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(~holdout.cold))
    rows = drawn[users.gather(drawn).arg_unique().to_numpy()[:_USERS]]
    titles = catalog.titles if catalog else None
    tail, truth, entries = long_tail(holdout.popularity), holdout.truth, []
    for row in np.sort(rows).tolist():
        relevant = truth.item[truth.offsets[row] : truth.offsets[row + 1]]
        shown = {name: of[row, :_LONGEST] for name, of in lists.items()}
        liked = _last_liked(histories.block(row, row + 1), scale)
        for model, listed in [(None, liked), *shown.items()]:
            for item in listed[listed >= 0].tolist():
                public = str(items.values[item])
                title = (titles is not None and titles[item]) or public
                hit = model is not None and item in relevant
                entries.append((str(users[row]), model, public, title, hit, bool(tail[item])))
    return pl.DataFrame(entries, _SCHEMA, orient="row")


def _last_liked(history: Histories, scale: Scale) -> Codes:
    item = history.item[scale.relevant(history.rating)] if len(history.rating) else history.item
    return np.array(list(dict.fromkeys(item[::-1].tolist()))[:_HISTORY], np.int32)
