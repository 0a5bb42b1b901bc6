"""How much each event of a history counts towards the next list."""

from typing import Self

import numpy as np

from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories, Profiles
from offbeat.data.interactions import DAY
from offbeat.data.scale import Scale
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Flags, Floats, Longs
from offbeat.settings import NonNegative, Positive, Settings, Share

_NONE: Flags = np.empty(0, np.bool_)
# However old, a liked item keeps some weight.
_LEAST = 1e-6


class Weighting(Settings, frozen=True, kw_only=True):
    """How much each event of a history counts. It works with any model.

    Args:
        decay: An event's weight is multiplied by this for every later event. Equal times count
            alike.
        half_life_days: And halved for each such time before the history's last event.
        change_decay: And multiplied by this for every later change of context.
        emphasis: Preferences are raised to this power. Above 1, favourites count for much more.
        repeat_weight: With `repeats`, a user's most used item gains this many times their best
            score. `Blend` learns that itself.
        change_diversity: A list's diversity just after a change of context. It halves every three
            events.

    Example:
        >>> forgetful = offbeat.Weighting(decay=0.8)
        >>> player = offbeat.Recommender(accuracy_budget=None, weighting=forgetful)
        >>> player.fit("demo/plays.csv").fitted.weighting.decay
        0.8
    """

    decay: Share = 1
    change_decay: Share = 1
    emphasis: Positive = 1
    repeat_weight: NonNegative = 2
    change_diversity: Share = 0
    half_life_days: Positive | None = None

    def for_model(self, model: Settings) -> Self:
        """Where a setting is left at its default here, a model's own of that name applies."""
        usual = Weighting().to_dict()
        unset = [name for name, value in self.to_dict().items() if value == usual[name]]
        return self.replace(**{name: getattr(model, name, usual[name]) for name in unset})

    @property
    def follows_context(self) -> bool:
        """Whether weights drop at a change of context."""
        return self.change_decay < 1

    @property
    def follows_order(self) -> bool:
        """Whether the order of a history's events plays a part."""
        return self.follows_context or self.decay < 1 or self.half_life_days is not None

    def profiles(
        self, histories: Histories, scale: Scale, types: EventTypes, changes: Flags | None
    ) -> Profiles:
        """Weigh histories that are in time order. `changes` flags each context's start."""
        if not self.follows_order:
            return histories.profiles(scale, types, emphasis=self.emphasis)
        recency = np.empty(len(histories.item), np.float32)
        _recency(
            histories.offsets,
            histories.time,
            _NONE if changes is None else changes,
            self.decay,
            self.change_decay,
            DAY * (self.half_life_days or np.inf),
            recency,
        )
        return histories.profiles(scale, types, recency, self.emphasis)


@kernel
def _recency(
    offsets: Longs,
    time: Longs,
    changes: Flags,
    decay: float,
    change_decay: float,
    half_life: float,
    recency: Floats,
) -> None:
    for row in range(len(offsets) - 1):
        last, faded, weight, context = offsets[row + 1] - 1, 1.0, 1.0, 1.0
        for event in range(last, offsets[row] - 1, -1):
            if event == last or not len(time) or time[event] != time[event + 1]:
                weight = faded
                if len(time) and half_life < np.inf:
                    weight *= 0.5 ** ((float(time[last]) - time[event]) / half_life)
            recency[event] = max(weight * context, _LEAST)
            faded = max(faded * decay, _LEAST)
            if len(changes) and changes[event]:
                context = max(context * change_decay, _LEAST)
