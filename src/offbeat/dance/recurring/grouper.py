"""From one history's contexts to the few that recur, and their names."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from offbeat.dance.coding import blank_catalog
from offbeat.dance.dance import Dance
from offbeat.dance.description import MIXED, Describer
from offbeat.dance.recurring.clustering import MOST_GROUPS, cluster, group_sums
from offbeat.dance.recurring.vectors import context_vectors, dense_product, item_vectors
from offbeat.dance.recurring.when import when
from offbeat.dance.traits import traits_of
from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.kernels.grouping import group
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs


class Recurring(NamedTuple):
    """A context that comes back."""

    name: str
    #: Of the person's events.
    share: float
    #: None in a log without times.
    when: str | None
    #: How often it happened, and its events in all.
    contexts: int
    events: int


class Recurrence(NamedTuple):
    """One history's contexts, in groups. The group with the most events is 0."""

    #: By event.
    item: Codes
    context: Longs
    #: By context: its group, or -1 if it is like no other; its unit vector; what that counts for.
    group: Codes
    vectors: Links
    weight: Floats

    @property
    def groups(self) -> int:
        return int(self.group.max(initial=-1)) + 1

    @property
    def of_events(self) -> Codes:
        return self.group[self.context]

    def with_current(self) -> Recurrence:
        """With a group of its own for the last context, if that is in none."""
        if not len(self.group) or self.group[-1] >= 0:
            return self
        return self._replace(group=np.append(self.group[:-1], np.int32(self.groups)))


class Grouper:
    """Groups contexts by their items' traits and usage. Safe to share between threads."""

    def __init__(
        self, dance: Dance, items: Ids, catalog: Catalog | None, usage: Links | None = None
    ) -> None:
        """`items` may be more than `dance` was fitted on. `usage` adds to its usage vectors."""
        fitted, self._dance = dance._ready, dance
        self._catalog = catalog = blank_catalog(items) if catalog is None else catalog
        self._in_dance = fitted.catalog.ids.encode(items.labels)
        vectors = fitted.detector.vectors
        own = vectors and vectors.take(self._in_dance)
        names = tuple(dance.weights)
        traits = traits_of(catalog, names)
        self._vectors = item_vectors(len(items), traits, [each for each in (own, usage) if each])
        self._columns = int(self._vectors.item.max()) + 1
        self._describer = Describer(catalog, names)

    def contexts(self, history: Histories, skipped: Flags | None = None) -> Longs:
        """The context of each event of one history, which is in time order."""
        item = self._in_dance[history.item]
        found = self._dance.curves(history.offsets, item, history.time, skipped)
        return np.cumsum(found.change)

    def group(self, item: Codes, context: Longs) -> Recurrence:
        """`context` rises along the history, and may skip numbers."""
        context = np.unique(context, return_inverse=True)[1]
        vectors = context_vectors(self._vectors, self._columns, context, item)
        lengths = np.bincount(context)
        weight = np.sqrt(lengths, dtype=np.float32)
        label = cluster(vectors, weight)
        events = np.bincount(label + 1, lengths, MOST_GROUPS + 1)[1:]
        rank = np.append(np.argsort(np.argsort(-events, kind="stable")), -1).astype(np.int32)
        return Recurrence(item, context, rank[label], vectors, weight)

    def describe(self, found: Recurrence, time: Longs, zone: ZoneInfo) -> list[Recurring]:
        """A row for each group. `time` is each event's, or empty."""
        if not found.groups:
            return []
        offsets, order = group(found.of_events, found.groups)
        firsts: Flags = np.diff(found.context, prepend=-1) > 0
        return [
            Recurring(
                name,
                events / len(found.item),
                when(time[firsts][found.group == at], zone) if len(time) else None,
                int(np.count_nonzero(found.group == at)),
                events,
            )
            for at, (name, events) in enumerate(
                zip(self._names(offsets, found.item[order]), np.diff(offsets).tolist(), strict=True)
            )
        ]

    def affinities(self, found: Recurrence) -> Doubles:
        """Groups × items: the cosine between each group's centre and each item."""
        sums = group_sums(found.vectors, found.weight, found.group, found.groups, self._columns)
        return dense_product(sums.normalized(), self._holders, self._vectors.rows)

    @cached_property
    def _holders(self) -> Links:
        return self._vectors.transposed(self._columns)

    def _names(self, offsets: Longs, item: Codes) -> list[str]:
        """Where a name says nothing, or stands for two groups, a common item tells them apart."""
        names = self._describer.describe(offsets, item)
        uses, titles, ids = Counter(names), self._catalog.titles, self._catalog.ids.labels
        for at, name in enumerate(names):
            if name == MIXED or uses[name] > 1:
                for usual, _ in Counter(item[offsets[at] : offsets[at + 1]].tolist()).most_common():
                    like = f"like {(titles is not None and titles[usual]) or ids[usual]}"
                    names[at] = like if name == MIXED else f"{name}, {like}"
                    if names[at] not in names[:at]:
                        break
        return names
