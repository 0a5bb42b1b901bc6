"""Before the stages: from histories to weighted profiles, following changes of context."""

import numpy as np

from offbeat.data.histories import Histories, Profiles
from offbeat.kernels.types import Flags, Longs
from offbeat.stored.fitted import Fitted


def weigh(fitted: Fitted, histories: Histories) -> Profiles:
    """The profiles of `histories`, under the fitted weighting."""
    weighting = fitted.weighting
    if weighting.follows_order:
        histories = histories.in_time_order()
    changes = _changes(fitted, histories) if weighting.follows_context else None
    return weighting.profiles(histories, fitted.scale, fitted.types, changes)


def context_starts(fitted: Fitted, histories: Histories) -> Longs:
    """Where the current context of each history begins. They are in time order."""
    changes = np.append(0, np.flatnonzero(_changes(fitted, histories)))
    latest = changes[np.maximum(changes.searchsorted(histories.offsets[1:]) - 1, 0)]
    starts: Longs = np.maximum(latest, histories.offsets[:-1])
    return starts


def _changes(fitted: Fitted, histories: Histories) -> Flags:
    assert fitted.dance
    skipped = histories.skipped(fitted.types)
    return fitted.dance.curves(histories.offsets, histories.item, histories.time, skipped).change
