"""Each refusal names options, and each of those gives the right result."""

import re
import shlex

import pytest

from offbeat.cli import main
from offbeat.cli.log_options import LogSource

LABELS = "user,item,{}\n1,a,{}\n1,b,{}\n"
ORDERS = "order_id,customer,sku,{}\n1,7,a,{}\n2,7,b,{}\n"
#: A file, the columns to look at, and for each piece of advice the rows that it gives.
REFUSALS = {
    "no item": ("user,what\nann,tea\n", "item", {"--item-col what": ["tea"]}),
    "no user": (
        "who,item\nann,tea\n",
        "user",
        {"--user-col who": ["ann"], "--user-col none": ["me"]},
    ),
    "a blank user": ("user,item\n,tea\n", "user", {"--user-col none": ["me"]}),
    "two items": ("user,product_id,sku\n1,a,b\n", "item", {"--item-col sku": ["b"]}),
    "two users": ("user_id,account_id,item\n1,2,a\n", "user", {"--user-col account_id": ["2"]}),
    "two times": (
        "user,item,sent,arrived\n1,a,2020-01-01,2021-01-01\n",
        "year",
        {"--time-col arrived": [2021], "--time-col none": None},
    ),
    "no time": (LABELS.format("time", "noon", "dusk"), "year", {"--time-col none": None}),
    "day or month": (
        LABELS.format("date", "03/04/05", "03/04/06"),
        "year",
        {"--date-order dmy": [2005, 2006], "--date-order ymd": [2003, 2003]},
    ),
    "day or year": (
        LABELS.format("date", "13/04/21", "13/04/22"),
        "year",
        {"--date-order dmy": [2021, 2022], "--date-order ymd": [2013, 2013]},
    ),
    "a decimal mark": (
        "user;item;rating\n1;a;1.250\n",
        "rating",
        {"--decimal .": [1.25], "--decimal ,": [1250]},
    ),
    "an encoding": (
        "user,item\n1,Чайник\n".encode("cp1251"),
        "item",
        {"--encoding cp1251": ["Чайник"]},
    ),
    "a word for a rating": (
        LABELS.format("rating", 4, "good"),
        "rating",
        {"--rating-col none": None},
    ),
    "a word for a quantity": (
        ORDERS.format("qty", 4, "some"),
        "item",
        {"--quantity-col none": ["a", "b"]},
    ),
    "ratings or counts": (
        "1,a,1\n1,b,250\n",
        "rating",
        {"--rating-col column_3": [1, 250], "--rating-col none": None},
    ),
    "a value": (
        LABELS.format("EVENT_VALUE", 5, 2),
        "rating",
        {"--rating-col EVENT_VALUE": [5, 2], "--rating-col none": None},
    ),
    "a label": (LABELS.format("label", 1, 0), "rating", {"--rating-col label": [1, 0]}),
    "a signed label": (LABELS.format("label", 1, -1), "rating", {"--rating-col label": [1, -1]}),
    "a click or none": (
        LABELS.format("Is Click", 1, 0),
        "item",
        {
            "--event-col 'Is Click' --meaning 1=target --meaning 0=ignore": ["a"],
            "--rating-col none": ["a", "b"],
        },
    ),
    "a complaint": (
        LABELS.format("disliked", "yes", ""),
        "meaning",
        {
            "--event-col disliked --meaning yes=dislike --meaning '(blank)'=target": [
                "dislike",
                "target",
            ],
            "--rating-col none": None,
        },
    ),
    "a label by its words": (
        "user,item,tag,Recommended IND\n1,a,x,1\n1,b,z,0\n",
        "rating",
        {"--rating-col 'Recommended IND'": [1, 0]},
    ),
    "a lone flag": (LABELS.format("ok", 1, 0), "rating", {"--rating-col ok": [1, 0]}),
    "a lone signed number": (
        LABELS.format("w", 2, -1),
        "rating",
        {"--rating-col w": [2, -1], "--rating-col none": None},
    ),
    "lone grades": (
        LABELS.format("fit", 5, 2) + "1,c,4\n",
        "rating",
        {"--rating-col fit": [5, 2, 4]},
    ),
    "a grade's name": (LABELS.format("Note", 5, 2), "rating", {"--rating-col Note": [5, 2]}),
    "words for ratings": (
        LABELS.format("rating", "great", "poor"),
        "meaning",
        {"--meaning great=target --meaning poor=dislike": ["target", "dislike"]},
    ),
    "a dislike among unknown words": (
        "user,item,page\n1,a,NextSong\n1,b,Thumbs Down\n2,b,NextSong\n2,a,Roll Advert\n",
        "item",
        {"--meaning NextSong=target --meaning 'Roll Advert=ignore'": [*"abb"]},
    ),
    "a refunded amount": (
        ORDERS.format("refund_amount", "$0.00", "$9.50"),
        "item",
        {"--status-col refund_amount": ["a"], "--status-col none": [*"ab"]},
    ),
    "only ignored types": (
        LABELS.format("event", "page_view", "page_view"),
        "item",
        {"--meaning page_view=interest": [*"ab"], "--event-col none": [*"ab"]},
    ),
    "only cancelled orders": (
        ORDERS.format("status", "void", "void"),
        "item",
        {"--status-col none": [*"ab"]},
    ),
    "only returns": (ORDERS.format("qty", -1, -1), "item", {"--quantity-col none": [*"ab"]}),
    "numbered rows": (
        "".join(f"{at},u{at % 2},i{at % 3}\n" for at in range(30)),
        "user",
        {"--user-col 2 --item-col 3": ["u0", "u1"] * 15},
    ),
    "two lists": ("user,no,yes\n1,[1],[2]\n", "item", {"--item-col yes": ["2"]}),
    "an unknown type": (
        LABELS.format("event", "buy", "zap"),
        "meaning",
        {"--meaning zap=dislike": ["target", "dislike"], "--event-col none": None},
    ),
    "a blank type": (
        LABELS.format("event", "buy", ""),
        "item",
        {"--meaning '(blank)=ignore'": ["a"]},
    ),
    "numbered types": (
        LABELS.format("behavior_type", 1, -1),
        "meaning",
        {"--meaning 1=target --meaning -1=dislike": ["target", "dislike"]},
    ),
    "a type that varies": (
        "user,item,type\n1,a,x\n1,b,z\n2,a,z\n2,b,x\n",
        "item",
        {"--meaning x=target --meaning z=ignore": ["a", "b"], "--event-col none": [*"abab"]},
    ),
    "an unknown status": (
        ORDERS.format("status", "paid", "X9"),
        "item",
        {
            "--meaning X9=ignore": ["a"],
            "--meaning X9=target": [*"ab"],
            "--status-col none": [*"ab"],
        },
    ),
    "lists or names": (
        'user,item\n1,"a,b"\n2,b\n',
        "item",
        {"--layout baskets": [*"abb"], "--layout events": ["a,b", "b"]},
    ),
    "baskets of one size": (
        "tea,jam,egg\ntea,egg,ham\nham,tea,jam\n",
        "item",
        {
            "--layout baskets": "tea jam egg tea egg ham ham tea jam".split(),
            "--layout events": ["jam", "egg", "tea"],
        },
    ),
    "an item twice in a basket": (
        "tea,jam,jam\njam,tea,\n",
        "item",
        {"--layout baskets": "tea jam jam jam tea".split()},
    ),
    "short ragged lines": (
        "11,12\n13,14,15\n",
        "item",
        {"--layout baskets": "11 12 13 14 15".split()},
    ),
    "a full matrix": (
        "1,2,3,4\n4,3,2,5\n",
        "rating",
        {"--layout matrix": [1, 2, 3, 4, 4, 3, 2, 5], "--layout events": [3, 2]},
    ),
    "a matrix of names": (
        "user,Heat,Alien\nann,5,4\n",
        "item",
        {"--layout matrix": ["Heat", "Alien"]},
    ),
}


def column(events, name):
    rows = events.to_polars()
    if name == "year":
        return rows["time"].dt.year().to_list() if "time" in rows else None
    if name == "meaning":
        return (
            None if events.type is None else [events.types.meanings[each] for each in events.type]
        )
    return rows[name].to_list() if name in rows else None


@pytest.mark.parametrize("refusal", REFUSALS)
def test_the_advice_works(saved, capsys, monkeypatch, refusal):
    content, name, advice = REFUSALS[refusal]
    readings, read = [], LogSource.reading
    monkeypatch.setattr(
        LogSource, "reading", lambda self: readings.append(read(self)) or readings[-1]
    )
    with pytest.raises(SystemExit, match="2"):
        main(["inspect", str(path := saved(content))])
    message = capsys.readouterr().err
    for options, expected in advice.items():
        assert all(option in message for option in re.findall("--[a-z-]+", options))
        with pytest.raises(SystemExit, match="0"):
            main(["inspect", str(path), *shlex.split(options)])
        assert column(readings[-1].events, name) == expected, options
