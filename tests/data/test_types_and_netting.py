import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offbeat
from offbeat import Interactions
from offbeat.data.event_types import INTEREST, TARGET, EventTypes
from offbeat.data.event_words import usual_meaning
from offbeat.data.netting import netted
from offbeat.errors import InputError, SettingsError

WORDS = {
    "target": "purchase|Order Completed|transaction|orders|buy|purchase-complete|PLAY|LIKE|"
    "COMMENT CREATED|BOOKMARK|rating|checkout_completed|thumbs_up|Watch",
    "interest": "view|view_item|Product Viewed|ViewContent|detail-page-view|pv|clicks|select_item|"
    "addtocart|AddToCart|add to cart|Product Added|product_added_to_cart|carts|add_to_wishlist|fav|"
    "begin_checkout|checkout|productview|FOLLOW",
    "dislike": "dislike|thumbs down|Hide|not_interested",
    "skip": "skip|Track Skipped",
    "undo": "refund|Order Refunded|return|remove_from_cart|removefromcart|Product Removed|unlike|"
    "product_removed_from_cart|unfollow|cart_remove|order_cancelled|remove_from_wishlist",
    "ignore": "impression|search|page_view|PageView|view_item_list|view_cart|Product List Viewed",
    None: "frobnicate|1|(blank)|purchase_failed|item|no purchase|unknown|unboxing",
}


@pytest.mark.parametrize("meaning", WORDS)
def test_usual_words(meaning):
    words = WORDS[meaning].split("|")
    assert {word: usual_meaning(word) for word in words} == dict.fromkeys(words, meaning)


def test_an_unknown_word_needs_a_meaning():
    with pytest.raises(InputError, match=r"'wish'.*--meaning"):
        EventTypes.of({"buy": 1, "wish": 2})
    with pytest.raises(SettingsError, match="one of target"):
        EventTypes.of({"wish": 2}, {"wish": "nice"})
    types = EventTypes.of({"buy": 1, "Wish": 2, "wish": 1}, {"WISH": "Interest"})
    assert types.names[: types.logged] == ("Wish", "buy")
    assert types.roles[:2].tolist() == [INTEREST, TARGET]


def test_interest_is_the_target_of_a_log_without_one():
    types = EventTypes.of({"view": 5, "cart": 1}, {"bought it": "target"})
    assert types.roles[:2].tolist() == [TARGET, TARGET]
    assert not types.has_interests


def standing(rows, meanings=None):
    frame = pl.DataFrame(rows, {"type": str, "quantity": float}, orient="row")
    frame = frame.with_columns(user=1, item=1).with_row_index("time")
    types = EventTypes.of(dict(frame["type"].value_counts().rows()), meanings or {})
    left = netted(Interactions.from_frame(frame, types), []).to_polars()
    return left.select("type", "quantity").rows()


@pytest.mark.parametrize(
    ("events", "left"),
    [
        ("cart purchase remove_from_cart", "purchase"),
        ("view purchase remove_from_cart", "view purchase"),
        ("view cart purchase refund", "view cart"),
        ("refund purchase", "purchase"),
        ("play like play unlike", "play play"),
        ("like purchase return", "like"),
        ("like refund", "like"),
        ("dislike undislike view search", "view"),
        ("kauf wish refund", "wish"),
        ("kauf wish unwish", "kauf"),
        ("wish kauf view storno", "wish view"),
    ],
)
def test_an_undo_cancels_its_own_kind(events, left):
    meanings = {"kauf": "target", "wish": "interest", "unwish": "undo", "storno": "undo"}
    found = standing([(word, None) for word in events.split()], meanings)
    assert [word for word, _ in found] == left.split()


def test_quantities_are_netted():
    assert standing([("buy", 3), ("refund", 1), ("view", 0)]) == [("buy", 2), ("view", 1)]
    assert standing([("buy", 2), ("buy", 3), ("refund", None)]) == [("buy", 2)]
    assert standing([("buy", 2), ("buy", 3), ("buy", -4), ("buy", 0)]) == [("buy", 1)]


def test_a_view_of_no_units_stands_where_views_are_the_target():
    assert standing([("view", 0), ("cart", 2)]) == [("view", 1), ("cart", 2)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(-3, 3)), min_size=1))
def test_netting_against_a_stack_of_single_units(lines):
    stacks = {}
    for time, (user, item, quantity) in enumerate(lines):
        stack = stacks.setdefault((user, item), [])
        stack += [time] * quantity
        del stack[max(len(stack) + min(quantity, 0), 0) :]
    expected = np.bincount([time for stack in stacks.values() for time in stack] + [len(lines)])

    frame = pl.DataFrame(lines, ["user", "item", "quantity"], orient="row").with_row_index("time")
    left = netted(Interactions.from_frame(frame.sample(fraction=1, shuffle=True, seed=0)), [])
    assert dict(zip(left.time.tolist(), left.quantity.tolist(), strict=True)) == {
        time: units for time, units in enumerate(expected[:-1]) if units
    }


def test_a_user_and_an_item_with_nothing_left_are_dropped():
    log = {"user": [1, 2, 2], "item": [*"abb"], "event": ["buy", "buy", "refund"]}
    assert offbeat.read(log).to_polars().height == len(offbeat.read(log).users) == 1
    assert offbeat.read(log | {"user": [1] * 3}).items.values == ["a"]
