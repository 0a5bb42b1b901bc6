"""Whatever happens to a store, a deleted user stays deleted. Backups bring back the rest."""

import os
import subprocess
from contextlib import ExitStack, closing

import pytest
import redis
from live_servers import OFFBEAT, free_port, lose, offbeat_server, redis_server, run, wait_for

import offbeat
from offbeat.live.addresses import open_store
from offbeat.live.attaching import attach
from offbeat.live.export import HELD
from offbeat.live.store import StoreError, Write

EVENT = {"events": [{"user": "a", "item": "t1"}]}


def statuses(server):
    """Of all that needs the store."""
    answers = [
        server.get("/users/1"),
        server.post("/recommend", json={"user": 1}),
        server.post("/events", json=EVENT),
        server.delete("/users/nobody"),
        server.get("/health"),
    ]
    return {answer.status_code for answer in answers}


def refusal_to_start(model, *options):
    command = [OFFBEAT, "serve", model, "--port", "0", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    return done.stderr


def test_a_redis_that_comes_back_empty_or_lossy_gives_503(redis_program, model, serving, tmp_path):
    port, kept = free_port(), tmp_path / "kept"
    with ExitStack() as stack:
        with redis_server(kept, port, program=redis_program) as address:
            server = stack.enter_context(serving(model, address))
            server.delete("/users/1")
        with redis_server(tmp_path / "empty", port, program=redis_program):
            assert statuses(server) == {503}
            assert "offbeat restore" in server.get("/health").json()["error"]
            assert redis.Redis.from_url(address).dbsize() == 0
            assert len(server.listed(history=["t1"])) == 10
        with redis_server(kept, port, "--appendfsync", "no", program=redis_program):
            assert statuses(server) == {503}
            redis.Redis.from_url(address).config_set("appendfsync", "always")
            assert statuses(server) == {200, 204}
            assert server.history(1) == []


def test_a_redis_that_is_set_back_deletes_again(has_redis, model, serving, tmp_path):
    port, lossy = free_port(), ("--appendonly", "no")
    with ExitStack() as stack:
        with redis_server(tmp_path, port, *lossy) as address:
            server = stack.enter_context(serving(model, address, lossy=True))
            server.delete("/users/2")
            server.record(2, "t2")
            redis.Redis.from_url(address).save()
            server.delete("/users/1")
        with redis_server(tmp_path, port, *lossy):
            assert (server.history(1), server.history(2)) == ([], ["t2"])


@pytest.mark.parametrize("noticed", [True, False])
def test_a_flush_gives_503_until_a_restore(model, serving, redis_address, tmp_path, noticed):
    with serving(model, redis_address) as server:
        server.record("b", "t2")
        assert run("backup", redis_address, "-o", tmp_path / "backup") == 0
        server.delete("/users/1")
        lose(redis_address)
        if noticed:
            assert statuses(server) == {503}
        assert run("restore", tmp_path / "backup", redis_address) == 0
        assert (server.history(1), server.history("b")) == ([], ["t2"])


def test_health_notices_settings_that_change_on_an_open_connection(
    has_redis, model, serving, tmp_path
):
    with redis_server(tmp_path) as address, serving(model, address) as server:
        assert statuses(server) == {200, 204}
        redis.Redis.from_url(address).config_set("appendfsync", "no")
        assert server.get("/health").status_code == 503
        assert statuses(server) == {503}


def test_a_server_does_not_start_on_a_lost_store_unless_told(model, serving, address):
    with serving(model, address) as server:
        server.delete("/users/1")
    lose(address)
    assert "--new-store" in refusal_to_start(model, "--store", address)
    with offbeat_server(model, "--store", address, "--new-store") as server:
        assert server.get("/users/1").json()["events"] == []
        server.post("/events", json={"events": [{"user": 1, "item": "t1"}]})
    with serving(model, address) as server:
        assert server.history(1) == ["t1"]


def test_deletions_from_before_the_first_start_are_recorded_too(model, serving, address):
    with closing(open_store(address)) as store:
        store.append([Write("1"), Write("2", "t1")])
    attach(model, address, lossy=False)[0].close()
    lose(address)
    with serving(model, address, new=True) as server:
        assert server.history(1) == [] != server.history(2)


def test_a_user_is_deleted_again_only_once_though_the_clock_is_behind(model, serving, monkeypatch):
    old = model.with_name("old")
    with serving(model) as server:
        assert run("backup", model.with_suffix(".events"), "-o", old) == 0
        server.delete("/users/1")
    monkeypatch.setattr("offbeat.live.sqlite.now", lambda: 5)
    with serving(model, old) as server:
        server.record(1, "t1")
    with serving(model, old) as server:
        assert server.history(1) == ["t1"]


def test_another_store_is_refused_too(model, tmp_path):
    attach(model, str(tmp_path / "one"), lossy=False)[0].close()
    open_store(other := str(tmp_path / "other")).close()
    with pytest.raises(StoreError, match="this is another"):
        attach(model, other, lossy=False)


def test_a_model_that_holds_live_events_needs_their_store_on_any_machine(model):
    recommender = offbeat.load(model)
    recommender.metadata = {HELD: {"29fe": 5}}
    recommender.save(model)
    assert "--new-store" in refusal_to_start(model)
    assert not model.with_suffix(".events").exists()


def test_a_read_only_folder_keeps_its_record_elsewhere(model, tmp_path_factory, monkeypatch):
    state, access = tmp_path_factory.mktemp("state"), os.access
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    # Modes do not bind root.
    monkeypatch.setattr(os, "access", lambda path, how: path != model.parent and access(path, how))
    attach(model, address := str(state / "events"), lossy=False)[0].close()
    assert list(model.parent.iterdir()) == [model]
    lose(address)
    with pytest.raises(StoreError, match="--new-store"):
        attach(model, address, lossy=False)


def test_a_line_cut_short_hides_no_other_deletion(model, serving):
    with serving(model) as server:
        server.delete("/users/1")
        with model.with_suffix(".deletions").open("a") as log:
            log.write('\n{"user":"3')
        server.delete("/users/2")
    with serving(model, model.with_name("other"), new=True) as server:
        assert server.history(1) == server.history(2) == [] != server.history(3)


def test_a_restore_undoes_no_later_deletion(model, serving, address, tmp_path):
    with serving(model, address) as server:
        server.record(1, "t1")
        server.record("b", "t2")
        assert run("backup", address, "-o", tmp_path / "backup") == 0
        server.delete("/users/1")
        server.delete("/users/2")
    lose(address)
    assert run("restore", tmp_path / "backup", address) == 0
    with serving(model, address) as server:
        assert [server.history(user) for user in (1, 2, "b")] == [[], [], ["t2"]]


def on_disk(folder):
    return subprocess.run(["grep", "-rqs", "embarrassing", folder]).returncode == 0


def test_a_deletion_during_an_export_leaves_the_journal_afterwards(model, serving):
    with serving(model) as server:
        server.record("a", "embarrassing", "embarrassing", "embarrassing")
        with closing(open_store(str(model.with_suffix(".events")), create=False)) as exported:
            next(entries := exported.entries())
            server.delete("/users/a")
            assert on_disk(model.parent)
            entries.close()
        wait_for(lambda: not on_disk(model.parent), 20)


def test_a_deletion_leaves_the_append_only_file(redis_program, model, serving, tmp_path):
    with (
        redis_server(folder := tmp_path / "redis", program=redis_program) as address,
        serving(model, address) as server,
    ):
        server.record("a", "embarrassing")
        assert on_disk(folder)
        server.delete("/users/a")
        wait_for(lambda: not on_disk(folder), 20)
