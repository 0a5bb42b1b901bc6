"""Starting, reloading and failing."""

import re
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count
from types import SimpleNamespace

import httpx
import pytest
import redis
from live_servers import free_port, offbeat_server, redis_server, wait_for

import offbeat
from offbeat.errors import ModelFileError, SettingsError
from offbeat.fit.detector import learn_detector
from offbeat.live.addresses import open_store
from offbeat.server.running import serve

EVENT = {"events": [{"user": "a", "item": "t1", "id": 1}]}


def test_swaps_fail_no_request_and_a_damaged_file_leaves_the_old_model(
    model, serving, library, music
):
    popular, stop = offbeat.Recommender(offbeat.Popular()).fit(music.plays), []
    lists = [each.recommend(1).items for each in (library, popular)]

    def keep_asking():
        while not stop:
            assert server.listed(user=1) in lists

    with serving(model) as server, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            for recommender in (popular, library, popular):
                with server.reloading():
                    recommender.save(model)
                assert server.listed(user=1) == recommender.recommend(1).items
            with server.reloading():
                model.write_bytes(model.read_bytes()[:-9])
            assert server.get("/health").json()["stale"]
            assert server.listed(user=1) == lists[1]
            with server.reloading():
                library.save(model)
            assert not server.get("/health").json()["stale"]
        finally:
            stop.append(True)
        asking.result()


def test_an_old_model_leaves_memory(model, serving, library, monkeypatch):
    loaded = []

    def load(path):
        recommender = offbeat.load(path)
        loaded.append(weakref.ref(recommender.fitted))
        return recommender

    monkeypatch.setattr("offbeat.server.reloading.load", load)
    with serving(model) as server:
        assert server.listed(user=1)
        assert server.get("/items").json()
        library.save(model)
        wait_for(lambda: loaded[0]() is None, 10)


def test_fresh_attributes_are_picked_up(model, serving, tmp_path):
    (stock := tmp_path / "stock.csv").write_text("item,left\nt1,3\nt2,0\n")
    with serving(model, items=stock) as server:
        assert server.listed(history=[], where="left > 0") == ["t1"]
        stock.write_text("item,left\nt1,0\nt2,7\n")
        wait_for(lambda: server.listed(history=[], where="left > 0") == ["t2"], 20)


@pytest.fixture
def learning(monkeypatch):
    """Detectors take until `learning.done` is set; `learning.threads` says where each began."""
    state = SimpleNamespace(done=threading.Event(), threads=[])

    def learn_slowly(fitted):
        state.threads.append(threading.current_thread().name)
        assert state.done.wait(60)
        return learn_detector(fitted)

    monkeypatch.setattr("offbeat.recommender.contexts.learn_detector", learn_slowly)
    yield state
    state.done.set()


def test_only_contexts_wait_for_a_detector_and_no_request_learns_it(
    model, serving, library, learning, tmp_path
):
    (plain := library._with(dance=None)).save(model)
    (stock := tmp_path / "stock.csv").write_text(stock_of(100))
    with serving(model, items=stock) as server, ThreadPoolExecutor(2) as pool:
        wait_for(lambda: learning.threads, 20)
        asking = []
        for _ in range(2):  # The second model is replaced before its turn comes.
            asking.append(pool.submit(server.history, 1))
            assert server.listed(user=1)
            with server.reloading():
                plain.save(model)
        assert not any(each.done() for each in asking)
        learning.done.set()
        assert asking[0].result() == asking[1].result() == server.history(1) != []
        stock.write_text(stock_of(100, left=7))
        wait_for(lambda: server.listed(history=[], where="left = 7"), 20)
        assert server.history(1)
    assert learning.threads == ["offbeat-detector_0"] * 2


def stock_of(count, left=2):
    return "item,left\n" + "".join(f"t{at + 1},{left}\n" for at in range(count))


@pytest.mark.parametrize(
    "cut",
    [stock_of(1), stock_of(60), stock_of(95)[:-2], stock_of(0), ""],
    ids=["one row", "whole rows", "within a row", "header", "nothing"],
)
def test_an_items_file_cut_short_leaves_the_old_table(model, serving, library, tmp_path, cut):
    def in_stock():
        return len(server.listed(history=[], where="left > 0", n=200))

    (stock := tmp_path / "stock.csv").write_text(stock_of(100))
    with serving(model, items=stock) as server:
        with server.reloading():
            stock.write_text(cut)
        health = server.get("/health").json()
        assert (health["status"], health["stale"], in_stock()) == ("stale", True, 100)
        assert "items file" in health["problem"]
        with server.reloading():  # A new model is not held back.
            library.save(model)
        assert server.get("/health").json()["model_time"] > health["model_time"]
        assert in_stock() == 100
        with server.reloading():
            stock.write_text(stock_of(80, left=1))  # still a number, not yes or no
        assert (server.get("/health").json()["status"], in_stock()) == ("ok", 80)


def test_a_much_shorter_items_file_has_the_ways_in_that_health_names(model, serving, tmp_path):
    (stock := tmp_path / "stock.csv").write_text(stock_of(100))
    with serving(model, items=stock) as server:
        with server.reloading():
            stock.write_text(stock_of(1))
        assert re.search("restart.*empty values", server.get("/health").json()["problem"])
        with server.reloading():
            stock.write_text(stock_of(100, left="").replace("t2,", "t2,5"))
        assert server.listed(history=[], where="left > 0") == ["t2"]
    stock.write_text(stock_of(1))
    with serving(model, items=stock) as server:
        assert server.listed(history=[], where="left > 0") == ["t1"]


def test_a_redis_that_is_full_or_down_gives_503_and_then_recovers(
    has_redis, model, serving, tmp_path
):
    port = free_port()
    with ExitStack() as stack:
        with redis_server(tmp_path, port) as address:
            server = stack.enter_context(serving(model, address))
            server.record("a", "t2")
            redis.Redis.from_url(address).config_set("maxmemory", 1)
            assert server.post("/events", json=EVENT).status_code == 503
            assert server.get("/health").status_code == 503
            assert server.history("a") == ["t2"]
        assert server.post("/events", json=EVENT).status_code == 503
        assert server.post("/recommend", json={"user": 1}).status_code == 503
        assert server.delete("/users/a").status_code == server.get("/health").status_code == 503
        assert len(server.listed(history=["t1"])) == 10
        with redis_server(tmp_path, port):
            assert server.ask("/events", **EVENT)["accepted"] == 1
            assert server.history("a") == ["t2", "t1"]


def test_a_store_whose_file_is_gone_acknowledges_nothing(model, serving):
    with serving(model) as server:
        model.with_suffix(".events").unlink()
        assert server.post("/events", json=EVENT).status_code == 503


def test_replicas_share_events_and_deletions(model, serving, address):
    with serving(model, address) as one, serving(model, address) as other:
        one.delete("/users/1")
        other.record(1, "t1")
        assert one.history(1) == other.history(1) == ["t1"]


def test_no_acknowledged_event_is_lost_to_a_kill(model):
    numbers, acknowledged = count(), set()

    def write():
        with suppress(httpx.TransportError):
            for item in map(str, numbers):
                server.post(
                    "/events", json={"events": [{"user": "a", "item": item}]}
                ).raise_for_status()
                acknowledged.add(item)

    with offbeat_server(model) as server, ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write) for _ in range(4)]
        try:
            wait_for(lambda: len(acknowledged) > 100, 20)
        finally:
            server.process.kill()
    assert not any(writer.exception() for writer in writers)
    with closing(open_store(str(model.with_suffix(".events")), create=False)) as store:
        assert acknowledged <= {entry.item for _, entry in store.entries()}


def test_workers_see_the_same_histories_and_add_up_their_figures(model, library):
    def figure(name):
        return float(re.search(rf"\noffbeat_{name} (.*)", server.get("/metrics").text)[1])

    with offbeat_server(model, "--workers", 2) as server:
        server.headers["connection"] = "close"  # so that any worker may take the next request
        shown = set()
        for at in range(1, 21):
            server.post("/events", json={"events": [{"user": "a", "item": f"t{at}"}]})
            listed = [
                e["item"] for e in server.post("/recommend", json={"user": "a"}).json()["items"]
            ]
            assert listed == library.recommend(history=[f"t{k + 1}" for k in range(at)]).items
            shown.update(listed)
        assert figure("events_total") == 20
        assert figure("catalog_coverage") == len(shown) / len(library.items)


def test_workers_end_with_a_killed_parent(model):
    def port_is_free():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", server.base_url.port)) != 0

    with offbeat_server(model, "--workers", 2) as server:
        assert server.get("/health").status_code == 200
        server.process.kill()
        wait_for(port_is_free, 30)


def test_health_fails_for_as_long_as_the_disk_is_full(model):
    """A limit on the size of its files stands in for the disk."""
    resource = pytest.importorskip("resource")
    batch = {"events": [{"user": f"{at}".ljust(250), "item": "x" * 250} for at in range(1000)]}
    with offbeat_server(model) as server:
        limit = partial(resource.prlimit, server.process.pid, resource.RLIMIT_FSIZE)
        limit((300_000, resource.RLIM_INFINITY))
        assert server.get("/health").status_code == 200
        assert server.post("/events", json=batch).status_code == 503
        assert [server.head("/health").status_code for _ in range(3)] == [503] * 3
        limit((resource.RLIM_INFINITY,) * 2)
        assert server.get("/health").status_code == 200
        assert server.post("/events", json=batch).status_code == 200


def test_a_busy_port_or_a_missing_model_leaves_no_store(model, tmp_path):
    store = tmp_path / "events"
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(SettingsError, match="in use"),
    ):
        serve(model, str(store), port=busy.getsockname()[1])
    with pytest.raises(ModelFileError, match="no such file"):
        serve(tmp_path / "mistyped", str(store), port=0)
    assert not store.exists()


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["serve", "m"], "server"),
        (["export-events", "redis://127.0.0.1:1", "-o", "e.csv"], "redis"),
    ],
)
def test_a_missing_extra_names_its_command(arguments, extra, tmp_path):
    code = (
        "import sys; sys.modules.update(falcon=None, uvicorn=None, redis=None);"
        "from offbeat.cli import main; main()"
    )
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2
    assert f'pip install ".[{extra}]"' in done.stderr
