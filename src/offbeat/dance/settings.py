"""What a user can choose about DANCE."""

from typing import Annotated, Literal

import msgspec

from offbeat.errors import SettingsError
from offbeat.settings import NonNegative, Settings, Share

Minutes = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
PAPER_HISTORY = 3
#: The learned detector compares every pair of a history, and usage similarity keeps a value per
#: earlier item for each event that it learned from.
LONGEST_LEARNED_HISTORY = 50


class DanceSettings(Settings, frozen=True, kw_only=True):
    """None leaves a choice to `fit`."""

    #: `auto` learns if the log has enough session ends, and else takes the paper's rule.
    detector: Literal["auto", "paper", "learned"] = "auto"
    #: How many earlier items an item is compared with. The paper's rule takes 3.
    history_size: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    #: How many later items the learned detector waits for. The paper's rule waits for one.
    look_ahead: Annotated[int, msgspec.Meta(ge=0, le=2)] = 2
    #: The weight of an attribute in equation 1; 0 leaves it out.
    weights: dict[str, NonNegative] = {}  # noqa: RUF012 (msgspec copies it)
    #: Whether usage similarity is an attribute. The paper's rule takes it if there is no other.
    usage: bool | None = None
    #: The score that a change must exceed, or else the share of the fitted log's events to flag.
    threshold: Share | None = None
    share: Share | None = None
    #: The silence that ends a session, where the log has times but no sessions.
    gap_minutes: Minutes = 15
    #: Whether a long pause starts a context too, and how long it must be.
    pauses: bool = True
    pause_minutes: Minutes | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.share is not None:
            raise SettingsError("give either a threshold or a share of events to flag, not both")
