"""What a log holds and what in it deserves a look, in words."""

from collections import Counter

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import TARGET
from offbeat.data.ids import UNKNOWN, id_column
from offbeat.data.interactions import DAY, GUEST, NO_TIME, Interactions
from offbeat.data.scale import RatingCounts
from offbeat.io.log import Reading
from offbeat.io.schema.applying import item_ids
from offbeat.io.tables.table import counted, shorten, some

#: A label and its text.
Facts = list[tuple[str, str]]
_RARE = 5


def describe(reading: Reading) -> dict[str, Facts]:
    """The facts about a log and its items file, under headings."""
    events, items = reading.events, reading.listed
    catalog = items or events.catalog
    notes = [note for note in events.notes if not note.startswith("Columns:")]
    sections = {
        "Columns": _columns(reading),
        "Event types": _types(reading),
        "Log": _size(events, reading.table.frame.height) + _contents(events),
        "Long tail": _long_tail(events),
        "Attributes": _attributes(catalog) if catalog else [],
        "Decided": [("", note) for note in (*notes, *(items.notes if items else ()))],
        "Worth a look": _outliers(events)
        + _case_twins(events)
        + _inconsistent(reading)
        + _unmatched(events, items),
    }
    return {heading: facts for heading, facts in sections.items() if facts}


def _columns(reading: Reading) -> Facts:
    schema, facts = reading.schema, []
    samples = {"user": reading.events.users, "item": reading.events.items}
    for role, (column, reason) in schema.columns.items():
        about = [f"{column} ({reason})"]
        if role in samples and len(labels := samples[role].labels):
            spread = labels.gather_every(max(len(labels) // 3, 1)).head(3)
            about.append(f"such as {', '.join(map(shorten, spread.cast(pl.String)))}")
        about += [str(schema.time)] * (role == "time")
        marks = schema.marks | ({"rating": schema.rating.mark} if schema.rating else {})
        about += ["with decimal commas"] * (marks.get(role) == ",")
        facts.append((role, "; ".join(about)))
    facts += [("status", f"{each.column} ({each})") for each in schema.reversals]
    for label, names in ("attributes", schema.attributes), ("unused", schema.unused):
        facts += [(label, ", ".join(map(shorten, names)))] * bool(names)
    return [("export", schema.exporter.name)] * bool(schema.exporter.name) + facts


def _types(reading: Reading) -> Facts:
    types, rows = reading.events.types, Counter[int | None]()
    for word, count in reading.word_counts.items():
        rows[types.code(word)] += count
    facts = []
    for code, name in enumerate(types.names[: types.logged] if rows else ()):
        promoted = types.meanings[code] == "interest" and types.roles[code] == TARGET
        meaning = types.meanings[code] + ", the target of a log that has no other" * bool(promoted)
        facts.append((name, f"{_share(rows[code], rows.total())}: {meaning}"))
    return facts


def _size(events: Interactions, rows: int) -> Facts:
    named = events.user != GUEST
    keys = events.user[named].astype(np.int64) * len(events.items) + events.item[named]
    pairs = pl.Series(keys).n_unique()
    facts = [
        ("events", f"{len(events):,}" + f" of {counted(rows, 'row')}" * (rows != len(events))),
        ("users", f"{len(events.users):,}"),
        ("items", f"{len(events.items):,}"),
    ]
    if pairs:
        density = 100 * pairs / len(events.users) / len(events.items)
        repeats = f"{_share(len(keys) - pairs, len(keys))} of users' events repeat an item"
        facts += [("sparsity", f"{density:.3g}% of user-item pairs occur"), ("repeats", repeats)]
    if guests := len(events) - len(keys):
        facts.append(("guests", f"{_share(guests, len(events))} of events have no user"))
    return facts


def _contents(events: Interactions) -> Facts:
    facts = []
    if events.rating is not None and not np.isnan(events.rating).all():
        low, high = np.nanmin(events.rating), np.nanmax(events.rating)
        facts.append(("ratings", f"{low:g} to {high:g}, mean {np.nanmean(events.rating):.2f}"))
    if events.time is not None and len(times := events.time[events.time != NO_TIME]):
        ends = np.array([times.min(), times.max()])
        first, last = ends.astype("datetime64[us]").astype("datetime64[D]")
        days = counted(int(np.ptp(ends // DAY)) + 1, "day")
        facts.append(("time", f"{first} to {last} ({days})"))
    if events.session is not None and len(known := events.session[events.session >= 0]):
        sizes = np.unique(known, return_counts=True)[1]
        lengths = f"median {np.median(sizes):g} events, largest {sizes.max():,}"
        facts.append(("sessions", f"{len(sizes):,}; {lengths}"))
    if events.skipped is not None:
        facts.append(("skips", f"{_share(int(events.skipped.sum()), len(events))} of plays"))
    return facts


def _long_tail(events: Interactions) -> Facts:
    counts = np.sort(np.bincount(events.item, minlength=len(events.items)))[::-1]
    head = int(np.searchsorted(np.cumsum(counts), len(events) / 2)) + 1
    rare = int((counts < _RARE).sum())
    return [
        ("head", f"{_share(head, len(counts))} of the items draw half of the events"),
        ("tail", f"{_share(rare, len(counts))} have fewer than {_RARE} events"),
    ]


def _attributes(catalog: Catalog) -> Facts:
    def about(name: str) -> str:
        blanks = catalog.attributes[name].null_count()
        missing = f", missing for {_share(blanks, len(catalog))}" * bool(blanks)
        return catalog.kinds[name] + ", shown as the title" * (name == catalog.title) + missing

    return [(name, about(name)) for name in catalog.kinds]


def _outliers(events: Interactions) -> Facts:
    note = RatingCounts.of(events.rating).about_outliers()
    return [("ratings", note)] if note else []


def _case_twins(events: Interactions) -> Facts:
    ids = events.items.labels.cast(pl.String).to_frame("id")
    groups = ids.group_by(key=pl.col("id").str.to_lowercase(), maintain_order=True).agg("id")
    twins = groups["id"].filter(groups["id"].list.len() > 1).list.join(" / ").to_list()
    text = f"these ids differ only in case, and stay apart: {some(twins, 3)}"
    return [("case twins", text)] * bool(twins)


def _inconsistent(reading: Reading) -> Facts:
    table, facts = reading.table, []
    columns = {attribute: name for name, attribute in reading.schema.attributes.items()}
    for role, label, kept in (("title", "names", "commonest"), ("price", "prices", "median")):
        if role in columns:
            item, value = id_column(item_ids(reading.schema, table)), table.frame[columns[role]]
            pairs = pl.DataFrame({"item": item, "value": value}).drop_nulls().unique()
            several = pairs["item"].filter(pairs["item"].is_duplicated()).unique().sort()
            if len(several):
                ids = some(several.cast(pl.String).to_list(), 3)
                facts.append((f"several {label}", f"for {ids}; the catalogue holds the {kept}"))
    return facts


def _unmatched(events: Interactions, items: Catalog | None) -> Facts:
    if items is None:
        return []
    absent = events.items.labels.filter(items.ids.encode(events.items.labels) == UNKNOWN)
    unused = len(items) - (len(events.items) - len(absent))
    examples = some(absent.head(3).cast(pl.String).to_list())
    missing = f"{_share(len(absent), len(events.items))} of the log's items, such as {examples}"
    facts = [("not in the items file", missing)] * bool(len(absent))
    return facts + [("not in the log", f"{_share(unused, len(items))} of the file's")] * bool(
        unused
    )


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})"
