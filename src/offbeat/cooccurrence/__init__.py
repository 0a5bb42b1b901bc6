"""Significant co-occurrences: count, test for significance, keep the top k of each item."""

from collections.abc import Callable, Sequence
from typing import Protocol

from offbeat.cooccurrence.agreement import Agreement as Agreement
from offbeat.cooccurrence.counting import ContextIndex as ContextIndex
from offbeat.cooccurrence.ridge import Equations, item_blocks
from offbeat.cooccurrence.selection import Significance as Significance
from offbeat.data.histories import Profiles
from offbeat.data.links import Links


class Cooccurrences(Protocol):
    """What models ask of a log's usage contexts, on one machine or on Spark."""

    def select(self, significance: Significance) -> Links:
        """Each item's most significant co-occurrences, best first, weighted by their scores."""

    def regress(self, neighbours: Links, solve: Callable[[Equations, float], Links]) -> Links:
        """`solve` for each block of items, given its equations and a context's mean weight."""


class LocalCooccurrences:
    def __init__(self, index: ContextIndex) -> None:
        self._index = index

    def select(self, significance: Significance) -> Links:
        return select_each(self._index, [significance])[0]

    def regress(self, neighbours: Links, solve: Callable[[Equations, float], Links]) -> Links:
        index = self._index
        weight = index.frequency.sum() / max(len(index.members), 1)
        blocks = item_blocks(neighbours, int(index.work.sum()))
        return Links.stack(
            [solve(Equations.of(index, neighbours, *each), weight) for each in blocks]
        )


def significant_cooccurrences(
    contexts: Profiles, items: int, significance: Significance, agreement: Agreement | None = None
) -> Links:
    """Each item's most significant co-occurrences, best first, weighted by their scores."""
    return select_each(ContextIndex.of(contexts, items, agreement), [significance])[0]


def select_each(usage: ContextIndex, choices: Sequence[Significance]) -> list[Links]:
    """The vectors under each of several `choices`, from one count."""

    def select(start: int, stop: int) -> list[Links]:
        counts = usage.count(start, stop)
        return [choice.select(counts, start, usage.frequency, usage.contexts) for choice in choices]

    blocks = usage.run_blocks(select, "Counting co-occurrences")
    return [Links.stack(list(vectors)) for vectors in zip(*blocks, strict=True)]
