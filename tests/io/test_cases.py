"""Small exports that are easy to misread, each with its right result."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import offbeat
from offbeat.cli import main
from offbeat.data.interactions import MINUTE
from offbeat.errors import InputError

CASES = Path(__file__).parent / "cases"
LOGS = {"items-file-id": "transactions.csv", "wide-pivot": "matrix.csv"}


def path(case):
    return CASES / case / LOGS[case] if case in LOGS else min((CASES / case).iterdir())


def read(case, **options):
    return offbeat.read(path(case), **options)


def matrix(case):
    return np.loadtxt(path(case), delimiter=",")


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code


def listed(events, user):
    lists = offbeat.Recommender(accuracy_budget=None).fit(events).recommend(user)
    return lists.to_polars().select("item", "source").rows()


@pytest.mark.parametrize(
    ("case", "events", "users", "items"),
    [
        ("amazon-item-first", 3, "AUSERA|AUSERB", "0000000011|B0ZZZZZZ21"),
        ("apple-music", 4, "me", "Fen - Intro|Fen - Low Tide|Orrery - Intro"),
        ("baskets-list-cell", 7, "", "5|6|7|8"),
        ("baskets-padded", 14, "", "beans|cream|jam|rice|salsa|scones|tea"),
        ("ga4-nested-items", 8, "01.7|11.7|21.7|31.7", "A|B0|B1"),
        ("guest-zero", 202, "1|2", "|".join(sorted(f"S{at}" for at in range(40)))),
        ("imdb-your-rating", 4, "me", "tt9900001|tt9900002|tt9900003|tt9900004"),
        ("lastfm-six-columns", 4, "me", "Fen - Intro|Fen - Low Tide|Fen - Reeds|Orrery - Brass"),
        ("listenbrainz", 5, "me", "Fen - Intro|Fen - Low Tide|Orrery - Brass|Orrery - Intro"),
        ("shopify-blank-sku", 5, "c1|c2|c3", "Custom Engraving|S-FILTER|S-KETTLE|S-MUG"),
        ("shopify-refund-first-line", 4, "c1|c4", "S-FILTER|S-KETTLE|S-MUG"),
        ("spotify-duplicate-offline", 4, "me", "Fen - A|Fen - B|Fen - C|Fen - D"),
        ("status-words", 1, "4", "D"),
        ("wide-pivot", 12, "1|2|3|4", "101|102|103|104"),
        ("woocommerce-db-refunds", 2, "1|4", "5"),
    ],
)
def test_the_events_users_and_items(case, events, users, items):
    log = read(case)
    assert len(log) == events
    assert "|".join(log.users.values).replace("@example.invalid", "") == users
    assert "|".join(log.items.values) == items


@pytest.mark.parametrize(
    ("case", "user", "first"),
    [
        ("bookcrossing-zero", 10, "0900000022"),
        ("dislike-events", 99, "stove"),
        ("ga4-pseudo-id", "m7", "B"),
        ("personalize-event-value", "u9", "good"),
        ("rees46-remove-from-cart", 909, "12"),
        ("shopify-receipt-number", "c1@example.invalid", "S-FILTER"),
        ("stray-rating", 99, "stove"),
        ("weight-column-negative", 9, "good"),
    ],
)
def test_the_first_item_and_no_other_comes_from_the_model(case, user, first):
    assert [item for item, source in listed(read(case), user) if source == "model"] == [first]


@pytest.mark.parametrize(
    ("case", "note"),
    [
        ("apple-music", "Left out 1 play"),
        ("bookcrossing-zero", "Took 0 in Book-Rating for no rating"),
        ("shopify-blank-sku", "fees: Tip"),
        ("shopify-refund-first-line", "Left out 5 lines of cancelled orders"),
        ("spotify-duplicate-offline", "Left out 1 play as copies"),
    ],
)
def test_what_is_left_out_is_counted(case, note):
    assert note in " ".join(read(case).notes)


@pytest.mark.parametrize(
    ("case", "time"),
    [
        ("apple-music", "2021-06-01 10:00:00"),
        ("ga4-nested-items", "2023-11-14 22:21:20"),
        ("imdb-your-rating", "2023-01-01 00:00:00"),
        ("lastfm-six-columns", "2018-01-31 04:58:59"),
        ("spotify-duplicate-offline", "2023-05-01 08:00:00"),
        ("two-digit-years", "2024-01-31 00:00:00"),
        ("woocommerce-db-refunds", "2024-03-13 10:00:00"),
    ],
)
def test_the_first_time(case, time):
    assert str(read(case).to_polars()["time"][0]) == f"{time}+00:00"


@pytest.mark.parametrize(
    ("case", "count"),
    [("baskets-list-cell", 3), ("baskets-padded", 5), ("shopify-receipt-number", 10)],
)
def test_baskets(case, count):
    assert read(case).to_polars()["session"].n_unique() == count


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("apple-music", {"user_col": "none", "item_col": "Content Name"}),
        ("ga4-nested-items", {"item_col": "items"}),
        ("ga4-nested-items", {"item_col": "items.item_id"}),
        ("imdb-your-rating", {"user_col": "none"}),
        ("listenbrainz", {"item_col": "track_metadata.track_name"}),
        ("shopify-refund-first-line", {"session_col": "Name"}),
        ("woocommerce-db-refunds", {"quantity_col": "product_qty"}),
    ],
)
def test_an_option_that_says_the_same_changes_nothing(case, options):
    assert read(case, **options).to_polars().equals(read(case).to_polars())


def test_ratings():
    assert read("imdb-your-rating").rating.tolist() == [9, 2, 7, 1]
    books = read("bookcrossing-zero").rating
    assert (np.isnan(books).sum(), np.nanmin(books)) == (11, 3)


def test_offline_plays_are_timed_by_their_own_stamp():
    assert np.diff(read("spotify-duplicate-offline").time[:3]).tolist() == [60 * MINUTE] * 2


def test_visitors_who_never_sign_in_are_users():
    assert len(read("ga4-pseudo-id").users) == 10


def test_guests_count_towards_popularity():
    assert [item for item, _ in listed(read("guests-popularity"), "m7")] == ["X", "Y", "B"]


def test_fees():
    assert sorted(read("fee-words").left_out) == ["S10", "S11", "S14", "S4", "S8", "S9"]


def test_no_address_reaches_the_model(tmp_path):
    model = tmp_path / "m.offbeat"
    assert run("fit", path("address-as-attribute"), "--model", "popular", "-o", model) == 0
    assert list(offbeat.load(model).catalog.kinds) == ["title"]
    assert b"example.com" not in model.read_bytes()


def test_another_alphabet_is_asked_about():
    with pytest.raises(InputError, match="--encoding"):
        read("cyrillic")


def test_a_log_without_users_names_history(tmp_path, capsys):
    model = tmp_path / "m.offbeat"
    assert run("fit", path("instacart-no-users"), "--model", "popular", "-o", model) == 0
    capsys.readouterr()
    assert run("recommend", model) == 2
    assert "no users; ask for a basket's list with --history" in capsys.readouterr().err
    assert run("recommend", model, "--history", 10, "-n", 1) == 0
    assert "\n11," in capsys.readouterr().out


def test_the_items_files_id_is_the_one_that_no_items_share():
    items = offbeat.read_items(CASES / "items-file-id/articles.csv")
    assert items.ids.values == read("items-file-id").items.values


def test_recboles_lists_are_terms():
    model = offbeat.Recommender(offbeat.Popular(), None).fit(CASES / "recbole-token-seq")
    assert model.catalog.kinds["class:token_seq"] == "terms"
    comedies = model.recommend(history=[], where="'Comedy' in \"class:token_seq\"")
    assert sorted(comedies.items) == ["1", "2", "4", "5"]


def test_a_dense_matrix():
    events = offbeat.read(matrix("matrix-dense"))
    assert (len(events), len(events.users), len(events.items)) == (19, 9, 5)


def test_one_hot_columns():
    events = offbeat.read(CASES / "wide-pivot/onehot.csv")
    assert events.to_polars().rows()[:3] == [("0", "Apple"), ("0", "Corn"), ("1", "Bread")]


@pytest.mark.parametrize(
    ("case", "first", "ratings"),
    [("matrix-plus-minus-one", 2, {-1, 1}), ("matrix-weights-as-ratings", 1, None)],
)
def test_a_sparse_matrixs_values(case, first, ratings):
    events = offbeat.read(scipy.sparse.coo_matrix(matrix(case)))
    assert (events.rating is None) if ratings is None else set(events.rating) == ratings
    assert listed(events, 8)[0] == (first, "model")
