"""Event types from a log to its lists: what teaches, what hides an item, and what is a hit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import offbeat
from offbeat import Event, Interactions, Recommender
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.data.splits import leave_last_out, random_split
from offbeat.errors import InputError
from offbeat.fit.holdout import HoldOut
from offbeat.models import MODELS
from offbeat.models.training import Training
from offbeat.synthetic.shop import generate_clicks, generate_orders

PLAIN = [name for name in MODELS if name not in ("blend", "vectors")]


def log(rows):
    frame = pl.DataFrame(rows, ["user", "item", "type"], orient="row")
    return Interactions.from_frame(frame.with_row_index("time"))


def campers(against="dislike"):
    """Tents go with stoves, and are often met with junk. Books go with lamps."""
    tents = [(user, "tent", "purchase") for user in range(12)]
    tents += [(user, "junk", against) for user in range(12)]
    tents += [(user, "stove", "purchase") for user in range(6)]
    books = [(user, item, "purchase") for user in range(20, 32) for item in ("book", "lamp")]
    return log([*tents, *books, (40, "book", "view"), (99, "tent", "purchase")])


@pytest.fixture(scope="module")
def shop():
    return Recommender(accuracy_budget=None).fit(campers())


@pytest.mark.parametrize("against", ["dislike", "skip"])
@pytest.mark.parametrize("name", PLAIN)
def test_no_model_takes_a_dislike_or_a_skip_for_a_liking(name, against):
    model = Recommender(MODELS[name](), None).fit(campers(against))
    found = model.recommend(99)
    assert found.items.index("stove") < (junk := found.items.index("junk"))
    assert found.sources[junk] == "fallback" or not model.fitted.scorer.hops


@pytest.mark.parametrize(
    ("events", "shown", "shown_with_repeats"),
    [
        ("view", True, True),
        ("add_to_cart", True, True),
        ("skip", True, True),
        ("impression", True, True),
        ("purchase", False, True),
        ("purchase view", False, True),
        ("cart purchase remove_from_cart", False, True),
        ("purchase refund", True, True),
        ("purchase purchase refund", False, True),
        ("dislike", False, False),
        ("dislike view", False, False),
        ("purchase dislike", False, False),
        ("dislike purchase", False, True),
        ("dislike undislike", True, True),
    ],
)
def test_what_hides_an_item(shop, events, shown, shown_with_repeats):
    history = [Event("stove", type=word) for word in events.split()]
    for earlier in (["tent"], []):  # by the model's score, and as filler
        found = [shop.recommend(history=earlier + history, repeats=each) for each in (False, True)]
        assert ["stove" in each.items for each in found] == [shown, shown_with_repeats]


@pytest.mark.parametrize(
    ("word", "teaches"),
    [("purchase", 1), (None, 1), ("view", 0.5), ("skip", 0), ("dislike", 0), ("search", 0)],
)
def test_what_teaches(shop, word, teaches):
    def score(*history):
        found = shop.recommend(history=history)
        return found.scores[found.items.index("stove")]

    assert score(Event("tent", type=word)) == pytest.approx(teaches * score("tent"))


def test_a_return_cancels_a_purchase_of_the_log():
    lines = campers().to_polars().with_columns(quantity=3)
    model = Recommender(accuracy_budget=None).fit(Interactions.from_frame(lines))
    for quantity, stands in (1, True), (3, False), (None, False):
        items = model.recommend(99, [Event("tent", type="refund", quantity=quantity)]).items
        assert ("tent" not in items) == stands
    assert "tent" in model.recommend(99, [Event("tent", quantity=-3)]).items


def test_a_history_keeps_its_types_when_nothing_is_added(shop):
    assert shop.recommend(40, ["unheard of"]).items == shop.recommend(40).items
    assert "book" in shop.recommend(40).items


def test_a_history_s_unknown_type_is_refused(shop):
    with pytest.raises(InputError, match=r"'wish'.*--meaning"):
        shop.recommend(history=[Event("tent", type="wish")])
    with pytest.raises(InputError, match="quantity 'two'"):
        shop.recommend(history=[Event("tent", quantity="two")])


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"event_type": ["Order Completed", "dislike"], "user_id": 5}, ["buy", "dislike"]),
        ({"ms_played": [200_000, 900]}, [None, "skip"]),
        ({"Action": ["refund", "buy"], "date": ["13/01/2031", "12/01/2031"]}, ["refund", "buy"]),
        ({"status": ["cancelled", "paid"], "qty": 1}, ["search", None]),
    ],
)
def test_a_history_table_is_read_as_a_log_is(shop, columns, words):
    table = pd.DataFrame({"product_id": ["tent", "lamp"]} | columns)
    same = [Event(item, type=word) for item, word in zip(("tent", "lamp"), words, strict=True)]
    for user in None, 99:
        found, expected = (shop.recommend(user, history) for history in (table, same))
        assert (found.items, found.scores) == (expected.items, expected.scores)
    assert shop.recommend(99, table[:0]).items == shop.recommend(99).items


def test_a_plain_click_log_is_as_one_without_types():
    clicks = campers().to_polars().with_columns(type=pl.lit("click"))
    typed, plain = (
        Recommender(accuracy_budget=None).fit(Interactions.from_frame(each)).recommend_all()
        for each in (clicks, clicks.drop("type"))
    )
    assert typed.equals(plain)


def test_only_a_target_that_was_not_hidden_is_a_hit():
    past = [(1, "viewed", "view"), (1, "bought", "buy"), (2, "viewed", "view")]
    future = [(1, item, "buy") for item in ("viewed", "bought", "new")]
    future += [(1, "looked at", "view"), (1, "skipped", "skip"), (2, "new", "view")]
    events = log(past + future)
    test = np.arange(len(events)) >= len(past)
    holdout = HoldOut(events.take(~test), events.take(test), Scale(0, 0))
    assert events.items.decode(holdout.truth.item).to_list() == ["new", "viewed"]
    assert not holdout.cold.any()
    views_alone = log([(1, "new", "view")])
    assert not len(HoldOut(events.take(~test), views_alone, Scale(0, 0)))


def test_splits_hold_out_targets():
    events = log([(user, "a", word) for user in range(300) for word in ("view", "buy", "view")])
    assert leave_last_out(events).reshape(-1, 3).tolist() == [[False, True, True]] * 300
    view, buy, again = random_split(events, 0.5).reshape(-1, 3).T
    assert (view == again).all()
    assert 0.15 < (buy & ~view).mean() < 0.35


@pytest.fixture(scope="module")
def clicks():
    return generate_clicks(generate_orders())


@pytest.fixture(scope="module")
def blend(clicks):
    return Recommender().fit(clicks)


def chance(model, item, history):
    return model.recommend(history=history, allow=[item], adventure=0).scores[0]


def test_the_blend_learns_that_a_cart_says_more_than_a_view(blend, tmp_path):
    blend.save(tmp_path / "shop.offbeat")
    loaded, (*others, item) = offbeat.load(tmp_path / "shop.offbeat"), blend.items.values[:40:4]
    none, view, cart = (
        chance(loaded, item, [*others, *(Event(item, type=word) for word in words)])
        for words in ([], ["view"], ["view", "add to cart"])
    )
    assert none < view < cart
    assert cart == chance(blend, item, [*others, *(Event(item, type=x) for x in ("view", "cart"))])
    assert "event types" in blend.fitted.importance["signals"]


def test_an_abandoned_cart_comes_back_and_says_why(blend):
    bought, left = blend.items.values[:2]
    found = blend.recommend(history=[bought, Event(left, type="cart")], explain=True)
    assert bought not in found.items
    assert found.reasons[found.items.index(left)].text == "Viewed or saved before"


def test_the_blend_learns_which_type_to_follow():
    """Carts and views look alike, but only the carts are of a user's own group of products."""
    random, rows = np.random.default_rng(0), []
    for user in range(1500):
        own, other = random.choice(20, 2, replace=False)
        for word, group, count in ("cart", own, 3), ("view", other, 3), ("buy", own, 1):
            rows += [(user, 20 * group + at, word) for at in random.choice(20, count)]
    frame = pl.DataFrame(rows, ["user", "item", "type"], orient="row")
    model = Recommender(accuracy_budget=0).fit(Interactions.from_frame(frame))
    for carted, viewed in (3, 7), (7, 3):
        history = [Event(20 * carted + at, type="cart") for at in range(3)]
        history += [Event(20 * viewed + at, type="view") for at in range(3)]
        assert {item // 20 for item in model.recommend(history=history).items} == {carted}


@pytest.mark.parametrize("model", [offbeat.Blend(), offbeat.LearnedContext()], ids=repr)
def test_a_track_that_is_always_skipped_ranks_below_one_played_through(model):
    random, rows = np.random.default_rng(0), []
    for user in range(200):
        tracks = random.choice(60, 8, replace=False)
        rows += [(user, tracks[at], "play" if at % 2 else "skip") for at in random.choice(8, 40)]
    player = Recommender(model, None, repeats=True).fit(
        log(random.permutation(np.array(rows, object)).tolist())
    )
    assert player.fitted.model.name == model.name
    history = [Event(1, type="play")] * 5 + [Event(2, type="skip")] * 20
    found = player.recommend(history=history, n=60, explain=True)
    assert found.items[0] == 1
    assert 2 not in {cause.item for reason in found.reasons for cause in reason.because}


def test_the_blend_never_offers_what_everybody_dislikes(clicks):
    junk = clicks.unique("session").with_columns(product_code=pl.lit("junk"), action=pl.lit("hide"))
    model = Recommender(accuracy_budget=0.3).fit(
        pl.concat([clicks, junk.with_columns(description=pl.lit("JUNK"))])
    )
    found = model.recommend(history=model.items.values[:3], allow=["junk"])
    assert found.sources == ["fallback"]


@pytest.mark.parametrize("word", ["dislike", "skip"])
def test_a_log_in_which_nothing_is_liked_is_refused(word):
    with pytest.raises(InputError, match="--meaning"):
        Recommender().fit(log([(user, item, word) for user in range(5) for item in "ab"]))


def test_where_targets_are_few_the_blend_learns_from_views():
    """Purchases are all of carted items, so only views show that people keep to one brand."""
    random, rows = np.random.default_rng(0), []
    for user in range(4000):
        brand, colour = random.integers(20, size=2)
        rows += [(user, 20 * brand + at, "view") for at in random.choice(20, 5, replace=False)]
        rows += [(user, 20 * random.integers(20) + colour, word) for word in ["view"] * 2]
        if user < 900:
            rows += [(user, rows[-1][1], word) for word in ("cart", "buy")]
    frame = pl.DataFrame(rows, ["user", "item", "type"], orient="row")
    model = Recommender(accuracy_budget=0).fit(Interactions.from_frame(frame))
    for brand in range(20):
        seen = [20 * brand + at for at in range(4)]
        found = model.recommend(history=[Event(item, type="view") for item in seen], deny=seen)
        assert np.mean([item // 20 == brand for item in found]) >= 0.9


def test_a_dislike_follows_nothing_and_is_used_with_nothing():
    training = Training(campers())
    junk = training.events.items.code("junk")
    follows = training.follows(lambda counts, _: Links(*counts))
    assert len(follows.item) > 0
    assert junk not in follows.item
    vectors = offbeat.UsageContext().fit(training).vectors
    assert junk not in vectors.item
    assert not len(vectors.row(junk)[0])


def test_buy_again_brings_back_what_was_only_viewed():
    model = Recommender(offbeat.BuyAgain(), None).fit(campers())
    found = model.recommend(history=["tent", Event("stove", type="view")], n=1)
    assert (found.items, found.sources) == (["stove"], ["repeat"])


def test_one_purchase_does_not_cost_a_click_log_its_blend(clicks):
    log = pl.concat([clicks.filter(action="view"), clicks.filter(action="purchase").tail(1)])
    fitted = Recommender().fit(log).fitted
    assert (fitted.model.name, fitted.boosts is None) == ("blend", False)
    assert fitted.tuning.method == "the latest events, with any interest as a hit"
