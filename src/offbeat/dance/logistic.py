"""Ridge logistic regression on features that may be missing, by Newton's method."""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.types import Doubles, Flags, Floats

_RIDGE = 30.0
#: Added to a feature's spread, so that one that hardly varies is not blown up.
_LEAST_SPREAD = 0.02
_STEPS, _CLOSE_ENOUGH = 25, 0.2
#: The curvature only steers the steps, so a sample of the rows will do for it.
_CURVATURE_ROWS = 20_000


class Logistic(NamedTuple):
    #: Each feature's weight, then what its absence adds to the log odds.
    model: Doubles
    intercept: float
    #: The penalised negative log-likelihood.
    loss: float

    @classmethod
    def fit(cls, features: Floats, labels: Flags) -> "Logistic":
        """`labels` hold both values."""
        design, used, centre, spread, filling = _standardized(features)
        weights = np.zeros(design.shape[1])
        weights[-1] = np.log(labels.mean() / (1 - labels.mean()))
        weights, loss = _minimize(design, labels.astype(np.float32), weights)
        raw = np.zeros(len(used))
        raw[used] = weights[:-1] / spread
        model, intercept = raw.reshape(2, -1), float(weights[-1] - raw[used] @ centre)
        model[1] += model[0] * filling
        return cls(model, intercept, loss)

    def contributions(self, features: Floats) -> Doubles:
        """What each feature adds to each row's log odds."""
        parts: Doubles = np.where(np.isnan(features), self.model[1], self.model[0] * features)
        return parts


def _standardized(features: Floats) -> tuple[Floats, Flags, Doubles, Doubles, Doubles]:
    """The features that vary, the flags for their absence and a constant, with their scaling."""
    absent, rows = np.isnan(features), len(features)
    values = np.where(absent, np.float32(0), features)
    absences = absent.sum(axis=0)
    filling = values.sum(axis=0, dtype=np.float64) / np.maximum(rows - absences, 1)
    values -= filling.astype(np.float32)
    values[absent] = 0
    centre = np.append(filling, absences / rows)
    variance = np.einsum("ij,ij->j", values, values) / rows
    spread = np.sqrt(np.append(variance, absences / rows * (1 - absences / rows)))
    used = spread > 1e-4
    varying, flagged = used.reshape(2, -1)
    flags = absent[:, flagged] - (absences[flagged] / rows).astype(np.float32)
    design = np.hstack([values[:, varying], flags, np.ones((rows, 1), np.float32)])
    design[:, :-1] /= (spread := spread[used] + _LEAST_SPREAD).astype(np.float32)
    return design, used, centre[used], spread, filling


def _minimize(design: Floats, labels: Floats, weights: Doubles) -> tuple[Doubles, float]:
    ridge = np.append(np.full(len(weights) - 1, _RIDGE), 1e-6)

    def assess(weights: Doubles) -> tuple[Floats, float]:
        odds = design @ weights.astype(np.float32)
        misfit = (np.logaddexp(0, odds) - labels * odds).sum(dtype=np.float64)
        return (1 + np.tanh(odds / 2)) / 2, float(misfit + ridge @ weights**2 / 2)

    chance, loss = assess(weights)
    stride = 1 + len(design) // _CURVATURE_ROWS
    for _ in range(_STEPS):
        scaled = design[::stride] * np.sqrt(stride * chance * (1 - chance))[::stride, None]
        slope = design.T @ (labels - chance) - ridge * weights
        step = np.linalg.solve(scaled.T @ scaled + np.diag(ridge), slope)
        if slope @ step < _CLOSE_ENOUGH:
            break
        # A whole step can overshoot where session starts are rare.
        while (trial := assess(weights + step))[1] > loss + _CLOSE_ENOUGH:
            step /= 2
        weights, (chance, loss) = weights + step, trial
    return weights, loss
