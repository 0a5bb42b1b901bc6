"""Everything that a fit produces."""

from dataclasses import dataclass

import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.kernels.types import Floats, Longs
from offbeat.models.base import Model, Scorer
from offbeat.models.goal import Goal
from offbeat.models.weighting import Weighting
from offbeat.stored.tuning import Tuning
lazy from offbeat.dance import Dance

# An alias is read only when needed; a dataclass would import `Dance` to read the annotation.
type _Detector = Dance | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A fitted recommender, in codes. `model` and `weighting` hold the settings that were used."""

    model: Model
    weighting: Weighting
    goal: Goal
    scorer: Scorer
    scale: Scale
    types: EventTypes
    mean_rating: float | None
    users: Ids
    #: The log's items and the catalogue's; `catalog` is aligned with them.
    items: Ids
    catalog: Catalog | None
    #: One row per user.
    histories: Histories
    #: False where the log stayed on a cluster, so that `users` and `histories` are empty.
    knows_users: bool = True
    popularity: Longs
    #: The score by which short lists are filled.
    fallback: Floats
    #: For each item without events, the items that it borrows links from.
    content_neighbours: Links | None = None
    #: The detector of contexts, where the settings called for one.
    dance: _Detector = None
    tuning: Tuning | None = None
    #: Strengths × items: what a boost adds to a score or, if it multiplies, to its logarithm.
    boosts: Floats | None = None
    #: For a blend: each group of signals, and the share of nDCG that validation loses without it.
    signal_losses: dict[str, float] | None = None
    #: The most open mode for a file that holds these histories; None if their source is unknown.
    file_mode: int | None = None

    @property
    def importance(self) -> pl.DataFrame | None:
        """`signal_losses` as the columns signals and loss, largest first; None for other models."""
        if self.signal_losses is None:
            return None
        return pl.DataFrame(list(self.signal_losses.items()), ["signals", "loss"], orient="row")

    def summary(self) -> list[str]:
        """What the budget bought and which signals mattered, in lines for a person to read."""
        lines = self.tuning.summary() if self.tuning else []
        if self.signal_losses:
            lines.append("The accuracy that validation loses without each group of signals:")
            lines += [
                f"  {group:<24}{max(loss, 0):>8.1%}" for group, loss in self.signal_losses.items()
            ]
        return lines

    @property
    def has_attributes(self) -> bool:
        return self.catalog is not None and not set(self.catalog.kinds.values()) <= {"text"}
