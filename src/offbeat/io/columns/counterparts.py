"""Which columns of a fresh table of items are fitted attributes under another name."""

from collections.abc import Collection

from offbeat.data.catalog import Catalog
from offbeat.io.columns.names import ITEM_NOUNS, USUAL, matching, name_key


def counterparts(columns: Collection[str], fitted: Catalog | None) -> dict[str, str]:
    """The fitted name for each such column, as `price` for `UnitPrice`.

    Names that differ only in case are the same name, and are not listed.
    """
    if fitted is None:
        return {}
    given, known = ({name.casefold() for name in each} for each in (columns, fitted.kinds))
    spare, found = [name for name in columns if name.casefold() not in known], {}
    for own in fitted.kinds:
        if own.casefold() in given:
            continue
        keys = [name_key(own)]
        if own == fitted.title:
            keys += USUAL["title"] + ITEM_NOUNS.split()
        elif keys[0] in USUAL["price"]:
            keys += USUAL["price"]
        for name in matching(spare, keys)[:1]:
            if not ("(" in name and "(" in own):  # units or currencies, which may differ
                found[name] = own
                spare.remove(name)
    return found
