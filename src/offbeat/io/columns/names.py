"""The usual names of columns."""

import re
import unicodedata
from collections.abc import Iterable


def name_key(name: str) -> str:
    """One spelling for `UserID`, `user id`, `user_id (hashed)` and RecBole's `user_id:token`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"\([^()]*\)|:(token|float)(_seq)?$|[\W_]", "", plain.replace("#", "no"))


def _with_ids(nouns: str) -> list[str]:
    endings = ("id", "ids", "no", "nr", "number", "code", "key", "uuid", "uri", "idx", "")
    return [noun + ending for noun in nouns.split() for ending in endings]


USER_NOUNS = "user customer client member listener reviewer visitor shopper buyer account"
ITEM_NOUNS = "item product movie film track song book article anime game video business"

#: For each role, the best name first.
USUAL: dict[str, list[str]] = {
    "user": [*_with_ids(USER_NOUNS), "uid", "custid"],
    "item": [name for name in _with_ids(f"{ITEM_NOUNS} stock sku") if name != "stock"]
    + "iid asin isbn lineitemsku".split(),
    "rating": (
        "rating ratings userrating customerrating myrating bookrating starrating reviewrating "
        "ratingvalue ratingscore reviewscore userscore myscore stars overall feedback score"
    ).split(),
    "time": (
        "timestamp ts uts datetime starttime startedat playedat eventtime ratedat time "
        "invoicedate orderdate ordertime orderedat purchasedate purchasedat transactiondate "
        "createdat created unixreviewtime unixtime timestampms utctime date tdat "
        "eventtimestamp eventdate ordertimestamp purchasetime reviewdate ratingdate "
        "listenedat watchedat viewedat endtime endedat stoppedat"
    ).split(),
    "session": _with_ids(
        "session usersession basket invoice order transaction receipt cart visit playlist"
    ),
    "quantity": "quantity qty units lineitemquantity quantityordered orderquantity".split(),
    "played": "msplayed playedms millisecondsplayed secondsplayed playedseconds".split(),
    "skipped": "skipped skip isskipped".split(),
    "title": (
        "title productname itemname producttitle itemtitle movietitle booktitle trackname "
        "tracktitle songname songtitle lineitemname name description productdescription"
    ).split(),
    "price": "unitprice price itemprice productprice lineitemprice priceeach".split(),
    "artist": "artist artistname".split(),
    "status": "status orderstatus financialstatus".split(),
}
#: Taken only when a table has none of the usual names.
LAST_RESORT: dict[str, list[str]] = {
    "user": "username customeremail email customername".split(),
    "item": ["ean", "upc", "barcode", *USUAL["title"], "artistid", *USUAL["artist"]],
}
#: A no in one of these may be a dislike, or only the lack of a like.
VERDICTS = "like liked isliked thumb thumbs thumbsup vote clicked".split()
END_TIMES = ("endtime", "endedat", "stoppedat")
_KNOWN = {name for table in (USUAL, LAST_RESORT) for names in table.values() for name in names}
_KNOWN |= {"id", "rank", "genre", "genres", "category", "album"}


def count_known(cells: Iterable[str], also: Iterable[str | None] = ()) -> int:
    """How many of these cells are the name of a column."""
    keys = {name_key(cell) for cell in cells if len(cell) < 100}
    return len(
        keys & _KNOWN | keys & {name_key(name) for name in also if name and not name.isdigit()}
    )


def matching(columns: Iterable[str], names: list[str]) -> list[str]:
    """The columns that bear one of `names`, best first."""
    found = [column for column in columns if name_key(column) in names]
    return sorted(found, key=lambda column: names.index(name_key(column)))
