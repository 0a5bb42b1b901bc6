import sqlite3
import time
from contextlib import closing
from itertools import count

import polars as pl
import pytest
from live_servers import offbeat_server, run, wait_for

import offbeat
from offbeat.experiments.definition import read_experiment
from offbeat.experiments.log import log_file, open_log
from offbeat.experiments.results import read_results
from offbeat.live.addresses import open_store
from offbeat.server.variants import check_variants

ALONE = 'name = "measure"\n[variants.all]\n'
FOUR = """name = "four"
[variants.shop]
external = true
[variants.top]
bestsellers = true
[variants.other]
model = "other.offbeat"
[variants.cheap]
adventure = 1
where = "price < 2"
rules = {at_most = {artist = 1}}
"""


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (path := tmp_path / "experiment.toml").write_text(text)
        return path

    return write


def user_in(path, variant, prefix=""):
    experiment = read_experiment(path)
    return next(str(n) for n in count(1) if experiment.assign(f"{prefix}{n}")[0] == variant)


def figures(server, variant="all"):
    """Users, lists, clicks, targets and all targets."""
    results = server.get("/experiment").raise_for_status().json()
    (row,) = (each for each in results["variants"] if each["variant"] == variant)
    metrics = ("lists", "clicks", "targets", "all_targets")
    return [row["users"], *(row[metric]["total"] for metric in metrics)]


def test_each_kind_of_variant_gives_its_own_lists(model, library, music, serving, toml):
    other = offbeat.Recommender(offbeat.Popular(), None).fit(music.plays.tail(999), music.tracks)
    other.save(model.with_name("other.offbeat"))
    path = toml(FOUR)
    shop, top, second, cheap = (user_in(path, v) for v in ("shop", "top", "other", "cheap"))
    with serving(model, experiment=path) as server:
        assert server.listed(user=second) == other.recommend(second).items
        ranked = library.recommend(history=[], n=500, adventure=0).items
        unheard = set(library.recommend(top, n=500).items)
        assert server.listed(user=top) == [item for item in ranked if item in unheard][:10]
        assert server.ask("/recommend", user=top, explain=True, rerank="mmr")["variant"] == "top"
        asked = {"adventure": 0, "where": "stock > 30 or tempo < 90"}
        rules = offbeat.Rules(at_most={"artist": 1}, promote={"energy > 0.9": 2})
        both = f"price < 2 and ({asked['where']})"
        expected = library.recommend(cheap, adventure=1, where=both, rules=rules).items
        assert server.listed(user=cheap, rules={"promote": rules.promote}, **asked) == expected

        # A posted product reaches every variant's model.
        for user in (second, top):
            server.ask(
                "/items", items=[{"item": (first := server.listed(user=user)[0]), "stock": 999}]
            )
            assert first in server.listed(user=user, where="stock = 999")

        answer = server.ask("/recommend", user=shop)
        assert (answer["items"], answer["variant"], answer["external"]) == ([], "shop", True)
        assert figures(server, "shop") == [1, 0, 0, 0, 0]
        assert "no reported list" in server.get("/experiment").json()["warnings"][0]
        server.record(shop, "t1")
        for _ in range(2):
            server.ask("/impressions", user=shop, items=["t1", "new"], id=answer["id"])
        assert figures(server, "shop") == [1, 1, 0, 1, 1]
        refused = server.post("/impressions", json={"user": top, "items": []})
        assert (refused.status_code, "'top'" in refused.text) == (400, True)
        rows = server.get("/experiment").json()["variants"]
        assert rows[0]["long_tail_shown"] >= 0.5 > rows[1]["long_tail_shown"]
        assert [row["fallback_share"] for row in rows[:2]] == [None, 0]


def test_events_count_for_a_list_by_its_id_or_within_the_window(model, serving, toml, address):
    with serving(model, address, experiment=toml(ALONE)) as server:
        server.record("1", "t1")  # before the first list
        history, answer = server.history("1"), server.ask("/recommend", user="1")
        assert server.history("1") == history
        first, second = (entry["item"] for entry in answer["items"][:2])
        late = time.time() + 23.9 * 3600
        server.record("1", first, type="view", time=int(time.time()))
        server.record("1", first, "unlisted", type="purchase")
        server.record("1", "unlisted", type="click", list=answer["id"])
        for _ in range(2):
            server.record("1", second, id="order", time=late)
        server.record("1", second, type="dislike")
        server.record("2", first, list=answer["id"])
        assert figures(server) == [1, 1, 2, 2, 3]
        server.record("1", first, type="refund")
        assert figures(server) == [1, 1, 2, 1, 2]
        row = server.get("/experiment").json()["variants"][0]
        assert (row["items_shown"], row["items_taken"], row["unknown_item_share"]) == (10, 1, 0.5)


def test_guests_count_by_session_and_lists_for_nobody_are_left_out(model, library, serving, toml):
    with serving(model, experiment=toml(ALONE)) as server:
        first, second, *_ = server.listed(session="visit", history=["t1"])
        server.ask("/events", events=[{"session": "visit", "item": first}])
        assert server.listed(session="visit") == library.recommend(history=[first]).items
        server.record("ada", second, session="visit")  # who has signed in to pay
        for outside in ({"history": ["t1"]}, {"user": "1", "experiment": False}):
            assert not server.ask("/recommend", **outside).keys() & {"id", "variant"}
        assert figures(server) == [1, 2, 0, 2, 2]
        assert server.get("/experiment").json()["warnings"][0].endswith("no session: 1.")
        server.listed(session="next")
        server.record("ada", first, session="next")  # and is still in the outbox
        server.delete("/users/ada").raise_for_status()
        assert figures(server) == [0, 0, 0, 0, 0]
        assert server.post("/events", json={"events": [{"item": "t1"}]}).status_code == 400


def test_deleting_a_user_deletes_the_guest_of_each_session(model, serving, toml, address):
    with serving(model, address, experiment=toml(ALONE)) as server:
        server.listed(user="ada")
        for session in ("hers", "only looked", "another's"):
            server.listed(session=session)
        server.ask("/events", events=[{"session": s, "item": "t1"} for s in ("hers", "another's")])
        for session in ("hers", "only looked"):
            server.record("ada", "t2", session=session)
        server.delete("/users/ada").raise_for_status()
        with closing(open_store(address)) as store:
            assert not store.outbox(1)
            left = {user: entry.item for user, entry in store.entries()}
        assert left == {"ada": None, "guest:hers": None, "guest:another's": "t1"}
        assert figures(server)[::4] == [1, 1]


def test_a_variants_model_that_lacks_attributes_is_named_at_start(model, music, toml, caplog):
    offbeat.Recommender(offbeat.Popular(), None).fit(music.plays).save(model.with_name("bare"))
    experiment = read_experiment(toml(f'{ALONE}[variants.bare]\nmodel = "bare"'))
    with closing(open_store(str(model.with_suffix(".events")))) as store:
        check_variants(experiment, model, None, store)
    (warning,) = (text for text in caplog.messages if "lacks" in text)
    assert "variants.bare.model" in warning
    assert "price" in warning


def test_nothing_is_recorded_without_an_experiment(model, serving):
    with serving(model) as server:
        assert "id" not in server.ask("/recommend", user="1", session="s")
        server.record("1", "t1", list="from an experiment that has ended")
        server.delete("/users/1").raise_for_status()
        assert server.get("/experiment").status_code == 404
    assert not list(model.parent.glob("*impressions*"))


def test_a_deletion_reaches_an_ended_experiment_and_an_old_copy(model, serving, toml):
    file = log_file(store := str(model.with_suffix(".events")))
    with serving(model, experiment=toml(ALONE)) as server:
        for user in "123":
            server.listed(user=user)
        server.delete("/users/3").raise_for_status()
        server.listed(user="3")  # who starts anew
    copy = file.read_bytes()
    with serving(model) as server:
        server.delete("/users/1").raise_for_status()
    assert run("experiment", store, "-o", table := model.with_name("results.csv")) == 0
    assert pl.read_csv(table).select(pl.nth(0, 1)).to_dicts() == [{"variant": "all", "users": 2}]
    file.write_bytes(copy)
    with serving(model, experiment=toml(ALONE)) as server:
        assert figures(server)[:2] == [2, 2]
    assert file.stat().st_mode & 0o077 == 0


def test_a_kill_loses_no_event_even_if_the_log_was_down(model, serving, toml):
    store = str(model.with_suffix(".events"))
    order = {"events": [{"user": user, "item": "t1", "id": "order"} for user in "12"]}
    with offbeat_server(model, "--experiment", toml(ALONE)) as server:
        for user in "12":
            server.post("/recommend", json={"user": user}).raise_for_status()
        with closing(open_log(store)) as log:  # The lists are written with nothing to prompt that.
            wait_for(lambda: read_results(log, log.find(None)).variants[0].users == 2, 10)
            server.post("/events", json={"events": [{"user": "1", "item": "t2"}]})
            wait_for(lambda: read_results(log, log.find(None)).variants[0].all_targets.total, 10)
        with closing(sqlite3.connect(log_file(store))) as blocker:
            blocker.execute("begin exclusive")
            for _ in range(2):
                server.post("/events", json=order).raise_for_status()
            server.process.kill()
            server.process.wait()
    with serving(model):  # The experiment has ended meanwhile.
        pass
    with closing(open_log(store)) as log:
        assert read_results(log, log.find(None)).variants[0].all_targets.total == 3


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("adventure = 2", "variants.all.adventure"),
        ("n = 1979-05-27", "variants.all.n"),
        ('where = "colour = 1"', "variants.all.where"),
        ('rerank = "best"', "variants.all.rerank"),
        ("rules = {at_most = {colour = 1}}", "variants.all.rules"),
        ('model = "missing.offbeat"', "variants.all.model"),
        ('model = "~nobody9/shop.offbeat"', "variants.all.model"),
        (r'model = "models\new.offbeat"', "variants.all.model: it has a line break"),
        (r'[variants."a\u0000"]', r"variants.a\x00: it has a line break"),
    ],
)
def test_a_variant_that_cannot_be_served_is_refused_at_start(model, toml, capsys, line, named):
    assert run("serve", model, "--port", 0, "--experiment", toml(ALONE + line)) == 2
    assert f"experiment.toml: {named}" in capsys.readouterr().err
