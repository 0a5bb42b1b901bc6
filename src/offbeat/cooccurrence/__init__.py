"""Significant co-occurrences: count, test for significance, keep the top k of each item."""

from collections.abc import Sequence

from offbeat.cooccurrence.agreement import Agreement as Agreement
from offbeat.cooccurrence.counting import Usage as Usage
from offbeat.cooccurrence.selection import Significance as Significance
from offbeat.data.histories import Profiles
from offbeat.data.links import Links


def significant_cooccurrences(
    contexts: Profiles, items: int, significance: Significance, agreement: Agreement | None = None
) -> Links:
    """Each item's most significant co-occurrences, best first, weighted by their scores."""
    return select_each(Usage.of(contexts, items, agreement), [significance])[0]


def select_each(usage: Usage, choices: Sequence[Significance]) -> list[Links]:
    """The vectors under each of several `choices`, from one count."""

    def select(start: int, stop: int) -> list[Links]:
        counts = usage.count(start, stop)
        return [choice.select(counts, start, usage.frequency, usage.contexts) for choice in choices]

    blocks = usage.run_blocks(select, "Counting co-occurrences")
    return [Links.stack(list(vectors)) for vectors in zip(*blocks, strict=True)]
