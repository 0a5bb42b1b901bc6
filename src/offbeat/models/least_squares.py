"""Factorising a sparse matrix by alternating least squares.

Every row is solved on its own, so the factors do not depend on threads or batches, and a history
that was never trained on is folded in by the very step that training uses.
"""

from typing import NamedTuple

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel_step, vector_kernel
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Flags, Floats, Longs
from offbeat.models.base import Arrays
from offbeat.models.matrix import Matrix
from offbeat.parallel import progress, run_all, run_blocks

#: Conjugate gradient steps: few in training, which has a warm start, and more for a fold-in.
_TRAINING_STEPS, _FOLDING_STEPS = 3, 16
#: With biases, factor 0 is fixed at 1 for users and so holds the item's bias; factor 1 the reverse.
_USER_ONE, _ITEM_ONE, _NONE = 0, 1, -1
#: A row is penalised as if it had this many more values, which steadies the short ones.
_PRIOR = 50
#: The Gram matrix is summed over so many vectors at a time, which fit the processor's cache.
_GRAM_ROWS = 2048
#: What a model file calls the parts of `Factors`.
_KEYS = ("objective", "items", "known", "gram")


class Objective(NamedTuple):
    """The squared error to minimise, and its penalty on each vector's squared length.

    A cell with a value weighs 1 + `confidence` × value. An empty cell is a 0 that weighs 1 if
    `empty_is_zero`, and is left out otherwise; then the penalty is paid once for each value.
    """

    penalty: float
    confidence: float
    empty_is_zero: bool
    biased: bool

    @property
    def latent(self) -> slice:
        """The factors that are not biases."""
        return slice(2 * self.biased, None)

    def factorize(self, matrix: Matrix, factors: int, rounds: int, seed: int) -> Factors:
        by_user, by_item = matrix
        active, known = (np.diff(side.offsets) > 0 for side in matrix)
        users = self._zeros(by_user.rows, factors, _USER_ONE)
        items = self._zeros(by_item.rows, factors, _ITEM_ONE)
        # Only items in use draw a start, so that adding unused ones changes nothing.
        shape = items[known, self.latent].shape
        items[known, self.latent] = np.random.default_rng(seed).normal(0, 0.1, shape)
        with progress("Factorising", rounds) as advance:
            for _ in range(rounds):
                self._improve(by_user, items, self._gram(items, known), users, _USER_ONE)
                self._improve(by_item, users, self._gram(users, active), items, _ITEM_ONE)
                advance()
        return Factors(self, items, known, self._gram(items, known))

    def _gram(self, vectors: Floats, used: Flags) -> Floats:
        if not self.empty_is_zero:
            return np.empty((0, vectors.shape[1]), np.float32)

        def of_some(rows: Longs) -> Floats:
            columns = np.ascontiguousarray(vectors[rows].T)
            return products(columns, columns)

        rows = np.flatnonzero(used)
        parts = run_all(of_some, np.split(rows, range(_GRAM_ROWS, len(rows), _GRAM_ROWS)))
        gram: Floats = np.sum(parts, axis=0)
        return gram

    def _zeros(self, rows: int, factors: int, one: int) -> Floats:
        vectors = np.zeros((rows, factors), np.float32)
        vectors[:, one] = self.biased
        return vectors

    def _improve(
        self,
        rows: Links,
        fixed: Floats,
        gram: Floats,
        solved: Floats,
        one: int,
        steps: int = _TRAINING_STEPS,
    ) -> None:
        settings = float(self.penalty), float(self.confidence), one if self.biased else _NONE, steps

        def improve(start: int, stop: int) -> None:
            block = rows._replace(offsets=rows.offsets[start : stop + 1])
            _conjugate_gradients(block, fixed, gram, *settings, solved[start:stop])

        cost = rows.offsets + len(gram) * np.arange(len(rows.offsets))
        run_blocks(improve, cost, 2e7 / fixed.shape[1] / steps)


class Factors(NamedTuple):
    """The items' side of a factorisation. A user's side is found from their history."""

    objective: Objective
    items: Floats
    #: Which items had a value to learn from.
    known: Flags
    #: What the empty cells add to every user's equations.
    gram: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> Factors:
        objective, items, known, gram = (arrays[f"{name}.{field}"] for field in _KEYS)
        penalty, confidence, *switches = objective.tolist()
        return cls(Objective(penalty, confidence, *map(bool, switches)), items, known, gram)

    def to_arrays(self, name: str) -> Arrays:
        return {
            f"{name}.{field}": np.asarray(value) for field, value in zip(_KEYS, self, strict=True)
        }

    def fold_in(self, rows: Links) -> Floats:
        """The best vector for each of `rows`; NaN for an empty one."""
        users = self.objective._zeros(rows.rows, self.items.shape[1], _USER_ONE)
        self.objective._improve(rows, self.items, self.gram, users, _USER_ONE, _FOLDING_STEPS)
        users[np.diff(offsets_of(self.known[rows.item])[rows.offsets]) == 0] = np.nan
        return users

    def estimates(self, rows: Links) -> Floats:
        """`rows` filled in for every item; NaN where the row or the item is empty."""
        return np.where(self.known, products(self.fold_in(rows), self.items), np.nan)


def products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T`, rounded alike whatever the number of rows, which BLAS does not promise."""
    result = np.empty((len(left), len(right)), np.float32)
    _products(left, right, result)
    return result


@vector_kernel
def _products(left: Floats, right: Floats, result: Floats) -> None:
    for column in range(len(right)):
        for row in range(len(left)):
            total = np.float32(0)
            for factor in range(left.shape[1]):
                total += left[row, factor] * right[column, factor]
            result[row, column] = total


@vector_kernel
def _conjugate_gradients(
    rows: Links,
    fixed: Floats,
    gram: Floats,
    penalty: float,
    confidence: float,
    one: int,
    steps: int,
    solved: Floats,
) -> None:
    factors = fixed.shape[1]
    residual, direction = np.empty(factors, np.float32), np.empty(factors, np.float32)
    image = np.empty(factors, np.float32)
    for row in range(len(solved)):
        first, last, vector = rows.offsets[row], rows.offsets[row + 1], solved[row]
        ridge = np.float32(penalty if len(gram) else penalty * (last - first + _PRIOR))
        size = floor = 0.0
        # Step 0 finds the gradient at `vector`; the others apply the equations to `direction`.
        for step in range(steps + 1 if last > first else 0):
            source = direction if step else vector
            for factor in range(factors):
                image[factor] = ridge * source[factor]
            for factor in range(len(gram)):
                scale = source[factor]
                for other in range(factors):
                    image[other] += scale * gram[factor, other]
            for at in range(first, last):
                column, value, estimate = rows.item[at], rows.weight[at], np.float32(0)
                for factor in range(factors):
                    estimate += source[factor] * fixed[column, factor]
                weight = 1 + confidence * value
                error = (weight - (len(gram) > 0)) * estimate - (0 if step else weight * value)
                for factor in range(factors):
                    image[factor] += np.float32(error) * fixed[column, factor]
            if one != _NONE:
                image[one] = 0
            if step:
                length = np.float32(size / _dot(direction, image))
                for factor in range(factors):
                    vector[factor] += length * direction[factor]
                    residual[factor] -= length * image[factor]
            else:
                for factor in range(factors):
                    residual[factor], direction[factor] = -image[factor], 0
                floor = 1e-10 * _dot(residual, residual) + 1e-30
            before, size = size, _dot(residual, residual)
            if size <= floor:
                break
            kept = np.float32(size / before if step else 0)
            for factor in range(factors):
                direction[factor] = residual[factor] + kept * direction[factor]


@kernel_step
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += float(left[at]) * right[at]
    return total
