"""How significantly often two items occur together (section 3.2 of the UC-BCF paper).

Each measure takes O11, the margins R1 and C1, and N, as floats: their products overflow integers.
"""

import math
from typing import Literal, get_args

from offbeat.kernels.compile import kernel_step

Measure = Literal["chi2", "log-likelihood", "poisson", "binary"]
#: Leverage, the co-occurrences beyond chance, is no test, so no model takes it as a setting.
MEASURES = (*get_args(Measure), "leverage")


@kernel_step
def chi2(o11: float, r1: float, c1: float, n: float) -> float:
    """Equation 1, with Yates' correction and the usual factor N."""
    difference = max(o11 * n - r1 * c1 - n / 2, 0.0)
    return n * difference * difference / (r1 * (n - r1) * c1 * (n - c1))


@kernel_step
def _cell(observed: float, expected: float) -> float:
    return observed * math.log(observed / expected) if observed > 0 else 0.0


@kernel_step
def log_likelihood(o11: float, r1: float, c1: float, n: float) -> float:
    """Equation 2."""
    r2, c2 = n - r1, n - c1
    held = _cell(o11, r1 * c1 / n) + _cell(r1 - o11, r1 * c2 / n)
    return 2 * (held + _cell(c1 - o11, r2 * c1 / n) + _cell(r2 - c1 + o11, r2 * c2 / n))


@kernel_step
def poisson(o11: float, r1: float, c1: float, n: float) -> float:
    """Equation 3."""
    expected = r1 * c1 / n
    return o11 * (math.log(o11 / expected) - 1) + math.log(2 * math.pi * o11) / 2 + expected


@kernel_step
def significance(measure: int, o11: float, r1: float, c1: float, n: float) -> float:
    """A pair's score under `MEASURES[measure]`.

    The tests are also large for pairs that avoid each other, so those score 0. That covers an item
    in every context, whose margin is zero.
    """
    attracted = o11 * n > r1 * c1
    if measure == 0:
        score = chi2(o11, r1, c1, n)
        return score if attracted else 0.0
    if measure == 1:
        return log_likelihood(o11, r1, c1, n) if attracted else 0.0
    if measure == 2:
        return poisson(o11, r1, c1, n) if attracted else 0.0
    return 1.0 if measure == 3 else max(o11 - r1 * c1 / n, 0.0)
