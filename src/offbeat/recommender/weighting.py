"""How much each event of a history counts towards the next list."""

from typing import TYPE_CHECKING, Any

import numpy as np

from offbeat.arrays import Flags, Floats, Longs, kernel
from offbeat.data.histories import Histories, Profiles
from offbeat.data.scale import Scale
from offbeat.recommender.plan import Plan
from offbeat.settings import NonNegative, Positive, Settings, Share

if TYPE_CHECKING:
    from offbeat.context.dance import Dance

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

    def for_repeats(self, repeats: bool) -> float | None:
        """The ranker's `repeat_weight`."""
        if not repeats:
            return None
        return _DEFAULT_REPEAT_WEIGHT if self.repeat_weight is None else self.repeat_weight

    def choices(self, ordered: bool, rated: bool, plan: Plan) -> dict[str, list[Any]]:
        """The values that tuning tries. Order matters only in an `ordered` log."""
        decays = (
            [0.995, 0.98, 0.93, 0.8, 0.6, 0.4, 0.2]
            if plan.next_item
            else [0.998, 0.993, 0.98, 0.95]
        )
        return {
            "decay": decays if ordered else [],
            "emphasis": [2] if rated else [],
            "repeat_weight": [6, 0.7, 0.25, 0.08, 0] if plan.repeats else [],
            "change_decay": [0.6, 0.3] if plan.next_item else [],
        }

    def profiles(
        self, histories: Histories, scale: Scale, dance: "Dance | None" = None
    ) -> Profiles:
        """Weigh histories that are in time order. `dance` finds their changes of context."""
        changes = changes_in(histories, dance) if self.follows_context else _NONE
        return self.profiles_given(histories, scale, changes)

    def profiles_given(self, histories: Histories, scale: Scale, changes: Flags) -> Profiles:
        """`profiles`, where the changes of context are already found."""
        if not self.follows_order:
            return histories.profiles(scale, emphasis=self.emphasis or 1.0)
        offsets, item, _, time = histories
        recency = np.empty(len(item), np.float32)
        decay, change_decay = (1.0 if d is None else d for d in (self.decay, self.change_decay))
        _recency(offsets, time, changes, decay, change_decay, recency)
        return histories.profiles(scale, recency, self.emphasis or 1.0)


def changes_in(histories: Histories, dance: "Dance | None") -> Flags:
    """Which events start a context; empty without a detector."""
    offsets, item, _, time = histories
    return dance.curves(offsets, item, time).change if dance else _NONE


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
