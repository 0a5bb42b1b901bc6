"""`Rules` as groups of items, each with a cap, a gap or a quota."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.errors import InputError
from offbeat.kernels.grouping import group, offsets_of, row_of_each, spans
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.limits import MAX_RULED_LENGTH
from offbeat.parallel import before_polars
from offbeat.query.rules import Rules
from offbeat.query.rules.search import PROMOTED_PLACE
from offbeat.similarity.packing import term_rows
from offbeat.stored.fitted import Fitted

#: What an item without a positive value is worth, beside the most valuable one.
_WORTHLESS = 1e-12


class Groups(NamedTuple):
    """First comes a group for each promotion, then one for the user's own items, and then one for
    each value of each attribute."""

    #: Each item's groups: `member[offsets[item] : offsets[item + 1]]`.
    offsets: Longs
    member: Codes
    #: For each group: how many of its items a list may hold, and how many others lie between two.
    cap: Codes
    gap: Codes
    #: For each group, the number of its attribute from 1; 0 for the own items, -1 for a promotion.
    attribute: Codes
    #: For each promotion, how many items it asks for.
    quota: Codes


class Rulebook(NamedTuple):
    groups: Groups
    #: For each promotion, the items that pass.
    promoted: list[Flags]
    #: The items that pass any; empty without a promotion.
    any_promoted: Flags
    #: Each item's value, from just above 0 to 1; None without that rule.
    value: Floats | None

    @classmethod
    def of(cls, fitted: Fitted, passing: Callable[[str], Flags], rules: Rules) -> Rulebook:
        """`passing` tells which items pass a condition."""
        before_polars("new `rules`")
        catalog, unlimited = fitted.catalog, MAX_RULED_LENGTH
        try:
            promoted = [*map(passing, rules.promote)]
        except InputError as error:
            raise type(error)(str(error).replace("`where`", "`promote`")) from None
        items: list[Any] = [np.flatnonzero(each) for each in promoted]
        members = [np.full(len(each), at) for at, each in enumerate(items)]
        own = unlimited if rules.most_repeats is None else rules.most_repeats
        terms = [np.array([(unlimited, 0, -1)] * len(promoted) + [(own, 0, 0)])]

        caps = {_attribute(catalog, "at_most", name): most for name, most in rules.at_most.items()}
        gaps = {_attribute(catalog, "spacing", name): gap for name, gap in rules.spacing.items()}
        # In order of gap, so that the last group has the widest.
        for number, name in enumerate(sorted(caps | gaps, key=lambda each: gaps.get(each, 0)), 1):
            assert catalog
            rows, values = term_rows(catalog.attributes.select(pl.concat_list(name)).to_series())
            items.append(row_of_each(rows.offsets))
            members.append(rows.item + sum(map(len, terms)))
            each = caps.get(name, unlimited), gaps.get(name, 0), number
            terms.append(np.tile(each, (len(values), 1)))

        item, member = (np.concatenate([[], *each]).astype(np.int32) for each in (items, members))
        # The search's bound goes by an item's first term, and the commonest one is the tightest.
        broad_first = np.argsort(-np.bincount(member)[member], kind="stable")
        item, member = item[broad_first], member[broad_first]
        offsets, order = group(item, len(fitted.items))
        cap, gap, attribute = np.ascontiguousarray(np.vstack(terms).T, np.int32)
        quota = np.array([*rules.promote.values()], np.int32)
        value = None if rules.value is None else _values(fitted, rules.value)
        groups = Groups(offsets, member[order], cap, gap, attribute, quota)
        return cls(groups, promoted, np.any(promoted or np.empty((0, 0)), axis=0), value)

    def full_merit(self, n: int) -> int:
        """That of a full list with every promoted place filled."""
        return int(self.groups.quota.sum()) * PROMOTED_PLACE + n

    def crowded_groups(self, listed: Codes) -> tuple[int, ...]:
        """The groups that are full in a list, or that spacing may keep from it."""
        offsets, member, cap, gap, _, _ = self.groups
        groups, counts = np.unique(member[spans(offsets, listed)[1]], return_counts=True)
        return tuple(groups[(counts >= cap[groups]) | (gap[groups] > 0)].tolist())

    def outside(self, groups: tuple[int, ...]) -> Flags:
        """The items in none of the groups."""
        among = np.zeros(len(self.groups.cap), np.bool_)
        among[list(groups)] = True
        return np.diff(offsets_of(among[self.groups.member])[self.groups.offsets]) == 0  # type: ignore[no-any-return]


def _attribute(catalog: Catalog | None, rule: str, name: str) -> str:
    if catalog is None:
        raise InputError(f"`{rule}` needs item attributes; give an items file, here or to `fit`")
    alike = [each for each in catalog.kinds if each.casefold() == name.strip().casefold()]
    if not alike:
        known = ", ".join(list(catalog.kinds)[:40])
        raise InputError(f"`{rule}` names no attribute: {name!r} is not among {known}")
    name = name if name in alike else alike[0]
    if catalog.kinds[name] == "vector":
        raise InputError(f"`{rule}` cannot go by {name!r}, which holds vectors")
    return name


def _values(fitted: Fitted, name: str) -> Floats:
    name = _attribute(fitted.catalog, "value", name)
    assert fitted.catalog
    if (kind := fitted.catalog.kinds[name]) != "number":
        raise InputError(f"`value` takes a number, and the kind of {name!r} is {kind}")
    if not fitted.scorer.nonnegative:
        raise InputError(
            f"`value` multiplies a score, which means nothing for those of {fitted.model.name}"
        )
    value = fitted.catalog.attributes[name].cast(pl.Float64).fill_nan(0).fill_null(0).to_numpy()
    return np.array(value.clip(0) / value.max(initial=1e-300), np.float32).clip(_WORTHLESS)
