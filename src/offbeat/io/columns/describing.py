"""Which of a log's own columns describe its items, and not its buyers or their orders.

An attribute goes into the model file and is served, so a column in doubt stays out.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.sessions import owners
from offbeat.io.columns.consistency import Groups, consistency, value_keys
from offbeat.io.columns.names import ITEM_NOUNS, USER_NOUNS, USUAL, matching, name_key, name_words
from offbeat.kernels.types import Codes

_SEVERAL = 3
_NEARLY_ALWAYS = 0.9
#: The consistency that a column of names needs. It is low, since people retype names.
_MOSTLY = 0.5
#: In a log without sessions, so many consecutive rows of one person count as a session.
_SITTING = 10
_PERSONAL = re.compile(
    "mail|addr|phone|postcode|postal|billing|recipient|(first|last|full|sur) ?name|"
    rf"\b({USER_NOUNS.replace(' ', '|')}|ship to|street|city|zip|tel|mobile|contact|ip)\b"
)
_EMAIL = r"\w@[\w-]+\.\w"


def describing_columns(columns: list[pl.Series], events: Interactions) -> dict[str, str]:
    """The `columns` that describe items, each with the name of its attribute."""
    judged = {column.name: column for column in columns}
    evidence = _Evidence(events)
    titles = matching(judged, USUAL["title"] + ITEM_NOUNS.split())
    title = next((name for name in titles if evidence.names_items(judged[name])), None)
    price = next(iter(matching(judged, USUAL["price"])), None)
    renamed = {old: new for old, new in ((title, "title"), (price, "price")) if old}
    return {
        name: renamed.get(name, name)
        for name, column in judged.items()
        if name in renamed or (name not in renamed.values() and evidence.describes_items(column))
    }


@dataclass
class _Evidence:
    """Who bought what. A buyer's repeats and returns of an item count as one row."""

    events: Interactions

    def names_items(self, column: pl.Series) -> bool:
        """Whether a column with one of a title's usual names holds the items' names."""
        key = name_key(column.name)
        doubtful = key in ("name", "title")  # may be the customer's, or a review's
        if key == "description":  # is the item's, unless something speaks against that
            values = value_keys(column)
            per_order = consistency(self._by_basket, values) or 0
            per_item = consistency(self._among_owners, values, fewest=2 * _SEVERAL)
            disputed = per_item is not None and per_item < _MOSTLY
            doubtful = disputed or per_order >= _NEARLY_ALWAYS or _looks_personal(column)
        return not doubtful or self.describes_items(column, _MOSTLY)

    def describes_items(self, column: pl.Series, share: float = _NEARLY_ALWAYS) -> bool:
        """Whether different buyers of an item agree on the column.

        Two guests, or a guest and a customer, may be one person, and two accounts one household.
        So unless most items have several customers, the column must also differ among the items
        of one order or customer, as a buyer's details do not.
        """
        values = value_keys(column)

        def agrees(groups: Groups) -> bool:
            return (consistency(groups, values, fewest=_SEVERAL) or 0) >= share

        def differs(groups: Groups) -> bool:
            return (same := consistency(groups, values)) is not None and same < _NEARLY_ALWAYS

        same = consistency(self._among_users, values, _SEVERAL) if self._widely_shared else None
        if same is not None:
            return same >= share
        if _looks_personal(column):
            return False
        if self._few_users and self.events.session is None:
            # With too few users to compare, each run of rows with one value counts as a buyer.
            runs = self._per_user(pl.col("value").rle_id(), value=values)
            return agrees(Groups.of(self.events.item, runs)) and differs(self._by_basket)
        return agrees(self._among_owners) and (
            differs(self._by_basket) or (agrees(self._among_users) and differs(self._by_user))
        )

    @property
    def _user(self) -> Codes:
        return self.events.user

    @cached_property
    def _few_users(self) -> bool:
        return len(np.unique(self._user[self._user != GUEST])) < _SEVERAL

    @cached_property
    def _widely_shared(self) -> bool:
        """Whether most rows are of items that several customers bought."""
        buyers = np.bincount(self._among_users.group, minlength=len(self.events.items))
        return bool((buyers >= _SEVERAL)[self.events.item].mean() > 0.5)

    @cached_property
    def _among_users(self) -> Groups:
        return Groups.of(self.events.item, self._user)

    @cached_property
    def _among_owners(self) -> Groups:
        """Among users and guests' baskets; or among sessions, where users are too few."""
        events = self.events
        sessions = events.session if self._few_users else None
        return Groups.of(events.item, owners(events)[0] if sessions is None else sessions)

    @cached_property
    def _by_user(self) -> Groups:
        return Groups.of(self._user, self.events.item)

    @cached_property
    def _by_basket(self) -> Groups:
        """By session or order; without those, by user, or by sitting where users are too few."""
        if self.events.session is not None:
            return Groups.of(self.events.session, self.events.item)
        if not self._few_users:
            return self._by_user
        return Groups.of(self._per_user(pl.int_range(pl.len()) // _SITTING), self.events.item)

    def _per_user(self, number: pl.Expr, **columns: Codes) -> Codes:
        """A numbering of each user's rows, with no number shared between users; -1 for guests."""
        rows, user = pl.DataFrame({"user": self._user, **columns}), pl.col("user")
        numbers = number.cast(pl.Int32).over(user) + user.rank("min").cast(pl.Int32)
        return (
            rows.select(pl.when(user != GUEST).then(numbers).otherwise(-1)).to_series().to_numpy()
        )


def _looks_personal(column: pl.Series) -> bool:
    if _PERSONAL.search(" ".join(name_words(column.name))):
        return True
    values = column.drop_nulls().head(1_000).cast(pl.String)
    return values.str.contains(_EMAIL).sum() * 10 > len(values)
