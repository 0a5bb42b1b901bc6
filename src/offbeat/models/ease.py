"""EASE: Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019.

With X the users × items preferences and P = (XᵀX + λI)⁻¹, a history x scores x - xP / diag(P).
Where users are fewer than items, the Woodbury identity λP = I - Xᵀ(XXᵀ + λI)⁻¹X gives the same
scores from a smaller inverse.
"""

from typing import ClassVar

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.errors import SettingsError
from offbeat.kernels.compile import fused_kernel, kernel, unsigned, unsigned_code
from offbeat.kernels.grouping import offsets_of, row_of_each
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.inverse import invert
from offbeat.models.matrix import Matrix, preferences
from offbeat.models.memory import require_memory
from offbeat.models.training import Training
from offbeat.parallel import run_blocks
from offbeat.settings import Positive, Share

_ROWS_AT_ONCE = 32


class Ease(Model, frozen=True, kw_only=True):
    """EASE: a ridge regression of each item on all of the others.

    It inverts a square matrix over the items, or over the users if they are fewer. Memory is 4
    bytes a cell, and time grows with the cube of the side.

    Tune `ridge` from 15 to 5,000 in steps of about 3. On a log with times, tune
    `training_half_life_days` from 1% to 100% of its span, and `decay` from 0.4 to 1.

    Args:
        ridge: The penalty on a weight, in users.
        training_half_life_days: An event of the log that is so much older teaches half as much.
        decay: As in `Weighting`.
        memory_gb: Refuse a log whose matrix is larger; by default, than the machine's memory.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.Ease(ridge=100)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "ease"
    by_item: ClassVar[ByItem] = {"used": 0}

    ridge: Positive = 150
    training_half_life_days: Positive | None = None
    decay: Share = 1
    memory_gb: Positive | None = None

    def fit(self, training: Training) -> Scorer:
        liked = preferences(training.faded_profiles(self.training_half_life_days))
        used = np.bincount(liked.item, minlength=training.items) > 0
        offsets, items = np.unique(liked.offsets), int(used.sum())
        side = min(len(offsets) - 1, items)
        remedy = "learned-context approximates it in far less"
        require_memory(4 * side**2, self.name, remedy, self.memory_gb)
        column = (np.cumsum(used, dtype=np.int32) - 1)[liked.item]
        by_user, by_item = Matrix.of(Links(offsets, column, liked.weight), items)
        if side == items:
            inverse = self._inverse(by_item, by_user)
            return self.restore({"used": used, "inverse": inverse})
        inverse, leverage = self._inverse(by_user, by_item), np.empty(items, np.float32)
        _quadratic_forms(by_item, inverse, leverage)
        arrays = {"used": used, "inverse": inverse, "diagonal": 1 - leverage}
        return self.restore(arrays | by_user.to_arrays("liked"))

    def restore(self, arrays: Arrays) -> Scorer:
        return _EaseScorer(arrays)

    def _inverse(self, rows: Links, transposed: Links) -> Floats:
        """Of `rows` × `transposed`, plus the penalty."""
        gram = np.zeros((rows.rows, rows.rows), np.float32)
        cost = offsets_of(np.diff(transposed.offsets)[rows.item])[rows.offsets]
        run_blocks(lambda start, stop: _lower_gram(rows, transposed, start, stop, gram), cost, 3e7)
        gram[np.diag_indices_from(gram)] += self.ridge
        try:
            invert(gram)
        except np.linalg.LinAlgError:
            raise SettingsError(f"ridge={self.ridge:g} is too small for this log") from None
        return gram


class _EaseScorer(Scorer):
    """Works on the items that somebody liked. `_diagonal` is that of P, up to a factor."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._used, self._inverse = arrays, arrays["used"], arrays["inverse"]
        self._diagonal, self._liked = self._inverse.diagonal().copy(), None
        if "diagonal" in arrays:
            self._diagonal = arrays["diagonal"]
            self._liked = Matrix.from_arrays(arrays, "liked", len(self._diagonal))

    def scores(self, profiles: Profiles) -> Floats:
        return self._scores(preferences(profiles))

    def similar(self, item: int) -> tuple[Codes, Floats]:
        alone = Links(np.array([0, 1]), np.array([item], np.int32), np.ones(1, np.float32))
        weights = self._scores(alone)[0]
        others = np.flatnonzero(weights > 0).astype(np.int32)
        return others, weights[others]

    def arrays(self) -> Arrays:
        return self._arrays

    def _scores(self, liked: Links) -> Floats:
        scores = np.zeros((liked.rows, len(self._used)), np.float32)
        scores[row_of_each(liked.offsets), liked.item] = liked.weight
        history = scores.compress(self._used, axis=1)
        scores[:] = np.nan
        scores[:, self._used] = history - self._times_p(history) / self._diagonal
        scores[~history.any(axis=1)] = np.nan
        return scores

    def _times_p(self, history: Floats) -> Floats:
        if self._liked is None:
            return _times_dense(history, self._inverse)
        by_user, by_item = self._liked
        users = _times_dense(_sparse_times(by_user, history.T.copy()).T.copy(), self._inverse)
        return history - _sparse_times(by_item, users.T.copy()).T


@kernel
def _lower_gram(rows: Links, transposed: Links, start: int, stop: int, gram: Floats) -> None:
    """Each row of `transposed` is in ascending order."""
    for row in range(start, stop):
        sums = gram[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            shared, weight = rows.item[at], rows.weight[at]
            first, last = transposed.offsets[shared], transposed.offsets[shared + 1]
            for entry in range(unsigned(first), unsigned(last)):
                if transposed.item[entry] > row:
                    break
                sums[unsigned_code(transposed.item[entry])] += weight * transposed.weight[entry]


@kernel
def _quadratic_forms(rows: Links, matrix: Floats, forms: Floats) -> None:
    for row in range(len(forms)):
        entries, total = range(rows.offsets[row], rows.offsets[row + 1]), 0.0
        for one in entries:
            for other in entries:
                cell = matrix[unsigned_code(rows.item[one]), unsigned_code(rows.item[other])]
                total += rows.weight[one] * cell * rows.weight[other]
        forms[row] = total


@fused_kernel
def _times_dense(left: Floats, right: Floats) -> Floats:
    """`left @ right`, skipping the zeros of `left`. A few rows share each read of `right`."""
    product = np.zeros((len(left), right.shape[1]), np.float32)
    for first in range(0, len(left), _ROWS_AT_ONCE):
        for inner in range(len(right)):
            for row in range(first, min(first + _ROWS_AT_ONCE, len(left))):
                weight, sums, addends = left[row, inner], product[row], right[inner]
                for column in range(len(sums) if weight != 0 else 0):
                    sums[column] += weight * addends[column]
    return product


@fused_kernel
def _sparse_times(left: Links, right: Floats) -> Floats:
    """`left @ right`. With a history in each column, one instruction serves several of them."""
    product = np.zeros((len(left.offsets) - 1, right.shape[1]), np.float32)
    for row in range(len(product)):
        sums = product[row]
        for at in range(left.offsets[row], left.offsets[row + 1]):
            weight, addends = left.weight[at], right[unsigned_code(left.item[at])]
            for column in range(len(sums)):
                sums[column] += weight * addends[column]
    return product
