"""What is particular to each exporter's log. To know another exporter, add a row.

Columns are written as `name_key` spells them, with spaces between alternatives, the best first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from offbeat.io.columns.names import LAST_RESORT, TRACK_NAMES, USUAL, matching


@dataclass(frozen=True)
class Exporter:
    """How to tell an export by its columns, and what the usual rules would get wrong in it."""

    name: str
    marks: tuple[str, ...] = ()  #: it has a column for each of these
    lacks: str = ""  #: and none of these
    #: The column for a role, or "" if there is none. The other roles are found as in any log.
    roles: Mapping[str, str] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)  #: of its own types and statuses
    unrated: float | None = None
    guest: str | None = None  #: the customer who stands for all guests
    one_person: bool = False  #: a sole user's name is not kept
    #: A listening history, whose items are `artist - track` and whose plays need a date.
    listening: bool = False
    closed: bool = False  #: no column has a role but those in `roles`
    attributes: Mapping[str, str] = field(default_factory=dict)  #: if any, no others are taken
    no_item: tuple[str, ...] = ()
    end_times: str = ""  #: the columns that hold a play's end, though their names do not say so
    ends: Mapping[str, str] = field(default_factory=dict)  #: the event type for an `end reason`
    late_ends: str | None = None  #: the end reasons after which `start` has the true time
    item_within: str | None = None  #: a pattern whose group finds the id in an item's cell
    refunded_order: str = ""  #: a refund that names no item undoes the order in this column
    has_copies: bool = False  #: two rows that agree in everything are one play

    def made(self, columns: list[str]) -> bool:
        """Whether a table with these columns is such an export."""
        marked = all(matching(columns, mark.split()) for mark in self.marks)
        return marked and not matching(columns, self.lacks.split())


_TRACK, _ARTIST, _TIME = (" ".join(n) for n in (TRACK_NAMES, USUAL["artist"], USUAL["time"]))
_OTHER_IDS = [name for name in USUAL["item"] if name not in TRACK_NAMES]
_NOT_A_HISTORY = " ".join(_OTHER_IDS + USUAL["session"] + USUAL["rating"])
_USERS = " ".join(USUAL["user"] + LAST_RESORT["user"])
_NAMED = {"title": _TRACK, "artist": _ARTIST, "album": "album albumname releasename"}

#: The first that fits is taken.
EXPORTERS = (
    Exporter(
        "Spotify's extended history",
        marks=("mastermetadatatrackname", "ts"),
        roles={
            "user": "username",
            "item": "mastermetadatatrackname",
            "artist": "mastermetadataalbumartistname",
            "time": "ts",
            "played": "msplayed",
            "skipped": "skipped",
            "end reason": "reasonend",
            "start": "offlinetimestamp",
            "offline": "offline",
        },
        attributes={
            "title": "mastermetadatatrackname",
            "artist": "mastermetadataalbumartistname",
            "album": "mastermetadataalbumalbumname",
        },
        listening=True,
        one_person=True,
        closed=True,
        end_times="ts",
        ends={"fwdbtn": "skip"},
        late_ends="^unexpected-exit",
        has_copies=True,
    ),
    Exporter(
        "Apple Music",
        marks=("contentname songname", "eventstarttimestamp eventendtimestamp", "endreasontype"),
        roles={
            "user": "appleidnumber",
            "item": "contentname songname",
            "artist": "artistname albumname",  # newer exports name no artist
            "time": "eventstarttimestamp eventendtimestamp",
            "played": "playdurationmilliseconds",
            "event": "eventtype",
            "end reason": "endreasontype",
        },
        attributes=_NAMED | {"title": "contentname songname"},
        listening=True,
        one_person=True,
        closed=True,
        end_times="eventendtimestamp",
        meanings={"PLAY_START": "ignore", "LYRIC_DISPLAY": "ignore"},
        ends={
            "TRACK_SKIPPED_FORWARDS": "skip",
            "SCRUB_BEGIN": "seek",
            "SCRUB_END": "seek",
            "PLAYBACK_MANUALLY_PAUSED": "pause",
            "FAILED_TO_LOAD": "ignore",
        },
    ),
    Exporter(
        "Apple Music's daily tracks",
        marks=("trackdescription", "dateplayed", "endreasontype"),
        roles={
            "item": "trackdescription",
            "time": "dateplayed",
            "played": "playdurationmilliseconds",
            "end reason": "endreasontype",
        },
        attributes={"title": "trackdescription"},
        listening=True,
        one_person=True,
        closed=True,
        ends={"TRACK_SKIPPED_FORWARDS": "skip"},
    ),
    Exporter(
        "YouTube's history",
        marks=("header", "titleurl", "time"),
        roles={"item": "titleurl", "time": "time"},
        attributes={"title": "title"},
        one_person=True,
        closed=True,
    ),
    Exporter(
        "ListenBrainz",
        marks=("listenedat", "trackmetadatatrackname"),
        roles={
            "user": "username userid",
            "item": "trackmetadatatrackname",
            "artist": "trackmetadataartistname",
            "time": "listenedat",
        },
        attributes={
            "title": "trackmetadatatrackname",
            "artist": "trackmetadataartistname",
            "album": "trackmetadatareleasename",
        },
        listening=True,
        one_person=True,
        closed=True,
        has_copies=True,
    ),
    Exporter(
        "Last.fm's own JSON",
        marks=("dateuts", "artistnotext artistname", "trackname name"),
        roles={"item": "trackname name", "artist": "artistnotext artistname", "time": "dateuts"},
        attributes={
            "title": "trackname name",
            "artist": "artistnotext artistname",
            "album": "albumnotext",
        },
        listening=True,
        one_person=True,
        closed=True,
        has_copies=True,
    ),
    Exporter(
        "Last.fm",
        marks=(_USERS, _TRACK, _ARTIST, _TIME, "trackmbid"),
        lacks=_NOT_A_HISTORY,
        roles={"item": _TRACK, "artist": _ARTIST},
        attributes=_NAMED,
        listening=True,
    ),
    Exporter(
        "a listening history",  # Spotify's account data, and the export tools for Last.fm
        marks=(_TRACK, _ARTIST, _TIME),
        lacks=f"{_NOT_A_HISTORY} {_USERS}",
        roles={"item": _TRACK, "artist": _ARTIST, "end reason": "reasonend"},
        attributes=_NAMED,
        listening=True,
        one_person=True,
        ends={"fwdbtn": "skip"},
        end_times="ts",
        no_item=("Unknown Artist - Unknown Track",),
    ),
    Exporter(
        "IMDb",
        marks=("const", "yourrating"),
        roles={"item": "const", "rating": "yourrating", "time": "daterated created"},
        attributes={
            "title": "title",
            "genres": "genres",
            "year": "year",
            "directors": "directors",
            "type": "titletype",
        },
        one_person=True,
    ),
    Exporter(
        "Letterboxd",
        marks=("letterboxduri", "name", "year"),
        roles={"item": "name", "year": "year", "time": "watcheddate date"},
        attributes={"title": "name", "year": "year"},
        one_person=True,
    ),
    Exporter(
        "Goodreads",
        marks=("bookid", "myrating", "exclusiveshelf"),
        roles={"item": "bookid", "time": "dateadded", "event": "exclusiveshelf"},
        attributes={"title": "title", "author": "author", "publisher": "publisher"},
        meanings={"abandoned": "skip"},
        unrated=0,
        one_person=True,
    ),
    Exporter(
        "Shopify",
        marks=("name", "lineitemname"),
        roles={
            "session": "name",
            "item": "lineitemsku lineitemname",
            "time": "createdat",
            "anonymous": "",
        },
    ),
    Exporter(
        "Shopify's API",
        marks=("financialstatus", "lineitemsvariantid"),
        roles={
            "user": "customerid email",
            "session": "id name",
            "item": "lineitemsproductid lineitemssku",
            "quantity": "lineitemscurrentquantity lineitemsquantity",  # the first is net of refunds
        },
    ),
    Exporter(
        "WooCommerce",
        marks=("productid", "variationid", "orderitemid lineitemsid"),
        roles={"item": "productid"},
        guest="0",
    ),
    Exporter(
        "WooCommerce's order export",
        marks=("ordernumber", "orderstatus", "itemno", "itemcost"),
        roles={"item": "productid sku itemname name", "user": "customeruserid customerid email"},
        guest="0",
    ),
    Exporter(
        "WooCommerce's order export by WebToffee",
        marks=("ordernumber", "orderdate", "billingemail", "status"),
        item_within=r"\|product_id:(\d+)",
        guest="0",
    ),
    Exporter(
        "Amazon's order report",
        marks=("amazonorderid", "sku", "asin"),
        roles={"item": "sku", "session": "amazonorderid"},
    ),
    Exporter(
        "Etsy",
        marks=("listingid", "transactionid", "itemname", "buyer"),
        roles={"item": "listingid", "session": "orderid", "time": "saledate"},
    ),
    Exporter(
        "Magento",
        marks=("qtyordered", "sku"),
        roles={"item": "sku", "session": "orderid incrementid"},
        meanings={"closed": "ignore"},  # an order is closed by its refund
    ),
    Exporter(
        "Google Analytics 4",
        marks=("userpseudoid", "eventname"),
        roles={"item": "itemid itemname", "time": "eventtimestamp", "event": "eventname"},
        refunded_order="transactionid",
    ),
    Exporter(
        "Segment",
        marks=("anonymousid", "event", "receivedat sentat messageid originaltimestamp"),
        roles={"item": "productid sku", "event": "event", "time": "timestamp"},
        refunded_order="orderid",
    ),
)
ANY_LOG = Exporter("")


def exporter_of(columns: list[str]) -> Exporter:
    """The exporter that made a table with these columns, or `ANY_LOG`."""
    return next((exporter for exporter in EXPORTERS if exporter.made(columns)), ANY_LOG)
