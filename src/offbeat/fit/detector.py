"""A detector of contexts, for a recommender whose settings did not call for one."""

import numpy as np
import polars as pl

from offbeat.dance import Dance
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError
from offbeat.kernels.grouping import row_of_each
from offbeat.stored.fitted import Fitted

_MOST_EVENTS = 200_000
#: A made-up session is one item's strongest links, and a made-up history has so many sessions.
_SESSION, _SESSIONS = 8, 20


def learn_detector(fitted: Fitted) -> Dance:
    """From the first of the stored histories or, if there are none, from the model's links."""
    rows = int(fitted.histories.offsets[:-1].searchsorted(_MOST_EVENTS))
    offsets, item, _, time, *_ = histories = fitted.histories.block(0, rows)
    if not len(item):
        return Dance().fit(_linked_sessions(fitted), fitted.catalog)
    users, user = Ids(fitted.users.labels[:rows]), row_of_each(offsets)
    events = Interactions(
        users,
        fitted.items,
        user,
        item,
        time=time if len(time) else None,
        skipped=histories.skipped(fitted.types),
    )
    return Dance().fit(events, fitted.catalog)


def _linked_sessions(fitted: Fitted) -> Interactions:
    """A log of sessions of items that go together, in random order: each starts a new context."""
    vectors = fitted.scorer.vectors
    if vectors is None or not len(vectors.item):
        raise InputError(
            "this model holds neither histories nor links between items to learn about contexts "
            "from; fit the default model, on a log in which items occur together"
        )
    random = np.random.default_rng(0)
    popular = np.argsort(-fitted.popularity, kind="stable")[: _MOST_EVENTS // _SESSION]
    links = vectors.take(random.permutation(popular))
    links = links.where(links.weight > 0).best(_SESSION)
    session = links.row_of_each()
    users, user = Ids.factorize(pl.Series(session // _SESSIONS))
    return Interactions(users, fitted.items, user, links.item, session=session)
