"""`POST /items`: for the next list, for every replica, and for the next fit."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import polars as pl
import pytest
from live_servers import fit, lose, run, wait_for

import offbeat
from offbeat.live.products.assortment import Assortment
from offbeat.live.products.checking import MOST_ATTRIBUTES


def post(server, *products):
    return server.ask("/items", items=products)


def passing(server, where):
    return sorted(server.listed(history=[], where=where, n=1000))


def test_the_next_list_of_every_replica_obeys_a_stock_figure(model, serving, address):
    with serving(model, address) as first, serving(model, address) as second:
        best = first.listed(user=1, where="stock > 0")[0]
        for stock in (0, 3) * 10:
            assert second.listed(history=[])  # It has just looked at the store.
            post(first, {"item": best, "stock": stock})
            for server in (second, first):
                assert (best in server.listed(user=1, where="stock > 0")) == bool(stock)
        post(second, {"item": best, "stock": 12345})
    with serving(model, address) as server:
        assert passing(server, "stock = 12345") == [best]


def test_a_new_product_is_shown_at_once_and_events_for_it_count(
    model, serving, address, library, music
):
    if "://" not in str(address):  # The servers then learn a detector, which takes seconds.
        library._with(dance=None).save(model)
    twin = music.tracks.row(0, named=True)
    with serving(model, address) as first, serving(model, address) as second:
        first.record("early", "new")
        assert post(first, {"item": "new"})["new_items"] == ["new"]
        assert second.listed(history=[], allow=["new"]) == ["new"]
        assert post(second, twin | {"item": "new"})["new_items"] == []
        [entry] = second.ask("/recommend", history=[twin["item"]], allow=["new"])["items"]
        assert (entry["source"], entry["title"]) == ("new", twin["title"])
        answer = second.ask("/recommend", user="early")
        assert "fallback" not in {entry["source"] for entry in answer["items"]}
        assert second.history("early") == ["new"]
        assert second.ask("/shelves", user=1, history=["new"] * 3)["shelves"]
        wait_for(lambda: first.ask("/recommend", user="early") == answer, 20)
    with serving(model, address) as server:
        assert server.ask("/recommend", user="early") == answer


def test_a_text_id_joins_integer_ones_without_any_description(serving, tmp_path):
    log = {"user": [1, 1, 2], "item": [1, 2, 3]}
    offbeat.Recommender(offbeat.Popular(), None).fit(log).save(tmp_path / "bare.offbeat")
    with serving(tmp_path / "bare.offbeat") as server:
        post(server, {"item": "gift", "stock": 1})
        assert passing(server, "stock > 0") == ["gift"]


def test_lists_go_on_and_obey_stock_while_a_new_product_is_taken_in(model, serving, monkeypatch):
    begun, done, grown = threading.Event(), threading.Event(), Assortment.grown

    def grow_slowly(assortment):
        begun.set()
        assert done.wait(60)
        return grown(assortment)

    with serving(model) as server, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(Assortment, "grown", grow_slowly)
        adding = pool.submit(post, server, {"item": "new", "stock": 1234})
        assert begun.wait(60)
        post(server, {"item": "t1", "stock": 1234})
        assert (passing(server, "stock = 1234"), adding.done()) == (["t1"], False)
        done.set()
        adding.result()
        assert passing(server, "stock = 1234") == ["new", "t1"]


def test_a_model_with_numbers_for_ids_and_no_attributes_takes_products(serving, tmp_path):
    log = {"user": [1, 1, 2, 2, 3], "item": [10, 20, 10, 30, 20]}
    offbeat.Recommender(accuracy_budget=None).fit(log).save(model := tmp_path / "plain.offbeat")
    with serving(model) as server:
        post(server, {"item": 40})
        post(server, {"item": "x", "name": "Tea"}, {"item": "10", "name": "Jam"})
        events = server.ask("/contexts", user=1, history=[40, "x"])["events"]
        assert [(each["item"], each["title"]) for each in events] == [
            ("10", "Jam"),
            ("20", None),
            ("40", None),
            ("x", "Tea"),
        ]


def test_only_the_named_attributes_change_and_rules_follow_them(model, serving, music):
    track = music.tracks.row(0, named=True)
    item, artist = track["item"], track["artist"]
    with serving(model) as server:
        rules = {"promote": {"stock = 777.5": 1}}
        assert item not in server.listed(user=1, rules=rules)
        answer = post(server, {"item": item, "Stock": "777.5", "title": "Renamed", "price": None})
        assert answer == {"accepted": 1, "new_items": [], "new_attributes": []}
        assert passing(server, f"stock = 777.5 and artist = '{artist}' and price is null") == [item]
        assert item in server.listed(user=1, rules=rules, repeats=True)
        assert server.ask("/recommend", history=[], allow=[item])["items"][0]["title"] == "Renamed"
        assert server.get("/items?search=renamed").json()[0]["item"] == item


def test_a_new_attribute_keeps_its_first_kind_across_a_restart(model, serving):
    new = {"left": 1, "sale": True, "tags": ["a", "b"], "colour": "red", "image url": "5"}
    with serving(model) as server:
        answer = post(server, {"item": "t1", "nothing": None, **new})
        assert answer["new_attributes"] == list(new)
        post(server, {"item": "t1", "left": None}, {"item": "t2", "SALE": "no", "tags": "b|c"})
        kinds = server.get("/model").json()["attributes"]
    with serving(model) as server:
        assert server.get("/model").json()["attributes"] == kinds
        assert [*map(kinds.get, new)] == ["number", "boolean", "terms", "category", "text"]
        assert passing(server, "left > 0") == []
        assert passing(server, "'b' in tags") == ["t1", "t2"]
        assert passing(server, "not sale") == ["t2"]


@pytest.mark.parametrize(
    ("product", "named"),
    [
        ({"stock": 1}, "items[1]: it has no `item`"),
        ({"item": ""}, "items[1].item: "),
        ({"item": 1.5}, "items[1].item: "),
        ({"item": "t2", "stock": "plenty"}, "items[1].stock: it takes a number"),
        ({"item": "t2", "stock": "nan"}, "items[1].stock: it takes a number"),
        ({"item": "t2", "stock": 10**18}, "items[1].stock: it takes a number"),
        ({"item": "t2", "artist": ["a"]}, "items[1].artist: it takes one text"),
        ({"item": "t2", "size": {"eu": 40}}, "items[1].size: "),
        ({"item": "t2", "title": "x" * 10_001}, "items[1].title: "),
        ({"item": "t2", "^.*$": 1}, "cannot be the name"),
        ({"item": "t2", "Item": 1}, "items[1]: 'Item' cannot be"),
        ({"item": "t2"} | dict.fromkeys(map(str, range(MOST_ATTRIBUTES)), 1), "200 attributes"),
    ],
)
def test_a_bad_product_is_named_and_none_of_its_request_is_kept(server, product, named):
    response = server.post("/items", json={"items": [{"item": "t1", "stock": 4321}, product]})
    assert response.status_code == 400
    assert named in response.json()["error"]
    assert passing(server, "stock = 4321") == []


def test_vectors_have_one_length_also_after_a_model_with_another(model, serving, library):
    with serving(model) as server:
        post(server, {"item": "t1", "look": [0.5] * 32}, {"item": "new", "look": [0.25] * 32})
        assert server.get("/model").json()["attributes"]["look"] == "vector"
        wrong = server.post("/items", json={"items": [{"item": "t2", "look": [0.5] * 31}]})
        assert wrong.json()["error"] == "items[0].look: it takes 32 numbers, not 31"
        looks = pl.DataFrame({"item": ["t2", "t3"], "look": [[0.5, 0.1], [0.1, 0.5]]})
        with server.reloading():
            library.with_items(looks).save(model)
        assert server.get("/health").json()["status"] == "ok"
        assert server.listed(history=[], allow=["new"]) == ["new"]


def test_any_name_is_an_attribute_of_its_own(model, serving):
    names = ["about", "passes", "stock (units)", "größe"]
    with serving(model) as server:
        for value in (1, 2.5):
            post(server, {"item": "t1"} | dict.fromkeys(names, value))
        assert [passing(server, f'"{name}" = 2.5') for name in names] == [["t1"]] * 4
        assert server.get("/items").json()


def test_posts_outlast_a_new_model_and_the_later_of_post_and_file_wins(
    model, serving, library, tmp_path
):
    (stock := tmp_path / "stock.csv").write_text("item,stock\nt1,3\nt2,3\nt3,3\nt4,3\n")
    os.utime(stock, (2e9 * 2, 2e9 * 2))  # from a machine with a wrong clock
    with serving(model, items=stock) as server:
        post(server, {"item": "t1", "stock": 0, "price": 99}, {"item": "t9", "stock": 5})
        post(server, {"item": "new", "stock": 5})
        with server.reloading():
            library.save(model)
        assert passing(server, "stock > 0") == ["new", "t2", "t3", "t4", "t9"]
        stock.write_text("item,stock\nt1,3\nt2,0\nt3,3\nt4,3\n")
        wait_for(lambda: passing(server, "stock > 0") == ["new", "t1", "t3", "t4"], 20)
        post(server, {"item": "t3", "stock": 0})
    with serving(model, items=stock) as server:
        assert passing(server, "stock > 0") == ["new", "t1", "t4"]
        assert passing(server, "price = 99") == ["t1"]


@pytest.mark.parametrize("with_export", [False, True])
def test_the_later_of_a_post_and_the_next_fit_s_items_file_wins(log_file, serving, with_export):
    tracks, export = log_file.with_name("tracks.csv"), log_file.with_name("live.parquet")
    tracks.write_text("item,stock\nt1,3\nt2,3\nt3,3\n")
    unlisted = offbeat.read(log_file).items.values[-1]
    with serving(model := fit(log_file, "--items", tracks)) as server:
        items = "t1", unlisted, "a", "b"
        post(server, *({"item": item, "stock": 7, "sale": True} for item in items))
        tracks.write_text("item,Stock\nt1,0\nt2,3\nt3,3\na,0\n")
        os.utime(tracks, ns=(time.time_ns(),) * 2)
        post(server, {"item": "t2", "stock": 7})
        assert run("export-events", model.with_suffix(".events"), "-o", export) == 0
        with server.reloading():
            fit(log_file, "--items", tracks, *(("--events", export) if with_export else ()))
        assert passing(server, "stock = 7") == sorted(["b", "t2", unlisted])
        assert passing(server, "stock = 0 and sale") == ["a", "t1"]
    fitted = offbeat.load(model).recommend(history=[], where="stock = 7").items
    assert sorted(fitted) == (sorted(["b", "t2", unlisted]) if with_export else [])


def test_a_newer_fit_does_not_bring_back_the_older_figure_of_the_server_s_file(log_file, serving):
    stock, tracks = log_file.with_name("stock.csv"), log_file.with_name("tracks.csv")
    item = offbeat.read(log_file).items.values[0]
    stock.write_text(f"item,stock\n{item},3\n")
    with serving(fit(log_file), items=stock) as server:
        post(server, {"item": item, "stock": 0})
        tracks.write_text(f"item,Stock\n{item},0\n")
        with server.reloading():
            fit(log_file, "--items", tracks)
        assert passing(server, "stock = 0") == [item]


def test_both_spellings_of_a_uuid_are_one_product(model, serving):
    new = UUID(int=2**100)
    with serving(model) as server:
        answer = post(server, {"item": str(new), "stock": 1234}, {"item": new.hex, "price": 99})
        assert answer["new_items"] == [str(new)]
        assert passing(server, "stock = 1234 and price = 99") == [str(new)]


def test_no_post_is_lost_while_models_are_swapped(model, serving, library):
    with serving(model) as server, ThreadPoolExecutor(1) as pool:

        def swap():
            for _ in range(3):
                with server.reloading():
                    library.save(model)

        swapping, stock = pool.submit(swap), 1000
        while not swapping.done():
            post(server, {"item": "t1", "stock": (stock := stock + 1)})
            assert passing(server, f"stock = {stock}") == ["t1"]
        swapping.result()


def test_a_redis_that_is_restored_brings_back_its_own_products(
    model, serving, redis_address, tmp_path
):
    with serving(model, redis_address) as server:
        post(server, {"item": "t1", "stock": 1234})
        assert run("backup", redis_address, "-o", tmp_path / "backup") == 0
        post(server, {"item": "t2", "stock": 1234})
        lose(redis_address)
        assert server.post("/items", json={"items": [{"item": "t3"}]}).status_code == 503
        assert passing(server, "stock = 1234") == ["t1", "t2"]
        assert run("restore", tmp_path / "backup", redis_address) == 0
        wait_for(lambda: passing(server, "stock = 1234") == ["t1"], 20)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_the_next_fit_gets_the_products_through_the_export(log_file, serving, music, suffix):
    tracks, export = log_file.with_name("tracks.csv"), log_file.with_name(f"live{suffix}")
    music.tracks.with_columns(pl.col("genres").list.join("|")).write_csv(tracks)
    options = "--items", tracks, "--exclude", "t2"
    with serving(model := fit(log_file, *options)) as server:
        new = {"item": "=new", "title": '=1,"\n2', "genres": ["jazz"], "margin": 0.25}
        answer = post(server, new, {"item": "t1", "stock": 1234}, {"item": "t2", "stock": 1234})
        assert (answer["new_items"], answer["left_out"]) == (["=new"], ["t2"])
        server.record(1, "=new")
        assert passing(server, "stock = 1234") == ["t1"]
        assert run("export-events", model.with_suffix(".events"), "-o", export) == 0
        post(server, {"item": "t3", "stock": 1234})
        with server.reloading():
            fit(log_file, *options, "--events", export)
        assert passing(server, "stock = 1234") == ["t1", "t3"]
        assert server.history(1).count("=new") == 1
    refitted = offbeat.load(model)
    assert refitted.recommend(history=[], where="stock = 1234").items == ["t1"]
    row = refitted.catalog.attributes.row(refitted.items.code("=new"), named=True)
    assert {name: value for name, value in row.items() if value} | {"item": "=new"} == new
    assert refitted.catalog.attributes["artist"].count() == len(music.tracks) - 1
