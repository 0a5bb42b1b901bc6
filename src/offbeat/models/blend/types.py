"""The event types that get signals of their own, and how often each item has each."""

from functools import partial

import numpy as np

from offbeat.data.event_types import UNDO
from offbeat.kernels.grouping import tally
from offbeat.kernels.types import Bytes, Codes, Floats, Longs
from offbeat.models.training import Training

#: Each costs a few features. Rarer types share the column of the commonest of their role.
_MOST_TYPES = 6
#: An item's shares are drawn towards the usual ones as if by so many events.
_SMOOTHING = 5


def count_by_type(training: Training) -> tuple[Bytes, Codes, Longs]:
    """`Statistics.type_roles` and `.type_column`, and the events by item and column."""
    types = training.events.types
    roles = types.roles.tolist()
    logged = [code for code in range(types.logged) if roles[code] < UNDO]
    # The commonest type of each role is sure of a column.
    own = sorted(logged, key=lambda code: roles.index(roles[code]) != code)[:_MOST_TYPES]
    column = np.full(len(roles), -1, np.int32)
    if len(own) < 2:
        return types.roles[:0], column, np.empty((training.items, 0), np.int64)
    column[own] = np.arange(len(own))
    column = np.where(column < 0, column[[*map(roles.index, roles)]], column)
    return types.roles[own], column, training.total(partial(_count, column, len(own)), np.add)


def relative_shares(counts: Longs) -> Floats:
    """`Statistics.type_shares`, from the events by item and column."""
    usual = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    share = (counts + _SMOOTHING * usual) / (counts.sum(axis=1, keepdims=True) + _SMOOTHING)
    return np.log(share / usual, dtype=np.float32)  # type: ignore[no-any-return]


def _count(column: Codes, columns: int, training: Training) -> Longs:
    events = training.events
    assert events.type is not None
    its = column[events.type]
    return np.stack([tally(events.item[its == each], training.items) for each in range(columns)], 1)
