"""A UUID is one user, or one item, with dashes and without."""

from contextlib import closing
from uuid import UUID

import polars as pl
import pytest
from live_servers import exported, fit, lose, run, stored_redis

import offbeat
from offbeat.live.addresses import open_store
from offbeat.live.export import HELD, with_exports
from offbeat.live.store import Write

ADA, BOB, SONG = (UUID(digit * 32) for digit in "abc")
both_ways = pytest.mark.parametrize(
    ("one", "other"), [(str, "{0.hex}".format), ("{0.hex}".format, str)]
)


def write_log(folder, spell):
    rows = [(spell(ADA), "x", 10), (spell(ADA), spell(SONG), 20), ("1", "x", 10), ("1", "y", 20)]
    frame = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    frame.with_columns(pl.from_epoch("time")).write_parquet(path := folder / "log.parquet")
    return path


@both_ways
def test_events_under_both_spellings_form_one_history(tmp_path, serving, address, one, other):
    log, export = write_log(tmp_path, one), tmp_path / "live.csv"
    expected = {ADA: ["x", one(SONG), "y", "x", "y"], BOB: ["y", "x", "y"]}
    with serving(fit(log), address) as server:
        for user in expected:
            assert server.record(other(user), "y", id=1)["accepted"] == 1
            assert server.record(one(user), "y", id=1)["duplicates"] == 1
            server.record(one(user), "x")
            server.record(other(user), "y")
        server.record(other(ADA), other(SONG), time=20)  # the log has this one

        def histories():
            return [
                {user: server.history(spell(user)) for user in expected} for spell in (one, other)
            ]

        assert histories() == [expected] * 2
        assert run("export-events", address, "-o", export) == 0
        with server.reloading():
            model = offbeat.load(fit(log, "--events", export))
        assert histories() == [expected] * 2
    assert set(model.users.values) == {"1", one(ADA), other(BOB)}


@both_ways
def test_a_deletion_holds_for_both_spellings(tmp_path, serving, address, one, other, capsys):
    log, export = write_log(tmp_path, one), tmp_path / "live.csv"
    with serving(fit(log), address) as server:
        server.record(one(ADA), "y")
        assert run("backup", address, "-o", tmp_path / "backup") == 0
        server.delete(f"/users/{other(ADA)}")
        assert server.history(one(ADA)) == server.history(other(ADA)) == []
        assert server.get("/users").json() == ["1"]
    lose(address)
    assert run("restore", tmp_path / "backup", address) == 0
    with serving(tmp_path / "music.offbeat", address):
        assert run("export-events", address, "-o", export) == 0
    assert "Events: 0. Deleted users: 1." in capsys.readouterr().err
    assert offbeat.load(fit(log, "--events", export)).users.values == ["1"]


@both_ways
def test_a_deletion_under_one_spelling_masks_a_model_that_missed_it(tmp_path, serving, one, other):
    """Release 0.1 wrote such stores, and fitted such models."""
    model = offbeat.load(path := fit(write_log(tmp_path, one)))
    with closing(open_store(str(path.with_suffix(".events")))) as store:
        store.append([Write(one(ADA), "x"), Write(other(ADA)), Write(one(ADA), "y")])
        model.metadata = {
            HELD: {store.identity(): max(entry.position for _, entry in store.entries())}
        }
    model.save(path)
    with serving(path) as server:
        assert server.history(one(ADA)) == server.history(other(ADA)) == ["y"]


def test_a_redis_store_of_format_1_has_one_history_for_a_uuid(has_redis, model, serving, tmp_path):
    user = UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
    with stored_redis(tmp_path) as address, serving(model, address, lossy=True) as server:
        assert server.record(str(user), "t1", id="play-1")["duplicates"] == 1
        assert server.history(user.hex) == server.history(str(user)) == ["t2", "t3"]


@both_ways
def test_a_fit_drops_both_spellings_of_a_deleted_user_and_an_excluded_item(tmp_path, one, other):
    log = offbeat.read({"user": [one(ADA), other(ADA), "1"], "item": ["x", "x", "y"]})
    writes = [Write(one(ADA), "z"), Write(other(ADA)), Write("1", other(SONG))]
    joined = with_exports(log, [exported(tmp_path / "live.csv", writes)], [one(SONG)])[0]
    assert joined.to_polars().rows() == [("1", "y")]
