"""Single items, from the catalogue or described on the spot, and a few of them packed together."""

import math
import numbers
import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from offbeat.data.ids import UNKNOWN, Ids, id_text
from offbeat.errors import InputError
from offbeat.kernels.types import Codes, Floats
from offbeat.similarity.equations import MISSING, Packed
from offbeat.similarity.items import Similarity
from offbeat.similarity.packing import shares

#: An attribute's value as JSON holds it.
Value = float | str | list[str] | None


class Row(NamedTuple):
    """One item's part of `Packed`."""

    numbers: Floats
    labels: Codes
    members: list[Codes]
    strengths: list[Floats]


def plain_value(kind: str, name: str, value: Any) -> Value:
    """A caller's value for an attribute of this kind, checked."""
    if value is None or (isinstance(value, numbers.Real) and not math.isfinite(value)):
        return None
    try:
        if kind == "number":
            return float(value) if math.isfinite(float(value)) else None
        if kind == "boolean":
            return {"true": "true", "1": "true", "false": "false", "0": "false"}[
                id_text(value).lower()
            ]
        if kind == "terms":
            terms = value.split("|") if isinstance(value, str) else value
            return sorted({id_text(term).strip() for term in terms if term is not None} - {""})
        if isinstance(value, str | numbers.Real):
            return id_text(value).strip() or None
    except TypeError, ValueError, KeyError, OverflowError:
        pass
    wanted = {"terms": "a list of terms", "category": "one name"}.get(kind, f"a {kind}")
    raise InputError(f"attribute {name!r} must be {wanted}, not {value!r:.60}")


def row_of(similarity: Similarity, code: int, values: Mapping[str, Value]) -> Row:
    """The item `code`, or a blank one for -1, with `values` in the place of its own."""
    packed = similarity.packed
    bounds = packed.bounds[code].tolist()
    spans = [slice(*bounds[column : column + 2]) for column in range(len(bounds) - 1)]
    row = Row(
        packed.numbers[code].copy(),
        packed.labels[code].copy(),
        [packed.members[span] for span in spans],
        [packed.strengths[span] for span in spans],
    )
    for attribute, name in enumerate(similarity.names):
        if name not in values:
            continue
        value: Any = values[name]
        if name in similarity.ranges:
            known = math.nan if value is None else value
            row.numbers[attribute] = shares(known, *similarity.ranges[name])
        elif (label := attribute - len(row.numbers)) < len(row.labels):
            vocabulary = similarity.vocabularies[name]
            row.labels[label] = MISSING if value is None else _code(vocabulary, value)
        else:
            terms = sorted({_code(similarity.vocabularies[name], term) for term in value or ()})
            row.members[label - len(row.labels)] = np.array(terms, np.int32)
            row.strengths[label - len(row.labels)] = np.ones(len(terms), np.float32)
    return row


def pack_rows(like: Packed, rows: Sequence[Row]) -> Packed:
    """A few rows, with the attributes and weights of `like`."""
    members = [members for row in rows for members in row.members]
    starts, sets = [0, *accumulate(map(len, members))], len(rows[0].members)
    return Packed(
        np.array([row.numbers for row in rows]),
        np.array([row.labels for row in rows]),
        np.array([starts[at * sets : (at + 1) * sets + 1] for at in range(len(rows))], np.int64),
        np.concatenate([like.members[:0], *members]),
        np.concatenate([like.strengths[:0], *(values for row in rows for values in row.strengths)]),
        like.term_lists,
        like.weights,
    )


def _code(vocabulary: Ids, term: str) -> int:
    # A new term is numbered by its hash, so that no vocabulary has to grow with a stream.
    if (code := vocabulary.code(term)) != UNKNOWN:
        return code
    return len(vocabulary) + zlib.crc32(term.encode(errors="replace")) % (2**31 - len(vocabulary))
