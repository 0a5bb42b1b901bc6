"""User-based collaborative filtering, the paper's UBCF."""

from typing import ClassVar

import numpy as np

from offbeat.data.event_types import TARGET
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned, unsigned_code
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Arrays, Model, Scorer
from offbeat.models.matrix import Matrix, centred_ratings, preferences
from offbeat.models.neighbours import Neighbourhood
from offbeat.models.training import Training
from offbeat.settings import Count, NonNegative


class UserKNN(Model, frozen=True, kw_only=True):
    """User-based collaborative filtering.

    Ratings come from the item's raters nearest by Pearson correlation, around the user's mean.
    Lists sum what the users nearest by plain cosine like, which needs no ratings.

    Args:
        neighbours: How many raters a prediction rests on.
        list_neighbours: How many users a list rests on.
        shrinkage: In predictions, a correlation that rests on this many items counts half.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.UserKNN(list_neighbours=50)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "user-knn"

    neighbours: Count = 40
    list_neighbours: Count = 100
    shrinkage: NonNegative = 25

    def fit(self, training: Training) -> Scorer:
        liked = preferences(training.profiles).normalized().to_arrays("liked")
        centred = centred_ratings(training.profiles).to_arrays("ratings")
        return self.restore({**liked, **centred, "items": np.array([training.items])})

    def restore(self, arrays: Arrays) -> Scorer:
        return _NearUsers(self, arrays)

    def widened(self, scorer: Scorer, more: int) -> Scorer:
        return self.restore({**scorer.arrays(), "items": scorer.arrays()["items"] + more})


class _NearUsers(Scorer):
    def __init__(self, model: UserKNN, arrays: Arrays) -> None:
        self._model, self._arrays, items = model, arrays, int(arrays["items"][0])
        self._liked = Matrix.from_arrays(arrays, "liked", items)
        self._raters = Matrix.from_arrays(arrays, "ratings", items).by_item

    def scores(self, profiles: Profiles) -> Floats:
        by_user, by_item = self._liked
        among = Neighbourhood(by_item, by_user.rows, self._model.list_neighbours, False)
        scores = np.zeros((profiles.rows, by_item.rows), np.float32)
        _add_votes(among.nearest(preferences(profiles).normalized()), by_user, scores)
        scores[scores == 0] = np.nan
        return scores

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        raters, model = self._raters, self._model
        among = Neighbourhood(raters, self._liked.by_user.rows, model.neighbours, False)
        deviation = among.deviations(centred_ratings(profiles), row, raters, item, model.shrinkage)
        return (profiles.mean_ratings()[row] + deviation).astype(np.float32)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        """What the users who like `item` like too, by how much of their liking it takes."""
        one = np.ones(1, np.float32)
        alone = Profiles(
            np.arange(2), np.array([item], np.int32), one, one, one, np.full(1, TARGET, np.uint8)
        )
        scores = self.scores(alone)[0]
        others = np.flatnonzero(scores > 0).astype(np.int32)
        return others, scores[others] / scores[others].max(initial=0)

    def arrays(self) -> Arrays:
        return self._arrays


@kernel
def _add_votes(nearest: Links, liked: Links, scores: Floats) -> None:
    for row in range(len(scores)):
        for link in range(nearest.offsets[row], nearest.offsets[row + 1]):
            user, similarity = nearest.item[link], nearest.weight[link]
            for at in range(unsigned(liked.offsets[user]), unsigned(liked.offsets[user + 1])):
                scores[row, unsigned_code(liked.item[at])] += similarity * liked.weight[at]
