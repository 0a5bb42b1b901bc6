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
    """The keywords of `Dance`, which describes them."""

    detector: Literal["auto", "paper", "learned"] = "auto"
    history_size: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    look_ahead: Annotated[int, msgspec.Meta(ge=0, le=4)] = 4
    weights: dict[str, NonNegative] = {}  # noqa: RUF012 (msgspec copies it)
    usage: bool | None = None
    threshold: Share | None = None
    share: Share | None = None
    gap_minutes: Minutes = 15
    pauses: bool = True
    pause_minutes: Minutes | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.share is not None:
            raise SettingsError("give either a threshold or a share of events to flag, not both")
