"""The columns that say who, what, and in which session or order."""

import polars as pl

from offbeat.errors import InputError
from offbeat.io.columns.names import (
    ANONYMOUS,
    ITEM_NOUNS,
    LAST_RESORT,
    LASTING,
    PRODUCT_NAMES,
    TRACK_NAMES,
    USER_NOUNS,
    USUAL,
    matching,
    name_key,
)
from offbeat.io.options import NONE
from offbeat.io.roles.choices import Choices
from offbeat.io.roles.events import words_for
from offbeat.io.roles.times import holds_dates
from offbeat.io.tables.table import some

_NOUNS = f"{USER_NOUNS} {ITEM_NOUNS}".split()
_TITLES = [*TRACK_NAMES, *USUAL["title"], "movie", "film", "book", "album", "moviename"]
_MAKERS = [*USUAL["artist"], *"artists performer singer band author authors bookauthor".split()]
_YEARS = (
    "releaseyear yearofrelease movieyear yearpublished yearofpublication publicationyear year "
    "releasedate released"
).split()


def choose_owner_and_item(choices: Choices) -> None:
    """A log needs items, and users or sessions."""
    if not choices.table.named:
        _choose_by_place(choices)
    _choose_session(choices)
    _choose_item(choices)
    _choose_user(choices)
    if "item" not in choices:
        raise missing_column(choices, "item")
    owners = (choices.chosen.keys() | choices.table.made.keys()) & {"user", "session"}
    if choices.exporter.one_person and "user" not in choices.given:
        if (user := choices.get("user")) and len(choices.sample.words(user)) < 2:
            del choices.chosen["user"]
    elif not owners and choices.given.get("user") != NONE:
        raise missing_column(choices, "user")


def complete(choices: Choices) -> None:
    """Add what stands in for a blank basket, user or item, and what tells like titles apart."""
    user, item = choices.get("user"), choices.chosen["item"].column
    _reconsider_session(choices, user)
    if user and choices.is_open("anonymous") and _has_guests(choices, user):
        tills = choices.shop and not choices.has_several_types  # there, a device may be a till
        if found := choices.candidates([n for n in ANONYMOUS if n != "deviceid" or not tills]):
            choices.take("anonymous", found[0], f"it stands in where {user} is blank")
    names = choices.candidates(PRODUCT_NAMES) if choices.shop and choices.is_open("name") else []
    if names and (choices.sample.filled(names[0]) & ~choices.sample.filled(item)).any():
        choices.take("name", names[0], f"it stands in where {item} is blank")
    _tell_titles_apart(choices, item)
    orders = matching(choices.table.frame.columns, choices.exporter.refunded_order.split())
    words = choices.sample.words(event) if (event := choices.get("event")) else []
    if orders and words_for("purchase", words, undone=True):
        choices.take("order", orders[0], "a refund without items undoes all of it")


def missing_column(choices: Choices, role: str) -> InputError:
    """The error for a table in which no column was found for `role`."""
    table = choices.table
    blank = matching(choices.free, USUAL[role])
    cause = f"no column looks like the {role} among {some(table.frame.columns)}"
    if blank:
        cause = f"column {blank[0]!r} is blank on every row, and {cause}"
    other_cure = {
        "item": ", or set --layout matrix or --layout baskets if the columns are items",
        "user": ", or set --user-col none if the log is one person's",
    }[role] * (table.hints.layout is None)
    return InputError(f"{table.name}: {cause}; name it with --{role}-col{other_cure}")


def _choose_by_place(choices: Choices) -> None:
    sample = choices.sample
    for role in "user", "item":
        free = [
            name
            for name in choices.free
            if sample.table.frame[name].count() and not holds_dates(sample, name)
        ]
        if choices.is_open(role) and free:
            choices.take(role, free[0], "by its place; there is no header")
    user = None if "user" in choices.given else choices.get("user")
    if user and choices.free and sample.counts_rows(user):
        raise InputError(
            f"{choices.table.name} has no header, and {user} counts its rows; name the "
            "columns by number, as in --user-col 2 --item-col 3"
        )


def _choose_session(choices: Choices) -> None:
    if not choices.is_open("session"):
        return
    columns = choices.table.frame.columns
    found = _fullest_first(choices, choices.candidates(USUAL["session"]))
    if not matching(columns, USUAL["quantity"] + USUAL["price"]) or matching(columns, ["session"]):
        found = [name for name in found if name_key(name) != "order"]  # a position, not a purchase
    if found:
        choices.take("session", found[0], "by its name")


def _reconsider_session(choices: Choices, user: str | None) -> None:
    """In a clickstream only purchases have an order number, and a row's list is no basket."""
    session, row = choices.get("session"), choices.table.made.get("session")
    if user and choices.has_several_types:
        if session and "session" not in choices.given and choices.sample.share(session) < 0.5:
            del choices.chosen["session"]
    elif row and choices.is_open("session") and not (user and _is_new_in_each(choices, user, row)):
        choices.take("session", row, "each row of the file")


def _choose_item(choices: Choices) -> None:
    if not choices.is_open("item"):
        return
    if found := _rivals(choices, choices.candidates(USUAL["item"])):
        if len(found) > 1:  # An id that is new on each line numbers the lines.
            found = [name for name in found if not _is_new_in_each(choices, name, None)] or found
        _take_only(choices, "item", found, "by its name")
    elif found := choices.candidates(LAST_RESORT["item"]):
        choices.take("item", found[0], "by its name; there is no column of ids")


def _choose_user(choices: Choices) -> None:
    if not choices.is_open("user"):
        return
    usual = choices.candidates(USUAL["user"])
    found = _rivals(choices, [name for name in usual if not matching([name], ANONYMOUS)] or usual)
    if not found:
        if found := choices.candidates(LAST_RESORT["user"]):
            choices.take("user", found[0], "by its name; there is no usual column of users")
        return
    sample, session = choices.sample, choices.get("session")

    def lasts(name: str) -> bool:
        recurs = "unique" in name_key(name) or not _is_new_in_each(choices, name, session)
        filled = sample.share(name) >= sample.share(found[0]) / 2
        return recurs and filled and sample.count(name) > 1

    others = found[1:] + choices.candidates(LASTING)
    if others and _is_new_in_each(choices, found[0], session):
        if lasting := next(filter(lasts, others), None):
            each = "order" if session else "row"
            return choices.take("user", lasting, f"{found[0]} is new in each {each}")
    elif others:
        found = found[:1] + list(filter(lasts, found[1:]))
    _take_only(choices, "user", found, "by its name")


def _take_only(choices: Choices, role: str, found: list[str], reason: str) -> None:
    if len(found) > 1:
        raise InputError(
            f"{choices.table.name}: {found[0]!r} and {found[1]!r} could both be the {role}; "
            f"choose one with --{role}-col"
        )
    choices.take(role, found[0], reason)


def _rivals(choices: Choices, found: list[str]) -> list[str]:
    """The candidates that have an equal claim."""

    def holds_names(name: str) -> bool:  # as `product` does beside `product_id`
        key = name_key(name)
        ids = [other for other in map(name_key, found) if other not in _NOUNS]
        if key not in _NOUNS or not ids:
            return False
        spaced = choices.sample.glance(name).str.contains(" ").any()
        return spaced or any(other.startswith(key) for other in ids)

    found = _fullest_first(choices, [name for name in found if not holds_names(name)])
    share = choices.sample.share
    return [
        name
        for name in found
        if name.count(".") == found[0].count(".") and share(name) >= share(found[0]) / 2
    ]


def _fullest_first(choices: Choices, found: list[str]) -> list[str]:
    """With the columns that are blank far more often than another at the end."""
    most = max(map(choices.sample.share, found), default=0)
    return sorted(found, key=lambda name: choices.sample.share(name) < most / 2)


def _is_new_in_each(choices: Choices, name: str, group: str | None) -> bool:
    """Whether no value of a column is in two groups, or without a group, on two rows."""
    if group is None:
        values = choices.sample.values(name)
        return bool(values.head(1_000).is_unique().all() and values.is_unique().all())
    pairs = choices.table.frame.select(value=name, group=group)
    return bool(pairs.filter(choices.sample.filled(name)).unique()["value"].is_unique().all())


def _has_guests(choices: Choices, user: str) -> bool:
    if not matching(choices.free, ANONYMOUS):
        return False
    zero = choices.table.frame[user].cast(pl.String).is_in(["0", "-1"])
    return choices.sample.share(user) < 1 or zero.any()


def _tell_titles_apart(choices: Choices, item: str) -> None:
    """Where the item is a title that several artists or years share, those are part of its id."""
    exporters_own = matching([item], choices.exporter.roles.get("item", "").split())
    if exporters_own and choices.exporter.listening:
        return
    known = {
        role: choices.chosen.pop(role).column for role in ("artist", "year") if role in choices
    }
    if not matching([item], _TITLES) or choices.sample.glance(item).str.contains(r"^\d+$").all():
        return
    for role, names in ("artist", _MAKERS), ("year", _YEARS):
        if not (name := known.get(role) or next(iter(choices.candidates(names)), None)):
            continue
        titles = choices.sample.whole.distinct(item, name).drop_nulls().to_series()
        shared = titles.filter(titles.is_duplicated()).n_unique()
        if name_key(name) == "year" and role not in known:
            most_have_several = shared * 2 > max(titles.n_unique(), 2)
            shared *= not (most_have_several or _dates_events(choices, name))
        if shared:
            return choices.take(role, name, "it tells apart the items of one title")


def _dates_events(choices: Choices, year: str) -> bool:
    """Whether a column `year` is that of the event, and not of the item."""
    if choices.shop or matching(choices.free, ["month", "quarter", "week"]):
        return True
    if not (time := choices.get("time")):
        return False
    years = choices.table.frame.select(
        pl.col(time, year).cast(pl.String).str.extract(r"\b(\d{4})\b")
    )
    return years[time].eq_missing(years[year]).all()
