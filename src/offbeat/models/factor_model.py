"""What the two factor models share: their settings, their fit and their scorer."""

import math
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.least_squares import Factors, Objective, products
from offbeat.models.matrix import Matrix, preferences, ratings
from offbeat.models.memory import require_memory
from offbeat.models.training import Training
from offbeat.settings import Count, NonNegative, Positive

_PAIRS_AT_ONCE = 10_000


class FactorModel(Model, frozen=True, kw_only=True):
    """Users and items are vectors, and a rating is their dot product. `SVD` lists the settings."""

    by_item: ClassVar[ByItem] = {
        f"{use}.{part}": 0 for use in ("rating", "usage") for part in ("items", "known")
    }

    biased: ClassVar[bool]

    factors: Annotated[int, msgspec.Meta(ge=3, le=1_000_000)] = 64
    rounds: Count = 10
    regularization: Positive = 0.06
    rank_by: Literal["usage", "prediction"] = "usage"
    confidence: NonNegative | None = None
    usage_regularization: Positive | None = None
    fit_ratings: bool = True
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def fit(self, training: Training) -> Scorer:
        profiles, scale = training.profiles, training.scale
        vectors = 3 * (profiles.rows + training.items + self.factors)
        require_memory(4 * vectors * self.factors, self.name, "use fewer factors")
        rated, unit = ratings(profiles), scale.quarter or 1.0
        origin = float(rated.weight.mean(dtype=np.float64)) if len(rated.item) else 0.0
        arrays = {"rating_scale": np.array([origin, unit])}
        if len(rated.item) and (self.fit_ratings or self.rank_by == "prediction"):
            matrix = Matrix.of(_standardized(profiles, origin, unit), training.items)
            objective = Objective(self.regularization, 0.0, False, self.biased)
            arrays |= self._factorize(matrix, objective).to_arrays("rating")
        if self.rank_by == "usage" or not len(rated.item):
            arrays |= self.usage_factors(training).to_arrays("usage")
        return self.restore(arrays)

    def usage_factors(self, training: Training) -> Factors:
        matrix = Matrix.of(preferences(training.profiles), training.items)
        return self._factorize(matrix, self._usage_objective(matrix))

    def restore(self, arrays: Arrays) -> Scorer:
        return _FoldingScorer(arrays)

    def _factorize(self, matrix: Matrix, objective: Objective) -> Factors:
        return objective.factorize(matrix, self.factors, self.rounds, self.seed)

    def _usage_objective(self, matrix: Matrix) -> Objective:
        """Hu, Koren and Volinsky's weighted factorisation."""
        users, items = (int(np.count_nonzero(np.diff(side.offsets))) for side in matrix)
        cells = max(len(matrix.by_user.item), 1)
        penalty, confidence = usual_usage_settings(users, items, cells)
        confidence = confidence if self.confidence is None else self.confidence
        return Objective(self.usage_regularization or penalty, confidence, True, self.biased)


def usual_usage_settings(users: int, items: int, cells: int) -> tuple[float, float]:
    """The default `usage_regularization` and `confidence` for a matrix with so many values."""
    length = cells / math.sqrt(max(users * items, 1))  # of a typical row or column
    return min(3 * math.sqrt(length), length / 3), 0.08 * users * items / cells


def _standardized(profiles: Profiles, origin: float, unit: float) -> Links:
    rated = ratings(profiles, origin)
    return rated._replace(weight=rated.weight / np.float32(unit))


class _FoldingScorer(Scorer):
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._origin, self._unit = arrays["rating_scale"].tolist()
        self._rating = Factors.from_arrays(arrays, "rating") if "rating.items" in arrays else None
        self._listing = Factors.from_arrays(
            arrays, "usage" if "usage.items" in arrays else "rating"
        )

    def scores(self, profiles: Profiles) -> Floats:
        factors = self._listing
        if factors.objective.empty_is_zero:
            return factors.estimates(preferences(profiles))
        estimates = factors.estimates(_standardized(profiles, self._origin, self._unit))
        return np.float32(self._origin) + np.float32(self._unit) * estimates

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        if self._rating is None:
            return super().predict(profiles, row, item)
        asked = np.bincount(row, minlength=profiles.rows) > 0
        rated = _standardized(profiles.take(np.flatnonzero(asked)), self._origin, self._unit)
        users, user = self._rating.fold_in(rated), (np.cumsum(asked) - 1)[row]
        estimates = np.empty(len(row), np.float32)
        for start in range(0, len(row), _PAIRS_AT_ONCE):
            pairs = slice(start, start + _PAIRS_AT_ONCE)
            estimates[pairs] = (users[user[pairs]] * self._rating.items[item[pairs]]).sum(axis=1)
        estimates[~self._rating.known[item]] = np.nan
        return np.float32(self._origin) + np.float32(self._unit) * estimates

    def similar(self, item: int) -> tuple[Codes, Floats]:
        """The cosine of the items' vectors, without their biases."""
        latent = np.ascontiguousarray(self._listing.items[:, self._listing.objective.latent])
        norms = np.linalg.norm(latent, axis=1)
        dots = products(latent[item : item + 1], latent)[0]
        others = np.flatnonzero(dots > 0).astype(np.int32)
        return others, dots[others] / (norms[others] * norms[item])

    def arrays(self) -> Arrays:
        return self._arrays
