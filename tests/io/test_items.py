import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError, SettingsError

ITEMS = """sku;Name;genres;price;in stock;brand_id;barcode;released
b;1984;x, y;1.250,5;yes;7;4006381333931;31.01.2024
a;300;y;2,5;no;7;4006381333932;01.02.2024
a;again;y;9;no;7;4006381333932;01.02.2024
"""


def test_an_items_file_is_typed(saved):
    catalog = offbeat.read_items(saved(ITEMS))
    assert (catalog.ids.values, catalog.title) == (["a", "b"], "Name")
    assert list(catalog.kinds.values()) == "text terms number boolean category text text".split()
    assert catalog.attributes.row(1) == (
        "1984", ["x", "y"], 1250.5, True, "7", "4006381333931", "2024-01-31",
    )  # fmt: skip
    assert "repeats an item on 1 row" in catalog.notes[0]


def test_kinds_can_be_overridden(saved):
    catalog = offbeat.read_items(saved(ITEMS), kinds={"Brand ID": "number"})
    assert catalog.attributes["brand_id"].to_list() == [7, 7]
    with pytest.raises(SettingsError, match="not a kind"):
        offbeat.read_items(saved(ITEMS), kinds={"price": "money"})
    with pytest.raises(InputError, match="holds no number"):
        offbeat.read_items(saved(ITEMS), kinds={"genres": "number"})


def test_a_stray_word_among_numbers_is_missing_and_reported():
    catalog = offbeat.read_items({"id": range(10), "episodes": ["Unknown", *"123456789"]})
    assert catalog.attributes["episodes"].to_list() == [None, *range(1, 10)]
    assert "Unknown" in catalog.notes[0]


def test_a_log_column_counts_only_if_it_describes_the_item():
    row = pl.int_range(600, eager=True)
    log = pl.DataFrame({"user": row // 6, "item": row % 7}).with_columns(
        colour=pl.col("item") % 3,
        position=row % 5,
        country=pl.when(pl.col("user") == 0).then(pl.lit("FR")).otherwise(pl.lit("UK")),
        name="Customer " + pl.col("user").cast(str),
    )
    assert offbeat.read(log).catalog.kinds == {"colour": "category"}


def test_a_users_own_details_do_not_become_attributes():
    log = {"user": [1, 1, 2, 2], "item": list("aabb"), "phone": ["x", "x", "y", "y"]}
    assert offbeat.read(log).catalog is None
