import operator

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.errors import InputError, LimitError
from offbeat.query.where import passing


def catalog_of(**columns):
    table = pl.DataFrame({name: values for name, (_, values) in columns.items()})
    kinds = {name: kind for name, (kind, _) in columns.items()}
    return Catalog(Ids.of(pl.Series(range(1, len(table) + 1))), table, kinds)


SHOP = catalog_of(
    price=("number", [2.5, 9.0, 0.0, np.nan]),
    stock=("number", pl.Series([3, 0, 0, None], dtype=pl.UInt8)),
    artist=("category", ["Blur", "O'Neill", "311", None]),
    genres=("terms", [["pop", "rock"], ["jazz"], ["rock"], None]),
    explicit=("boolean", [True, False, False, None]),
    **{"Release Year": ("number", [1994, 2001, 1995, None])},
)


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("price < 5 and stock > 0", [1]),
        ("PRICE>5 OR Stock>=3", [1, 2]),
        ("not (price > 5)", [1, 3]),
        ("price != 9", [1, 3]),
        ("price is null", [4]),
        ("stock - 1 < 0", [2, 3]),
        ("(price + 1) * -2 < -abs(stock - 9)", [1, 2]),
        ("stock / price > 1", [1]),
        ("stock / 2 = 1.5 and stock % 2 = 1", [1]),
        ("price between 1 and 9 and stock not in (-1, 3)", [2]),
        ("artist = 'Blur'", [1]),
        ('artist == "Blur"', [1]),
        ("artist <> 'O''Neill'", [1, 3]),
        ("artist not in ('Blur', 311)", [2]),
        ("lower(artist) like 'b%' or artist ilike '%NEIL_'", [1, 2]),
        ("'rock' in genres", [1, 3]),
        ("'rock' not in genres", [2]),
        ("not 'rock' in genres", [2]),
        ("genres contains 'rock' and genres not contains \"pop\"", [3]),
        ("'jazz' = any(genres) or array_contains(genres, 'pop')", [1, 2]),
        ("explicit", [1]),
        ("explicit = 1", [1]),
        ("explicit != 'Yes' and explicit == 0", [2, 3]),
        ("not explicit and price > 1", [2]),
        ("price > 1 and explicit = false", [2]),
        ('"Release Year" < 2000', [1, 3]),
        ("release year < 2000 and `release_year` > 1994", [3]),
        ("item in (2, '4')", [2, 4]),
        ("item != 1", [2, 3, 4]),
        ("1 = 1", [1, 2, 3, 4]),
        ("price / (1 + 1) < 2", [1, 3]),
        ("1 / (price - stock) < .5", [1, 2]),
        ("explicit is not true and artist not like 'O%'", [3]),
        ("item in (" + '"9", ' * 200 + '"2")', [2]),
        ("(" * 25 + "explicit" + ")" * 25, [1]),
        ("price / (" * 23 + "price" + ")" * 23 + " = 1", [1, 2]),
    ],
)
def test_natural_forms(where, items):
    assert (np.flatnonzero(passing(SHOP, where)) + 1).tolist() == items


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("explicit > 0", "test a flag"),
        ("prise < 5", "no attribute 'prise'"),
        ("\"artsit\" = 'Blur'", "no attribute 'artsit'"),
        ("artist = Blur", "single quotes"),
        ("artist = 'Blur", "never closed"),
        ("artist > 5", "mixes text and numbers"),
        ("genres = 'rock'", "'jazz' in genres"),
        ("price = null", "is null"),
        ("", "not a condition"),
        ("price", "not a condition"),
        ("item in genres", "'jazz' in genres"),
        ("genres.x is null", "no attribute 'x'"),
        ("price.stock > 1", "not a condition"),
        ("price in (stock)", "not a condition"),
        ("\"repeat\"(artist, 9) = ''", "not a condition"),
        ("price <", "not a condition"),
        ("1 < price < 5", "not a condition"),
        ("price < 5 stock", "not a condition"),
        ("price < 5 -- or true", "not a condition"),
        ("price < 5; drop table items", "';' is not allowed"),
        ("price in (select 1)", "no attribute 'select'"),
        ("item in (read_csv('stock.csv'))", "no function 'read_csv'"),
        ("repeat(artist, 999999999) = ''", "no function 'repeat'"),
        ("\"^.*$\" = 'x'", "no attribute"),
        ("artist + artist = 'x'", "mixes text and numbers"),
        ("artist like artist", "not a condition"),
        ("price" + " between 1 and 2" * 40, "not a condition"),
    ],
)
def test_a_mistake_names_its_cause_and_the_attributes(where, cause):
    with pytest.raises(InputError, match=r"price \(number\), stock") as refusal:
        passing(SHOP, where)
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "where",
    [
        "price > 1" + " " * 2_000,
        " or ".join(["explicit"] * 51),
        "(" * 900 + "true" + ")" * 900,
        "(" * 49 + "true" + ")" * 49,
        f"item like '{'_' * 101}'",
    ],
)
def test_limits(where):
    with pytest.raises(LimitError):
        passing(SHOP, where)


@pytest.mark.parametrize("name", "group key format end case if any select order_by date n".split())
def test_an_attribute_may_have_the_name_of_an_sql_keyword(name):
    catalog = catalog_of(**{name: ("number", [1, 2])})
    assert passing(catalog, f"{name.replace('_', ' ')} - 1 > 0").tolist() == [False, True]


def test_names_that_differ_only_in_case_must_be_exact():
    catalog = catalog_of(size=("number", [1, 2]), Size=("number", [2, 1]))
    assert passing(catalog, "Size = 1").tolist() == [False, True]
    with pytest.raises(InputError, match="'size' or 'Size'"):
        passing(catalog, "SIZE = 1")


@given(st.text("ab'\"\\`;-/*%_ \n\0é", max_size=8))
@example("\\")
@example("' or true --")
def test_text_stays_text(text):
    catalog = catalog_of(title=("text", [text, text + "x"]))
    literal = "'" + text.replace("'", "''") + "'"
    assert passing(catalog, f"title = {literal}").tolist() == [True, False]


SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def combined(left, sign, right):
    """Two terms as one. A term is its text, and its value for each item of the shop."""
    values = [
        None if None in (a, b) or (sign, b) == ("/", 0) else SIGNS[sign](a, b)
        for a, b in zip(left[1], right[1], strict=True)
    ]
    return f"({left[0]} {sign} {right[0]})", values


TERMS = st.recursive(
    st.sampled_from(
        [("price", [2.5, 9, 0, None]), ("stock", [3, 0, 0, None])]
        + [(str(number), [number] * 4) for number in (0, -2, 1.5)]
    ),
    lambda inner: st.builds(combined, inner, st.sampled_from(list(SIGNS)), inner),
    max_leaves=6,
)


@settings(max_examples=200)
@given(TERMS)
def test_arithmetic_is_pythons_and_a_division_by_zero_is_missing(term):
    text, values = term
    expected = [value is not None and value > 0.123 for value in values]
    assert passing(SHOP, f"{text} > 0.123").tolist() == expected


@pytest.mark.parametrize("huge", ["1e999", "9223372036854775807", "1.5e40"])
def test_a_huge_number_compares(huge):
    assert passing(SHOP, f"price < {huge}").tolist() == [True, True, True, False]


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("where", ["price = 0.99", "price <= 0.99", "price in (0.99, 7)"])
def test_a_price_equals_itself_as_typed(dtype, where):
    catalog = catalog_of(price=("number", pl.Series([0.99, 1.29], dtype=dtype)))
    assert passing(catalog, where).tolist() == [True, False]
