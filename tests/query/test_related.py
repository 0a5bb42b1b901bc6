"""`together`, `similar` and `audience`, on a shop whose baskets are planted."""

import numpy as np
import polars as pl
import pytest
from small_logs import dense

import offbeat
from offbeat import Recommender, Rules
from offbeat.errors import InputError, SettingsError

MEALS = [("pasta", "mince", "sauce"), ("nappies", "wipes", "formula"), ("tea", "jam", "scones")]
BRANDS = "ABC"


def orders(customers=400):
    """An order is for one of a customer's two meals. They keep to one brand, but not always."""
    random, rows = np.random.default_rng(0), []
    for order in range(6 * customers):
        user = order % customers
        meal = MEALS[(user + random.integers(2)) % 3]
        brands = np.where(random.random(3) < 0.7, user // 3 % 3, random.integers(3, size=3))
        basket = [f"{kind}-{BRANDS[brand]}" for kind, brand in zip(meal, brands, strict=True)]
        basket += ["milk"] * (random.random() < 0.6) + [f"odd-{random.integers(40)}"]
        rows += [(user, item, order, 1_700_000_000 + 7200 * order) for item in basket]
    return pl.DataFrame(rows, ["user", "item", "basket", "time"], orient="row")


def kinds(items):
    return {item.split("-")[0] for item in items}


@pytest.fixture(scope="module")
def shop():
    return Recommender(repeats=True).fit(orders())


@pytest.fixture(scope="module")
def described(shop):
    names = shop.items.values
    return shop.with_items({"item": names, "category": [name.split("-")[0] for name in names]})


@pytest.mark.parametrize("left_out", [[], ["basket"], ["user"]])
@pytest.mark.parametrize("customers", [15, 400])
def test_together_gives_the_rest_of_the_meal_and_staples_last(left_out, customers):
    found = Recommender().fit(orders(customers).drop(left_out)).together(["pasta-A"], 7)
    assert kinds(found.items[:4]) == {"mince", "sauce"}
    assert found.scores == sorted(found.scores, reverse=True)
    if customers > 15:
        assert found.items[-1] == "milk"
        assert found.scores[-1] == pytest.approx(1, abs=0.1)


def test_companions_are_the_shares_beyond_chance(shop):
    events = offbeat.read(orders())
    baskets = np.zeros((events.session.max() + 1, len(events.items)))
    baskets[events.session, events.item] = 1
    weights = np.rint(256 / np.sqrt(baskets.sum(axis=1).clip(4)))
    both, usual = baskets.T * weights @ baskets, weights @ baskets / weights.sum()
    own = both.diagonal()[:, None]
    excess = (both - own * usual) / (own + 24 * own.sum() / baskets.sum())
    np.fill_diagonal(excess, 0)
    assert dense(shop.fitted.baskets.companions) == pytest.approx(excess.clip(0), abs=1e-5)


def test_similar_gives_other_brands_and_not_companions(described):
    assert set(described.similar("pasta-A", 2).items) == {"pasta-B", "pasta-C"}
    assert "pasta" not in kinds(described.together("pasta-A", 6))


def test_a_staple_is_no_alternative_to_a_rarer_item(shop):
    def likeness(first, second):
        found = shop.similar(first, allow=[second])
        return found.scores[0]

    assert likeness("odd-1", "milk") < 0.9 * likeness("milk", "odd-1")


def test_of_two_companions_the_one_that_sells_now_is_chosen():
    log = orders(100)
    late = pl.col("basket") >= 350
    scones = pl.when(late).then(pl.lit("cake-new")).otherwise(pl.lit("cake-old"))
    log = log.with_columns(
        item=pl.when(pl.col("item").str.starts_with("scones")).then(scones).otherwise("item"),
        time=1_700_000_000 + 86_400 * pl.col("basket"),
    )
    found = Recommender().fit(log).together("tea-A", 1, allow=["cake-new", "cake-old"])
    assert found.items == ["cake-new"]


def test_a_dislike_makes_no_companion_and_no_audience():
    log = orders(60).with_columns(event=pl.lit("purchase"))
    disliked = log.filter(item="tea-A").with_columns(item=pl.lit("gin"), event=pl.lit("dislike"))
    liked = log.filter(item="pasta-A", user=0).with_columns(item=pl.lit("gin"))
    disliked = disliked.filter(pl.col("user") != 0)
    shop = Recommender(repeats=True).fit(pl.concat([log, disliked, liked]))
    companions, _ = shop.fitted.baskets.companions.row(shop.items.code("tea-A"))
    assert shop.items.code("gin") not in companions
    assert set(shop.audience("gin")["user"]) == set(range(60)) - set(disliked["user"])


def test_similar_needs_no_attributes():
    """People switch brands, and two brands of one thing never share a basket."""
    random, rows = np.random.default_rng(0), []
    for order in range(3000):
        user = order % 500
        meal = random.choice([user % 12, random.integers(12)], p=[0.8, 0.2])
        rows += [(user, f"{meal}.{part}-{random.integers(2)}", order) for part in range(3)]
    shop = Recommender().fit(pl.DataFrame(rows, ["user", "item", "basket"], orient="row"))
    for meal in range(12):
        assert shop.similar(f"{meal}.0-0", 1).items == [f"{meal}.0-1"]
        assert f"{meal}.0-1" not in shop.together(f"{meal}.0-0", 4).items


def test_the_basket_never_returns_and_leads_a_known_customers_list(shop):
    basket = ["pasta-A", "mince-A"]
    for user in 0, 3, 6:
        found = shop.together(basket, 3, user=user, repeats=True, allow=shop.items.values)
        assert not set(basket) & set(found.items)
        assert f"sauce-{BRANDS[user // 3]}" in found.items
        assert kinds(shop.together("tea-A", 3, user=user).items[:2]) <= {"jam", "scones"}
    assert not set(basket) & set(shop.together(basket, 100, user=0, rules=Rules(most_repeats=50)))


def test_a_customers_taste_chooses_among_the_companions(shop):
    def own_brand(user):
        return sum(item[-1] == "C" for item in shop.together("milk", 4, user=user))

    keep_to_c, keep_to_a = (
        np.mean([own_brand(user) for user in range(first, 400, 9)]) for first in (6, 0)
    )
    assert keep_to_c > keep_to_a + 1


def test_filters_and_rules_hold(described):
    one_each = Rules(at_most={"category": 1}, promote={"category = 'tea'": 1})
    found = described.together(
        "pasta-A", 4, rules=one_each, where="item != 'milk'", deny=["mince-A"]
    )
    assert len(kinds(found.items)) == 4
    assert {"mince", "sauce", "tea"} < kinds(found.items)
    assert not {"milk", "mince-A"} & set(found.items)
    assert len(kinds(described.similar("pasta-A", 4, rules=one_each))) == 4


def test_unknown_items_and_other_mistakes(shop):
    found = shop.together(["pasta-A", "nothing"], user="nobody")
    assert (found.items, found.unknown_items) == (shop.together("pasta-A").items, ["nothing"])
    assert found.unknown_user
    assert set(shop.together(["nothing"]).sources) == {"fallback"}
    with pytest.raises(InputError, match="user is one id"):
        shop.together("milk", user=[1, 2])
    with pytest.raises(InputError, match="at least one item"):
        shop.together([])
    with pytest.raises(SettingsError, match="not adventure"):
        shop.together("milk", adventure=1)
    with pytest.raises(InputError, match="no item 'nothing'"):
        shop.audience("nothing")
    with pytest.raises(InputError, match="n must be"):
        shop.audience("milk", 0)


def test_a_log_without_users_has_no_audience():
    with pytest.raises(InputError, match="baskets but no users"):
        Recommender().fit(orders(15).drop("user")).audience("milk")


def test_an_audience_wants_the_item(shop):
    found = shop.audience("pasta-B", 50)
    assert found["rank"].to_list() == list(range(1, 51))
    assert found["score"].is_sorted(descending=True)
    assert (found["user"] % 3 != 1).all()  # those never cook pasta
    assert (found["user"] // 3 % 3 == 1).mean() > 0.9
    assert found.equals(shop.audience("pasta-B", 10**6).head(50))


def test_without_repeats_an_audience_has_no_buyer_but_buyers_of_its_companions(shop):
    buyers = set(orders().filter(item="pasta-B")["user"])
    found = shop.audience("pasta-B", 1000, repeats=False)["user"]
    assert set(found) == set(range(400)) - buyers
    assert (found.head(30) % 3 != 1).all()


def test_one_who_has_left_comes_after_one_who_is_still_here():
    log = orders(60)
    basket = pl.DataFrame({"item": ["mince-A", "sauce-A"]})
    visits = pl.DataFrame({"user": [1000, 1001], "basket": [-1, -2]})
    visits = visits.with_columns(time=pl.Series([log["time"].min(), log["time"].max()]))
    shop = Recommender().fit(pl.concat([log, visits.join(basket, how="cross")], how="diagonal"))
    scores = dict(shop.audience("pasta-A").select("user", "score").rows())
    assert scores[1001] > 2 * scores[1000]


def test_frames_carry_titles_and_attributes(default, music):
    wanted = ["title", "Artist"]
    for frame in (
        default.recommend_all(3, users=[1, 2], attributes=wanted),
        default.recommend(1, explain=True).to_polars(wanted),
        default.together("t1").to_polars(wanted),
        pl.from_pandas(default.similar("t1").to_pandas(wanted)),
    ):
        shown = frame.select("item", "title", "artist")
        assert shown.equals(
            frame.select("item").join(music.tracks, "item", maintain_order="left")[shown.columns]
        )
    assert set(default.recommend(1).to_polars(True).columns) >= set(music.tracks.columns)
    with pytest.raises(InputError, match=r"no attribute 'colour'.*artist"):
        default.recommend_all(attributes="colour")
    with pytest.raises(InputError, match="attributes must be"):
        default.recommend(1).to_polars(3)
    scored = default.with_items({"item": ["t1"], "score": [7.5]}).recommend(
        1, allow=["t1"], repeats=True
    )
    assert scored.to_polars("score").select("item_score", "score").row(0) == (7.5, scored.scores[0])


def test_what_is_only_bought_alone_goes_with_nothing():
    log = orders(60)
    fuel = log.unique("basket").with_columns(item=pl.lit("fuel"), basket=-1 - pl.col("basket"))
    found = Recommender().fit(pl.concat([log, fuel])).together("pasta-A", 8)
    assert "fuel" not in found.items


def test_a_rare_companion_has_a_place_among_likelier_staples():
    random, rows = np.random.default_rng(0), []
    for order in range(2000):
        basket = [f"staple-{each}" for each in range(8) if random.random() < 0.5]
        basket += ["nappies", *["wipes"] * (order % 50 == 0)] * (order % 10 == 0)
        rows += [(order, item) for item in basket]
    shop = Recommender().fit(pl.DataFrame(rows, ["basket", "item"], orient="row"))
    assert [item[:5] for item in shop.together("nappies", 3)] == ["wipes", "stapl", "stapl"]
