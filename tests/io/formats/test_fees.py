import polars as pl
import pytest

import offbeat

PRODUCTS = (
    "Postage stamp album|Service Manual|Vintage US Postage|The Warren Commission|Baby carriage|"
    "Post Card|Discount Card|Charge Card|Kleine Fee|No Win No Fee|Delivery Day|Tax Free|Manual|"
    "Post|Shipping Box|Special Delivery|Carriage (OO gauge)|First Class Carriage|Delivery (DVD)"
)
FEES = (
    "Delivery|POSTAGE|Next Day Delivery|Shipping (Royal Mail 2nd class)|Shipping & Handling|P&P|"
    "Standard Shipping - 3-5 days|UPS Ground Shipping|Postage and packing|Delivery charge|"
    "Bank Charges|Credit card surcharge|Small order fee|AMAZON FEE|Sales tax|Discount|Versandkosten"
)


def kept(ids, names):
    log = pl.DataFrame({"sku": ["x", *ids], "product_name": ["Mug", *names], "quantity": 1})
    return set(offbeat.read(log.with_columns(user=1)).catalog.titles) - {"Mug"}


def test_only_a_whole_name_makes_a_fee():
    names = f"{PRODUCTS}|{FEES}".split("|")
    assert kept([f"S{at}" for at in range(len(names))], names) == set(PRODUCTS.split("|"))


@pytest.mark.parametrize("name", ["Manual", "SAMPLES"])
def test_a_doubtful_name_is_a_fee_only_without_a_product_code(name):
    assert kept([name[0]], [name]) == set()
    assert kept(["85123A"], [name]) == {name}
