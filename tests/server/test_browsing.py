"""What the page looks up."""

import polars as pl
import pytest

import offbeat
from offbeat.server import browsing, messages

#: The most popular first.
TITLES = [
    "Fargo (1996)",
    "Good Will Hunting (1997)",
    "All Dogs Go to Heaven (1989)",
    "Go (1999)",
    "Amélie's Straße",
    "Return of the Fly (1996)",
    "Fly, The (1986)",
    "?",
]
USERS = ["Nevada", "adam", "ADA", "Zoë", *map(str, range(300))]


@pytest.fixture(scope="module")
def films():
    log = [(user, at) for at in range(len(TITLES)) for user in USERS[: len(USERS) - at]]
    items = {"item": [*range(len(TITLES))], "title": TITLES}
    log = pl.DataFrame(log, ["user", "item"], orient="row")
    return offbeat.Recommender(offbeat.Popular(), None).fit(log, items)


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("go ", [3, 2, 1, 0]),
        ("AMELIES strasse", [4]),
        ("amélie", [4]),
        ("fly", [6, 5]),
        ("the fly", [6, 5]),
        ("?", [7]),
        ("6", [6, 0, 5]),
    ],
)
def test_an_exact_title_comes_first_however_it_is_typed(films, search, found):
    items = browsing.find_items(browsing.searchable(films), messages.Search(search))
    assert [int(each.item) for each in items] == found


def test_users_match_anywhere_and_anyone_may_be_drawn(films):
    def users(*search, **options):
        return browsing.find_users(films, messages.UserSearch(*search, **options))

    assert users("ada ") == ["ADA", "adam", "Nevada"]
    assert users("zoe") == ["Zoë"]
    assert len({user for _ in range(20) for user in users(n=100, random=True)}) > 250
