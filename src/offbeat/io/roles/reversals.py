"""The columns that say that a line of an order did not stand."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl

from offbeat.data.event_words import word_key
from offbeat.data.ids import id_column, per_distinct
from offbeat.errors import InputError
from offbeat.io.columns.names import USER_NOUNS, USUAL, matching, name_key, name_words
from offbeat.io.columns.numbers import as_flags, is_blank, numbers_among
from offbeat.io.formats.statuses import is_partial_refund, stands, went_through
from offbeat.io.options import NONE
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.table import Table, some

_UNDONE = "(cancell?ed|cancel|cancellation|refunded|refund|returned|return|voided|void)"
_FLAG = re.compile(f"(is|was|has)?(order|item)?({_UNDONE}|deleted|removed)(flag)?")
#: These are blank, or 0, on a line that stood.
_DETAIL = re.compile(f"{_UNDONE}(at|on|date|time|reason)|(date|reasonfor){_UNDONE}")
_AMOUNT = re.compile(f"(order|line)?{_UNDONE}(amount|total|value)|(amount|total){_UNDONE}")
_UNITS = re.compile(f"(qty|quantity|units){_UNDONE}|{_UNDONE}(qty|quantity|units)")
_QUANTITY = re.compile(r"\b(quanti|qty|units\b|cantidad|anzahl|aantal)|menge\b")
_OF_STOCK = re.compile(r"stock|inventory|available|hand\b")
_NOT_THE_ORDERS = {*USER_NOUNS.split(), "subscription", "membership", "stock", "product", "email"}


class Reversal(NamedTuple):
    """A column that takes lines out: by its `words`, by any value, or by a number of units."""

    column: str
    kind: Literal["words", "filled", "units"]
    words: tuple[str, ...] = ()
    per_order: bool = False  #: it is written on one line, and holds for all of the order's

    def __str__(self) -> str:
        if self.kind == "units":
            return "these units were not kept"
        what = "any value" if self.kind == "filled" else some(list(self.words), 5)
        return f"{what} takes out the {'order' if self.per_order else 'line'}"

    def lines(self, table: Table) -> pl.Series:
        """Which lines it marks."""
        column = table.frame[self.column]
        if self.kind == "filled":
            return per_distinct(column, _says_something).fill_null(False)
        marked = per_distinct(column, lambda cells: _as_words(cells).is_in(self.words))
        return marked.fill_null(False)

    def units(self, table: Table) -> pl.Series:
        """How many units of each line it takes back."""
        return numbers_among(table, table.frame[self.column], ".").abs().fill_null(0)


def says_undone(name: str) -> bool:
    """Whether a column's name speaks of cancellations, refunds or returns."""
    return bool(re.search(_UNDONE, name_key(name)) or _FLAG.fullmatch(name_key(name)))


def choose_signed_quantity(choices: Choices) -> None:
    """Under an unusual name, a quantity matters only if a negative one marks a return."""
    for name in choices.free if choices.is_open("quantity") else ():
        words = " ".join(name_words(name))
        bought = _QUANTITY.search(words) and not (_OF_STOCK.search(words) or says_undone(name))
        if bought and (choices.sample.whole.lowest(name) or 0) < 0:
            return choices.take("quantity", name, "a negative one marks a return")


def find_reversals(choices: Choices, meanings: Mapping[str, str]) -> list[Reversal]:
    """`meanings` has `ignore` or `undo` for a status that takes its line out."""
    if choices.given.get("status") == NONE or choices.exporter.closed:
        return []
    given = {word_key(str(word)): each.casefold() for word, each in meanings.items()}
    names = [status] if (status := choices.get("status")) else choices.free
    found = [each for name in names if (each := _reversal(choices, name, given))]
    if not (status or found or "event" in choices or any(map(_is_status, names))):
        for name in filter(lambda name: _AMOUNT.fullmatch(name_key(name)), names):
            if (choices.sample.numbers(name) != 0).any():
                raise InputError(
                    f"{choices.table.name}: column {name!r} may mark returns; set --status-col "
                    f"{shlex.quote(name)} if any amount takes its line out, or --status-col none"
                )
    return found


def _reversal(choices: Choices, name: str, given: Mapping[str, str]) -> Reversal | None:
    sample, key, chosen = choices.sample, name_key(name), name == choices.get("status")
    if _UNITS.fullmatch(key) and "quantity" in choices:
        return Reversal(name, "units")
    if _DETAIL.fullmatch(key) or (chosen and _AMOUNT.fullmatch(key)):
        borrowed = not (choices.shop or chosen or "reason" in key) and key.startswith("return")
        if borrowed or not len(sample.values(name)):
            return None
        return Reversal(name, "filled", (), _is_per_order(choices, name))
    if _FLAG.fullmatch(key) and sample.glance(name).n_unique() <= 4:
        flags = as_flags(pl.Series(words := sample.words(name), dtype=pl.String))
        lost = [w for w, flag in zip(words, flags, strict=True) if flag or stands(w) is False]
    elif chosen or _is_status(name):
        lost = _lost_statuses(choices, name, given)
    else:
        return None
    per_order = bool(lost) and _is_per_order(choices, name, lost)
    return Reversal(name, "words", tuple(lost), per_order) if lost else None


def _is_status(name: str) -> bool:
    words = set(name_words(name))
    return bool(words & {"status", "state"}) and not words & _NOT_THE_ORDERS


def _lost_statuses(choices: Choices, name: str, given: Mapping[str, str]) -> list[str]:
    sample = choices.sample
    if sample.glance(name).n_unique() > 100:
        return []
    words = [word for word in sample.words(name) if not is_blank(pl.Series([word]))[0]]
    fates = {word: stands(word) for word in words}
    if says_undone(name) and not any(map(says_undone, words)):  # the status of the refund itself
        fates = {word: not went_through(word) for word in words}
    told = {word: given[key] for word in words if (key := word_key(word)) in given}
    fates |= {word: meaning not in ("ignore", "undo") for word, meaning in told.items()}
    for word in (word for word in words if is_partial_refund(word) and word not in told):
        choices.table.notes.append(
            f"{name} {word} does not say which lines came back, so it takes out none; "
            f"--meaning {shlex.quote(word)}=ignore takes out all."
        )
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


def _is_per_order(choices: Choices, name: str, lost: Sequence[str] = ()) -> bool:
    """Whether a column is filled once for an order, as opposed to on the lines that it concerns."""
    if not (session := choices.get("session")):
        return False
    some_stand = bool(lost) and len(lost) < len(choices.sample.some_words(name))
    orders = choices.table.frame[session]
    filled = choices.sample.filled(name) & orders.is_not_null()
    if some_stand or name_key(name).startswith(("cancel", "order")):
        return bool(orders.filter(filled).is_unique().all())
    if matching([name], USUAL["status"][1:]):
        return True
    # It is orders that are cancelled, and lines that are returned.
    cancelled = bool(lost) and all(name_key(word).startswith("cancel") for word in lost)
    return cancelled and bool(orders.is_first_distinct().filter(filled).all())


def _as_words(cells: pl.Series) -> pl.Series:
    return id_column(cells).cast(pl.String)


def _says_something(cells: pl.Series) -> pl.Series:
    nothing = cells.cast(pl.String).str.contains(r"(?i)^([\W0]*|not? .*|no|false)$")
    return ~(nothing | is_blank(cells))
