"""Export, fit and replace, as the commands do it, while a server runs."""

import shutil

import polars as pl
import pytest
from live_servers import exported, fit, run

import offbeat
from offbeat.live.export import with_exports
from offbeat.live.store import Write


@pytest.mark.parametrize(
    ("address", "absent"),
    [("redis", []), ("sqlite", ["rating"]), ("sqlite", ["time"])],
    indirect=["address"],
)
def test_every_event_counts_once_night_after_night(log_file, serving, address, absent):
    pl.read_csv(log_file).drop(absent).write_csv(log_file)
    file = log_file.with_name("live.parquet")
    a, b = pl.read_csv(log_file)["item"].unique().sort()[:2]
    with serving(fit(log_file), address) as server:
        expected = {user: server.history(user) for user in (1, 2, 3, 4, "new")}

        def play(user, item, **more):
            server.record(user, item, **more)
            expected[user].append(item)

        def delete(user):
            server.delete(f"/users/{user}")
            expected[user] = []

        delete(2)
        for night in range(3):
            play(1, a)
            play(1, a, rating=4)
            play("new", f"unknown-{night}")
            assert run("export-events", address, "-o", file) == 0
            play(1, b)  # while the fit runs
            play(3, b)
            if night < 2:
                delete(3 + night)
            with server.reloading():
                model = fit(log_file, "--events", file)
            assert {user: server.history(user) for user in expected} == expected
            assert len(offbeat.load(model).contexts(1).events) == len(expected[1]) - 1
        assert not {"2", "4"} & set(offbeat.load(model).users.values)
        with server.reloading():
            fit(log_file)  # back to a model that holds no live event
        assert {user: server.history(user) for user in expected} == expected | {"new": []}


def test_a_model_from_another_store_hides_nothing_here(log_file, serving, tmp_path, caplog):
    item = pl.read_csv(log_file)["item"][0]
    with serving(fit(log_file)) as server:
        server.record("here", item)
        server.delete("/users/1")
        other = exported(tmp_path / "other.parquet", [Write("here", "elsewhere")])
        with server.reloading():
            fit(log_file, "--events", other)
        assert (server.history("here"), server.history(1)) == ([item, "elsewhere"], [])
        assert "another store's events" in caplog.text


def test_a_store_restored_from_a_backup_loses_no_new_event(log_file, serving, tmp_path):
    file, store = exported(tmp_path / "music.csv", [Write("a", "x")]), tmp_path / "music.events"
    shutil.copy(store, tmp_path / "backup")
    model = fit(log_file, "--events", exported(file, [Write("a", "y")] * 2))
    shutil.copy(tmp_path / "backup", store)
    with serving(model) as server:
        server.record("a", "x")
        assert server.history("a") == ["x", "y", "y", "x"]


def test_events_that_reach_the_log_some_other_way_count_once(log_file, serving, tmp_path):
    file = exported(tmp_path / "music.parquet", [Write("a", "x", 4), Write("a", "y", 5)])
    with serving(fit(file)) as server:
        assert server.history("a") == ["x", "y"]
    assert len(with_exports(offbeat.read(file), [file])[0]) == 2


def test_an_event_that_reaches_the_log_after_the_export_counts_once(log_file, serving, tmp_path):
    file = exported(tmp_path / "music.parquet", [Write("a", "x")])
    row = pl.read_csv(log_file).row(-1)
    with serving(fit(log_file, "--events", file)) as server:
        before = server.history(row[0])
        server.record(*row[:2], time=row[3])
        assert server.history(row[0]) == before
