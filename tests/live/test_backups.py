import shutil
import sqlite3
from contextlib import closing

from live_servers import lose, run

from offbeat.live.addresses import open_store
from offbeat.live.store import Change, Write


def contents(address):
    with closing(open_store(str(address), create=False)) as store, store.snapshot() as snapshot:
        return snapshot.identity, set(snapshot.receipts), sorted(snapshot.entries), snapshot.changes


def test_a_backup_holds_everything_and_restores_to_either_kind(address, redis_address, tmp_path):
    writes = [
        Write(f"u{at % 1200}", f"☂{at}", at / 7, at, "view", 2, "s", [b"%d" % at])
        for at in range(2500)
    ]
    with closing(open_store(address)) as store:
        store.append([*writes, Write("u1"), Write("u1", "x")])
        store.change([Change(f"☂{at}", "tags", [str(at)], "terms") for at in range(1100)])
        assert run("backup", address, "-o", backup := tmp_path / "backup") == 0
    before = contents(address)
    assert [*map(len, before[1:])] == [2500, 2499, 1100]
    lose(redis_address)
    for target in (redis_address, tmp_path / "restored"):
        assert run("restore", backup, target) == 0
        assert contents(target) == before
        assert run("restore", backup, target) == 2  # it replaces no store
        with closing(open_store(str(target))) as store:
            assert store.append([writes[0], Write("u1", "y")]) == [False, True]
            assert [entry[1] for entry in store.read("u1", 0, 9)] == [None, "x", "y"]
            store.change([Change("☂0", "tags")])
            assert [each.item for each in store.changes(before[3][-1].position)] == ["☂0"]


def test_a_restore_ignores_the_journal_of_a_crash(tmp_path):
    with closing(open_store(path := str(tmp_path / "events"))) as store:
        assert run("backup", path, "-o", tmp_path / "backup") == 0
        store.append([Write("a", "x")])
        shutil.copy(f"{path}-wal", tmp_path / "restored-wal")
    assert run("restore", tmp_path / "backup", tmp_path / "restored") == 0
    assert contents(tmp_path / "restored") == contents(tmp_path / "backup")


def test_a_backup_replaces_no_store_that_is_in_use(tmp_path):
    open_store(idle := str(tmp_path / "idle")).close()
    with closing(open_store(busy := str(tmp_path / "busy"))):
        assert run("backup", idle, "-o", idle) == run("backup", idle, "-o", busy) == 2
    assert run("backup", idle, "-o", busy) == 0


def test_a_copy_from_vacuum_into_takes_writes_during_an_export(tmp_path):
    with closing(open_store(path := str(tmp_path / "events"))) as store:
        store.append([Write("a", "x")] * 3)
    with closing(sqlite3.connect(path)) as database:
        database.execute("vacuum into ?", [copy := str(tmp_path / "copy")])
    with closing(open_store(copy)) as store, closing(open_store(copy, create=False)) as exported:
        next(entries := exported.entries())
        assert store.append([Write("a", "y")]) == [True]
        assert len(list(entries)) == 2
