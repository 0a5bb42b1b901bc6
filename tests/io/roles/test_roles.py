"""Columns are judged by their values as well as their names."""

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError


@pytest.fixture
def read(saved):
    """`read("user item", header, *lines)` gives those columns of the file's events."""

    def columns(names, *lines, **options):
        rows = offbeat.read(saved("\n".join(lines)), **options).to_polars()
        return [" ".join(map(str, row)) for row in rows.select(names.split()).rows()]

    return columns


def test_a_blank_column_never_wins(read):
    header = "user_id,email,product_id,sku,timestamp,date,rating,stars"
    rows = read("user item rating time", header, "NULL,ann,,a,,2020-01-01,NA,4")
    assert rows == ["ann a 4.0 2020-01-01 00:00:00+00:00"]


@pytest.mark.parametrize("lasting", ["customer_unique_id", "email", "account_id"])
def test_an_id_that_is_new_in_each_order_yields_to_one_that_lasts(read, lasting):
    header = f"order_id,customer_id,{lasting},sku"
    assert read("user", header, "1,x,ann,a", "1,x,ann,b", "2,y,ann,a", "3,z,bo,a") == [
        *["ann"] * 3,
        "bo",
    ]


def test_a_lasting_customer_is_not_traded_for_an_email(read):
    assert read("user", "order_id,customer_id,email,sku", "1,x,ann,a", "2,x,ann,b", "3,y,bo,a") == [
        *"xxy"
    ]


def test_an_id_that_numbers_the_lines_is_no_item(read):
    assert read("item", "user,item_id,product_id", "1,1,a", "2,2,a") == ["a", "a"]


def test_a_browser_belongs_to_the_one_user_who_signed_in_there(read):
    lines = [",x,a", "ann,x,", ",y,b", ",z,c", "bo,z,d", "cy,z,d", ",,e"]
    assert read("user item", "user_id,anonymous_id,item", *lines) == [
        "ann a", "y b", "z c", "bo d", "cy d", "None e",
    ]  # fmt: skip


def test_a_visitors_number_is_not_a_users(read):
    assert read("user", "user_id,visitor_id,item", "1,5,a", ",1,b") == ["1", "anonymous-1"]


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("whenever", "2021-04-13"),
        ("logged_ts", "1618272000000"),
        ("signup_date,logged", "2001-01-01,13 Apr 2021"),
        ("delivered_on,order_purchase_timestamp", "2021-05-01,2021-04-13 00:00:00"),
    ],
)
def test_the_only_date_of_the_event_is_the_time(read, names, values):
    assert read("time", f"user,item,{names}", f"1,a,{values}") == ["2021-04-13 00:00:00+00:00"]


def test_an_items_own_date_and_a_long_number_are_no_time():
    dates = ["2020-01-01", "2021-01-01"] * 2
    log = {"user": [1, 1, 2, 2], "item": [*"abab"], "made": dates, "phone": [1618272000] * 4}
    assert offbeat.read(log).time is None


def test_each_epoch_is_read_in_its_own_unit(read):
    times = read(
        "time", "user,item,ts", "1,a,1618272000", "1,b,1618272000000", "1,c,1618272000000000"
    )
    assert set(times) == {"2021-04-13 00:00:00+00:00"}


def test_an_orders_status_and_time_hold_for_all_its_lines(read):
    lines = ["1,7,a,paid,2020-01-01", "1,,b,,", "2,7,,refunded,2020-01-02", "2,,c,,"]
    assert read("user item time", "order_id,customer,sku,status,date", *lines) == [
        f"7 {item} 2020-01-01 00:00:00+00:00" for item in "ab"
    ]


@pytest.mark.parametrize(
    ("name", "kept", "lost"),
    [
        ("status", "", "Returned"),
        ("status", "partially_refunded", "ORDER_REFUNDED"),
        ("status", "Return declined", "Storniert"),
        ("return_status", "Not Returned", "Returned"),
        ("refund_status", "none", "full"),
        ("return_status", "Rejected", "Approved"),
        ("payment_status", "unpaid", "incomplete"),
        ("return_reason", "N/A", "too small"),
        ("is_deleted", "false", "true"),
        ("is_returned", "0", "1"),
        ("returned_at", "", "2020-01-01"),
        ("qty_refunded", "0", "2"),
        ("line_total", "9", "-9"),
    ],
)
def test_one_line_of_an_order_can_be_lost(read, name, kept, lost):
    lines = [f"1,7,a,2,{lost}", f"1,7,b,2,{kept}", f"1,7,c,2,{kept}"]
    assert read("item", f"order_id,customer,sku,qty,{name}", *lines) == ["b", "c"]


def test_a_cancellation_on_an_orders_first_line_holds_for_all(read):
    lines = ["1,7,a,cancelled", "1,7,b,", "2,7,c,"]
    assert read("item", "order_id,customer,sku,status", *lines) == ["c"]


def test_a_partial_refund_keeps_its_lines_and_says_so(saved):
    path = saved("order_id,customer,sku,status\n1,7,a,partially_refunded\n2,7,b,paid\n")
    events = offbeat.read(path)
    assert (len(events), "partially_refunded=ignore" in " ".join(events.notes)) == (2, True)
    assert offbeat.read(path, meanings={"partially_refunded": "ignore"}).items.values == ["b"]


@pytest.mark.parametrize(
    ("name", "items"), [("Net quantity", ["b"]), ("Menge", ["b"]), ("stock_qty", [*"aab"])]
)
def test_a_negative_quantity_is_a_return_under_other_names(read, name, items):
    assert read("item", f"order_id,user,item,{name}", "1,1,a,2", "2,1,a,-2", "3,1,b,1") == items


def test_the_refund_of_a_cancelled_line_spares_an_earlier_purchase(read):
    lines = ["1,7,a,1,completed", "2,7,a,1,refunded", "2,7,a,-1,refunded"]
    assert read("item session", "order_id,customer,sku,qty,status", *lines) == ["a 0"]


def test_a_customers_status_is_not_the_orders(read):
    lines = [f"{at},{at % 2},a,{['gold', 'silver'][at % 2]},cancelled" for at in range(8)]
    assert len(read("item", "order_id,customer,sku,status,subscription_status", *lines)) == 8


@pytest.mark.parametrize(
    ("column", "first", "second", "items"),
    [
        ("year", 1961, 2019, ["Cold (1961)", "Cold (2019)", "Salt (1961)"]),
        ("author", "Ash", "Elm", ["Ash - Cold", "Elm - Cold", "Ash - Salt"]),
        ("release_date", "1961-05-01", "2019-05-01", ["Cold (1961)", "Cold (2019)", "Salt (1961)"]),
        ("year", 1961, 1961, ["Cold", "Cold", "Salt"]),
    ],
)
def test_items_that_share_a_title_stay_apart(read, column, first, second, items):
    lines = [f"1,Cold,{first}", f"2,Cold,{second}", f"2,Salt,{first}"]
    assert read("item", f"user,title,{column}", *lines) == items


def test_the_year_of_the_event_parts_no_titles(read):
    lines = ["1,Cold,2020,2020-05-01", "2,Cold,2021,2021-05-01", "2,Salt,2021,2021-05-01"]
    assert read("item", "user,title,year,date", *lines) == ["Cold", "Cold", "Salt"]


@pytest.mark.parametrize(
    ("counts", "unrated"),
    [
        ([50, 1, 2, 9, 20, 20], 50),
        ([30, 20, 10, 10, 20, 20], 0),
        ([5, 0, 0, 9, 20, 20], 0),
        ([9, 5], 0),
    ],
)
def test_zero_is_no_rating_where_it_is_the_commonest_and_stands_apart(counts, unrated):
    ratings = np.repeat(np.arange(len(counts)), counts)
    events = offbeat.read({"user": np.arange(len(ratings)), "item": ratings * 0, "rating": ratings})
    assert np.isnan(events.rating).sum() == unrated


def test_a_products_average_is_not_the_users_rating():
    log = pl.DataFrame({"user": [1, 1, 2, 2], "item": [*"abab"], "rating": [4.3, 3.9] * 2})
    assert offbeat.read(log).rating is None
    assert offbeat.read(log.with_columns(rating_given=pl.Series([5, 2, 3, 4]))).rating[1] == 2


def test_a_weight_counts_by_its_sign(read):
    assert read("item rating", "user,item,weight", "1,a,40", "1,b,0", "1,c,-2") == [
        "a 1.0",
        "c -1.0",
    ]
    assert read("item", "user,item,play_count", "1,a,40", "1,b,0") == ["a"]


def test_a_sign_adds_to_a_type_that_has_both(read):
    header = "user,item,event,interaction_weight"
    lines = ["1,a,view,0", "1,b,rate,-2", "1,c,rate,2"]
    assert read("rating", header, *lines) == ["None", "-1.0", "1.0"]
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        read("rating", header, "1,a,play,2", "1,b,skip,-1")


def test_zero_is_no_rating_for_a_type_that_never_has_another(read):
    lines = ["1,a,0,view", "1,b,1,rate", "1,c,1,rate", "1,d,5,rate"]
    assert read("rating", "user,item,rating,event", *lines) == ["None", "1.0", "1.0", "5.0"]


@pytest.mark.parametrize("written", ["3.5/5", "3.5 out of 5 stars", "★★★½"])
def test_a_rating_written_with_its_scale(read, written):
    assert read("rating", "user,item,rating", f"1,a,{written}") == ["3.5"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("day_of_week", [2, 5, 3, 4]),
        ("is_mobile", [0, 1, 1, 0]),
        ("premium", [0, 0, 1, 1]),
        ("source", ["paid", "search", "search", "paid"]),
        ("customer_type", ["new", "return", "new", "return"]),
    ],
)
def test_the_circumstances_of_an_event_are_not_asked_about(name, values):
    events = offbeat.read({"user": [1, 1, 2, 2], "item": [*"abab"], name: values})
    assert (len(events), events.rating, events.type) == (4, None, None)


@pytest.mark.parametrize(
    ("word", "meaning"),
    [
        ("down", "dislike"),
        ("👎", "dislike"),
        ("negative", "dislike"),
        ("to-read", "interest"),
        ("product_page_view", "interest"),
        ("Credit Note", "undo"),
    ],
)
def test_words_that_are_easily_mistaken(word, meaning):
    events = offbeat.read({"user": [1, 1], "item": [*"ab"], "what": ["like", word]})
    assert events.types.by_name[word] == meaning


@pytest.mark.parametrize("name", ["type", "what"])
def test_a_type_that_the_sample_lacks_is_found(monkeypatch, name):
    monkeypatch.setattr("offbeat.io.tables.sample.RUNS", 2)
    row = pl.int_range(9_000, eager=True)
    words = pl.repeat("view", 9_000, eager=True).scatter(4_000, "dislike")
    events = offbeat.read(pl.DataFrame({"user": row // 9, "item": row % 7, name: words}))
    assert events.to_polars()["type"].equals(words)


@pytest.mark.parametrize(
    "written",
    [
        "2021-04-13 15",
        "Tue Apr 13 15:00:00 +0000 2021",
        "Tue Apr 13 2021 17:00:00 GMT+0200 (Central European Summer Time)",
        "Apr 13 2021 8:00:00 AM PDT",
    ],
)
def test_rarer_spellings_of_a_time(read, written):
    assert read("time", "user,item,logged", f"1,a,{written}") == ["2021-04-13 15:00:00+00:00"]


def test_only_an_event_that_rates_has_its_value_for_a_rating(read):
    rows = read("rating", "user,item,event_type,event_value", "1,a,rate,2", "1,b,watch,95")
    assert rows == ["2.0", "None"]


@pytest.mark.parametrize("name", ["event_type", "Action", "type", "feedback", "what happened"])
def test_event_types_are_known_by_their_words(read, name):
    assert read("type", f"user,item,{name}", "1,a,like", "1,b,dislike") == ["like", "dislike"]


def test_event_types_without_a_header(read):
    assert read("type", "1,a,pv,1511544070", "1,b,buy,1511544071") == ["pv", "buy"]


def test_a_column_that_an_option_set_aside_is_not_asked_about():
    assert len(offbeat.read({"user": [2, 3, 4], "item": [*"abc"]}, user_col="none")) == 3


@pytest.mark.parametrize(
    ("name", "values"), [("type", ["Movie", "TV"]), ("type", ["Watch", "Ring"]), ("Action", [1, 0])]
)
def test_a_type_that_describes_the_item_is_an_attribute(name, values):
    events = offbeat.read({"user": [1, 1, 2, 2, 3, 3], "item": [*"ab"] * 3, name: values * 3})
    assert (events.type, list(events.catalog.kinds)) == (None, [name])


def test_rows_without_an_item_are_counted_and_need_no_meaning(saved):
    events = offbeat.read(saved("user,item,event\n1,a,view\n1,,zap\n1,(not set),zip\n1,NULL,zop\n"))
    assert (len(events), "Left out 3 rows without an item." in events.notes) == (1, True)
    with pytest.raises(InputError, match=r"no row is left\. Left out 1 event"):
        offbeat.read(saved("user,item,event\n1,a,impression\n"))


def test_fees_are_found_in_a_typed_log(read):
    assert read("item", "user,item,event", "1,Mug,purchase", "1,Shipping,purchase") == ["Mug"]


def test_an_order_number_on_purchases_alone_is_no_session(saved):
    lines = "visitorid,event,itemid,transactionid\n1,view,a,\n1,view,b,\n1,transaction,b,9\n"
    assert offbeat.read(saved(lines)).session is None


def test_skips_are_a_type(read, saved):
    lines = ["user,item,ms_played,event", "1,a,90000,listen", "1,b,900,listen", "1,a,0,like"]
    assert read("type", *lines) == ["listen", "skip", "like"]
    assert read("type", "user,item,skipped", "1,a,no", "1,b,yes") == ["play", "skip"]
    plain = offbeat.read(saved("\n".join(lines)), event_col="none")
    assert (plain.type, plain.skipped.tolist()) == (None, [False, True, True])


def test_a_sorted_log_is_not_judged_by_its_first_rows(monkeypatch):
    """Two runs are sampled, and neither holds the rows from 4,000 to 4,003."""
    monkeypatch.setattr("offbeat.io.tables.sample.RUNS", 2)

    def column(usual, row, other):
        return pl.repeat(usual, 9_000, dtype=pl.String, eager=True).scatter(row, other)

    log = pl.DataFrame(
        {
            "user": column(None, range(4_400, 9_000), "ann"),
            "item": "a",
            "date": column("03/04/2021", 4_000, "04/13/2021"),
            "rating": column(None, 4_001, "4,5"),
            "event": column("view", 4_002, "dislike"),
            "status": column("ok", 4_003, "void"),
        }
    )
    events = offbeat.read(log)
    assert (len(events), events.users.values, np.nanmax(events.rating)) == (8_999, ["ann"], 4.5)
    assert str(events.to_polars()["time"][0].date()) == "2021-03-04"
    assert events.types.names[: events.types.logged] == ("view", "dislike")


def test_the_groceries_need_no_options(real_data):
    if not (path := real_data / "groceries/transactions.parquet").exists():
        pytest.skip("the groceries are not in OFFBEAT_DATA")
    events = offbeat.read(path)
    assert (len(events.users), events.time is None) == (2_469, False)


def test_a_common_code_far_off_the_scale_is_no_rating():
    cells = {"a": [99, 4.5, -8.2, 99], "b": [-3.1, 99, 99, 7.0], "c": [99, 99, 2.5, -9.9]}
    wide = pl.DataFrame({"user": [1, 2, 3, 4]} | cells, strict=False)
    long = wide.unpivot(index="user", variable_name="item", value_name="rating")
    for events in offbeat.read(wide, layout="matrix"), offbeat.read(long):
        rated = events.to_polars()["rating"].drop_nulls().sort().to_list()
        assert rated == pytest.approx([-9.9, -8.2, -3.1, 2.5, 4.5, 7.0])


def test_a_mark_of_dislike_beside_the_ratings_is_asked_about():
    log = {"user": [1, 1, 2], "item": list("abb"), "clicked": [1, 1, 0], "is_hate": [0, 1, 0]}
    with pytest.raises(InputError, match=r"--event-col is_hate .* or else --event-col none"):
        offbeat.read(log, rating_col="clicked")
    meanings = {"1": "dislike", "0": "target"}
    events = offbeat.read(log, rating_col="clicked", event_col="is_hate", meanings=meanings)
    assert [events.types.meanings[each] for each in events.type] == ["target", "dislike", "target"]
    assert offbeat.read(log, rating_col="clicked", event_col="none").type is None
