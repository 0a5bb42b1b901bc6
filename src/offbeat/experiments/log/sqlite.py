"""The impression log in a SQLite file, which the workers of a machine share.

Rows go in and out as one JSON text a statement. Python takes its lock again for each row of an
ordinary statement, and would wait for it behind the requests.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from offbeat.experiments.log.base import Commit, ImpressionLog
from offbeat.io.atomic import PRIVATE
from offbeat.live.store import StoreError

_SCHEMA = """
begin immediate;
create table if not exists runs (experiment text primary key, run text, expires integer);
create table if not exists users (
    experiment text, key text, user text, primary key (experiment, key)
) without rowid;
create table if not exists chunks (
    expires integer, key text, number integer, chunk text, primary key (expires, key, number)
);
create table if not exists counts (
    experiment text, name text, key text, count integer, primary key (experiment, name, key)
) without rowid;
commit;
"""
# A rollback journal, which is emptied at each commit, keeps no copy of a deleted user.
_SETTINGS = ("journal_mode = truncate", "secure_delete = on", "cache_size = -16000")
_USERS = """
select json_group_object(key, user) from users
where experiment = ? and key in (select value from json_each(?))
"""
_CHUNKS = """
select json_group_object(wanted.key, json((select json_group_array(chunk) from (
    select chunk from chunks
    where expires in (select value from json_each(wanted.value)) and chunks.key = wanted.key
    order by expires desc, number desc limit ?
)))) from json_each(?) as wanted
"""
_WRITE_USERS = "insert or replace into users select ?, key, value from json_each(?)"
_WRITE_CHUNKS = """
insert or replace into chunks select ?, value ->> 0, value ->> 1, value ->> 2 from json_each(?)
"""
_ADD = """
insert into counts select ?, ?, key, value from json_each(?) where true
on conflict do update set count = count + excluded.count
"""
_DROP_ZEROS = """
delete from counts
where experiment = ? and name = ? and count = 0 and key in (select value from json_each(?))
"""
_EXPIRE = (
    "delete from chunks where rowid in (select rowid from chunks where expires <= ? limit 5000)",
    """delete from users where (experiment, key) in (select experiment, key from users
        where experiment in (select experiment from runs where expires <= ?) limit 5000)""",
)


class SqliteLog(ImpressionLog):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def update(self, change: Callable[[], Commit], token: tuple[str, int] | None) -> None:
        # No answer gets lost here, so the token is not needed.
        with self._database() as database, database:
            database.execute("begin immediate")
            commit = change()
            name, execute = commit.experiment, database.execute
            execute(_WRITE_USERS, (name, _json(commit.users)))
            execute(_WRITE_CHUNKS, (commit.expires, _json(commit.chunks)))
            database.executemany("delete from chunks where expires = ? and key = ?", commit.erased)
            for counter, changes in commit.counts.items():
                execute(_ADD, (name, counter, _json(changes)))
                if fewer := [key for key, each in changes.items() if each < 0]:
                    execute(_DROP_ZEROS, (name, counter, _json(fewer)))
            if not commit.erasing:
                execute("update runs set expires = ? where experiment = ?", (commit.expires, name))

    def users(self, experiment: str, keys: Sequence[str]) -> dict[str, str]:
        return dict(self._read(_USERS, experiment, _json(keys)))

    def chunks(self, days: Mapping[str, Sequence[int]], limit: int | None) -> dict[str, list[str]]:
        return dict(self._read(_CHUNKS, limit or -1, _json(days))) if days else {}

    def counts(self, experiment: str, name: str) -> dict[str, int]:
        query = "select json_group_object(key, count) from counts where experiment = ? and name = ?"
        return dict(self._read(query, experiment, name))

    def size(self, experiment: str, name: str) -> int:
        query = "select json_quote(count(*)) from counts where experiment = ? and name = ?"
        return int(self._read(query, experiment, name))

    def expire(self, today: int) -> bool:
        if not self._exists():
            return False
        with self._database() as database:
            return sum(database.execute(each, [today]).rowcount for each in _EXPIRE) > 0

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _runs(self) -> list[str]:
        return list(self._read("select json_group_array(run) from runs")) if self._exists() else []

    def _start(self, experiment: str, run: str) -> None:
        with self._database(create=True) as database:
            database.executescript(_SCHEMA)
            database.execute(
                "insert into runs values (?, ?, null) on conflict do update set run = excluded.run",
                (experiment, run),
            )

    def _exists(self) -> bool:
        try:
            return self._path.stat().st_size > 0
        except FileNotFoundError:
            return False
        except OSError as error:
            raise self._failure(error) from None

    def _read(self, query: str, *parameters: Any) -> Any:
        with self._database() as database:
            return msgspec.json.decode(database.execute(query, parameters).fetchall()[0][0])

    @contextmanager
    def _database(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create:
                with suppress(FileExistsError):
                    self._path.touch(PRIVATE, exist_ok=False)
            if not self._connection:
                connection = sqlite3.connect(
                    f"{self._path.as_uri()}?mode=rw",
                    isolation_level=None,
                    check_same_thread=False,
                    uri=True,
                )
                for setting in _SETTINGS:
                    connection.execute(f"pragma {setting}")
                self._connection = connection
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"cannot use the impression log {self._path}: {error}")


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
