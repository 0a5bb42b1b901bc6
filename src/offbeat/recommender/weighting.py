"""How much each event of a history counts towards the next list."""

import numpy as np

from offbeat.arrays import Flags, Floats, Longs, kernel
from offbeat.data.histories import Histories, Profiles
from offbeat.data.scale import Scale
from offbeat.settings import NonNegative, Settings, Share

NO_CHANGES: Flags = np.empty(0, np.bool_)
_DEFAULT_REPEAT_WEIGHT = 2.0
# However old, a liked item keeps some weight: zero means disliked.
_LEAST = 1e-6


class Weighting(Settings, frozen=True, kw_only=True):
    """A setting left at None is tuned where `fit` validates; otherwise nothing decays."""

    #: An event's weight is multiplied by this for every later event. Equal times count alike.
    decay: Share | None = None
    #: And by this for every later change of context.
    change_decay: Share | None = None
    #: With `repeats`, a user's most used item gains this many times their best score.
    repeat_weight: NonNegative | None = None

    @property
    def follows_context(self) -> bool:
        return self.change_decay not in (None, 1)

    @property
    def follows_order(self) -> bool:
        return self.follows_context or self.decay not in (None, 1)

    def for_repeats(self, repeats: bool) -> float | None:
        """The ranker's `repeat_weight`."""
        if not repeats:
            return None
        return _DEFAULT_REPEAT_WEIGHT if self.repeat_weight is None else self.repeat_weight

    def profiles(self, histories: Histories, scale: Scale, changes: Flags = NO_CHANGES) -> Profiles:
        """Weigh histories that are in time order. `changes` flags the first event of a context."""
        if not self.follows_order:
            return histories.profiles(scale)
        recency = np.empty(len(histories.item), np.float32)
        decays = (1.0 if decay is None else decay for decay in (self.decay, self.change_decay))
        _recency(histories.offsets, histories.time, changes, *decays, recency)
        return histories.profiles(scale, recency)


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
