"""The contract: a `Model` is settings, and fitting one gives a `Scorer` of histories."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from offbeat.data.histories import Histories, Profiles
from offbeat.data.links import Links
from offbeat.errors import SettingsError
from offbeat.kernels.grouping import spans
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.metrics.hits import ItemSets
from offbeat.models.cold_start import Neighbours
from offbeat.models.training import ContextKind, Training
from offbeat.settings import Settings

Arrays = Mapping[str, NDArray[Any]]
#: The arrays and links that have a row for each item, each with its value for one without events.
ByItem = Mapping[str, float]

#: In place of a per-user filter that was not given.
NO_SETS = ItemSets(np.empty(0, np.int64), np.empty(0, np.int32))


class Candidates(NamedTuple):
    """The filters of a query, for one batch."""

    #: Which items pass the filters that all lists share; None if there are none.
    passing: Flags | None
    #: For each list, the only items that it may hold, and the items that it may not.
    allowed: ItemSets
    denied: ItemSets
    #: Whether the history's own items may return. A disliked one never does.
    repeats: bool
    #: What rules will ask for, so that a scorer that picks few candidates keeps room for it: some
    #: flagged items, if there are flags, and items that are new to the user.
    promoted: Flags = np.empty(0, np.bool_)
    wants_new: bool = False

    def take(self, lists: Longs) -> Candidates:
        """Those of some lists."""

        def some(sets: ItemSets) -> ItemSets:
            if not len(sets.offsets):
                return sets
            offsets, entries = spans(sets.offsets, lists)
            return ItemSets(offsets, sets.item[entries])

        return self._replace(allowed=some(self.allowed), denied=some(self.denied))

    def block(self, start: int, stop: int) -> Candidates:
        """Those of consecutive lists."""
        allowed, denied = (
            ItemSets(sets.offsets[start : stop + 1], sets.item)
            for sets in (self.allowed, self.denied)
        )
        return self._replace(allowed=allowed, denied=denied)


class Scorer:
    """A fitted model. It knows item codes, but no users: it scores whatever profile it is given.

    It sets `hops` or `common`, or else overrides `scores`. The recommender does the ranking.
    """

    #: Scores are the profile's weights times these matrices (one or two), where that is positive.
    hops: tuple[Links, ...] = ()
    #: Each item's score, where that is the same for every profile.
    common: Floats | None = None
    #: The time that an event without one is taken to have, where the model cares.
    now = 0

    @property
    def nonnegative(self) -> bool:
        """Whether scores start from 0, so that boosts multiply them."""
        return bool(self.hops)

    @property
    def vectors(self) -> Links | None:
        """A unit vector per item that says what it is used with, if the model has them."""
        return None

    def scores(self, profiles: Profiles) -> Floats:
        """Rows × items; NaN where the model has nothing to go on. Called on small blocks."""
        raise NotImplementedError

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        """The rating that each `profiles[row]` would give `item`; NaN where there is no basis."""
        return np.full(len(item), np.nan, np.float32)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        """Items like `item` and how alike they are, in any order, each at most once."""
        return np.empty(0, np.int32), np.empty(0, np.float32)

    def leading_to(self, item: int) -> tuple[Codes, Floats]:
        """The items whose use speaks for `item`, and how strongly; in the form of `similar`."""
        return self.similar(item)

    def arrays(self) -> Arrays:
        """Everything that `Model.restore` needs."""
        raise NotImplementedError


class LinkScorer(Scorer):
    """Sums the links from a history's items."""

    def __init__(self, links: Links) -> None:
        self.hops = (links,)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        return self.hops[0].row(item)

    def leading_to(self, item: int) -> tuple[Codes, Floats]:
        return self.hops[0].column(item)

    def arrays(self) -> Arrays:
        return self.hops[0].to_arrays("links")


class Causes(NamedTuple):
    """What the scores of some lists are owed to. The rest is owed to the items themselves."""

    #: Entries of the lists' profiles × n.
    history: Floats
    #: Lists × n: the share of an item's recent sales, if those stand out.
    trend: Floats
    #: Lists × n: whether the rest can be put down to the item's popularity.
    widely_liked: Flags


class TwoStageScorer(Scorer):
    """A scorer that first picks a few candidates for each history, and scores only those."""

    def with_new_items(self, neighbours: Neighbours, lenders: Links | None) -> Self:
        """A copy in which the items without events borrow the links of their `lenders`."""
        raise NotImplementedError

    def depth(self, n: int) -> int:
        """How many candidates a list of `n` gets."""
        raise NotImplementedError

    def shortlists(
        self,
        histories: Histories,
        profiles: Profiles,
        candidates: Candidates,
        boost: Floats,
        depth: int,
    ) -> tuple[Codes, Floats]:
        """Lists × `depth`: candidates, chosen with their `boost`, and their plain scores."""
        raise NotImplementedError

    def causes(self, histories: Histories, profiles: Profiles, items: Codes) -> Causes:
        """For `items` (lists × n), none of which its history holds."""
        raise NotImplementedError


class Model(Settings, frozen=True, kw_only=True):
    """The settings of one way to score items."""

    #: The name on the command line and in model files.
    name: ClassVar[str]
    #: Whether `repeat_weight` also raises viewed and carted items where repeats are off.
    reminds: ClassVar[bool] = False
    by_item: ClassVar[ByItem] = {"links": 0}

    #: The lowest and highest rating; by default, see `Scale.of`.
    scale: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale and not -np.inf < self.scale[0] <= self.scale[1] < np.inf:
            raise SettingsError(f"scale={self.scale} must be the lowest rating, then the highest")

    @property
    def context_kinds(self) -> tuple[ContextKind, ...]:
        """The usage contexts that the settings ask for."""
        return ()

    def check(self, training: Training) -> None:
        """Refuse a log that does not suit the settings, before any work is done."""

    def for_validation(self) -> Self:
        """What to fit on a part of the log, so that it knows nothing of the rest."""
        return self

    def fit(self, training: Training) -> Scorer:
        raise NotImplementedError

    def restore(self, arrays: Arrays) -> Scorer:
        """The scorer whose `arrays()` these are."""
        raise NotImplementedError

    def widened(self, scorer: Scorer, more: int) -> Scorer:
        """`scorer`, with further items that have no events."""
        return self.restore(with_more_rows(scorer.arrays(), self.by_item, more))


def with_more_rows(arrays: Arrays, by_item: ByItem, more: int) -> dict[str, NDArray[Any]]:
    longer = dict(arrays)
    for name, blank in by_item.items():
        if (key := f"{name}.offsets") in arrays:
            longer[key] = np.pad(arrays[key], (0, more), "edge")
        elif name in arrays:
            rows = np.full((more, *arrays[name].shape[1:]), blank, arrays[name].dtype)
            longer[name] = np.concatenate([arrays[name], rows])
    return longer
