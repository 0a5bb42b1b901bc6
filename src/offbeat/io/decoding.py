"""Bytes in any encoding to UTF-8."""

import codecs
import re

import numpy as np

from offbeat.errors import InputError, SettingsError
from offbeat.io.files import Data
from offbeat.parallel import run_all

_LIKELY = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 1 << 16
_PIECE_BYTES = 32 << 20


def to_utf8(data: Data, name: str, encoding: str | None, notes: list[str]) -> Data:
    """The same text in UTF-8, without a byte-order mark."""
    if encoding is None and _is_ascii(data):
        return data
    chosen = encoding or _detect(data, name)
    try:
        text = str(data, chosen)
    except LookupError:
        raise SettingsError(f"--encoding {chosen} is not a known text encoding") from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f"{name}, line {line}: this is not {chosen} text; set --encoding"
        ) from None
    if encoding is None and chosen == "cp1252":
        notes.append(f"Read {name} as Western European text (cp1252); --encoding sets another.")
    if chosen == "utf_8" and data[:3] != codecs.BOM_UTF8:
        return data
    return text.removeprefix(codecs.BOM_UTF8.decode()).encode(errors="replace")


def _is_ascii(data: Data) -> bool:
    pieces = np.array_split(np.frombuffer(data, np.uint8), len(data) // _PIECE_BYTES + 1)
    return all(run_all(lambda piece: piece.max(initial=0) < 128, pieces))


def _detect(data: Data, name: str) -> str:
    from charset_normalizer import from_bytes

    # Only bytes past ASCII tell encodings apart, so the sample starts at the first line with one.
    plain = re.match(rb"[\x00-\x7f]*+", data)
    start = data.rfind(b"\n", 0, plain.end() if plain else 0) + 1
    sample = data[start : start + _SAMPLE_BYTES]
    if len(sample) == _SAMPLE_BYTES and b"\0" not in sample:
        sample = sample.rstrip(bytes(range(128, 256))) or sample  # not half a character
    fitting = from_bytes(sample, cp_isolation=_LIKELY, threshold=10, preemptive_behaviour=False)
    best = min((match.encoding for match in fitting), key=_LIKELY.index, default=None)
    # Nearly any bytes fit cp1252, but no Western word has four accented letters in a row.
    if best is None or (best == "cp1252" and re.search(rb"[\x81-\xff]{4}", sample)):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or cp1252; set --encoding")
    return best
