"""How far the rows of a group, such as an item's buyers, agree on the value of a column."""

from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.kernels.types import Codes, Longs


class Groups(NamedTuple):
    """The `group` and first `row` of each member, in the groups that have more than one."""

    group: Longs
    row: Longs

    @classmethod
    def of(cls, group: Codes, member: Codes) -> Groups:
        """From each row's group and member. A row with -1 for either is left out."""
        pairs = pl.Series(group.astype(np.int64) << 32 | member)
        rows = np.flatnonzero((pairs.is_first_distinct() & (pairs >= 0)).to_numpy())
        groups = group[rows].astype(np.int64)
        shared = np.bincount(groups)[groups] > 1
        return cls(groups[shared], rows[shared])


def value_keys(column: pl.Series) -> Codes:
    """A number for each row that is the same where the values are; -1 for a blank."""
    keys: Codes = (column.to_physical().hash().to_numpy() >> 33).astype(np.int32)
    keys[column.is_null().to_numpy()] = -1
    return keys


def consistency(groups: Groups, keys: Codes, members: int = 2, fewest: int = 1) -> float | None:
    """How far groups of `members` or more share a value: 1 if always, and 0 if only by chance.

    A shop's home country agrees everywhere, so only agreement beyond chance counts. None if the
    value never varies, or there are not the `fewest` rows to compare.
    """
    key = keys[groups.row]
    group, key = groups.group[key >= 0], key[key >= 0]
    large = np.bincount(group)[group] >= members
    pairs, counts = np.unique(group[large] << 32 | key[large], return_counts=True)
    starts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    compared = counts.sum() - len(starts)  # Each group's first row agrees with itself.
    if compared < fewest:
        return None
    agreeing = (np.maximum.reduceat(counts, starts).sum() - len(starts)) / compared
    chance = np.unique(key[large], return_counts=True)[1].max() / counts.sum()
    return float((agreeing - chance) / (1 - chance)) if chance < 1 else None
