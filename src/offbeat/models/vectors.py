"""Another tool's item vectors, as a model or as a signal of the blend."""

import logging
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.data.histories import Profiles
from offbeat.data.joins import check_overlap
from offbeat.errors import InputError, SettingsError
from offbeat.io.vectors import ItemVectors, read_vectors
from offbeat.kernels.compile import fused_kernel
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.models.base import Arrays, Model, Scorer
from offbeat.models.least_squares import products
from offbeat.models.training import Training
from offbeat.settings import Positive, Share


class Vectors(Model, frozen=True):
    """Doc"""

    name: ClassVar[str] = "vectors"

    table: Any = None
    label: str = "your vectors"
    ridge: Positive = 0.2
    decay: Share = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.table is None or callable(self.table) or isinstance(self.table, ItemVectors)):
            self._settle("table", read_vectors(self.table))

    def fit(self, training: Training) -> Scorer:
        return _VectorScorer(self.whitened(training))

    def restore(self, arrays: Arrays) -> Scorer:
        return _VectorScorer(arrays["vectors"])

    def whitened(self, training: Training) -> Floats:
        """Y(YᵀY + λI)^-½ for the vectors Y of the log's items; zeros for an item without one."""
        vectors = self._aligned(training)
        vectors /= np.abs(vectors).max()
        with threadpool_limits(1, "blas"):
            variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
            spread = np.sqrt(variances.clip(0) + self.ridge * variances.mean())
            whitened: Floats = vectors @ (axes / spread).astype(np.float32)
        return whitened

    def _aligned(self, training: Training) -> Floats:
        if (table := self.table) is None:
            raise SettingsError("needs a table")
        if callable(table):
            table = read_vectors(table(training.events.to_polars()))
        items = training.events.items
        check_overlap(items, table.ids, "the log and the vectors")
        row = table.ids.encode(items.labels)
        vectors: Floats = np.where((row >= 0)[:, None], table.values[row], np.float32(0))
        return vectors


class _VectorScorer(Scorer):
    def __init__(self, vectors: Floats) -> None:
        self._vectors, self._lengths = vectors, np.linalg.norm(vectors, axis=1)

    def scores(self, profiles: Profiles) -> Floats:
        sums = summed(self._vectors, profiles.offsets, profiles.item, profiles.weight)
        scores = products(sums, self._vectors)
        scores[~sums.any(axis=1)] = scores[:, self._lengths == 0] = np.nan
        return scores

    def similar(self, item: int) -> tuple[Codes, Floats]:
        dots = products(self._vectors[item : item + 1], self._vectors)[0]
        others = np.flatnonzero(dots > 0).astype(np.int32)
        return others, dots[others] / (self._lengths[others] * self._lengths[item])

    def arrays(self) -> Arrays:
        return {"vectors": self._vectors}


@fused_kernel
def summed(vectors: Floats, offsets: Longs, item: Codes, weight: Floats) -> Floats:
    """For each row, the weighted sum of its items' vectors."""
    sums = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    for row in range(len(sums)):
        for at in range(offsets[row], offsets[row + 1]):
            total, vector, times = sums[row], vectors[item[at]], weight[at]
            for axis in range(len(total) if times > 1e-5 else 0):
                total[axis] += times * vector[axis]
    return sums
