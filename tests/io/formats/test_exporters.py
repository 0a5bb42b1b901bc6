"""Invented rows under the columns of well-known exports. None needs an option."""

import json

import pytest

import offbeat


def json_lines(*records):
    return "\n".join(map(json.dumps, records))


def scrobble(name, uts=None):
    artist, album = {"mbid": "", "#text": "Fen"}, {"mbid": "", "#text": "Marsh"}
    track = {
        "artist": artist,
        "album": album,
        "name": name,
        "image": [{"size": "small", "#text": ""}],
    }
    return track | (
        {"date": {"uts": str(uts), "#text": "x"}} if uts else {"@attr": {"nowplaying": "true"}}
    )


def tracked(event, user=None, **properties):
    times = {"timestamp": "2024-01-01T10:00:00Z", "receivedAt": "2024-01-01T10:00:01Z"}
    return {
        "anonymousId": "x",
        "userId": user,
        "type": "track",
        "event": event,
        **times,
        "properties": properties,
    }


def order(number, *products, **fields):
    lines = [
        {
            "id": 9 * number + at,
            "name": f"P{each}",
            "product_id": each,
            "sku": f"s{each}",
            "quantity": 1,
        }
        for at, each in enumerate(products)
    ]
    variant = "variant_id" if "financial_status" in fields else "variation_id"
    return {"id": number, **fields, "line_items": [line | {variant: 0} for line in lines]}


PAGES = [
    [scrobble("now"), scrobble("b", 1615457100)],
    [scrobble("b", 1615457100), scrobble("a", 1615456800)],
]
LAST_FM = "me Fen - a|me Fen - b"
#: Each export, and the user, item and any rating or type of its events.
EXPORTS = {
    "Last.fm's pages": (
        json.dumps([{"track": page, "@attr": {"user": "secret"}} for page in PAGES]),
        LAST_FM,
    ),
    "Last.fm's answers": (
        json.dumps([{"recenttracks": {"track": page}} for page in PAGES]),
        LAST_FM,
    ),
    "Last.fm's answer": (
        json.dumps({"recenttracks": {"track": PAGES[1], "@attr": {"user": "secret"}}}),
        LAST_FM,
    ),
    "Last.fm's lists": (json.dumps(PAGES), LAST_FM),
    "Apple Music": (
        "Apple ID Number,Album Name,Song Name,End Reason Type,Event Start Timestamp,Event Type,"
        "Play Duration Milliseconds,IP City\n"
        "9,L,a,,2024-01-01T10:00:00Z,PLAY_START,0,secret\n"
        "9,L,a,SCRUB_BEGIN,2024-01-01T10:00:00Z,PLAY_END,-500,secret\n"
        "9,L,a,NATURAL_END_OF_TRACK,2024-01-01T10:00:09Z,PLAY_END,90000,secret\n"
        "9,L,b,TRACK_SKIPPED_FORWARDS,2024-01-01T10:05:00Z,PLAY_END,60000,secret\n",
        "me L - a PLAY_END|me L - b skip",
    ),
    "Letterboxd": (
        "Date,Name,Year,Letterboxd URI,Rating\n"
        "2024-01-01,Cold,1961,u1,4.5\n2024-01-02,Cold,2019,u2,1\n",
        "me Cold (1961) 4.5|me Cold (2019) 1.0",
    ),
    "Goodreads": (
        "Book Id,Title,Author,ISBN,My Rating,Average Rating,Date Read,Date Added,Exclusive Shelf\n"
        '1,A,Ash,"=""01""",4,3.91,2024/02/01,2024/01/01,read\n'
        '2,B,Elm,"=""""",0,4.2,,2024/01/02,to-read\n',
        "me 1 4.0 read|me 2 None to-read",
    ),
    "Magento": (
        "item_id,order_id,customer_id,created_at,product_id,sku,name,qty_ordered,qty_refunded,status\n"
        "1,1,7,2024-01-01,5,a,A,1.0000,0.0000,complete\n"
        "2,1,7,2024-01-01,6,b,B,2.0000,2.0000,complete\n"
        "3,2,7,2024-01-02,7,c,C,1.0000,0.0000,closed\n"
        "4,3,8,2024-01-02,8,d,D,1.0000,0.0000,holded\n",
        "7 a|8 d",
    ),
    "WooCommerce's order export": (
        "Order Number,Order Status,Order Date,Email (Billing),SKU,Item #,Item Name,"
        "Quantity (- Refund),Item Cost\n"
        "1,Completed,2024-01-01 10:00,ann,a,1,A,1,9\n1,Completed,2024-01-01 10:00,ann,,2,B,1,9\n"
        "2,On hold,2024-01-02 10:00,bo,,1,A,1,9\n"
        "2,On hold,2024-01-02 10:00,bo,c,2,C,0,9\n",
        "ann a|ann B|bo a",
    ),
    "WooCommerce's API": (
        json.dumps(
            [
                order(1, 5, 6, customer_id=7, status="completed"),
                order(2, 5, customer_id=0, status="processing"),
                order(3, 8, customer_id=7, status="failed"),
            ]
        ),
        "7 5|7 6|None 5",
    ),
    "Shopify's API": (
        json.dumps(
            {
                "orders": [
                    order(1, 5, 6, customer={"id": 7}, financial_status="paid", cancelled_at=None),
                    order(
                        2,
                        8,
                        9,
                        customer={"id": 7},
                        financial_status="paid",
                        cancelled_at="2024-01-01",
                    ),
                ]
            }
        ),
        "7 5|7 6",
    ),
    "Shopify, cancelled after payment": (
        "Name,Email,Financial Status,Lineitem quantity,Lineitem name,Lineitem sku,"
        "Cancelled at,Device ID\n"
        "#1,ann,paid,1,A,,2024-01-01,4\n#1,ann,,1,B,,,4\n#2,,paid,1,C,,,4\n#3,bo,paid,1,C,,,4\n",
        "None C|bo C",
    ),
    "Segment": (
        json_lines(
            tracked("Product Viewed", product_id="a", sku="s"),
            tracked("Newsletter Joined"),
            tracked("Order Completed", "ann", products=[{"product_id": "b", "sku": "t"}]),
        ),
        "ann a Product Viewed|ann b Order Completed",
    ),
    "Segment's refund of a whole order": (
        json_lines(
            tracked("Order Completed", "ann", order_id="1", products=[{"product_id": "a"}]),
            tracked("Order Completed", "ann", order_id="2", products=[{"product_id": "b"}]),
            tracked("Order Refunded", "ann", order_id="1"),
        ),
        "ann b Order Completed",
    ),
    "Shopify's API after a partial refund": (
        json_lines(
            *[
                {
                    "id": 1,
                    "email": "ann",
                    "financial_status": "partially_refunded",
                    "line_items": [
                        {"variant_id": at, "product_id": at, "quantity": 1, "current_quantity": at}
                        for at in (0, 1)
                    ],
                }
            ]
            * 2
        ),
        "ann 1|ann 1",
    ),
    "WebToffee": (
        "order_id,order_number,order_date,status,customer_id,billing_email,line_item_1,line_item_2\n"
        "1,1,2024-01-01,completed,3,secret,name:M|product_id:5|total:1,name:L|product_id:6|total:1\n"
        "2,2,2024-01-02,completed,4,secret,name:M|product_id:5|total:2,\n",
        "3 5|3 6|4 5",
    ),
    "Amazon's order report": (
        "amazon-order-id,order-status,sku,asin\n1,Shipped,a,B01\n2,Cancelled,b,B02\n",
        "None a",
    ),
    "Etsy": (
        "Sale Date,Item Name,Buyer,Transaction ID,Listing ID,Order ID,SKU\n"
        "01/13/24,Mug,ann,901,55,801,\n01/13/24,Cap,ann,902,56,801,C\n",
        "ann 55|ann 56",
    ),
    "MongoDB": (json_lines(*[{"userId": {"$oid": "u"}, "sku": "a"}] * 2), "u a|u a"),
    "Taobao": ("1,226,2520,pv,1511544070\n1,233,771,buy,1511561733\n", "1 226 pv|1 233 buy"),
    "Steam": ("7,Myst,purchase,1.0,0\n7,Myst,play,273.0,0\n", "7 Myst purchase|7 Myst play"),
    "Yoochoose": ("1,2014-04-07T10:51:09.277Z,214000001,S\n", "None 214000001"),
    "Gowalla": ("0\t2010-10-19T23:55:27Z\t30.1\t-97.7\t228\n", "0 228"),
    "YouTube": (
        json.dumps(
            [
                {
                    "header": "YouTube",
                    "titleUrl": "v1",
                    "time": "2023-01-01T10:00:00Z",
                    "products": ["YouTube"],
                }
            ]
        ),
        "me v1",
    ),
    "Apple Music's daily tracks": (
        "Date Played,Play Duration Milliseconds,End Reason Type,Track Description\n"
        "20210601,90000,NATURAL_END_OF_TRACK,Fen - A\n"
        "20210601,90000,TRACK_SKIPPED_FORWARDS,Fen - B\n",
        "me Fen - A play|me Fen - B skip",
    ),
    "Olist": (
        "order_id,customer_id,customer_unique_id,order_status,order_purchase_timestamp,"
        "order_approved_at,order_item_id,product_id,price\n"
        "o1,c1,u1,delivered,2018-01-01 10:00:00,2018-01-02 10:00:00,1,a,9\n"
        "o2,c2,u2,unavailable,2018-01-03 10:00:00,,1,b,9\n"
        "o3,c3,u3,shipped,2018-01-04 10:00:00,,1,c,9\n",
        "u1 a|u3 c",
    ),
    "sessions with nested events": (
        json_lines(
            *(
                {"session": at, "events": [{"aid": at, "ts": 1659304800025, "type": kind}]}
                for at, kind in enumerate(["clicks", "orders"])
            )
        ),
        "None 0 clicks|None 1 orders",
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_options(saved, name):
    content, expected = EXPORTS[name]
    events = offbeat.read(saved(content, "export"))
    rows = events.to_polars()
    rows = rows.select(name for name in ("user", "item", "rating", "type") if name in rows).rows()
    assert "|".join(" ".join(map(str, row)) for row in rows) == expected
    assert "secret" not in str([events.notes, events.catalog and events.catalog.attributes.rows()])


def spotify_play(track, ts, **fields):
    return {
        "ts": ts,
        "username": "secret",
        "ms_played": 60_000,
        "master_metadata_track_name": track,
        "master_metadata_album_artist_name": "A",
        "spotify_track_uri": track and f"spotify:track:{track}",
        "reason_end": "trackdone",
        "offline": False,
        "offline_timestamp": 1615456800,  # 2021-03-11 10:00
    } | fields


@pytest.mark.parametrize(
    ("item_col", "items", "attributes"),
    [
        (None, ["A - x", "A - y"], ["title", "artist"]),
        ("spotify_track_uri", ["spotify:track:x", "spotify:track:y"], ["title", "artist"]),
        ("master_metadata_album_artist_name", ["A", "A"], None),
    ],
)
def test_spotifys_rules_hold_whatever_the_item(saved, item_col, items, attributes):
    plays = [
        spotify_play("y", "2021-03-11T12:01:00Z", reason_end="fwdbtn"),
        spotify_play("x", "2021-03-12T09:00:00Z", reason_end="unexpected-exit-while-paused"),
    ]
    events = offbeat.read(saved(json.dumps(plays), "endsong_0.json"), item_col=item_col)
    rows = events.to_polars()
    assert (rows["item"].to_list(), rows["type"].to_list()) == (items, ["play", "skip"])
    assert rows["time"].dt.to_string("%d %H:%M").to_list() == ["11 10:00", "11 12:00"]
    assert (events.users.values, events.catalog and list(events.catalog.kinds)) == (
        ["me"],
        attributes,
    )
