"""Live events in one SQLite file, which the workers of a machine share."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from offbeat.server.store import FORMAT_VERSION, Entry, Store, StoreError, Write, check_format, now

_APPLICATION = int.from_bytes(b"OFBT")
_SCHEMA = (
    f"pragma application_id = {_APPLICATION}",
    f"pragma user_version = {FORMAT_VERSION}",
    "create table store (identity text not null, position integer not null)",
    "create table receipts (receipt blob primary key) without rowid",
    """create table entries (
        user text, position integer, item text, rating real, time integer not null,
        primary key (user, position)
    ) without rowid""",
)
_OF_USER = "select position, item, rating, time from entries where user = ? and position > ?"
_LATEST = f"{_OF_USER} order by position desc limit ?"
_DELETION = f"select * from ({_OF_USER} order by position limit 1) where item is null"


class SqliteStore(Store):
    remote = False

    def __init__(self, path: str, create: bool) -> None:
        self._path = Path(path).expanduser().absolute()
        if not (create or self._path.exists()):
            raise StoreError(f"there is no event store {path}")
        with self._reporting():
            self._reader = self._connect()
            if create and not self._reader.execute("select * from sqlite_master").fetchone():
                self._create()
            if self._reader.execute("pragma application_id").fetchone()[0] != _APPLICATION:
                raise StoreError(f"{path} is not an event store")
            check_format(self._reader.execute("pragma user_version").fetchone()[0], path)
            self._writer = self._connect()
        self._file = self._path.stat().st_ino

    def identity(self) -> str:
        with self._reporting():
            self._check_in_place()
            with closing(self._connect()) as database:  # any thread may ask
                return str(database.execute("select identity from store").fetchone()[0])

    def append(self, writes: Sequence[Write]) -> list[bool]:
        database = self._writer
        with self._reporting(), database:
            self._check_in_place()
            database.execute("begin immediate")
            last = database.execute("select position from store").fetchone()[0]
            positions = range(first := max(last + 1, now()), first + len(writes))
            fresh = list(map(self._insert, writes, positions))
            database.execute("update store set position = ?", (positions.stop - 1,))
        if any(write.item is None for write in writes):
            self._empty_journal()
        return fresh

    def read(self, user: str, after: int, limit: int) -> list[Entry]:
        try:  # `_reporting` would cost a third as much as the query
            entries = self._reader.execute(_LATEST, (user, after, limit)).fetchall()
            if len(entries) == limit and entries[-1][1] is not None:
                entries += self._reader.execute(_DELETION, (user, after))
        except sqlite3.Error as error:
            raise self._failure(error) from None
        return entries[::-1]

    def entries(self) -> Iterator[Any]:
        with self._reporting():
            yield from self._reader.execute("select * from entries")

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _connect(self, timeout: float = 5) -> sqlite3.Connection:
        database = sqlite3.connect(
            self._path, timeout, isolation_level=None, check_same_thread=False
        )
        for setting in ("synchronous = full", "fullfsync = on", "secure_delete = on"):
            database.execute(f"pragma {setting}")
        return database

    def _create(self) -> None:
        with self._reader as database:
            database.execute("pragma journal_mode = wal")
            database.execute("begin immediate")
            if not database.execute("select * from sqlite_master").fetchone():  # nobody was quicker
                for statement in _SCHEMA:
                    database.execute(statement)
                database.execute("insert into store values (?, 0)", (secrets.token_hex(8),))

    def _insert(self, write: Write, position: int) -> bool:
        execute = self._writer.execute
        user, item, rating, time, receipt = write
        if receipt and not execute("insert or ignore into receipts values (?)", [receipt]).rowcount:
            return False
        if item is None:
            execute("delete from entries where user = ?", [user])
        row = user, position, item, rating, position if time is None else time
        execute("insert into entries values (?, ?, ?, ?, ?)", row)
        return True

    def _check_in_place(self) -> None:
        # SQLite would go on committing to a file that nobody can open again.
        if self._path.stat().st_ino != self._file:
            raise StoreError(f"the event store {self._path} was replaced; restart the server")

    def _empty_journal(self) -> None:
        """The journal still holds deleted events. A running export puts this off."""
        with suppress(sqlite3.Error), closing(self._connect(timeout=0.1)) as database:
            database.execute("pragma wal_checkpoint(truncate)")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"cannot use the event store {self._path}: {error}")
