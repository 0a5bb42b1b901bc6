"""The roles that columns have been given so far, and why."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from offbeat.data.event_words import usage_of
from offbeat.errors import InputError
from offbeat.io.columns.names import ORDER_NOUNS, USUAL, matching, name_key
from offbeat.io.formats.exporters import Exporter
from offbeat.io.options import NONE
from offbeat.io.tables.sample import Sample
from offbeat.io.tables.table import Table, some


class Choice(NamedTuple):
    """A column, and why it was taken."""

    column: str
    reason: str


class Choices:
    """It starts with what the user, the table's shape and its exporter say, in that order."""

    def __init__(self, sample: Sample, exporter: Exporter, given: Mapping[str, str]) -> None:
        self.sample, self.exporter, self.table = sample, exporter, sample.table
        self.chosen: dict[str, Choice] = {}
        self.given = dict(given)
        columns = self.table.frame.columns
        if any(name.startswith(f"{given.get('item')}.") for name in columns):
            del self.given["item"]  # It names the list that the items came from.
        if "user" in self.table.made and given.get("user", NONE) != NONE:
            del self.given["user"]  # It names the labels of a matrix's rows.
        self._settled = set(self.given)
        for role, name in self.given.items():
            if name != NONE or name in columns:
                column = find_column(self.table, name, f"--{role}-col")
                self.take(role, column, f"from --{role}-col")
        for role, name in self.table.made.items():
            if role not in self._settled and name in columns and not name.startswith("("):
                self.take(role, name, "from the table's shape")
        for role, names in exporter.roles.items():
            found = [] if role in self._settled else self.candidates(names.split())
            if found:
                self.take(role, found[0], f"as in {exporter.name}")
            elif not names:
                self._settled.add(role)

    def __contains__(self, role: str) -> bool:
        return role in self.chosen

    def get(self, role: str) -> str | None:
        """The column that has a role."""
        return self.chosen[role].column if role in self.chosen else None

    def is_open(self, role: str) -> bool:
        """Whether a role is still to be looked for."""
        return role not in self._settled and not self.exporter.closed

    def take(self, role: str, column: str, reason: str) -> None:
        self.chosen[role] = Choice(column, reason)
        self._settled.add(role)

    def take_usual(self, role: str) -> None:
        """Give an open role to the column with the best of its usual names."""
        if self.is_open(role) and (found := self.candidates(USUAL[role])):
            self.take(role, found[0], "by its name")

    @property
    def free(self) -> list[str]:
        """The columns of plain values that have no role."""
        taken = {choice.column for choice in self.chosen.values()} | {*self.table.made.values()}
        return [
            name
            for name, dtype in self.table.frame.schema.items()
            if name not in taken and not dtype.is_nested() and dtype != pl.Object
        ]

    def candidates(self, names: Sequence[str]) -> list[str]:
        """The free columns that bear one of `names` and are not blank, best first."""
        return [name for name in matching(self.free, names) if len(self.sample.values(name))]

    @property
    def has_several_types(self) -> bool:
        return "event" in self and len(self.sample.words(self.chosen["event"].column)) > 1

    @property
    def shop(self) -> bool:
        """Whether the log holds purchases."""
        session = (self.get("session") or "").rpartition(".")[2]
        if (
            "quantity" in self
            or "amount" in self
            or name_key(session).startswith((*ORDER_NOUNS.split(),))
        ):
            return True
        words = self.sample.words(event) if (event := self.get("event")) else []
        return any(each and each.action in ("purchase", "cart") for each in map(usage_of, words))


def find_column(table: Table, name: str, option: str) -> str:
    """The column that the user means: by name, however it is spelled, or by number from 1."""
    columns, name = table.frame.columns, str(name)
    if name in columns:
        return name
    alike = [column for column in columns if name_key(column) == name_key(name)]
    if len(alike := alike or matching(columns, [name_key(name)])) == 1:
        return alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise InputError(f"{option}: {table.name} has no column {name!r}, only {some(columns)}")
