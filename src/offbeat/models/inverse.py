"""The inverse of a large positive definite matrix."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.kernels.types import Floats
from offbeat.parallel import progress, run_all

_BLOCK = 256


def invert(matrix: Floats) -> None:
    """Replace a symmetric `matrix`, of which only the lower triangle is read, by its inverse.

    This is the sweep operator, a block at a time. It takes as many operations as LAPACK's
    inverse by Cholesky, but can be interrupted, and rounds alike on any number of threads.
    """
    strips = [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)]

    def eliminate(scaled: Floats, rows: slice) -> None:
        matrix[rows, : rows.stop] -= scaled[rows] @ scaled[: rows.stop].T

    with threadpool_limits(1, "blas"), progress("Inverting", len(strips)) as advance:
        for pivot in strips:
            above, below = matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]
            root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot])).astype(np.float32)
            scaled = np.concatenate([above, below]) @ root.T
            run_all(partial(eliminate, scaled), strips[::-1])
            swept = scaled @ root
            swept[pivot] = -root.T @ root
            above[:], below[:] = swept[: pivot.start], swept[pivot.start :]
            advance()
    for rows in strips:
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
