"""Bytes in any encoding to UTF-8."""

from functools import partial

import numpy as np
lazy from charset_normalizer import from_bytes

from offbeat.errors import InputError, SettingsError
from offbeat.io.tables.files import Data
from offbeat.parallel import run_all, threads

_LIKELY = ["utf_8", "utf_16", "utf_32", "cp1252"]
#: Nearly any bytes are valid cp1252. Text in another alphabet reads clearly better as Cyrillic.
_RIVAL, _CLEARLY = "cp1251", 1.5


def to_utf8(data: Data, name: str, encoding: str | None, notes: list[str]) -> Data:
    """The same text in UTF-8, without a byte-order mark."""
    parts = np.array_split(np.frombuffer(data, np.uint8), threads())
    if encoding is None and max(run_all(partial(np.max, initial=0), parts)) < 128:
        return data  # ASCII is UTF-8 already
    chosen = encoding or _likeliest(data)
    try:
        text = str(data, chosen)
    except LookupError:
        raise SettingsError(f"--encoding {chosen} is not a known text encoding") from None
    except UnicodeError as error:
        cause = f"is not {chosen} text ({error})"
        cure = "" if encoding else ", as in cp1252 for Western European text or cp1251 for Cyrillic"
        raise InputError(f"{name} {cause}; set --encoding{cure}") from None
    if encoding is None and chosen == "cp1252":
        notes.append(f"Read {name} as Western European text (cp1252); --encoding sets another.")
    return text.removeprefix("\N{BYTE ORDER MARK}").encode(errors="replace")


def _likeliest(data: Data) -> str:
    # Names and titles are not prose, so no candidate is turned down just for looking odd.
    fitting = from_bytes(
        bytes(data), cp_isolation=[*_LIKELY, _RIVAL], threshold=10, preemptive_behaviour=False
    )
    chaos = {name: match.chaos for match in fitting for name in match.could_be_from_charset}
    if _RIVAL in chaos and chaos.get("cp1252", 0) > _CLEARLY * chaos[_RIVAL]:
        del chaos["cp1252"]
    return next((name for name in _LIKELY if name in chaos), _LIKELY[0])
