"""The columns that say that a line of an order did not stand."""

import re
import shlex
from collections.abc import Mapping
from typing import Literal, NamedTuple

import polars as pl

from offbeat.data.event_words import word_key
from offbeat.data.ids import id_column, per_distinct
from offbeat.errors import InputError
from offbeat.io.columns.names import USER_NOUNS, USUAL, matching, name_key, name_words
from offbeat.io.columns.numbers import as_flags, is_blank, numbers_among
from offbeat.io.formats.statuses import stands
from offbeat.io.options import NONE
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.table import Table, some

_UNDONE = "(cancell?ed|cancel|cancellation|refunded|refund|returned|return|voided|void)"
_FLAG = re.compile(f"(is|was|has)?(order|item)?{_UNDONE}(flag)?")
_DATE = re.compile(f"{_UNDONE}(at|on|date|time)|date{_UNDONE}")
_UNITS = re.compile(f"(qty|quantity|units){_UNDONE}|{_UNDONE}(qty|quantity|units)")
_NOT_THE_ORDERS = {*USER_NOUNS.split(), "subscription", "membership", "stock", "product", "email"}


class Reversal(NamedTuple):
    """A column that takes lines out: by its `words`, by any date, or by a number of units."""

    column: str
    kind: Literal["words", "date", "units"]
    words: tuple[str, ...] = ()
    per_order: bool = False  #: it is written on one line, and holds for all of the order's

    def __str__(self) -> str:
        if self.kind == "units":
            return "these units were not kept"
        what = "a date" if self.kind == "date" else some(list(self.words), 5)
        return f"{what} takes out the {'order' if self.per_order else 'line'}"

    def lines(self, table: Table) -> pl.Series:
        """Which lines it marks."""
        column = table.frame[self.column]
        if self.kind == "date":
            return per_distinct(column, _is_date).fill_null(False)
        marked = per_distinct(column, lambda cells: _as_words(cells).is_in(self.words))
        return marked.fill_null(False)

    def units(self, table: Table) -> pl.Series:
        """How many units of each line it takes back."""
        return numbers_among(table, table.frame[self.column], ".").abs().fill_null(0)


def find_reversals(choices: Choices, meanings: Mapping[str, str]) -> list[Reversal]:
    """`meanings` has `ignore` or `undo` for a status that takes its line out."""
    if choices.given.get("status") == NONE or choices.exporter.closed:
        return []
    sample, found = choices.sample, []
    given = {word_key(str(word)): each.casefold() for word, each in meanings.items()}
    status = choices.get("status")
    for name in [status] if status else choices.free:
        key, words = name_key(name), name_words(name)
        if name == status or ({"status", "state"} & {*words} and not _NOT_THE_ORDERS & {*words}):
            lost = _lost_statuses(choices, name, given)
        elif _UNITS.fullmatch(key) and "quantity" in choices:
            found.append(Reversal(name, "units"))
            continue
        elif _FLAG.fullmatch(key) and sample.glance(name).n_unique() <= 4:
            values = sample.words(name)
            flags = as_flags(pl.Series(values, dtype=pl.String))
            lost = [
                word
                for word, flag in zip(values, flags, strict=True)
                if flag or stands(word) is False
            ]
        elif _DATE.fullmatch(key) and (choices.shop or not key.startswith("return")):
            if len(sample.values(name)):
                found.append(Reversal(name, "date", (), _is_per_order(choices, name, False)))
            continue
        else:
            continue
        if lost:
            some_stand = len(lost) < len(sample.words(name))
            found.append(
                Reversal(name, "words", tuple(lost), _is_per_order(choices, name, some_stand))
            )
    return found


def _lost_statuses(choices: Choices, name: str, given: Mapping[str, str]) -> list[str]:
    sample = choices.sample
    if sample.glance(name).n_unique() > 100:
        return []
    words = [word for word in sample.words(name) if not is_blank(pl.Series([word]))[0]]
    fates = {
        word: given[key] not in ("ignore", "undo")
        if (key := word_key(word)) in given
        else stands(word)
        for word in words
    }
    unknown = [word for word, fate in fates.items() if fate is None]
    main = name == choices.get("status") or (choices.shop and matching([name], USUAL["status"]))
    if unknown and main and len(words) > 1:
        parties = (choices.get("user"), choices.get("item"))
        of_a_party = name_key(name) == "status" and len(unknown) == len(words)
        if not (
            of_a_party and name != choices.get("status") and _describes(choices, name, parties)
        ):
            word = shlex.quote(unknown[0])
            raise InputError(
                f"{choices.table.name}: column {name!r} has the unknown status "
                f"{some([*map(repr, unknown)], 8)}; set --meaning {word}=target if such a line was "
                f"bought and --meaning {word}=ignore if not, or --status-col none"
            )
    return [word for word, fate in fates.items() if fate is False]


def _describes(choices: Choices, name: str, parties: tuple[str | None, ...]) -> bool:
    """Whether a party has one status throughout, while an order's lines or its orders recur."""
    sample, session = choices.sample, choices.get("session")
    for party in filter(None, parties):
        recurs = True
        if session:
            pairs = sample.table.frame.select(party=party, order=session).drop_nulls().unique()
            recurs = pairs["party"].is_duplicated().sum() > 5
        if recurs and sample.describes(name, party):
            return True
    return False


def _is_per_order(choices: Choices, name: str, some_stand: bool) -> bool:
    """Whether a column is filled once for an order, as opposed to on the lines that it concerns."""
    if not (session := choices.get("session")):
        return False
    if some_stand or name_key(name).startswith(("cancel", "order")):
        orders = choices.table.frame[session].filter(choices.sample.filled(name))
        return bool(orders.drop_nulls().is_unique().all())
    return bool(matching([name], USUAL["status"][1:]))


def _as_words(cells: pl.Series) -> pl.Series:
    return id_column(cells).cast(pl.String)


def _is_date(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.contains("[1-9]")
