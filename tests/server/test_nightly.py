"""Export, fit and replace, as the commands do it, while a server runs."""

import shutil
from contextlib import closing

import polars as pl
import pytest
from live_servers import run

import offbeat
from offbeat.errors import InputError
from offbeat.live.addresses import open_store
from offbeat.live.export import export, with_exports
from offbeat.live.store import Write


@pytest.fixture
def log(music, tmp_path):
    music.plays.filter(pl.col("user") <= 40).write_csv(path := tmp_path / "log.csv")
    return path


def fit(log, *options):
    model = log.with_name("music.offbeat")
    assert run("fit", log, "--accuracy-budget", "none", "-o", model, *options) == 0
    return model


def exported(path, writes):
    with closing(open_store(str(path.with_suffix(".events")))) as store:
        store.append(writes)
        export(store, path)
    return path


@pytest.mark.parametrize(
    ("address", "absent"),
    [("redis", []), ("sqlite", ["rating"]), ("sqlite", ["time"])],
    indirect=["address"],
)
def test_every_event_counts_once_night_after_night(log, serving, address, absent):
    pl.read_csv(log).drop(absent).write_csv(log)
    file, (a, b) = log.with_name("live.parquet"), pl.read_csv(log)["item"].unique().sort()[:2]
    with serving(fit(log), address) as server:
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
                model = fit(log, "--events", file)
            assert {user: server.history(user) for user in expected} == expected
            assert len(offbeat.load(model).contexts(1).events) == len(expected[1]) - 1
        assert not {"2", "4"} & set(offbeat.load(model).users.values)
        with server.reloading():
            fit(log)  # back to a model that holds no live event
        assert {user: server.history(user) for user in expected} == expected | {"new": []}


def test_a_model_from_another_store_hides_nothing_here(log, serving, tmp_path, caplog):
    item = pl.read_csv(log)["item"][0]
    with serving(fit(log)) as server:
        server.record("here", item)
        server.delete("/users/1")
        other = exported(tmp_path / "other.parquet", [Write("here", "elsewhere")])
        with server.reloading():
            fit(log, "--events", other)
        assert (server.history("here"), server.history(1)) == ([item, "elsewhere"], [])
        assert "another store's events" in caplog.text


def test_a_store_restored_from_a_backup_loses_no_new_event(log, serving, tmp_path):
    file, store = exported(tmp_path / "music.csv", [Write("a", "x")]), tmp_path / "music.events"
    shutil.copy(store, tmp_path / "backup")
    model = fit(log, "--events", exported(file, [Write("a", "y")] * 2))
    shutil.copy(tmp_path / "backup", store)
    with serving(model) as server:
        server.record("a", "x")
        assert server.history("a") == ["x", "y", "y", "x"]


def test_events_that_reach_the_log_some_other_way_count_once(log, serving, tmp_path):
    file = exported(tmp_path / "music.parquet", [Write("a", "x", 4), Write("a", "y", 5)])
    with serving(fit(file)) as server:
        assert server.history("a") == ["x", "y"]
    assert len(with_exports(offbeat.read(file), [file])[0]) == 2


def test_an_event_that_reaches_the_log_after_the_export_counts_once(log, serving, tmp_path):
    file, row = exported(tmp_path / "music.parquet", [Write("a", "x")]), pl.read_csv(log).row(-1)
    with serving(fit(log, "--events", file)) as server:
        before = server.history(row[0])
        server.record(*row[:2], time=row[3])
        assert server.history(row[0]) == before


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv", ".json", ".jsonl"])
def test_every_format_keeps_ids_and_times_exact(log, tmp_path, suffix):
    events, file = offbeat.read(log), tmp_path / f"live{suffix}"
    joined, held = with_exports(events, [exported(file, [])])
    assert (len(joined), held) == (len(events), {})
    ids = ["=1+1", "'=1+1", " @x", "'", "007", "NA", "null", 'a,"\n\tb', "-5", "☂", " "]
    times = [1_735_689_600_000_000 + at for at in range(len(ids))]
    exported(file, [Write(name, name, 3.5, time) for name, time in zip(ids, times, strict=True)])
    added = with_exports(events, [file])[0].to_polars()[len(events) :]
    assert added["user"].to_list() == added["item"].to_list() == ids
    assert added["time"].to_physical().to_list() == times
    assert set(added["rating"]) == {3.5}


def test_an_older_export_of_the_same_store_adds_nothing(log, tmp_path):
    old = exported(tmp_path / "live.csv", [Write("a", "x"), Write("b", "x")])
    new = exported(tmp_path / "live.parquet", [Write("b"), Write("a", "y")])
    other = exported(tmp_path / "other.csv", [Write("c", "z")])
    events = offbeat.read(log)
    joined, held = with_exports(events, [new, old, other, new])
    assert joined.to_polars()[len(events) :]["item"].to_list() == ["x", "y", "z"]
    assert len(held) == 2


def test_live_events_bring_back_no_excluded_item_and_stretch_no_scale(log, tmp_path):
    file = exported(tmp_path / "live.csv", [Write("a", "postage"), Write("a", "x", 100)])
    plain = offbeat.load(fit(log))
    refitted = offbeat.load(fit(log, "--events", file, "--exclude", "postage"))
    assert set(refitted.items.values) - set(plain.items.values) == {"x"}
    assert refitted.fitted.scale == plain.fitted.scale


def test_a_file_that_is_no_export_is_refused(log):
    with pytest.raises(InputError, match="export-events"):
        with_exports(offbeat.read(log), [log])


def test_an_export_never_replaces_its_store(tmp_path, capsys):
    open_store(str(store := tmp_path / "events.json")).close()
    assert run("export-events", store, "-o", store) == 2
    assert "also an input" in capsys.readouterr().err
