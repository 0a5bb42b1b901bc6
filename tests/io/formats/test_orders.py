import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat.data.interactions import GUEST
from offbeat.data.sessions import owners
from offbeat.errors import InputError

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,mug,Red mug,2,2024-01-01,3,7
1,pram,Baby carriage,1,2024-01-01,90,7
1,P,POSTAGE,1,2024-01-01,5,7
2,mug,Red mug,6,2024-01-02,4,8
3,mug,damaged,1,2024-01-02,0,
3,tea,Green tea,1,2024-01-02,2,
4,mug,Red mug,1,2024-01-03,11,
C5,mug,Red mug,-2,2024-01-04,3,7
C6,mug,Red mug,-2,2024-01-04,4,8
"""


def bought(events):
    return events.to_polars().select("user", "item").rows()


def test_an_export_needs_no_options(saved):
    events = offbeat.read(saved(ORDERS))
    assert bought(events) == [
        ("7", "pram"),
        ("8", "mug"),
        (None, "mug"),
        (None, "tea"),
        (None, "mug"),
    ]
    assert events.rating is None
    assert owners(events)[0].tolist() == [0, 1, 2, 2, 3]
    assert events.catalog.attributes.rows() == [
        ("Red mug", 4),
        ("Baby carriage", 90),
        ("Green tea", 2),
    ]
    assert "P (POSTAGE)" in " ".join(events.notes)


def test_the_list_of_fees_can_be_added_to_and_undone(saved):
    events = offbeat.read(saved(ORDERS), keep=["P"], exclude=["tea", "absent"])
    assert events.items.values == events.catalog.ids.values == ["P", "mug", "pram"]
    assert "the log lacks: absent" in " ".join(events.notes)
    with pytest.raises(InputError, match="no row is left"):
        offbeat.read(saved(ORDERS), exclude=["tea", "mug", "pram"])


def test_only_a_shop_has_fees(saved):
    assert offbeat.read(saved("user,item,rating\n1,Postage,5\n")).items.values == ["Postage"]


@pytest.mark.parametrize("nobody", ["", "NULL", "guest", "0"])
def test_guests_are_never_one_giant_user(saved, nobody):
    lines = "".join(f"{order},a,{nobody}\n" for order in range(9))
    events = offbeat.read(saved(f"order_id,sku,customer\n{lines}9,a,c1\n"))
    assert events.user.tolist() == [GUEST] * 9 + [0]
    assert owners(events)[1] == 10


def test_a_customer_named_once_owns_the_whole_order(saved):
    events = offbeat.read(saved("order_id,sku,customer\n1,a,c1\n1,b,\n2,b,\n"))
    assert bought(events) == [("c1", "a"), ("c1", "b"), (None, "b")]


def test_a_shopify_export(saved):
    header = "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n"
    events = offbeat.read(saved(header + "#1,a@example.org,1,Mug,m\n#1,,2,Jam,j\n"))
    assert bought(events) == [("a@example.org", "m"), ("a@example.org", "j")]
    assert events.catalog.titles.to_list() == ["Jam", "Mug"]


def test_cancelled_orders_were_not_bought(saved):
    events = offbeat.read(saved("order_id,sku,status\n1,a,Paid\n2,b,Cancelled\n"))
    assert bought(events) == [(None, "a")]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3)), max_size=12))
def test_netting_matches_a_stack_of_units(lines):
    lines = [*lines, (0, 1)]
    stacks = ([], [])
    for day, (user, units) in enumerate(lines):
        stacks[user].extend([day] * units)
        if units < 0:
            del stacks[user][units:]
    log = pl.DataFrame(lines, ["user", "quantity"], orient="row").with_row_index("time")
    events = offbeat.read(log.with_columns(item=1))
    assert (events.time // 10**6).tolist() == sorted({*stacks[0], *stacks[1]})


def test_a_real_export(real_data):
    events = offbeat.read(real_data / "online-retail/orders.csv.gz")
    assert not {"POST", "DOT", "M", "AMAZONFEE", "BANK CHARGES"} & set(events.items.values)
    assert events.items.code("23843") == -1  # 80,995 units, cancelled within the hour
    assert list(events.catalog.kinds) == ["title", "price"]
    assert 0.24 < (events.user == GUEST).mean() < 0.26


BASKETS = pl.DataFrame(
    {"order_id": [1, 1, 1], "sku": [1, 2, 3], "product_name": ["Mug", "Pot", "Postage"], "price": 4}
)


def test_a_stock_file_keeps_the_names_and_prices_of_the_log():
    def attributes(**columns):
        items = pl.DataFrame({"sku": [1, 2], **columns})
        catalog = offbeat.Recommender(accuracy_budget=None).fit(BASKETS, items).catalog
        return catalog.titles.to_list(), catalog.attributes.row(0, named=True)

    assert attributes(stock=7) == (["Mug", "Pot"], {"stock": 7, "price": 4, "title": "Mug"})
    assert attributes(name=["M", "P"], Price=9) == (["M", "P"], {"name": "M", "Price": 9})


def test_fees_are_known_by_their_names_in_the_items_or_the_log():
    names = BASKETS["sku", "product_name"]
    for log, items in ((BASKETS["order_id", "sku"], names), (BASKETS, names.head(2))):
        assert offbeat.Recommender(accuracy_budget=None).fit(log, items).items.values == [1, 2]


def test_an_exclusion_is_never_ignored():
    events = offbeat.read(BASKETS, exclude=1)
    assert events.items.values == [2]
    with pytest.raises(InputError, match="exclude needs"):
        offbeat.read(events, exclude=[2])
