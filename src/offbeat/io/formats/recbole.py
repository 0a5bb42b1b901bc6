"""RecBole's atomic files give each column's type after its name, as in `class:token_seq`."""

from offbeat.data.catalog import Kind

TERM_SEPARATOR = " "
_KINDS: dict[str, Kind] = {"token_seq": "terms"}


def kind_of(column: str) -> Kind | None:
    """The kind of attribute that a column's name settles, if any."""
    return _KINDS.get(column.partition(":")[2])
