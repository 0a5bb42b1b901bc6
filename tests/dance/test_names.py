import numpy as np
import polars as pl
import pytest

from offbeat import Dance, Popular, Recommender, Weighting
from offbeat.dance.description import Describer
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids


def namer(kinds, **columns):
    table = pl.DataFrame(columns)
    catalog = Catalog(
        Ids(pl.Series(range(table.height))), table, kinds, "title" * ("title" in kinds)
    )
    describer = Describer(catalog, tuple(name for name in kinds if name != "title"))
    return lambda *runs: describer.describe(
        np.cumsum([0, *map(len, runs)]), np.int32([item for run in runs for item in run])
    )


ARTISTS = [name for name in ("Abba", "Blur", "Cher", "Dido", "Enya", "Fela") for _ in range(10)]


@pytest.mark.parametrize(
    ("items", "name"),
    [
        ([0], "Abba"),
        ([0, 1, 2, 3, 4, 10], "Abba"),
        ([10, 0, 1, 11, 2], "Abba and Blur"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 10, 20, 30, 40], "Abba and more"),
        ([0, 10, 20, 30, 40, 50], "mixed"),
        ([-1, 60], "mixed"),
        ([], "mixed"),
    ],
)
def test_a_context_is_named_by_its_leading_artists(items, name):
    names = namer({"artist": "category"}, artist=ARTISTS)([20, 21], items, [30])
    assert names == ["Cher", name, "Dido"]


def test_a_code_is_named_with_its_attribute():
    names = namer({"size": "category"}, size=["42", "XL", "petite", "B7"])
    assert names([0], [1], [2], [3]) == ["size 42", "size XL", "petite", "size B7"]


def test_numbers_are_named_in_plain_words_and_only_where_they_set_a_context_apart():
    order = np.arange(60)
    names = namer(
        {"tempo": "number", "artist": "category", "instrumentalness": "number", "live": "boolean"},
        tempo=60 + 2 * order,
        artist=ARTISTS,
        instrumentalness=(order % 10 == 9) * 0.9,
        live=order % 10 == 8,
    )
    runs = (
        range(6),
        range(20, 26),
        range(50, 56),
        [0, 1],
        [0] * 9,
        range(9, 60, 10),
        range(8, 60, 10),
    )
    expected = ["Abba, slow", "Cher", "Fela, fast", "Abba", "Abba", "instrumental", "live"]
    assert names(*runs) == expected


def test_a_year_is_named_by_its_decade():
    assert namer({"year": "number"}, year=range(1950, 2020))(range(40, 47)) == ["1990s"]


def test_a_shop_with_only_prices_is_named_by_title_words():
    things = [f"{colour} HOT WATER BOTTLE" for colour in ("RED", "BLUE", "GREY")]
    things += ["SET OF 6 CHRISTMAS CARDS", "CHRISTMAS STAR", "THE CHRISTMAS TIN"]
    titles = things + [f"SET OF {count} MUGS" for count in range(94)]
    names = namer({"title": "text", "price": "number"}, title=titles, price=[3.0] * 100)
    assert names([0, 1, 2], [3, 4, 5], range(6), [4, 4, 0]) == [
        "hot water bottle",
        "christmas",
        "hot water bottle and christmas",
        "like CHRISTMAS STAR",
    ]


def test_a_name_does_not_repeat_itself():
    albums = ["ABBA"] * 10 + ["Blurred"] * 10 + [None] * 40
    names = namer({"artist": "category", "album": "category"}, artist=ARTISTS, album=albums)
    assert names([0, 1], [10, 11]) == ["Abba", "Blur, Blurred"]


def test_ids_name_a_context_only_where_no_words_could():
    makers = [str(item // 10) for item in range(60)]
    both = namer({"maker_id": "category", "artist": "category"}, maker_id=makers, artist=ARTISTS)
    assert both([0, 1, 2]) == ["Abba"]
    assert namer({"maker_id": "category"}, maker_id=makers)([0, 1, 2]) == ["maker_id 0"]


def test_a_broad_department_gives_way_to_what_leads_within_it():
    names = namer(
        {"department": "category", "aisle": "category"},
        department=["grocery"] * 45 + ["garden"] * 55,
        aisle=[f"aisle {item // 5}" for item in range(100)],
    )
    assert names([0, 1, 2, 3, 10, 20, 30], range(0, 45, 5)) == ["aisle 0 and more", "grocery"]


def test_titles_name_a_log_that_has_new_items():
    titles = ["RED TEA POT", "BLUE TEA POT", *(f"MUG {count}" for count in range(60))]
    shop = pl.DataFrame({"item": range(62), "title": titles, "price": np.arange(62) % 7 + 0.5})
    dance = Dance(threshold=1).fit({"user": [1] * 62, "item": range(62)}, shop)
    new = pl.DataFrame({"item": [99], "name": ["GREY TEA POT"], "price": [2.5]})
    found = dance.contexts({"user": [1, 1, 1, 2], "item": [0, 1, 99, 99]}, new)
    assert found["description"].to_list() == ["tea pot", "like GREY TEA POT"]


def test_skips_do_not_name_a_recommenders_current_context():
    items = pl.DataFrame({"item": range(60), "artist": ARTISTS})
    log = pl.DataFrame({"user": 1, "item": range(60), "event": ["play"] * 59 + ["skip"]})
    model = Recommender(Popular(), None, weighting=Weighting(change_decay=0.3)).fit(log, items)
    history = pl.DataFrame({"item": [0, 10], "event": ["play", "skip"]})
    assert model.contexts(history=history).description == "Abba"
    reason = model.recommend(history=history, explain=True).to_polars()["reason"][0]
    assert reason.endswith("(current context: Abba)")
    assert model.contexts(history=history.tail(1)).description == "Blur"


def test_one_of_two_values_must_hold_for_nearly_all():
    names = namer({"brand": "category"}, brand=["own"] * 10 + ["national"] * 90)
    assert names([0, 1, 2, 3, 50], [0, 1, 2, 3, 50, 51, 52, 53]) == ["own", "mixed"]


def test_a_track_that_is_hardly_instrumental_is_not_called_so():
    chances = [*np.linspace(0, 0.01, 59), 0.9]
    names = namer({"instrumentalness": "number"}, instrumentalness=chances)
    assert names(range(50, 58)) == ["like 50"]
