"""Bytes in any encoding to UTF-8."""

import numpy as np

from offbeat.errors import InputError, SettingsError
from offbeat.io.files import Data

_LIKELY = ["utf_8", "utf_16", "utf_32", "cp1252"]


def to_utf8(data: Data, name: str, encoding: str | None, notes: list[str]) -> Data:
    """The same text in UTF-8, without a byte-order mark."""
    if encoding is None and np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return data  # ASCII is UTF-8 already
    chosen = encoding or _likeliest(data)
    try:
        text = str(data, chosen)
    except LookupError:
        raise SettingsError(f"--encoding {chosen} is not a known text encoding") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {chosen} text ({error}); set --encoding") from None
    if encoding is None and chosen == "cp1252":
        notes.append(f"Read {name} as Western European text (cp1252); --encoding sets another.")
    return text.removeprefix("\N{BYTE ORDER MARK}").encode(errors="replace")


def _likeliest(data: Data) -> str:
    from charset_normalizer import from_bytes

    # Names and titles are not prose, so no candidate is turned down for looking odd.
    fitting = from_bytes(
        bytes(data), cp_isolation=_LIKELY, threshold=10, preemptive_behaviour=False
    )
    return min((match.encoding for match in fitting), key=_LIKELY.index, default=_LIKELY[0])
