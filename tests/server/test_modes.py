"""No file that holds histories is more open than its source, or than the file that it replaces."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from live_servers import exported, fit, run

from offbeat.live.addresses import open_store
from offbeat.live.store import Write

STORED = Path(__file__).parents[1] / "stored" / "format-1.events"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder, pattern):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.glob(pattern)}


def test_a_new_store_is_private(model, serving):
    model.chmod(0o644)
    with serving(model) as server:
        server.delete("/users/1")
        found = modes(model.parent, "music.[de]*")
    assert {"music.events-wal", "music.events-shm", "music.deletions"} < found.keys()
    assert set(found.values()) == {0o600}


@pytest.mark.parametrize(
    ("of_model", "before", "after"),
    [(0o600, 0o644, 0o600), (0o440, 0o664, 0o640), (0o644, 0o600, 0o600), (0o644, 0o644, 0o644)],
    ids=oct,
)
def test_an_older_store_is_closed_as_far_as_its_model(model, serving, of_model, before, after):
    model.chmod(of_model)
    shutil.copy(STORED, store := model.with_suffix(".events")).chmod(before)
    with closing(sqlite3.connect(store)) as earlier:  # leaves -wal and -shm, as a crash does
        earlier.execute("update store set position = position + 1").connection.commit()
        with serving(model) as server:
            server.record(1, "t1")
            assert set(modes(model.parent, "music.events*").values()) == {after}


@pytest.mark.parametrize("command", ["export-events", "backup"])
@pytest.mark.parametrize(
    ("of_store", "before", "after"),
    [(0o600, None, 0o600), (0o640, None, 0o640), (0o600, 0o644, 0o600), (0o644, 0o600, 0o600)],
)
def test_exports_and_backups_follow_the_store(tmp_path, command, of_store, before, after):
    Path(store := shutil.copy(STORED, tmp_path)).chmod(of_store)
    if before:
        (tmp_path / "out.csv").touch(before)
    assert run(command, store, "-o", tmp_path / "out.csv") == 0
    assert modes(tmp_path, "out*") == {"out.csv": after}


@pytest.mark.parametrize(
    ("of_log", "of_export", "after"),
    [(0o644, 0o600, 0o600), (0o600, 0o644, 0o600), (0o644, 0o640, 0o640), (0o644, 0o644, 0o644)],
    ids=oct,
)
def test_a_model_follows_its_log_and_its_exports(log_file, of_log, of_export, after):
    log_file.chmod(of_log)
    (export := exported(log_file.with_name("live.csv"), [Write("a", "x")])).chmod(of_export)
    assert fit(log_file, "--events", export).stat().st_mode & 0o777 == after


def test_files_from_redis_are_private(redis_address, tmp_path):
    open_store(redis_address).close()
    assert run("export-events", redis_address, "-o", tmp_path / "live.csv") == 0
    assert run("backup", redis_address, "-o", tmp_path / "backup") == 0
    assert run("restore", tmp_path / "backup", tmp_path / "restored") == 0
    assert modes(tmp_path, "*") == dict.fromkeys(["live.csv", "backup", "restored"], 0o600)
