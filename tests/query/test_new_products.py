"""Products without events: what they are like, and how they join a fitted model."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import offbeat
from offbeat import Recommender
from offbeat.errors import InputError
from offbeat.synthetic.shop import generate_orders

KINDS, EACH = 20, 16
ITEM = np.arange(KINDS * EACH)
KIND, NEW = ITEM // EACH, ITEM % EACH == 0
WORDS = [
    f"{a}{b}" for a in ("tea", "jam", "tin", "oak") for b in ("pot", "jar", "box", "cup", "lid")
]


def described(by):
    """A view that tells the kinds of product, beside one that is noise."""
    random = np.random.default_rng(1)
    true, noise = KIND, random.integers(KINDS, size=len(ITEM))
    for_words, for_vectors = (true, noise) if by != "vector" else (noise, true)
    vectors = random.normal(size=(KINDS, 8))[for_vectors] + random.normal(5, 0.1, (len(ITEM), 8))
    words = [f"A {WORDS[kind]}, as new" for kind in for_words]
    table = pl.DataFrame({"item": ITEM, "title": [f"Model x{item}" for item in ITEM]})
    table = table.with_columns(embedding=pl.Series(vectors.tolist()))
    if by == "description":
        return table.with_columns(description=pl.Series(words) + " " + table["title"])
    return table.with_columns(title=pl.Series(words))


@pytest.fixture(scope="module")
def log():
    random, user = np.random.default_rng(0), np.arange(9000) % 900
    kind = np.where(
        random.random(len(user)) < 0.85, user % KINDS, random.integers(KINDS, size=len(user))
    )
    return pl.DataFrame({"user": user, "item": kind * EACH + random.integers(1, EACH, len(user))})


@pytest.fixture(scope="module")
def shop(log):
    return Recommender().fit(log, described("title").filter(~NEW))


@pytest.mark.parametrize("by", ["title", "description", "vector"])
def test_the_blend_learns_which_view_to_trust(log, by):
    table = described(by)
    shop = Recommender().fit(log, table.filter(~NEW)).with_items(table.filter(NEW))
    trust = shop.fitted.trust
    assert (trust["embedding"] / trust["(text)" if by == "description" else "(title)"]) ** (
        1 if by == "vector" else -1
    ) > 10
    first = shop.recommend_all(1, allow=ITEM[NEW])
    assert (first["item"] // EACH == first["user"] % KINDS).mean() > 0.97
    assert set(first["source"]) == {"new"}
    # As good a chance as an older product of the kind has, and so a place in ordinary lists.
    usual = shop.recommend_all(5, adventure=0, deny=ITEM[NEW])["score"].mean()
    assert 0.5 < first["score"].mean() / usual < 2
    assert shop.recommend_all(12).filter(source="new").height > 450
    assert {item // EACH for item in shop.similar(3 * EACH, 5)} == {3}
    assert {item // EACH for item in shop.together(3 * EACH, 5)} == {3}
    assert {item // EACH for item in shop.recommend(history=[3 * EACH], n=5)} == {3}
    assert set(shop.audience(3 * EACH, 20)["user"] % KINDS) == {3}


def test_the_reasons_of_a_new_product_name_its_likes(shop):
    result = shop.with_items(described("title").filter(NEW)).recommend(
        history=[1, 2, 40], allow=[0], explain=True
    )
    shares = {part.item: part.share for part in result.reasons[0].because}
    assert shares[1] + shares[2] == pytest.approx(result.scores[0], rel=0.1)


@pytest.mark.parametrize("title", [None, "Qwerty", "A new one, as such"])
def test_with_nothing_to_go_on_it_has_no_neighbours(shop, title):
    priced = shop.with_items({"item": ITEM[~NEW], "price": 1 + KIND[~NEW], "title": None})
    blank = priced.with_items(pl.DataFrame({"item": ["x"], "price": 3, "title": title}))
    assert set(blank.similar("x").sources) == {"fallback"}
    shown = blank.recommend(1, allow=["x"], explain=True)
    assert (shown.sources, shown.reasons[0].text[:3]) == (["fallback"], "New")


def test_adding_products_changes_no_other_list_or_value(shop, tmp_path):
    more = shop.with_items(described("title").filter(NEW))
    assert_frame_equal(
        more.recommend_all(5, deny=ITEM[NEW], attributes=["embedding"]).drop("score"),
        shop.recommend_all(5, attributes=["embedding"]).drop("score"),
    )
    assert len(shop.items) == (~NEW).sum()
    more.save(tmp_path / "model")
    assert_frame_equal(offbeat.load(tmp_path / "model").recommend_all(), more.recommend_all())


def test_a_table_with_old_and_new_products_is_all_that_there_is_in_stock(shop):
    table = described("title")[[0, 1, 2]].with_columns(stock=pl.Series([3, 4, 0]))
    result = shop.with_items(table).recommend(history=[5], where="stock > 0")
    assert dict(zip(result.items, result.sources, strict=True)) == {0: "new", 1: "model"}


def test_a_stock_table_of_other_ids_is_refused(shop):
    with pytest.raises(InputError, match=r"share no id.*a title, or one of the columns embedding"):
        shop.with_items({"item": ["x", "y"], "stock": [1, 2]})


def test_a_stray_line_in_a_stock_file_leaves_integer_ids_as_they_are(shop):
    today = shop.with_items({"item": ["1", "2", "9999", "GIFT"], "stock": [1, 1, 1, 1]})
    assert sorted(today.recommend(history=[3], where="stock > 0")) == [1, 2, 9999]
    titled = shop.with_items({"item": ["GIFT"], "title": ["A teapot"]})
    assert "GIFT" in titled.similar(1, 20).items


def test_a_stock_file_says_nothing_of_what_a_product_is(shop):
    random = np.random.default_rng(0)
    stock = {
        name: random.integers(50, size=len(ITEM))
        for name in ("qty", "on_hand", "margin", "units_sold")
    }
    states = {
        name: random.choice(["in", "low", "out"], len(ITEM)) for name in ("status", "Availability")
    }
    today = shop.with_items({"item": ITEM} | stock | states)
    assert set(today.similar(0).sources) == {"fallback"}
    assert today.similar(1).scores == pytest.approx(shop.similar(1).scores, rel=0.01)


@pytest.fixture(scope="module")
def priced(shop):
    types = [WORDS[kind] for kind in KIND[~NEW]]
    return shop.with_items({"item": ITEM[~NEW], "price": 1 + KIND[~NEW], "product_type": types})


@pytest.mark.parametrize("items", [[0], [0, 1]])
def test_a_new_products_columns_may_be_spelled_otherwise(priced, items):
    other = {"Product Name": "Zed", "UnitPrice": "2.50", "Product Type": WORDS[7]}
    table = pl.DataFrame({"SKU": 0, **other})
    today = priced.with_items(pl.DataFrame({"SKU": items}).join(table, "SKU", how="left"))
    found = today.recommend(1, allow=[0], where="price < 3").to_polars(True)
    assert found.select("title", "price", "product_type").rows() == [("Zed", 2.5, WORDS[7])]
    if items == [0]:
        assert today.catalog.kinds == priced.catalog.kinds
    assert {item // EACH for item in today.similar(0, 5)} == {7}


def test_of_products_with_one_title_those_at_its_price_are_the_nearest(shop):
    cheap = ITEM % 2 == 0
    today = shop.with_items(
        described("title").select("item", "title", price=pl.Series(np.where(cheap, 2, 20)))
    )
    assert all(cheap[today.similar(0, 3, deny=ITEM[NEW]).items])
    assert all(cheap[today.items.decode(today.fitted.lenders.row(today.items.code(0))[0])])


def test_products_that_todays_table_lacks_still_lend_to_a_new_one(priced):
    today = priced.with_items({"item": [0, 1], "product_type": [WORDS[7], WORDS[0]]})
    assert today.catalog.attributes["product_type"].count() == 2
    assert {item // EACH for item in today.similar(0, 5)} == {7}


def test_a_new_product_has_the_highest_boost(default, music):
    today = default.with_items(music.tracks.head(1).with_columns(item=pl.lit("x")))
    assert today.fitted.boosts[:, -1].tolist() == default.fitted.boosts.max(axis=1).tolist()


def test_a_price_in_another_currency_is_another_column(shop):
    euros = shop.with_items({"item": [1], "price (EUR)": [3]})
    today = euros.with_items({"item": [0], "title": ["Zed"], "price (USD)": [4]})
    assert today.catalog.attributes["price (EUR)"].count() == 1


def test_a_table_of_new_products_can_be_given_again(priced):
    table = pl.DataFrame({"item": [0, EACH], "product_type": WORDS[3]})
    again = priced.with_items(table[:1].with_columns(product_type=pl.lit(WORDS[5]))).with_items(
        table
    )
    assert again.catalog.attributes.equals(priced.with_items(table).catalog.attributes)
    assert {item // EACH for item in again.similar(0, 5, deny=[EACH])} == {3}


@pytest.mark.parametrize(
    ("name", "size", "written"),
    [
        ("embedding", 3, lambda v: ",".join(map(str, v))),
        ("embedding", 3, lambda v: str(tuple(v.tolist()))),
        ("x", 30, lambda v: " ".join(map(str, v))),
        ("x", 30, lambda v: "{" + ",".join(map(str, v)) + "}"),
        ("x", 30, str),
        ("x", 3, lambda v: str(list(v))),
    ],
)
def test_vectors_as_programs_write_them(name, size, written):
    vector = np.arange(size, dtype=np.float32) / 4 - 1
    catalog = offbeat.read_items({"item": [1, 2], name: ["NA", written(vector)]})
    assert catalog.attributes[name].to_list() == [None, vector.tolist()]


def test_other_lists_of_numbers_are_no_vectors():
    table = {"item": [1], "size": ["10.5, 20.5"], "related": [list(range(30))], "vec": [[3, -7]]}
    kinds = offbeat.read_items(table).kinds
    assert [name for name in kinds if kinds[name] == "vector"] == ["vec"]
    with pytest.raises(InputError, match="'x' were cut short"):
        offbeat.read_items({"item": [1], "x": [str(np.linspace(-1, 1, 1536))]})


def test_a_fee_does_not_come_back_and_a_title_may_have_another_name(tmp_path):
    orders = generate_orders(100, 600)
    Recommender().fit(orders).save(tmp_path / "model")
    table = orders.select("product_code", "description").unique("product_code", maintain_order=True)
    twin = table.head(1).with_columns(product_code=pl.lit("twin"))
    shop = offbeat.load(tmp_path / "model").with_items(pl.concat([table, twin]))
    assert set(table["product_code"]) - set(shop.items.values) == {"POST"}
    found = shop.similar("twin", 1).to_polars("title")
    assert found.select("item", "title").row(0) == table.row(0)


def test_vectors_are_read_from_a_csv_file_and_checked(shop, tmp_path):
    (path := tmp_path / "items.csv").write_text(
        'item,emb,sizes\na,"[0.5, -1e-3]","[36, 38]"\nb,,[40]\n'
    )
    catalog = offbeat.read_items(path)
    assert catalog.kinds == {"emb": "vector", "sizes": "terms"}
    assert catalog.attributes["emb"].to_list() == [pytest.approx([0.5, -0.001]), None]
    with pytest.raises(InputError, match=r"2 numbers.*8"):
        shop.with_items({"item": ["x"], "embedding": [[0.5, 0.1]]})
    with pytest.raises(InputError, match="from 1 to 2 numbers"):
        offbeat.read_items({"item": [1, 2], "v": [[0.5, 0.1], [0.5]]}, kinds={"v": "vector"})
    with pytest.raises(InputError, match="holds vectors"):
        shop.recommend(1, rules={"at_most": {"embedding": 1}})
    with pytest.raises(InputError, match="only be tested"):
        shop.recommend(1, where="embedding > 1")


def test_a_product_with_only_some_attributes_gets_a_like_chance(default, music):
    whole = music.tracks.filter(item="t17").with_columns(item=pl.lit("x"))

    def chance(*columns):
        lists = default.with_items(whole.select("item", *columns)).recommend_all(1, allow=["x"])
        return lists["score"].mean()

    usual = chance(*whole.drop("item").columns)
    for columns in ["artist"], ["title", "artist"], ["genres", "price"]:
        assert usual / 10 < chance(*columns) < usual * 3
