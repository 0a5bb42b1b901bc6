"""Which of a log's other columns become its items' attributes, and which stay unused."""

from dataclasses import replace

import polars as pl

from offbeat.data.interactions import Interactions
from offbeat.io.columns.describing import describing_columns
from offbeat.io.columns.names import matching
from offbeat.io.options import Kinds
from offbeat.io.roles.choices import Choices, find_column
from offbeat.io.schema.schema import Schema

#: A column with one of these roles may describe the item as well.
_SHARED_ROLES = ("artist", "year", "name", "amount")


def with_attributes(schema: Schema, choices: Choices, rows: pl.DataFrame, kinds: Kinds) -> Schema:
    """`rows` has the sample's clean columns, and `kinds` the attributes that the user asked for."""
    table, exporter = choices.table, schema.exporter
    found = _listed(schema, table.frame) if exporter.attributes else _evident(schema, choices, rows)
    labels: Kinds = {
        name: "category" for name, new in found.items() if exporter.listening and new != "title"
    }
    wanted = {find_column(table, name, "--kind"): kind for name, kind in kinds.items()}
    found = {name: name for name in wanted if name not in found.values()} | found
    used = {*schema.used(), *found, *table.made.values()}
    return replace(
        schema,
        attributes={name: found[name] for name in table.frame.columns if name in found},
        kinds={**labels, **wanted},
        unused=tuple(name for name in table.frame.columns if name not in used),
    )


def _evident(schema: Schema, choices: Choices, rows: pl.DataFrame) -> dict[str, str]:
    frame, has_item = choices.table.frame, rows["item"].is_not_null()
    free = [name for name in choices.free if name not in schema.used()]
    names = [name for name in free + schema.used(*_SHARED_ROLES) if frame[name].count()]
    if not names or not has_item.any():
        return {}
    owners = rows.select(name for name in ("user", "item", "session") if name in rows)
    columns = frame.select(names).filter(has_item).get_columns()
    return describing_columns(columns, Interactions.from_frame(owners.filter(has_item)))


def _listed(schema: Schema, frame: pl.DataFrame) -> dict[str, str]:
    """The exporter's list, unless an option made the item something else, such as the artist."""
    found = {
        name: attribute
        for attribute, names in schema.exporter.attributes.items()
        for name in matching(frame.columns, names.split())[:1]
        if frame[name].count()
    }
    return found if found.get(schema.columns["item"].column, "title") == "title" else {}
