"""The column that says when."""

import re

import polars as pl

from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, name_words
from offbeat.io.columns.times import CLOCK
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.sample import Sample

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^([a-z]+,? +)?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{{4}}|\d\d)|"
    rf"\d\d?\w*[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} +\d\d?\w*,? (\d{{4}}|\d\d:.* \d{{4}}))"
    r"($|[T ,])"
)
#: Digits that may be an epoch from 1985 on, in any unit, or a date.
_DIGITS = r"^(([5-9]|[12]\d)\d{8}(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?)$"
_TIME_WORD = re.compile(r"time|date|stamp|epoch|unix|\b(ts|dt|at|on|when|day|zeit|datum|fecha)\b")
#: These dates are a person's, an item's, or lie ahead.
_OF_SOMETHING_ELSE = re.compile(
    r"releas|birth|\bdob\b|sign ?up|regist|join|publi|expir|launch|premier|estimat|limit|\bdue\b|"
    r"since|first|cancel|refund|return|delet|\bnext\b|\bvalid\b"
)
#: Among several dates, the event's own has the first of these in its name.
_OF_THE_EVENT = (
    "purchas|order|transact|invoic|sale|sold|placed|bought",
    "event|occur|rat(ed|ing)|review|watch|play|listen|view|visit|click|check ?in|interact",
    "creat|start|added|original",
    "paid|pay",
)


def choose_time(choices: Choices) -> None:
    """The time, and the time of day where that has a column of its own."""
    sample = choices.sample
    if choices.is_open("time"):
        found = [
            name for name in choices.candidates(USUAL["time"]) if not _holds_clock(sample, name)
        ]
        most = max(map(sample.share, found), default=0)
        if found:
            fullest = next(name for name in found if sample.share(name) >= most / 2)
            choices.take("time", fullest, "by its name")
        else:
            _choose_by_values(choices)
    if not (time := choices.get("time")) or choices.exporter.closed:
        return
    if _holds_clock(sample, time) and (dates := choices.candidates(USUAL["time"])):
        choices.take("clock", time, choices.chosen["time"].reason)
        choices.take("time", dates[0], "by its name")
    elif holds_dates(sample, time):
        days = sample.glance(time).str.contains(r"^[^:]*( 00:00:00[.0]*)?$").all()
        clocks = (
            name for name in choices.free if "time" in name.casefold() or not choices.table.named
        )
        if days and (clock := next((name for name in clocks if _holds_clock(sample, name)), None)):
            choices.take("clock", clock, f"the time of day on {time}")


def holds_dates(sample: Sample, name: str) -> bool:
    """Whether a column's values are dates, typed or written out."""
    dtype = sample.table.frame[name].dtype
    return dtype in (pl.Date, pl.Datetime) or (
        not dtype.is_numeric() and _mostly(sample, name, _DATE)
    )


def _choose_by_values(choices: Choices) -> None:
    sample, named = choices.sample, choices.table.named
    found = {}
    for name in choices.free:
        words = " ".join(name_words(name))
        if _OF_SOMETHING_ELSE.search(words) or not sample.table.frame[name].count():
            continue
        digits = _DIGITS if named else r"^\d{8,}(\.\d+)?$"
        may_be_epoch = not named or _TIME_WORD.search(words)
        if holds_dates(sample, name) or (may_be_epoch and _mostly(sample, name, digits)):
            # A date that all of an item's rows share is the item's, unless its name says otherwise.
            own = not named or any(re.search(each, words) for each in _OF_THE_EVENT)
            if sample.share(name) >= 0.25 and (
                own or not sample.describes(name, choices.get("item"))
            ):
                found[name] = words
    if len(found) == 1 or (found and not named):
        return choices.take("time", next(iter(found)), "its values are times")
    for pattern in _OF_THE_EVENT:
        if best := [name for name, words in found.items() if re.search(pattern, words)]:
            return choices.take("time", best[0], "its values are times, and its name the event's")
    if found:
        first, second, *_ = found
        raise InputError(
            f"{choices.table.name}: {first!r} and {second!r} could both be the time; "
            "choose one with --time-col, or set --time-col none"
        )


def _holds_clock(sample: Sample, name: str) -> bool:
    return _mostly(sample, name, CLOCK)


def _mostly(sample: Sample, name: str, pattern: str) -> bool:
    few = sample.glance(name)
    return bool(few.str.contains(pattern).sum() * 2 > len(few))
