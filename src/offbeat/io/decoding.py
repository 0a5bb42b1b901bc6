"""Bytes in any encoding to UTF-8."""

import codecs
import re

from offbeat.errors import InputError, SettingsError

_LIKELY = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 1 << 16


def to_utf8(data: bytes, name: str, encoding: str | None, notes: list[str]) -> bytes:
    """The same text in UTF-8, without a byte-order mark."""
    if encoding is None and data.isascii():
        return data
    chosen = encoding or _detect(data, name)
    try:
        text = data.decode(chosen)
    except LookupError:
        raise SettingsError(f"--encoding {chosen} is not a known text encoding") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name}, line {line}: this is not {chosen} text; set --encoding"
        ) from None
    if encoding is None and chosen == "cp1252":
        notes.append(f"Read {name} as Western European text (cp1252); --encoding sets another.")
    return text.removeprefix(codecs.BOM_UTF8.decode()).encode(errors="replace")


def _detect(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Only bytes past ASCII tell encodings apart, so the sample starts at the first line with one.
    plain = re.match(rb"[\x00-\x7f]*+", data)
    start = data.rfind(b"\n", 0, plain.end() if plain else 0) + 1
    sample = data[start : start + _SAMPLE_BYTES]
    if len(sample) == _SAMPLE_BYTES and b"\0" not in sample:
        sample = sample.rstrip(bytes(range(128, 256))) or sample  # not half a character
    fitting = from_bytes(sample, cp_isolation=_LIKELY, threshold=10, preemptive_behaviour=False)
    if not fitting:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or cp1252; set --encoding")
    return min((match.encoding for match in fitting), key=_LIKELY.index)
