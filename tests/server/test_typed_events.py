"""Typed events, from `/events` through a store and its export to the next fit."""

import polars as pl
import pytest
from live_servers import exported, fit, run

import offbeat
from offbeat.errors import InputError
from offbeat.live.export import with_exports
from offbeat.live.store import Write


@pytest.fixture
def orders(tmp_path):
    """Tents go with stoves and books with lamps. Everybody buys three of each."""
    pairs = [("tent", "stove"), ("book", "lamp")] * 10
    rows = [
        (order, order, item, 3, 1_700_000_000 + order)
        for order, pair in enumerate(pairs, 1)
        for item in pair
    ]
    columns = ["customer", "order_id", "item", "quantity", "time"]
    pl.DataFrame(rows, columns, orient="row").write_csv(path := tmp_path / "orders.csv")
    return path


def test_the_server_and_the_next_fit_agree_on_what_events_mean(orders, serving, address):
    events = {
        "1": [("tent", {"type": "refund", "quantity": 1})],
        "3": [("tent", {"type": "Refund"})],
        "5": [("tent", {"quantity": -3}), ("lamp", {"type": "view"})],
        "7": [("lamp", {"type": word}) for word in ("cart", "purchase", "remove_from_cart")],
        "9": [("lamp", {"type": "wish"}), ("book", {"type": "dislike"})],
        "13": [("tent", {"type": "purchase", "quantity": -3})],
        "11": [("lamp", {"type": "impression"}), ("ghost", {"type": "impression"})],
    }
    expected = {
        "1": {"book", "lamp"},
        "3": {"tent", "book", "lamp"},
        "5": {"tent", "book", "lamp"},
        "7": {"book"},
        "9": {"lamp"},
        "13": {"tent", "book", "lamp"},
        "11": {"book", "lamp"},
    }
    wish, file = ("--meaning", "wish=interest"), orders.with_name("live.csv")
    with serving(fit(orders, *wish), address) as server:
        assert server.get("/model").json()["event_types"]["wish"] == "interest"
        for user, own in events.items():
            for item, more in own:
                server.record(user, item, **more)
        assert {user: set(server.listed(user=user)) for user in events} == expected
        assert run("export-events", address, "-o", file) == 0
        with server.reloading():
            model = offbeat.load(fit(orders, "--events", file, *wish))
        assert {user: set(model.recommend(user).items) for user in events} == expected
        assert {user: set(server.listed(user=user)) for user in events} == expected

        with pytest.raises(InputError, match=r"'wish'.*--meaning"):
            with_exports(offbeat.read(orders), [file])
        with server.reloading():
            fit(orders)  # a model that does not know the word passes over the event
        assert set(server.listed(user="9")) == expected["9"]


def test_an_unknown_type_is_refused_with_its_whole_batch(orders, serving):
    with serving(fit(orders)) as server:
        events = [{"user": "a", "item": "tent"}, {"user": "a", "item": "tent", "type": "wish"}]
        answer = server.post("/events", json={"events": events})
        assert answer.status_code == 400
        assert answer.json()["error"].startswith("events[1].type: 'wish'")
        assert server.history("a") == []
        history = [{"item": "tent", "type": "view"}, {"item": "book", "type": "dislike"}]
        assert set(server.listed(history=history)) == {"tent", "stove", "lamp"}


def test_live_baskets_teach_a_basket_model(orders):
    writes = [
        Write(f"u{user}", item, session=basket)
        for user in range(10)
        for basket, items in {"=1": ("tea", "jam"), "2": ("nail", "saw")}.items()
        for item in items
    ]
    file = exported(orders.with_name("live.csv"), writes)
    model = offbeat.load(fit(orders, "--events", file, "--set", "contexts=sessions"))
    found = model.recommend(history=["tea"], n=2)
    assert (found.items[0], found.sources) == ("jam", ["model", "fallback"])


def test_an_event_counts_once_only_if_its_type_is_the_same(orders):
    same = {"user": "1", "item": "tent", "time": 1_700_000_001 * 10**6}
    writes = [
        Write(**same, type="purchase"),
        Write(**same, type="view"),
        Write(**same, quantity=-1),
    ]
    log = offbeat.read(orders)
    joined = with_exports(log, [exported(orders.with_name("live.parquet"), writes)])[0]
    assert joined.to_polars()["type"][len(log) :].to_list() == ["view"]
    assert joined.to_polars().filter(user="1", item="tent")["quantity"][0] == 2


def test_a_live_undo_spares_later_events_in_a_log_without_times(tmp_path):
    writes = [Write("a", "x", type="refund"), Write("a", "x", type="purchase")]
    file = exported(tmp_path / "live.parquet", writes)
    joined = with_exports(offbeat.read([("a", "y"), ("b", "x")]), [file])[0]
    assert joined.to_polars()["user", "item"].rows() == [("a", "y"), ("b", "x"), ("a", "x")]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json", ".jsonl"])
def test_an_export_without_types_still_opens(orders, suffix):
    file = exported(orders.with_name("live.parquet"), [Write("a", "x")])
    old, path = pl.read_parquet(file).drop("type", "quantity", "session"), file.with_suffix(suffix)
    getattr(old, f"write_{suffix[1:].replace('jsonl', 'ndjson')}")(path)
    joined = with_exports(offbeat.read(orders), [path])[0]
    assert (joined.to_polars().row(-1)[:2], joined.type) == (("a", "x"), None)


@pytest.mark.parametrize(
    ("history", "hidden"),
    [
        (offbeat.Event("tent", type="view"), set()),
        ([offbeat.Event("tent", type="")], {"tent"}),
        ([{"item": "tent", "action": "view"}, {"item": "book", "action": "purchase"}], {"book"}),
        ([{"item": "tent", "title": "Watch"}], {"tent"}),
        (pl.DataFrame({"sku": ["tent", "book"], "event": ["view", None]}), {"book"}),
        (pl.DataFrame({"sku": [None], "event": ["page_view"]}), set()),
        (pl.DataFrame({"user": ["a"], "item": ["tent"], "type": ["view"]}), set()),
        (pl.LazyFrame({"item": ["tent", "book"], "type": ["view", None]}), {"book"}),
    ],
)
def test_a_type_counts_in_every_form_of_history(orders, history, hidden):
    model = offbeat.Recommender(accuracy_budget=None).fit(orders)
    found = model.recommend(history=history)
    assert (set(model.items.values) - set(found.items), found.unknown_items) == (hidden, [])
