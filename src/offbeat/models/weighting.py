"""How much each event of a history counts towards the next list."""

from typing import Any

import numpy as np

from offbeat.data.histories import Histories, Profiles
from offbeat.data.scale import Scale
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Flags, Floats, Longs
from offbeat.models.goal import Goal
from offbeat.settings import NonNegative, Positive, Settings, Share

_NONE: Flags = np.empty(0, np.bool_)
_DEFAULT_REPEAT_WEIGHT = 2.0
# However old, a liked item keeps some weight: zero means disliked.
_LEAST = 1e-6


class Weighting(Settings, frozen=True, kw_only=True):
    """A setting left at None is tuned where `fit` validates; otherwise nothing decays."""

    #: An event's weight is multiplied by this for every later event. Equal times count alike.
    decay: Share | None = None
    #: And by this for every later change of context.
    change_decay: Share | None = None
    #: Preferences are raised to this power. Above 1, favourites count for much more than the rest.
    emphasis: Positive | None = None
    #: With `repeats`, a user's most used item gains this many times their best score.
    repeat_weight: NonNegative | None = None
    #: A list's diversity just after a change of context. It falls as the context settles.
    change_diversity: Share = 0

    @property
    def follows_context(self) -> bool:
        return self.change_decay not in (None, 1)

    @property
    def follows_order(self) -> bool:
        return self.follows_context or self.decay not in (None, 1)

    @property
    def repeat_gain(self) -> float:
        return _DEFAULT_REPEAT_WEIGHT if self.repeat_weight is None else self.repeat_weight

    def choices(self, ordered: bool, rated: bool, goal: Goal) -> dict[str, list[Any]]:
        """The values that tuning tries. Order matters only in an `ordered` log."""
        decays = (
            [0.995, 0.98, 0.93, 0.8, 0.6, 0.4, 0.2]
            if goal.next_item
            else [0.998, 0.993, 0.98, 0.95]
        )
        return {
            "decay": decays if ordered else [],
            "emphasis": [2] if rated else [],
            "repeat_weight": [6, 0.7, 0.25, 0.08, 0] if goal.repeats else [],
            "change_decay": [0.6, 0.3] if goal.next_item else [],
        }

    def profiles(self, histories: Histories, scale: Scale, changes: Flags | None) -> Profiles:
        """Weigh histories that are in time order. `changes` flags each context's start."""
        if not self.follows_order:
            return histories.profiles(scale, emphasis=self.emphasis or 1.0)
        offsets, item, _, time = histories
        recency = np.empty(len(item), np.float32)
        decay, change_decay = (1.0 if d is None else d for d in (self.decay, self.change_decay))
        _recency(offsets, time, _NONE if changes is None else changes, decay, change_decay, recency)
        return histories.profiles(scale, recency, self.emphasis or 1.0)


@kernel
def _recency(
    offsets: Longs, time: Longs, changes: Flags, decay: float, change_decay: float, recency: Floats
) -> None:
    for row in range(len(offsets) - 1):
        last, faded, weight, context = offsets[row + 1] - 1, 1.0, 1.0, 1.0
        for event in range(last, offsets[row] - 1, -1):
            if event == last or not len(time) or time[event] != time[event + 1]:
                weight = faded
            recency[event] = max(weight * context, _LEAST)
            faded = max(faded * decay, _LEAST)
            if len(changes) and changes[event]:
                context = max(context * change_decay, _LEAST)
