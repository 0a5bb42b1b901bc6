import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError

ITEMS = {
    "item": list("abc"),
    "stock": [4, 0, 9],
    "on_hand": [4, 0, 9],
    "size": ["S", "S", "10"],
    "moods": ["x|y", "x", "y"],
    "listed": ["yes", "no", "no"],
    "released": ["31.01.2024", "01.02.2024", "02.02.2024"],
    "margin": [None] * 3,
}


@pytest.fixture(scope="module")
def shop():
    log = {"user": [1, 1, 2, 2], "item": list("abbc")}
    return offbeat.Recommender(offbeat.Popular(), None).fit(log, ITEMS)


@pytest.mark.parametrize("prepare", [str, pl.read_csv, offbeat.read_items])
@pytest.mark.parametrize(
    ("column", "cells", "where", "passing"),
    [
        ("stock", ",,", "stock > 0", ""),
        ("On_Hand", "0,1,1", "on_hand > 0", "bc"),
        ("size", "8,10,12", "size = '10'", "b"),
        ("moods", ",,", "'x' in moods", ""),
        ("listed", "0,5,1", "listed", "bc"),
        ("released", "31.01.2024,01.03.2024,", "released > '2024-02'", "b"),
        ("margin", "1.5,2.5,", "margin > 2", "b"),
    ],
)
def test_a_fresh_column_keeps_its_fitted_kind(shop, saved, prepare, column, cells, where, passing):
    rows = "".join(f"{item},{cell}\n" for item, cell in zip("abc", cells.split(","), strict=True))
    today = shop.with_items(prepare(saved(f"item,{column}\n{rows}")))
    assert sorted(today.recommend(history=[], where=where).items) == list(passing)


def test_a_fresh_column_that_cannot_have_its_kind_is_refused(shop):
    with pytest.raises(InputError, match="'stock' holds no number"):
        shop.with_items({"item": ["a", "b"], "stock": ["plenty", "few"]})
