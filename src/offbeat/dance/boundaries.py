"""Choosing which candidates begin a context, given the strength of each."""

from typing import NamedTuple

from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Flags, Floats, Longs

#: The strength of a plain change of kind. It stands even two items after another change.
CERTAIN = 2.0


class Rule(NamedTuple):
    """How a detector decides. The defaults flag each event on its own, as the paper does."""

    history: int
    #: How many items later a change is confirmed.
    delay: int
    threshold: float
    #: How many later candidates one must be as strong as. That wait is a part of `delay`.
    rivals: int = 0
    #: The fewest items in a context that a pause does not cut short.
    shortest: int = 1
    #: Whether skipped events are left out, so that they neither begin nor end a context.
    ignores_skips: bool = False

    @property
    def sight(self) -> int:
        """How many later items a score takes into account."""
        return self.delay - self.rivals


@kernel
def choose(
    rule: Rule, strength: Floats, change: Flags, offsets: Longs, resume: int, mask: int, ended: bool
) -> int:
    """Flag what each sequence's items from `resume` on confirm. Returns the last position, or -1.

    A stream reports one change a call, so a pause replaces the candidates that are still waiting,
    and the end of a sequence confirms only the earliest of them.
    """
    confirmed, fewest_left = -1, min(rule.shortest, rule.delay + 1)
    for sequence in range(len(offsets) - 1):
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        stop = length - fewest_left + 1 if ended else length - rule.delay
        for candidate in range(max(resume - rule.delay, rule.shortest), stop):
            own = strength[(start + candidate) & mask]
            if own <= rule.threshold:
                continue
            beaten = False
            for rival in range(candidate + 1, min(candidate + rule.rivals + 1, length)):
                beaten |= strength[(start + rival) & mask] > own
            shortest = 2 if own == CERTAIN else rule.shortest
            since = max(min(candidate - shortest + 1, length - rule.delay), 0)
            for near in range(since, min(candidate + rule.delay + 1, length)):
                beaten |= change[(start + near) & mask]
            if not beaten:
                change[(start + candidate) & mask], confirmed = True, candidate
    return confirmed
