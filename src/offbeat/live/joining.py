"""A log with live events after its own."""

import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.event_types import IGNORE, SKIP, EventTypes
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.netting import netted
from offbeat.data.scale import Scale

logger = logging.getLogger("offbeat")


def continued(log: Interactions, live: pl.DataFrame, scale: Scale) -> Interactions:
    """`live` has an export's columns. The log decides whether there are ratings, times and
    sessions. A live refund cancels a purchase of the log, too."""
    words = live["type"].unique()
    names = pl.Series([*map(log.types.name_for, words)], dtype=pl.String)
    live = live.with_columns(live["type"].replace(words, names))
    types = _joint_types(log, live["type"])
    ignored = [name for name, role in zip(types.names, types.roles, strict=True) if role == IGNORE]
    new = Interactions.from_frame(live.filter(~pl.col("type").is_in(ignored)), types)
    for name in ("rating", "session"):
        if getattr(log, name) is None and live[name].count():
            logger.info(f"The log has no {name}s, so those of the live events are not used.")
    if log.type is None and types.logged > 1:
        log = replace(log, type=np.full(len(log), log.types.usual, np.uint8))
    if log.quantity is None and live["quantity"].count():
        log = replace(log, quantity=np.full(len(log), np.nan, np.float32))

    users, items = log.users.union(new.users), log.items.union(new.items)
    log, new = (_recoded(each, users, items).with_types(types) for each in (log, new))
    assert new.type is not None
    assert new.rating is not None
    assert new.session is not None
    first_session = 0 if log.session is None else log.session.max(initial=UNKNOWN) + 1
    added: dict[str, Any] = {
        "user": new.user,
        "item": new.item,
        "rating": new.rating.clip(*scale),  # live ratings must not stretch the scale
        "time": new.time,
        "session": np.where(new.session == UNKNOWN, UNKNOWN, first_session + new.session),
        "duration": 0,
        "skipped": types.roles[new.type] == SKIP,
        "type": new.type,
        "quantity": new.quantity,
    }
    columns: dict[str, Any] = {
        name: np.append(old, np.broadcast_to(values, len(new)).astype(old.dtype))
        for name, values in added.items()
        if (old := getattr(log, name)) is not None
    }
    notes: list[str] = []
    # Even where the log has no times, a live undo cancels only what came before it.
    order = columns.get("time", np.arange(len(log) + len(new)))
    joined = netted(replace(log, **columns | {"time": order}), notes)
    for note in notes:
        logger.info(note)
    return replace(joined, time=None) if log.time is None else joined


def _joint_types(log: Interactions, names: pl.Series) -> EventTypes:
    types, counts = log.types, Counter(dict(names.value_counts().rows()))
    logged = [len(log)] if log.type is None else np.bincount(log.type, None, types.logged).tolist()
    counts.update(dict(zip(types.names, logged, strict=False)))
    return EventTypes.of(counts, types.by_name)


def _recoded(events: Interactions, users: Ids, items: Ids) -> Interactions:
    user = np.append(users.encode(events.users.labels), np.int32(GUEST))[events.user]
    return replace(events.with_items(items), users=users, user=user)
