"""The usual names of columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from offbeat.limits import MAX_COLUMNS


@lru_cache(2 * MAX_COLUMNS)
def name_key(name: str) -> str:
    """One spelling for `UserID`, `user id`, `user_id (hashed)` and RecBole's `user_id:token`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"\([^()]*\)|:(token|float)(_seq)?$|[\W_]", "", plain.replace("#", "no"))


def name_words(name: str) -> list[str]:
    """The words of a column's name in lower case, less any in brackets."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.sub(r"\([^()]*\)", "", name))
    return [word.lower() for word in words]


def with_ids(nouns: str) -> list[str]:
    """Each noun, and the names that its id may have."""
    endings = ("id", "ids", "no", "nr", "number", "code", "key", "uuid", "uri", "idx", "")
    return [noun + ending for noun in nouns.split() for ending in endings]


USER_NOUNS = "user customer client member listener reviewer visitor shopper buyer account"
ITEM_NOUNS = "item product movie film track song book article anime game video business"
ORDER_NOUNS = "basket invoice order transaction receipt bill cart"
TRACK_NAMES = "trackname track tracktitle songname song songtitle".split()
#: These are the item's own name, where a bare `name` or `title` may be a customer's or a page's.
PRODUCT_NAMES = (
    "productname itemname producttitle itemtitle lineitemname lineitemstitle lineitemsname "
    "itemsname itemstitle productsname productstitle"
).split()

#: For each role, the best name first.
USUAL: dict[str, list[str]] = {
    "user": [*with_ids(USER_NOUNS), "uid", "custid"],
    "item": [name for name in with_ids(f"{ITEM_NOUNS} stock sku") if name != "stock"]
    + "iid asin isbn lineitemsku".split(),
    "rating": (
        "rating ratings userrating customerrating myrating yourrating bookrating starrating "
        "reviewrating ratingvalue ratingscore reviewscore userscore myscore stars overall "
        "feedback score"
    ).split(),
    "time": (
        "timestamp ts uts datetime starttime startedat playedat eventtime ratedat time "
        "invoicedate orderdate ordertime orderedat purchasedate purchasedat transactiondate "
        "createdat created datecreated unixreviewtime unixtime timestampms utctime date tdat "
        "eventtimestamp eventdate ordertimestamp purchasetime reviewdate ratingdate daterated "
        "listenedat watchedat viewedat endtime endedat stoppedat timestamps"
    ).split(),
    "session": with_ids(f"session usersession gasession {ORDER_NOUNS} visit playlist"),
    "quantity": (
        "quantity qty units lineitemquantity quantityordered qtyordered orderquantity orderqty "
        "productquantity productqty itemquantity itemqty orderitemquantity quantitypurchased "
        "quantitysold unitssold quantities"
    ).split(),
    "event": (
        "eventtype eventname event actiontype action eventaction actionname interactiontype "
        "interaction behaviortype behaviourtype behavior behaviour activitytype feedbacktype verb"
    ).split(),
    "played": (
        "msplayed playedms millisecondsplayed playdurationmilliseconds secondsplayed playedseconds"
    ).split(),
    "skipped": "skipped skip isskipped wasskipped isskip skipflag skip2".split(),
    "title": [
        "title",
        *PRODUCT_NAMES,
        *"movietitle filmtitle booktitle trackname tracktitle songname songtitle".split(),
        *"name description productdescription itemdescription".split(),
    ],
    "price": "unitprice price itemprice productprice lineitemprice priceeach itemcost".split(),
    "artist": "artist artistname".split(),
    "status": "status orderstatus financialstatus".split(),
}
#: The id of a browser or an installation, which a person has before they sign in.
ANONYMOUS = (
    "userpseudoid anonymousid anonid fullvisitorid visitorid visitor clientid cookieid distinctid "
    "domainuserid guestid cookie browserid deviceid"
).split()
#: Ids that outlast an order, in exports whose `customer_id` does not.
LASTING = [
    *"customeruniqueid uniquecustomerid useruniqueid uniqueuserid".split(),
    *with_ids("household person subscriber viewer reader player profile"),
    *"username customeremail email billingemail useremail buyeremail emailaddress".split(),
]
#: Taken only when a table has none of the usual names.
LAST_RESORT: dict[str, list[str]] = {
    "user": [*LASTING, *ANONYMOUS, "customername", "profilename", "steamid"],
    "item": [
        *"contentid variantid recipeid appid aid itemsid productsid tracksid moviesid".split(),
        *("ean", "upc", "barcode", *USUAL["title"], "artistid", *USUAL["artist"]),
        *"venueid poiid placeid restaurantid hotelid listingid courseid newsid postid".split(),
    ],
}
END_TIMES = ("endtime", "endedat", "stoppedat")
_KNOWN = {name for table in (USUAL, LAST_RESORT) for names in table.values() for name in names}
_KNOWN |= {
    "id",
    "rank",
    "genre",
    "genres",
    "category",
    "album",
    "items",
    "products",
    "rowlabels",
    "grandtotal",
}
#: In a nested record, these say nothing without the record's name.
_VAGUE = ("id", "name", "title", "description", "score", "action", "status")


def count_known(cells: Iterable[str], also: Iterable[str | None] = ()) -> int:
    """How many of these cells are the name of a column."""
    keys = {name_key(cell) for cell in cells if len(cell) < 100}
    return len(
        keys & _KNOWN | keys & {name_key(name) for name in also if name and not name.isdigit()}
    )


def matching(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that bear one of `names`, best first.

    After those come nested fields that do, such as `properties.product_id`.
    """
    ranks, wanted = {}, set(names)
    for column in columns:
        for depth, key in enumerate(_keys(column)):
            if key in wanted:
                ranks[column] = depth > 0, names.index(key), depth
                break
    return sorted(ranks, key=ranks.__getitem__)


@lru_cache(2 * MAX_COLUMNS)
def _keys(column: str) -> list[str]:
    steps = column.split(".")
    inner = (name_key(".".join(steps[at:])) for at in range(1, len(steps)))
    return [name_key(column), *(key for key in inner if key not in _VAGUE)]
