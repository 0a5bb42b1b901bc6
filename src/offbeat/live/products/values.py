"""A posted value as one of an attribute's kind."""

from contextlib import suppress
from typing import Any

from offbeat.data.catalog import Catalog, Kind
from offbeat.data.ids import id_text
from offbeat.io.columns.attributes import TRUTH, holds_codes
from offbeat.io.columns.names import USUAL, matching
from offbeat.live.store import Value

#: Whole numbers up to this are exact, also in a column of fractions.
LARGEST_NUMBER = 10**15
#: Past these, a first value is prose and not a label; an embedding and not a list of sizes.
_LONGEST_LABEL, _LONGEST_NUMBER_LIST = 60, 24
_WANTED = {
    "number": "a number",
    "boolean": "true or false",
    "category": "one text",
    "text": "one text",
    "terms": "a list of texts",
    "vector": "a list of numbers",
}


def as_kind(value: Any, kind: Kind) -> Value:
    """Raises `ValueError` for a value that the kind cannot hold. Blank text is a missing value."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if kind == "terms":
        terms = value if isinstance(value, list) else _text(value).split("|")
        return [term for term in dict.fromkeys(map(_text, terms)) if term]
    if kind == "vector":
        if isinstance(value, list) and all(
            type(each) in (int, float) and abs(each) <= LARGEST_NUMBER for each in value
        ):
            return [float(each) for each in value] or None
    elif not isinstance(value, list):
        if kind in ("category", "text"):
            return _text(value)
        if kind == "boolean" and (word := _text(value).lower()) in TRUTH:
            return TRUTH[word]
        with suppress(ValueError):
            if abs(number := float(value)) <= LARGEST_NUMBER:
                if kind == "boolean":
                    return number > 0  # as in a file, 5 in stock is a yes
                return int(number) if number.is_integer() else number
    raise ValueError(f"it takes {_WANTED[kind]}, not {value!r:.60}")


def kind_of(name: str, value: Value) -> Kind:
    """The kind that a first value gives to a new attribute."""
    if is_title(name):
        return "text"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, list):
        fractions = any(isinstance(each, float) for each in value)
        return "vector" if fractions and len(value) > _LONGEST_NUMBER_LIST else "terms"
    return "text" if holds_codes(name) or len(value or "") > _LONGEST_LABEL else "category"


def settled_kind(catalog: Catalog, name: str) -> Kind | None:
    """None for a new attribute, and for a text with no value: nothing has told its kind."""
    kind = catalog.kinds.get(name)
    return (
        None
        if kind in ("text", "category", "vector") and not catalog.attributes[name].count()
        else kind
    )


def vector_length(catalog: Catalog, name: str) -> int:
    """0 unless the attribute has vectors."""
    if settled_kind(catalog, name) != "vector":
        return 0
    return len(catalog.attributes[name].drop_nulls()[0])


def column_name(catalog: Catalog, attribute: str) -> str:
    """The column that a posted name means. `title` is the one shown, whatever it is called."""
    if attribute in catalog.kinds:
        return attribute
    folded = attribute.casefold()
    other = catalog.title if catalog.title and folded == "title" else attribute
    return next((name for name in catalog.kinds if name.casefold() == folded), other)


def is_title(name: str) -> bool:
    return bool(matching([name], USUAL["title"]))


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else id_text(value).strip()
