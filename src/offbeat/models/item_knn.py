"""Item-based collaborative filtering, the paper's IBCF."""

from typing import ClassVar, Literal

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.grouping import row_of_each
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.matrix import Matrix, centred_ratings, preferences, ratings
from offbeat.models.memory import require_memory
from offbeat.models.neighbours import Neighbourhood
from offbeat.models.training import Training
from offbeat.settings import Count, NonNegative


class ItemKNN(Model, frozen=True, kw_only=True):
    """Item-based collaborative filtering.

    Ratings come from the rated items nearest by adjusted cosine, around each item's mean. Lists
    sum plain cosines of preferences: centred ratings say little of what a user picks next.

    Args:
        neighbours: How many rated items a prediction rests on.
        list_neighbours: How many items each item of a history votes for, in lists.
        shrinkage: In predictions, a similarity that rests on this many users counts half.
        list_shrinkage: In lists, this is added to each item's squared length, so that one shared
            user proves little.
        contexts: In lists, whether items are compared by their users' `profiles` or by their
            `sessions`.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.ItemKNN(list_neighbours=50)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "item-knn"
    by_item: ClassVar[ByItem] = {"nearest": 0, "means": np.nan}

    neighbours: Count = 40
    list_neighbours: Count = 200
    shrinkage: NonNegative = 25
    list_shrinkage: NonNegative = 10
    contexts: Literal["profiles", "sessions"] = "profiles"

    def fit(self, training: Training) -> Scorer:
        items, profiles = training.items, training.profiles
        contexts = training.contexts(self.contexts)
        links = min(items * min(self.list_neighbours, items), _pairs(contexts))
        require_memory(24 * links, self.name, "lower list_neighbours")
        liked = _shrunk(preferences(contexts).transposed(items), self.list_shrinkage)
        holders = liked.transposed(contexts.rows)
        nearest = Neighbourhood(holders, items, self.list_neighbours, True).nearest(liked)
        rated = ratings(profiles)
        counts = np.bincount(rated.item, minlength=items)
        means = np.bincount(rated.item, rated.weight, items) / np.where(counts, counts, np.nan)
        centred = centred_ratings(profiles).to_arrays("ratings")
        return self.restore({**nearest.to_arrays("nearest"), **centred, "means": means})

    def restore(self, arrays: Arrays) -> Scorer:
        return _NearItems(self, arrays)


def _shrunk(vectors: Links, shrinkage: float) -> Links:
    row = row_of_each(vectors.offsets)
    lengths = np.sqrt(np.bincount(row, np.square(vectors.weight, dtype=np.float64)) + shrinkage)
    return vectors._replace(weight=(vectors.weight / lengths[row]).astype(np.float32))


def _pairs(profiles: Profiles) -> float:
    return float(np.square(np.diff(profiles.offsets), dtype=np.float64).sum())


class _NearItems(Scorer):
    def __init__(self, model: ItemKNN, arrays: Arrays) -> None:
        self._model, self._arrays, self._means = model, arrays, arrays["means"]
        self._ratings = Matrix.from_arrays(arrays, "ratings", len(self._means))
        self.hops = (Links.from_arrays(arrays, "nearest"),)

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        by_user, by_item = self._ratings
        votes = ratings(profiles, self._means[profiles.item])
        among = Neighbourhood(by_user, by_item.rows, self._model.neighbours, True)
        deviation = among.deviations(by_item, item, votes, row, self._model.shrinkage)
        predictions: Floats = (self._means[item] + deviation).astype(np.float32)
        return predictions

    def similar(self, item: int) -> tuple[Codes, Floats]:
        return self.hops[0].row(item)

    def arrays(self) -> Arrays:
        return self._arrays
