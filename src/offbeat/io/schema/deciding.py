"""From a sample of a log to its `Schema`."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.event_words import usage_of, usual_meaning, word_key
from offbeat.data.ids import id_column
from offbeat.data.interactions import NO_TIME, SECOND
from offbeat.io.columns.ids import NOBODY, NOTHING, IdFormat
from offbeat.io.columns.names import END_TIMES, matching, name_key
from offbeat.io.columns.numbers import as_flags, decimal_mark, numbers_among
from offbeat.io.columns.ratings import RatingFormat, unrated_value, without_scale
from offbeat.io.columns.times import SHORT_DATE, TimeFormat
from offbeat.io.formats.exporters import exporter_of
from offbeat.io.options import NONE, Options
from offbeat.io.roles import choose_columns
from offbeat.io.roles.choices import Choices
from offbeat.io.roles.events import words_for
from offbeat.io.roles.ratings import VALUES
from offbeat.io.roles.reversals import find_reversals
from offbeat.io.schema.applying import ITEM_ROLES, applied
from offbeat.io.schema.attributes import with_attributes
from offbeat.io.schema.completing import completed
from offbeat.io.schema.schema import Schema
from offbeat.io.tables.sample import Sample
from offbeat.io.tables.table import is_text, some

_GUEST_ACCOUNTS = ("0", "-1")
#: In a log without order numbers, so many lines count as one order.
_LINES_PER_ORDER = 10
_NUMBER_ROLES = ("quantity", "played", "sign", "count", "amount")
_YEAR_2001 = 978_307_200 * SECOND


def decide(sample: Sample, options: Options) -> Schema:
    """The schema of a log. What a user should know of it goes to the table's notes."""
    table = sample.table
    exporter = exporter_of(table.frame.columns)
    choices = choose_columns(sample, exporter, options)
    meanings = {**exporter.meanings, **{str(k): v for k, v in (options.meanings or {}).items()}}
    words = sample.words(event) if (event := choices.get("event")) else []
    time, rating, ids = choices.get("time"), choices.get("rating"), _id_formats(choices)
    numbers = {role: name for role in _NUMBER_ROLES if (name := choices.get(role))}
    skips = "played" in choices or "skipped" in choices
    counted_apart = "anonymous" in ids and ids["anonymous"].whole and ids["user"].whole
    schema = Schema(
        source=table.name,
        exporter=exporter,
        columns=dict(
            sorted(choices.chosen.items(), key=lambda each: (each[0] != "user", each[0] != "item"))
        ),
        reversals=tuple(find_reversals(choices, meanings)),
        shop=choices.shop,
        ids=ids,
        marks={role: _mark(sample, name) for role, name in numbers.items()},
        rating=_rating_format(choices, rating) if rating else None,
        time=_time_format(sample, time) if time else None,
        typed=bool(event) or (skips and options.event_col != NONE),
        meanings=_type_meanings(choices, meanings, words),
        play_words=tuple(word for word in words if _is_play(word, meanings)),
        rating_words=tuple(words_for("rate", words) if matching([rating or ""], VALUES) else ()),
        refund_words=tuple(words_for("purchase", words, undone=True)),
        named_items=_named_items(choices),
        anonymous_prefix="anonymous-" if counted_apart else "",
        timed_at_end=bool(time and matching([time], [*END_TIMES, *exporter.end_times.split()])),
    )
    if any(role != choice.column for role, choice in schema.columns.items()):
        roles = ", ".join(f"{role} = {choice.column}" for role, choice in schema.columns.items())
        table.notes.insert(0, f"Columns: {roles}.")
    # The rest is judged by the sample's events, and not by single columns.
    rows = completed(schema, applied(schema, table))
    schema = _with_time_order(schema, rows, table.notes)
    return with_attributes(schema, choices, rows, options.kinds or {})


def _id_formats(choices: Choices) -> dict[str, IdFormat]:
    sample, notes, formats = choices.sample, choices.table.notes, {}
    # A program wrote such a log, so NULL is nobody's name there.
    tracked = choices.shop or "event" in choices or "anonymous" in choices
    for role in "user", "anonymous", "session", "order", "item", "name":
        if not (name := choices.get(role)):
            continue
        values = choices.table.frame[name] if sample.share(name) else sample.values(name)
        formats[role] = IdFormat.of(values, NOTHING if role in ITEM_ROLES else NOBODY, tracked)
        odd = choices.table.frame[name].filter(~sample.filled(name)).drop_nulls().cast(pl.String)
        if words := {*odd.filter(odd.str.to_lowercase().is_in(formats[role].blanks)).unique()}:
            notes.append(f"Took {some(sorted(words))} in {name} for a blank.")
    if "user" in formats and (guest := _guest_account(choices, formats["user"])):
        notes.append(f"Took customer {guest} for the shop's guest account.")
        formats["user"] = formats["user"]._replace(blanks=(*formats["user"].blanks, guest))
    return formats


def _guest_account(choices: Choices, users: IdFormat) -> str | None:
    """A customer 0 or -1 who has far more orders, or browsers, than any other."""
    if not choices.shop and "anonymous" not in choices:
        return None
    user = id_column(users.read(choices.table, choices.chosen["user"].column)).cast(pl.String)
    if not (accounts := user.filter(user.is_in(_GUEST_ACCOUNTS))).len():
        return None
    if choices.exporter.guest in accounts.unique().to_list():
        return choices.exporter.guest
    rows, least = pl.DataFrame({"user": user}), _LINES_PER_ORDER
    if each := choices.get("anonymous") or choices.get("session"):
        rows, least = rows.with_columns(each=choices.table.frame[each]).unique(), 1
    (busiest, most), *rest = rows["user"].drop_nulls().value_counts(sort=True).head(2).rows()
    far_more = most > 3 * max([least, *(count for _, count in rest)])
    return busiest if busiest in _GUEST_ACCOUNTS and far_more else None


def _mark(sample: Sample, name: str) -> str:
    """The decimal mark of a column. Only its cells with a point or a comma can tell."""
    if not is_text(sample.table.frame[name]):
        return "."
    return decimal_mark(sample.table, sample.whole.found(name, "^(.*[.,].*)$").sort())


def _rating_format(choices: Choices, name: str) -> RatingFormat:
    values = choices.sample.values(name)
    first = values.first()
    if isinstance(first, str) and first.isalpha() and as_flags(pl.Series([first])).count():
        return RatingFormat(flags=True)
    mark = _mark(choices.sample, name)
    few = choices.sample.glance(name)
    scaled = not without_scale(few).equals(few)
    ratings = numbers_among(choices.table, without_scale(values) if scaled else values, mark)
    unrated = choices.exporter.unrated
    if unrated is None and "rating" not in choices.table.made:
        unrated = 0 if _some_type_has_only_zeros(choices, name) else unrated_value(ratings)
    if unrated is not None and (ratings == unrated).any():
        choices.table.notes.append(
            f"Took {unrated} in {name} for no rating: it lies off the scale."
        )
    return RatingFormat(mark=mark, unrated=unrated, scaled=scaled)


def _some_type_has_only_zeros(choices: Choices, name: str) -> bool:
    """A log may write 0 for the rating of a view. A dislike's 0 is meant."""
    if not choices.has_several_types:
        return False
    ranges = choices.sample.per_group(name, choices.chosen["event"].column)
    zeros = ranges.filter(lowest=0, highest=0)["group"].cast(pl.String).drop_nulls()
    graded = (ranges["highest"] > 1).any()
    return graded and any(usual_meaning(word) in ("target", "interest") for word in zeros)


def _time_format(sample: Sample, name: str) -> TimeFormat:
    time = TimeFormat.of(
        sample.table, sample.values(name), lambda: sample.whole.found(name, SHORT_DATE).sort()
    )
    if time.kind == "serial" or (
        time.kind == "text" and time.detail != sample.table.hints.date_order
    ):
        sample.table.notes.append(f"Read {name} as {time}.")
    return time


def _type_meanings(choices: Choices, meanings: dict[str, str], words: list[str]) -> dict[str, str]:
    """Without the meanings of statuses, and those of the exporter that the log has no use for."""
    statuses = [name for name in choices.table.frame.columns if "status" in name_key(name)]
    statuses += [name] if (name := choices.get("status")) else []
    others = {*choices.exporter.meanings}
    others |= {word for name in statuses if meanings for word in choices.sample.words(name)}
    unwanted = {*map(word_key, others)} - {*map(word_key, words)}
    return {word: each for word, each in meanings.items() if word_key(word) not in unwanted}


def _is_play(word: str, meanings: dict[str, str]) -> bool:
    if usage := usage_of(word):
        return usage.action in ("play", "view")
    return any(word_key(each) == word_key(word) and meanings[each] == "target" for each in meanings)


def _named_items(choices: Choices) -> dict[str, str]:
    if not (name := choices.get("name")):
        return {}
    pairs = choices.sample.whole.distinct(name, choices.chosen["item"].column)
    pairs = pl.DataFrame(
        {"name": pairs[:, 0].cast(pl.String), "id": id_column(pairs[:, 1]).cast(pl.String)}
    )
    blank = pl.col("id").is_null() | pl.col("id").str.to_lowercase().is_in(NOTHING)
    lacking, known = pairs.filter(blank), pairs.filter(~blank)
    return dict(known.filter(pl.col("name").is_unique()).join(lacking, "name", "semi").rows())


def _with_time_order(schema: Schema, rows: pl.DataFrame, notes: list[str]) -> Schema:
    if "time" not in rows:
        return schema
    if schema.exporter.listening and (rows["time"] >= _YEAR_2001).any():
        # Last.fm stamps undated plays with a count from 1970.
        schema = replace(schema, earliest_time=_YEAR_2001)
    if _runs_newest_first(rows.filter(pl.col("time") >= (schema.earliest_time or NO_TIME + 1))):
        notes.append("The log runs newest first, so equal times were read from the bottom.")
        schema = replace(schema, newest_first=True)
    return schema


def _runs_newest_first(rows: pl.DataFrame) -> bool:
    time, user = rows["time"].to_numpy(), rows["user"].to_physical()
    own = user.eq_missing(user.shift())[1:].to_numpy()
    earlier, later = time[1:] < time[:-1], time[1:] > time[:-1]
    for pairs in (own, np.True_):  # Within each user's rows, or else down the whole file.
        falls, rises = np.count_nonzero(earlier & pairs), np.count_nonzero(later & pairs)
        if falls + rises:
            break
    return bool(falls > 20 * rises)
