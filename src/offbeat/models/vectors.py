"""Another tool's item vectors, as a model or as a signal of the blend."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.data.histories import Profiles
from offbeat.data.ids import UNKNOWN, Ids, some_of
from offbeat.data.joins import check_overlap
from offbeat.errors import SettingsError
from offbeat.io.vectors import ItemVectors, read_vectors
from offbeat.kernels.compile import fused_kernel
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.least_squares import products
from offbeat.models.svd import SVD
from offbeat.models.training import Training
from offbeat.settings import Positive, Share


class Vectors(Model, frozen=True):
    """Another tool's item vectors, as a model or as one of `Blend.signals`.

    A history is fitted by a ridge regression on the vectors, as ALS does for a new user.

    The budget and the blend learn from held-out events, which vectors must not have seen. So a
    function is called anew for each part of the log. A fixed table may have seen them all, and a
    factorisation of the part stands in for it there, unless it is `independent`.

    Args:
        table: Ids with a column of lists or with columns of numbers, as a frame or a file; a
            mapping of id to vector; a pair of ids and an array; or a function that takes events as
            a Polars frame and returns one of those. A model file keeps only the fitted vectors.
        independent: Whether the table owes nothing to this log, as with vectors of text or images.
        label: Its name in `fitted.importance`.
        ridge: The penalty, as a share of the vectors' mean variance. A large one, such as 100,
            ranks by plain dot products.
        decay: As in `Weighting`.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> table = {"t17": [1.0, 0.1], "t18": [0.9, 0.2], "t19": [0.0, 1.0]}
        >>> model = offbeat.Recommender(offbeat.Vectors(table), accuracy_budget=None)
        >>> model.fit("demo/plays.csv").recommend(history=["t17"], n=1).items
        ['t18']
    """

    name: ClassVar[str] = "vectors"
    by_item: ClassVar[ByItem] = {"vectors": 0}

    table: Any = None
    independent: bool = False
    label: str = "your vectors"
    ridge: Positive = 0.2
    decay: Share = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.table is None or callable(self.table) or isinstance(self.table, ItemVectors)):
            self._settle("table", read_vectors(self.table))

    def check(self, training: Training) -> None:
        if self.table is None:
            raise SettingsError(
                "vectors needs a table, which a model file does not keep: give "
                "offbeat.Vectors(table), or --vectors FILE"
            )
        if not callable(self.table):
            _check_ids(self.table.ids, training)
        elif not training.in_memory:
            raise SettingsError("on Spark, Vectors takes a table and not a function")

    def for_validation(self) -> Self:
        if self.independent or callable(self.table):
            return self
        logging.getLogger("offbeat").info(
            f"The table of {self.label} may have seen the held-out events, so validation's figures "
            "are those of a stand-in. If it comes from text or images, set independent=True."
        )
        return self.replace(table=_StandIn(self.table))

    def fit(self, training: Training) -> Scorer:
        return _VectorScorer(self.whitened(training))

    def restore(self, arrays: Arrays) -> Scorer:
        return _VectorScorer(arrays["vectors"])

    def whitened(self, training: Training) -> Floats:
        """Y(YᵀY + λI)^-½ for the vectors Y of the log's items; zeros for an item without one."""
        vectors = self._aligned(training)
        vectors /= np.abs(vectors).max() or 1
        with threadpool_limits(1, "blas"):
            variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
            spread = np.sqrt(variances.clip(0) + self.ridge * (variances.mean() or 1))
            whitened: Floats = vectors @ (axes / spread).astype(np.float32)
        return whitened

    def directions(self, training: Training) -> Floats:
        """`whitened`, each of unit length or zero."""
        vectors = self.whitened(training)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return vectors

    def _aligned(self, training: Training) -> Floats:
        table, items = self.table, training.events.items
        if isinstance(table, _StandIn):
            table = table(training)
        elif callable(table):
            table = read_vectors(table(training.events.to_polars()))
            check_overlap(items, table.ids, "the log and the vectors")
        row = table.ids.encode(items.labels)
        vectors: Floats = table.values[row]
        vectors[row == UNKNOWN] = 0
        return vectors


def _check_ids(ids: Ids, training: Training) -> None:
    items, logger = training.events.items, logging.getLogger("offbeat")
    check_overlap(items, ids, "the log and the vectors")
    if lacking := items.labels.filter(ids.encode(items.labels) == UNKNOWN).to_list():
        logger.warning(
            f"{len(lacking):,} of {len(items):,} items have no vector: {some_of(lacking)}."
        )
    if spare := ids.labels.filter(items.encode(ids.labels) == UNKNOWN).to_list():
        logger.info(
            f"Left out the vectors of items in neither log nor items file: {some_of(spare)}."
        )


@dataclass
class _StandIn:
    """Vectors for the items of `table`, learned from one part of the log alone."""

    table: ItemVectors

    def __call__(self, training: Training) -> ItemVectors:
        size, items = min(max(self.table.values.shape[1], 3), 64), training.events.items
        held = self.table.ids.encode(items.labels) != UNKNOWN
        return ItemVectors(items, SVD(factors=size).usage_factors(training).items * held[:, None])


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
