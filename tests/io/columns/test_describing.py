"""Which of a log's columns become attributes. No name gives `extra` away: only its values can."""

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.cli import main

ORDERS = """order_id,customer_id,email,ship_address,sku,product_name,quantity
1,11,ann@example.com,1 High St,S1,Oak chair,1
1,11,ann@example.com,1 High St,S2,Brass lamp,1
2,12,bob@example.com,2 Mill Lane,S3,Pine table,1
4,,cy@example.com,3 Park Rd,S4,Wool rug,1
5,,cy@example.com,3 Park Rd,S4,Wool rug,-1
6,,di@example.com,4 Quay St,S6,Tin clock,1
7,,di@example.com,4 Quay St,S6,Tin clock,-1
"""


def attributes(log, **options):
    catalog = offbeat.read(log, **options).catalog
    return set(catalog.kinds) if catalog else set()


def loyal(customer, people=8, lines=2):
    """Each person twice orders items that nobody else buys, as `customer(person, order)`."""
    rows = [
        (2 * person + order, customer(person, order), f"s{person}-{line}", f"{person} High St")
        for order in range(2)
        for person in range(people)
        for line in range(lines)
    ]
    return pl.DataFrame(rows, ["order_id", "customer", "sku", "extra"], orient="row")


CUSTOMERS = {
    "guests": lambda person, order: None,
    "customers": lambda person, order: f"c{person}",
    "guests who sign up": lambda person, order: f"c{person}" if order else None,
    "the guest account, then their own": lambda person, order: f"c{person}" if order else "0",
    "second accounts": lambda person, order: f"c{person}-{order}",
    "one buyer with several addresses": lambda person, order: "me",
}


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize("name", ["extra", "name", "title"])
@pytest.mark.parametrize("customer", CUSTOMERS)
def test_one_persons_orders_are_no_evidence(customer, name, lines):
    assert not attributes(loyal(CUSTOMERS[customer], lines=lines).rename({"extra": name}))


@pytest.mark.parametrize("customer", ["guests", "guests who sign up", "second accounts"])
def test_what_differs_within_an_order_is_not_the_buyers(customer):
    log = loyal(CUSTOMERS[customer]).with_columns(shelf=pl.col("sku").str.tail(1), name="sku")
    assert attributes(log) == {"shelf", "title"}


@pytest.mark.parametrize(("name", "value"), [("recipient", "Aunt {}"), ("extra", "{}@example.com")])
def test_a_personal_detail_on_each_line_needs_several_customers(name, value):
    detail = pl.format(value, "sku").alias(name)
    assert not attributes(loyal(CUSTOMERS["guests"]).with_columns(detail))


def test_a_venue_keeps_its_address():
    visits = pl.DataFrame({"user": range(12), "item": [*"abcd"] * 3})
    assert attributes(visits.with_columns(address=pl.col("item") + " Street")) == {"address"}


def test_a_few_households_in_a_sparse_log_are_no_evidence():
    item = np.append(np.arange(40), [0, 0, 1, 1])
    assert not attributes({"user": range(44), "item": item, "extra": item + 100})


@pytest.mark.parametrize("orders", [{}, {"order_id": range(120)}])
def test_a_sparse_log_keeps_what_its_few_shared_items_agree_on(orders):
    log = pl.DataFrame({"user": np.arange(120) // 3, "item": np.arange(120) % 114, **orders})
    log = log.with_columns(shelf=pl.col("item") % 5, extra=pl.col("user") % 38)
    assert attributes(log) == {"shelf"}
    assert not attributes(log.head(116))


def test_a_description_of_the_order_or_by_a_reviewer_is_no_title():
    orders = loyal(CUSTOMERS["guests"])
    assert not attributes(orders.rename({"extra": "description"}))
    assert attributes(orders.head(2).with_columns(description="sku")) == {"title"}
    reviews = {"user": range(12), "item": [*"ab"] * 6, "description": [*"mnopqrstuvwx"]}
    assert not attributes(reviews)


def test_one_listener_keeps_the_tracks_features_and_not_where_they_were():
    track = np.random.default_rng(0).integers(20, size=400)
    place = np.arange(400) // 100 % 2
    plays = pl.DataFrame({"item": track + 20 * place, "tempo": 90 + track, "extra": place})
    assert attributes(plays, user_col="none") == {"tempo"}
    binges = pl.DataFrame({"item": np.arange(90) // 3, "extra": np.arange(90) // 6})
    assert not attributes(binges, user_col="none")


def test_fit_names_its_attributes_and_keeps_no_address(saved, tmp_path, capsys):
    model = tmp_path / "shop.offbeat"
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(saved(ORDERS)), "--model", "popular", "-o", str(model)])
    assert "Item attributes from the log: title." in capsys.readouterr().err
    assert offbeat.load(model).catalog.attributes.columns == ["title"]


def test_beside_an_items_file_only_what_the_log_lends_is_named():
    log = loyal(CUSTOMERS["guests"]).with_columns(product_name="sku", shelf="sku", price=3)
    notes = offbeat.read(log, items=offbeat.read_items({"sku": ["s0-0"], "price": [4]})).notes
    assert "Item attributes from the log: title." in notes
