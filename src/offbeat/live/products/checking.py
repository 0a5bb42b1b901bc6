"""From the products of one request to the changes that the store keeps."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from offbeat.data.catalog import Catalog, Kind
from offbeat.data.ids import UNKNOWN, spellings
from offbeat.errors import InputError, LimitError
from offbeat.live.products.values import as_kind, column_name, kind_of, settled_kind, vector_length
from offbeat.live.store import Change

#: A new attribute is a column for every item, so posts cannot widen a catalogue past this.
MOST_ATTRIBUTES = 200
#: `item` is the id in a filter, and Polars takes the others for patterns of names.
_RESERVED = re.compile(r"|item|\*|\^.*\$", re.IGNORECASE)


class Checked(NamedTuple):
    changes: list[Change]
    new_items: list[str]
    new_attributes: list[str]


def checked(products: Iterable[tuple[str, Mapping[str, Any]]], catalog: Catalog) -> Checked:
    """Each product is an id and some attributes. They take the catalogue's spellings and kinds."""
    changes: list[Change] = []
    new_items: dict[str, str] = {}
    new_attributes: dict[str, str] = {}
    names: dict[str, str] = {}
    lengths: dict[str, int] = {}
    kinds: dict[str, Kind | None] = {}
    for at, (item, attributes) in enumerate(products):
        if (code := catalog.ids.code(item)) == UNKNOWN:
            item = new_items.setdefault(min(spellings(item)), item)
            changes.append(Change(item))
        else:
            item = str(catalog.ids.values[code])
        for given, value in attributes.items():
            if given not in names:
                names[given] = _name(catalog, given, new_attributes, f"items[{at}]")
            name = names[given]
            known = kinds[name] = kinds.get(name) or settled_kind(catalog, name)
            kind = known or kind_of(name, value)
            try:
                value = as_kind(value, kind)
                if kind == "vector" and isinstance(value, list):
                    if name not in lengths:
                        lengths[name] = vector_length(catalog, name) or len(value)
                    if len(value) != lengths[name]:
                        raise ValueError(f"it takes {lengths[name]} numbers, not {len(value)}")
            except ValueError as error:
                raise InputError(f"items[{at}].{given}: {error}") from None
            if value is not None:
                kinds[name] = kind
            if value is not None or known or name in catalog.kinds:
                changes.append(Change(item, name, value, kind))
    added = [name for name in new_attributes.values() if kinds[name]]
    if added and len(catalog.kinds) + len(added) > MOST_ATTRIBUTES:
        raise LimitError(
            f"items: with {added[-1]!r} there would be over {MOST_ATTRIBUTES} attributes"
        )
    return Checked(changes, list(new_items.values()), added)


def _name(catalog: Catalog, given: str, new: dict[str, str], field: str) -> str:
    name = column_name(catalog, given)
    if name in catalog.kinds:
        return name
    name = column_name(catalog, given.strip())
    if _RESERVED.fullmatch(name) or not name.isprintable():
        raise InputError(f"{field}: {given!r} cannot be the name of an attribute")
    return name if name in catalog.kinds else new.setdefault(name.casefold(), name)
