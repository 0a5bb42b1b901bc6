"""What the blend learns from a log before its network: links, factors and counts for each item."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from offbeat.cooccurrence.follows import strongest_follows
from offbeat.data.catalog import Catalog
from offbeat.data.event_types import DISLIKE, INTEREST, SKIP, TARGET
from offbeat.data.links import Links
from offbeat.data.recency import Period, log_period
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import group, offsets_of, row_of_each, spans
from offbeat.kernels.types import Bytes, Codes, Doubles, Flags, Floats, Longs
from offbeat.models.base import Arrays
from offbeat.models.blend.factors import item_factors
from offbeat.models.blend.types import count_by_type, relative_shares
from offbeat.models.expected_rating import item_bias
from offbeat.models.goal import Goal
from offbeat.models.learned_context import RidgeLinks
from offbeat.models.training import Training
from offbeat.similarity.packing import term_rows

#: Of the recent counts, as shares of the log's span.
HALF_LIVES = (0.01, 0.04, 0.17)
#: The columns of `Statistics.trends` that hold them, and that of first uses at the middle one.
RECENT_COUNTS, _LATELY = slice(2 * len(HALF_LIVES)), 1
_LINKS_OUT, _FOLLOWERS, _VECTOR_SIZE, _MOST_KIN = 256, 64, 16, 20
_MOST_ATTRIBUTES = 4
_AGES = 1024
#: What an event counts, by its age in `_AGES` steps. Whole numbers add up alike in any order.
_FADED = np.rint(4096 * 0.5 ** np.outer(np.arange(_AGES + 1) / _AGES, np.reciprocal(HALF_LIVES)))
_LINKS = ("links", "follows", "vectors", "kin", "terms")
_TABLES = ("factors", "follow_factors", "counts", "trends", "prior", "attribute", "bias", "unit")
_TYPE_TABLES = ("type_roles", "type_column", "type_shares")


@dataclass(frozen=True, eq=False)
class Statistics:
    """An array or a set of links that the log cannot give has no columns, or no entries."""

    #: Whether events have an order, whether they have ratings, and the goal's `repeats`.
    ordered: bool
    rated: bool
    repeats: bool
    #: From the log's first event to its last, where time is a signal.
    period: Period | None
    #: The ridge weights, with a row for each item of a history; and what follows it. Both have the
    #: heaviest first, and are scaled so that a typical link weighs 4, however large the log.
    links: Links
    follows: Links
    #: UC-BCF's unit vectors of significant co-occurrences.
    vectors: Links
    #: Each item's attribute values, and the attribute that each value is of.
    terms: Links
    attribute: Codes
    #: The best-sellers among the items that share a value of the finest attribute.
    kin: Links
    factors: Floats
    follow_factors: Floats
    #: Items × signals of the item alone. The first of `counts` is log popularity.
    counts: Floats
    trends: Floats
    #: Items × 2: what retrieval adds to an item's link score, so that best-sellers need no link;
    #: and what it then multiplies that by, which favours what sells well or better than before.
    prior: Floats
    #: For predicted ratings: each item's bias, and the ridge weight that a link of 1 stands for.
    bias: Doubles
    unit: Floats
    #: The role of each event type that has signals of its own, and for every type its place among
    #: those, or -1. A log with one type has none.
    type_roles: Bytes
    type_column: Codes
    #: Items × those types: the log of the type's share of the item's events, over its usual share.
    type_shares: Floats
    #: The vectors of each of `Blend.signals` by its label, each of unit length or zero.
    outside: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def returning_types(self) -> Longs:
        """The type columns that a candidate's own events can have."""
        return np.flatnonzero(self.type_roles < TARGET + self.repeats)

    @cached_property
    def own_items_return(self) -> bool:
        return self.repeats or len(self.returning_types) > 0

    @cached_property
    def identity(self) -> Links:
        return Links.identity(len(self.bias))

    @property
    def next_item(self) -> bool:
        return self.ordered and not self.period

    @cached_property
    def follow_vectors(self) -> Links:
        """Each item's strongest followers, as a unit vector."""
        return self.follows.first(3 * _VECTOR_SIZE).normalized()

    @cached_property
    def rarity(self) -> Floats:
        """One over the square root of each item's relative popularity."""
        return np.exp(self.counts[:, 0] / -2)

    @cached_property
    def widely_liked(self) -> Flags:
        """Which items have more users than the mean item, and are not rated or received worse."""
        against = self.type_shares[:, np.isin(self.type_roles, (SKIP, DISLIKE))]
        flags: Flags = (self.counts[:, 0] > 0) & (self.bias >= 0) & (against <= 0).all(axis=1)
        return flags

    @cached_property
    def trending(self) -> Flags:
        """Which items lately sell more than the mean item, and a larger share than overall."""
        lately = self.trends[:, _LATELY] if self.period else 0
        flags: Flags = lately > np.maximum(self.counts[:, 0], 0)
        return flags

    def widened(self, more: int) -> Statistics:
        """With further items that have no events. They count as the least used item does."""
        least = np.lexsort((self.prior[:, 1], self.counts[:, 0]))[0]
        parts: dict[str, Any] = {name: getattr(self, name).with_rows(more) for name in _LINKS}
        for name in "counts", "trends", "prior":
            table = getattr(self, name)
            parts[name] = np.vstack([table, table[[least] * more]])
        parts["prior"][-more:, 0] = 0

        def padded(table: Any) -> Any:
            return np.concatenate([table, np.zeros((more, *table.shape[1:]), table.dtype)])

        for name in "factors", "follow_factors", "bias", "type_shares":
            parts[name] = padded(getattr(self, name))
        outside = {label: padded(vectors) for label, vectors in self.outside.items()}
        return replace(self, **parts, outside=outside)

    def without(self, hidden: Flags) -> Statistics:
        """With no way to the `hidden` items, as if they had no events."""
        parts: dict[str, Any] = {}
        for name in "links", "follows", "kin":
            links = getattr(self, name)
            parts[name] = links.where(~(hidden[links.item] | hidden[links.row_of_each()]))
        prior = np.where(hidden[:, None], np.array([0, 1], np.float32), self.prior)
        return replace(self, **parts, prior=prior)

    def to_arrays(self) -> Arrays:
        arrays = {name: getattr(self, name) for name in _TABLES + _TYPE_TABLES}
        arrays["switches"] = np.array([self.ordered, self.rated, self.repeats])
        arrays["period"] = np.array(self.period or (), np.int64)
        for place, (label, vectors) in enumerate(self.outside.items()):
            arrays[f"outside.{place}.{label}"] = vectors
        for name in _LINKS:
            arrays |= getattr(self, name).to_arrays(name)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Statistics:
        parts: dict[str, Any] = {name: Links.from_arrays(arrays, name) for name in _LINKS}
        parts |= {name: arrays[name] for name in _TABLES + _TYPE_TABLES}
        keys = sorted(key for key in arrays if key.startswith("outside."))
        parts["outside"] = {key.split(".", 2)[2]: arrays[key] for key in keys}
        period = Period(*arrays["period"].tolist()) if len(arrays["period"]) else None
        ordered, rated, repeats = arrays["switches"].tolist()
        return cls(ordered, rated, repeats, period, **parts)


def learn_statistics(
    model: RidgeLinks, training: Training, terms: tuple[Links, Codes], goal: Goal, timed: bool
) -> Statistics:
    """`terms` come from `attribute_terms`. `timed` says whether the log's times differ."""
    items, totals, popularity = training.items, training.totals, training.popularity
    neighbours, weights = model.learn_links(training)
    follows, follow_factors = Links.empty(items), np.empty((items, 0), np.float32)
    if ordered := timed or goal.next_item:
        best = partial(strongest_follows, events=totals.events, k=_FOLLOWERS * (1 + goal.next_item))
        follows = training.follows(best)
        follow_factors = item_factors(follows)
    counts = [_relative(popularity, popularity, 1), np.log((totals.events + 1) / (popularity + 1))]
    if training.scale.graded:
        likes = training.likes[1]
        counts.append((likes + 3 * likes.sum() / popularity.sum()) / (popularity + 3))
    # For the next item, held-out events lie all over the log's span, so they cannot judge a trend.
    period = log_period(training.over_times) if timed and not goal.next_item else None
    trends: Any = np.empty((0, items))
    recent = popularity.astype(np.float64)
    if period:
        faded, age = training.total(partial(_faded_counts, period), _merged)
        age[popularity == 0] = 1  # an item that never sold must not pass for one just launched
        trends = [*(_relative(each, popularity, 0.3) for each in faded), np.log(age + 0.005)]
        recent = faded[_LATELY]
        if training.events.types.logs(INTEREST):
            targets = training.total(partial(_faded_targets, period), add)
            trends += [_relative(each, popularity, 0.3) for each in targets]
    share = recent / max(recent.max(), 1e-9)
    rise = (recent + 3) / (popularity * (recent.sum() / popularity.sum()) + 3)
    links = weights.transposed().best(_LINKS_OUT)
    unit = _unit(links, popularity)
    roles, column, by_type = count_by_type(training)
    welcome = 1 - by_type[:, roles == DISLIKE].sum(axis=1) / np.maximum(totals.events, 1)
    return Statistics(
        ordered=ordered,
        rated=training.scale.graded,
        repeats=goal.repeats,
        period=period,
        links=links._replace(weight=links.weight / unit),
        follows=follows._replace(weight=follows.weight / _unit(follows, popularity)),
        vectors=neighbours.first(_VECTOR_SIZE).normalized(),
        terms=terms[0],
        attribute=terms[1],
        kin=_kin(*terms, popularity) if ordered else Links.empty(items),
        factors=item_factors(weights),
        follow_factors=follow_factors,
        counts=_by_item(counts),
        trends=_by_item(trends),
        prior=_by_item([share / 2, np.sqrt(rise) * (share + 1e-4) ** 0.15 * welcome]),
        bias=item_bias(totals.rating_surplus),
        unit=np.array([unit]),
        type_roles=roles,
        type_column=column,
        type_shares=relative_shares(by_type),
    )


def attribute_terms(catalog: Catalog) -> tuple[Links, Codes] | None:
    """`Statistics.terms` and `.attribute`, for categories and term lists, the finest first."""
    found, items = [], len(catalog)
    for name, kind in catalog.kinds.items():
        if kind in ("category", "terms"):
            column = catalog.attributes.select(pl.concat_list(name)).to_series()
            rows, values = term_rows(column)
            found += [(len(values), rows.normalized())] * (len(values) > 1)
    found = sorted(found, key=lambda each: -each[0])[:_MOST_ATTRIBUTES]
    if not found:
        return None
    firsts = offsets_of(np.array([size for size, _ in found]))
    offsets, order = group(np.concatenate([row_of_each(rows.offsets) for _, rows in found]), items)
    term = np.concatenate(
        [rows.item + np.int32(at) for at, (_, rows) in zip(firsts, found, strict=False)]
    )
    weight = np.concatenate([rows.weight for _, rows in found])
    return Links(offsets, term[order], weight[order]), row_of_each(firsts)


def _unit(links: Links, popularity: Longs) -> np.float32:
    """A quarter of the weight of a typical link, as histories meet them."""
    share = links.weight * np.repeat(popularity.astype(np.float32), np.diff(links.offsets))
    typical = (share * links.weight).sum(dtype=np.float64) / (share.sum(dtype=np.float64) or 1)
    return np.float32(typical / 4 or 1)


def _kin(terms: Links, attribute: Codes, popularity: Longs) -> Links:
    if not len(attribute):
        return terms
    holders = terms.where(attribute[terms.item] == 0).transposed(len(attribute))
    holders = holders.where(popularity[holders.item] > 0)
    weight = popularity[holders.item].astype(np.float32) ** 0.3
    best = holders._replace(weight=weight).best(_MOST_KIN)
    # Each item goes by the first of its values, so that it has no more than `_MOST_KIN` links.
    first = np.where(np.diff(terms.offsets) > 0, np.append(terms.item, 0)[terms.offsets[:-1]], -1)
    offsets, entries = spans(best.offsets, first)
    return Links(offsets, best.item[entries], best.normalized().weight[entries])


def _relative(count: Any, popularity: Longs, smoothing: float) -> Doubles:
    """The log of a count over its mean, which keeps its scale as the log grows."""
    mean = count.sum() / np.count_nonzero(popularity)
    return np.log((count + smoothing) / (mean + smoothing))  # type: ignore[no-any-return]


def _by_item(columns: Any) -> Floats:
    return np.ascontiguousarray(np.transpose(columns), np.float32)


def _faded_counts(period: Period, training: Training) -> tuple[Doubles, Doubles]:
    """A row for each half-life of first uses, then of all uses; and each item's age."""
    faded, age = np.zeros((training.items, 2, len(HALF_LIVES))), np.zeros(training.items)
    for each in training.sequences, training.lone_guests:
        _add_faded(each.offsets, each.item, each.time, *period, _FADED, faded, age)
    return faded.reshape(training.items, -1).T / _FADED[0, 0], age


def _faded_targets(period: Period, training: Training) -> Doubles:
    """The first uses of `_faded_counts`, of the targets alone."""
    events = training.events
    assert events.type is not None
    targets = Training(events.take(events.types.roles[events.type] == TARGET), training.scale)
    return _faded_counts(period, targets)[0][: len(HALF_LIVES)]


def _merged(first: tuple[Doubles, Doubles], second: tuple[Doubles, Doubles]) -> Any:
    return first[0] + second[0], np.maximum(first[1], second[1])


@kernel
def _add_faded(
    offsets: Longs,
    item: Codes,
    time: Longs,
    start: int,
    end: int,
    by_age: Doubles,
    faded: Doubles,
    oldest: Doubles,
) -> None:
    last_row = np.full(len(oldest), -1)
    for row in range(len(offsets) - 1):
        for event in range(offsets[row], offsets[row + 1]):
            used, when = item[event], time[event]
            age = (end - when) / max(end - start, 1) if start <= when <= end else 1.0
            oldest[used], first = max(oldest[used], age), last_row[used] != row
            for half_life in range(by_age.shape[1]):
                count = by_age[int(age * _AGES), half_life]
                faded[used, 0, half_life] += count * first
                faded[used, 1, half_life] += count
            last_row[used] = row
