"""The words in which shops say whether an order stood."""

import re

_LOST = re.compile(
    r"cancel|refund|return|void|fail|declin|denied|reject|fraud|charge ?d? ?back|revers|abandon|"
    r"expired|trash|draft|deleted|unavailable|restocked|undeliver|no ?show|"
    r"incomplete|unsuccess|\bnot (complet|succe|purchas)|"
    r"storn|erstatt|retour|annul|anula|rembours|rimbors|reembols|devol|devuel"
)
#: These turn such a word around, as in "partially refunded" and "return declined".
_KEPT_AFTER_ALL = re.compile(
    r"\b(part\w*|not?|non|teil\w*) ?(cancel|refund|return|erstatt)|\bun(cancel|refund|return)|"
    r"(refund|return|cancell?ation) (\w+ )?(declined|denied|rejected|failed|cancell?ed)"
)
_STANDING = re.compile(
    r"complet|paid|pay|ship|deliver|process|pending|hold|fulfil|confirm|approv|authori|invoic|"
    r"creat|open|closed|sent|dispatch|receiv|succe|done|active|placed|accept|ready|pack|pick|"
    r"collect|transit|await|progress|review|settled|captur|sold|sale|order|purchas|final|finish|"
    r"resolv|disput|exchang|prepar|partial|booked|kept|archiv|\b(ok|new|cod|valid|normal)\b|"
    r"abgeschlossen|bezahlt|versand|versendet|geliefert|offen|livr|expédi|termin|entreg|envia|pag[ao]"
)


def stands(status: str) -> bool | None:
    """Whether an order with this status was bought and kept; None for an unknown word."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", status)).casefold()
    if _LOST.search(words):
        return bool(_KEPT_AFTER_ALL.search(words))
    return True if _STANDING.search(words) else None


def went_through(status: str) -> bool:
    """Whether the status of a refund, such as `full` or `approved`, says that it was made."""
    return bool(re.match(r"(?i)full|complet|approv|accept|succe|processed|receiv|done|yes", status))


def is_partial_refund(status: str) -> bool:
    return bool(re.search(r"(?i)part\w*?[\W_]*(refund|return)", status))
