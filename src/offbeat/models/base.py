"""The contract: a `Model` is settings, and fitting one gives a `Scorer` of histories."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.errors import SettingsError
from offbeat.kernels.types import Codes, Floats
from offbeat.models.training import ContextKind, Training
from offbeat.settings import Settings

Arrays = Mapping[str, NDArray[Any]]


class Scorer:
    """A fitted model. It knows item codes, but no users: it scores whatever profile it is given.

    It sets `hops` or `common`, or else overrides `scores`. The recommender does the ranking.
    """

    #: Scores are the profile's weights times these matrices (one or two), where that is positive.
    hops: tuple[Links, ...] = ()
    #: Each item's score, where that is the same for every profile.
    common: Floats | None = None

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

    def arrays(self) -> Arrays:
        """Everything that `Model.restore` needs."""
        raise NotImplementedError


class Model(Settings, frozen=True, kw_only=True):
    """The settings of one way to score items."""

    #: The name on the command line and in model files.
    name: ClassVar[str]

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

    def settled(self, training: Training) -> Self:
        """With a safe value for each setting that was left open."""
        return self

    def choices(self, training: Training, next_item: bool) -> dict[str, list[Any]]:
        """The values that tuning tries for the settings that may be left open, as None."""
        return {}

    def fitter(self, training: Training) -> Callable[[Self], Scorer]:
        """Fits variants of these settings, sharing what work it can between them."""
        return lambda model: model.fit(training)

    def fit(self, training: Training) -> Scorer:
        raise NotImplementedError

    def restore(self, arrays: Arrays) -> Scorer:
        """The scorer whose `arrays()` these are."""
        raise NotImplementedError
