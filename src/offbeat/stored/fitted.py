"""Everything that a fit produces."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from offbeat.data.catalog import INCOMPARABLE, Catalog
from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories
from offbeat.data.ids import Id, Ids
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.kernels.types import Floats, Longs
from offbeat.models.base import Model, Scorer
from offbeat.models.baskets import Baskets
from offbeat.models.cold_start import Neighbours, lenders
from offbeat.models.goal import Goal
from offbeat.models.weighting import Weighting
from offbeat.similarity.content import Content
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
    #: What the catalogue says that the items are.
    content: Content | None = None
    #: For the items without events, the used ones most like them. Empty if none has any.
    content_neighbours: Neighbours = field(default_factory=dict)
    #: For a blend: how well each view of the content foretold the use of hidden items, up to 1.
    trust: dict[str, float] = field(default_factory=dict)
    #: What goes in the same basket; only the default model learns it.
    baskets: Baskets | None = None
    #: The log's fees and exclusions, which no table of items may bring back.
    left_out: tuple[Id, ...] = ()
    #: The detector of contexts, where the settings called for one.
    dance: _Detector = None
    tuning: Tuning | None = None
    #: Strengths × items: what a boost adds to a score or, if it multiplies, to its logarithm.
    boosts: Floats | None = None
    #: For a blend: each group of signals, and the share of nDCG that validation loses without it.
    signal_losses: dict[str, float] | None = None
    #: The most open mode for a file that holds these histories; None if their source is unknown.
    file_mode: int | None = None

    @cached_property
    def lenders(self) -> Links | None:
        """For each item without events, the few that it borrows from."""
        return lenders(self.content_neighbours, self.trust)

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
        return self.catalog is not None and not set(self.catalog.kinds.values()) <= set(
            INCOMPARABLE
        )
