"""The users × items matrix that the neighbourhood and factor models work on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.types import Doubles


class Matrix(NamedTuple):
    """The same sparse values by user and by item. In `by_item`, the `item` field holds users."""

    by_user: Links
    by_item: Links

    @classmethod
    def of(cls, by_user: Links, items: int) -> Matrix:
        return cls(by_user, by_user.transposed(items))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str, items: int) -> Matrix:
        return cls.of(Links.from_arrays(arrays, name), items)


def preferences(profiles: Profiles) -> Links:
    """What each profile likes, and how much."""
    return Links(profiles.offsets, profiles.item, profiles.weight).where(profiles.weight > 0)


def ratings(profiles: Profiles, less: Doubles | float = 0.0) -> Links:
    """The ratings that are not blank. `less` is taken off: one number, or one for each entry."""
    values = (profiles.rating - less).astype(np.float32)
    return Links(profiles.offsets, profiles.item, values).where(~np.isnan(values))


def centred_ratings(profiles: Profiles) -> Links:
    """Each rating less its user's mean."""
    return ratings(profiles, profiles.mean_ratings()[profiles.row_of_each()])
