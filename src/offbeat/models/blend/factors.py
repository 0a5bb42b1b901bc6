"""A short vector for each item, from the leading eigenvectors of its links.

Two items with no link between them still get a similarity, which is what a sparse log lacks.
"""

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import fused_kernel
from offbeat.kernels.simd import add_scaled, prefetch
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.parallel import run_blocks

RANK = 48
_ROUNDS = 2


def item_factors(links: Links) -> Floats:
    """Items × `RANK`, each row of unit length or zero, by subspace iteration on links + linksᵀ."""
    sides = links, links.transposed()
    rank = max(1, min(RANK, links.rows // 3))
    vectors = np.zeros((links.rows, RANK), np.float32)
    vectors[:, :rank] = np.random.default_rng(0).random((links.rows, rank), np.float32) - 0.5
    for _ in range(_ROUNDS):
        vectors = _orthonormal(_times(sides, vectors))
    vectors = _times(sides, vectors)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors


def _times(sides: tuple[Links, Links], vectors: Floats) -> Floats:
    product = np.zeros_like(vectors)

    def block(start: int, stop: int) -> None:
        for offsets, item, weight in sides:
            _add_product(offsets[start : stop + 1], item, weight, vectors, product[start:stop])

    run_blocks(block, sides[0].offsets + sides[1].offsets, 2e5)
    return product


def _orthonormal(vectors: Floats) -> Floats:
    """A basis of the same span. Directions that rounding alone fills become zero."""
    squares, directions = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    lengths = np.sqrt(np.where(squares > 1e-6 * squares[-1], squares, np.inf))
    basis: Floats = vectors @ (directions / lengths).astype(np.float32)
    return basis


@fused_kernel
def _add_product(
    offsets: Longs, item: Codes, weight: Floats, vectors: Floats, product: Floats
) -> None:
    for row in range(len(product)):
        for link in range(offsets[row], offsets[row + 1]):
            for line in range(0, RANK, 16):
                prefetch(vectors, item[min(link + 6, len(item) - 1)] * np.int64(RANK) + line)
            add_scaled(
                product, row * RANK, vectors, item[link] * np.int64(RANK), weight[link], RANK
            )
