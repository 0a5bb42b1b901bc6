"""Live events and products in one SQLite file, which the workers of a machine share."""

import os
import secrets
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from offbeat.io.atomic import PRIVATE, access_of, replacing
from offbeat.live.store import (
    FORMAT_VERSION,
    Change,
    Entry,
    MissingStoreError,
    Snapshot,
    Store,
    StoreError,
    UserEntry,
    Value,
    Write,
    check_format,
    now,
)

_APPLICATION = int.from_bytes(b"OFBT")
_SCHEMA = (
    f"pragma application_id = {_APPLICATION}",
    "pragma user_version = 1",
    "create table store (identity text not null, position integer not null)",
    "create table receipts (receipt blob primary key) without rowid",
    """create table entries (
        user text, position integer, item text, rating real, time integer not null,
        primary key (user, position)
    ) without rowid""",
)
#: The statements at place i change format i + 1 into the next. A new store takes them all.
_MIGRATIONS = [
    [f"alter table entries add {each}" for each in ("type text", "quantity real", "session text")],
    [
        """create table changes (
            item text not null, attribute text not null, value text not null, kind text not null,
            position integer primary key, unique (item, attribute)
        )"""
    ],
]
_OF_USER = "select * from entries where user = ? and position > ?"
_LATEST = f"{_OF_USER} order by position desc limit ?"
_DELETION = f"select * from ({_OF_USER} order by position limit 1) where item is null"
_INSERT = "insert into entries values (?, ?, ?, ?, ?, ?, ?, ?)"
_CHANGE = "insert or replace into changes values (?, ?, ?, ?, ?)"
_CHANGES = "select * from changes where position > ? order by position"
#: Each server adds it, since a backup has none.
_MAKE_OUTBOX = "create table if not exists outbox (position integer primary key, message text)"
# One row, since Python would wait for its lock behind the requests for each of many.
_OUTBOX = """select json_group_array(json_array(position, message))
    from (select * from outbox order by position limit ?)"""
_KEEP_RECEIPT = "insert or ignore into receipts values (?)"
#: What follows the store's name in the names of the files that belong to it.
_WAL, _SHM, _LOCK = "-wal", "-shm", "-lock"
_SPARE_BYTES = 1 << 16
_decode_value = msgspec.json.Decoder(Value).decode
_decode_outbox = msgspec.json.Decoder(list[tuple[int, str]]).decode


class SqliteStore(Store):
    remote = False

    def __init__(self, address: str, create: bool) -> None:
        self._path = path = Path(address).expanduser().resolve()
        with _reporting(path):
            if create:
                _touch(path)
            elif not (path.exists() and path.stat().st_size):
                raise MissingStoreError(f"there is no event store {address}")
            self._reader = reader = _connect(path)
            if create and not reader.execute("select * from sqlite_master").fetchone():
                _fill(reader, Snapshot(secrets.token_hex(8), (), ()))
            if reader.execute("pragma application_id").fetchone()[0] != _APPLICATION:
                raise StoreError(f"{address} is not an event store")
            check_format(_version(reader), address)
            if create:  # at every start, since a copy from `VACUUM INTO` has lost this mode
                reader.execute("pragma journal_mode = wal")
            self._identity: str = reader.execute("select identity from store").fetchone()[0]
            self._writer, self._file = _connect(path), path.stat().st_ino
            self._follower = _connect(path)
            self._lock: sqlite3.Connection | None = None
            if create and _version(reader) < FORMAT_VERSION:  # whoever only reads changes nothing
                with self._locked(), self._writer as database:
                    database.execute("begin immediate")
                    _migrate(database)
            if create:
                with self._locked():
                    self._writer.execute(_MAKE_OUTBOX)
        self._purged = False  # an earlier run may have ended before it could purge

    @classmethod
    def restore(cls, address: str, snapshot: Snapshot) -> None:
        path = Path(address).expanduser().resolve()
        with _reporting(path):
            if path.exists():
                raise StoreError(f"{address} exists; stop its server and move it away first")
            for suffix in (_WAL, _SHM):  # SQLite would replay an old journal into the new file
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        cls.write(path, snapshot, PRIVATE)

    @staticmethod
    def write(path: Path, snapshot: Snapshot, mode: int) -> None:
        """Put a file that holds `snapshot` at `path`, whole or not at all."""
        if os.path.exists(f"{path.expanduser().resolve()}{_WAL}"):
            raise StoreError(f"{path} is a store in use; choose another name")
        with replacing(path, mode) as draft, _reporting(path), closing(_connect(draft)) as database:
            database.execute("pragma journal_mode = memory")
            _fill(database, snapshot)

    def restrict(self, mode: int) -> None:
        """Make the store's files no more open than `mode`."""
        with _reporting(self._path):
            mode &= self._path.stat().st_mode
            for suffix in ("", _WAL, _SHM, _LOCK):
                with suppress(FileNotFoundError):
                    own = os.stat(name := f"{self._path}{suffix}").st_mode & 0o777
                    if own & ~mode:
                        os.chmod(name, own & mode)

    def identity(self) -> str:
        return self._identity

    def access(self) -> int:
        return access_of([self._path])

    def append(self, writes: Sequence[Write]) -> list[bool]:
        with self._committing(len(writes)) as positions:
            fresh = list(map(self._insert, writes, positions, strict=True))
        if any(write.item is None for write in writes):
            self._purged = False
            self.purge()
        return fresh

    def read(self, user: str, after: int, limit: int) -> list[Entry]:
        try:  # `_reporting` would cost a third as much as the query
            entries = self._reader.execute(_LATEST, (user, after, limit)).fetchall()
            if len(entries) == limit and entries[-1][2] is not None:
                entries += self._reader.execute(_DELETION, (user, after))
        except sqlite3.Error as error:
            raise _failure(self._path, error) from None
        return [Entry(*row[1:]) for row in reversed(entries)]

    def entries(self) -> Iterator[UserEntry]:
        with _reporting(self._path):
            for user, *values in self._reader.execute("select * from entries"):
                yield user, Entry(*values)

    def change(self, changes: Sequence[Change]) -> None:
        with self._committing(len(changes)) as positions:
            self._writer.executemany(_CHANGE, map(_row, changes, positions, strict=True))

    def changes(self, after: int = 0) -> list[Change]:
        # Not on the reader: while this runs, its other reads would miss the newest events.
        with _reporting(self._path):
            if _version(self._follower) < 3:
                return []
            return [
                Change(item, attribute, _decode_value(value), *rest)
                for item, attribute, value, *rest in self._follower.execute(_CHANGES, [after])
            ]

    def outbox(self, limit: int) -> list[tuple[int, str]]:
        with _reporting(self._path):
            [(found,)] = self._writer.execute(_OUTBOX, [limit])
        return sorted(_decode_outbox(found))

    def dismiss(self, position: int) -> None:
        with self._committing(0):
            self._writer.execute("delete from outbox where position <= ?", [position])

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with _reporting(self._path), self._reader as database:
            database.execute("begin")
            receipts = (receipt for (receipt,) in database.execute("select * from receipts"))
            yield Snapshot(self._identity, receipts, self.entries(), self.changes())

    def guard(self, verify: Callable[[Store], None]) -> None:
        verify(self)  # once is enough: the connections stay with this very file

    def check(self) -> None:
        # On a full disk, small commits still fit into the part of the WAL file that exists.
        with _reporting(self._path), tempfile.TemporaryFile(dir=self._path.parent) as probe:
            probe.seek(os.path.getsize(f"{self._path}{_WAL}"))
            probe.write(bytes(_SPARE_BYTES))

    def purge(self) -> None:
        if self._purged:
            return
        with (
            suppress(sqlite3.Error, OSError, StoreError),
            self._locked(),
            closing(_connect(self._path, timeout=0.1)) as database,  # an export keeps it busy
        ):
            busy = database.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
            self._purged = not busy

    def close(self) -> None:
        for database in (self._reader, self._follower, self._writer, self._lock):
            if database:
                database.close()

    def _insert(self, write: Write, position: int) -> bool:
        execute = self._writer.execute
        user, item, rating, time, *details, receipts, message = write
        if receipts and self._writer.executemany(_KEEP_RECEIPT, zip(receipts)).rowcount < len(
            receipts
        ):
            return False
        if item is None:
            execute("delete from entries where user = ?", [user])
        execute(
            _INSERT, (user, position, item, rating, position if time is None else time, *details)
        )
        if message:
            execute("insert into outbox values (?, ?)", (position, message))
        return True

    @contextmanager
    def _committing(self, count: int) -> Iterator[range]:
        """A transaction of the writer, and the next `count` positions."""
        with _reporting(self._path), self._locked(), self._writer as database:
            database.execute("begin immediate")
            last = database.execute("select position from store").fetchone()[0]
            yield (positions := range(first := max(last + 1, now()), first + count))
            database.execute("update store set position = ?", (positions.stop - 1,))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keeps out the commits and the checkpoints of every other worker.

        SQLite up to 3.51.2 can lose a commit that restarts the WAL just as another connection
        begins a checkpoint (its "WAL-reset bug"), and its own write lock does not cover
        checkpoints. A second, empty database is a lock that works on every system.
        """
        status = self._path.stat()
        if status.st_ino != self._file:  # SQLite would commit to a file that nobody can open
            raise StoreError(f"the event store {self._path} was replaced; restart the server")
        if not self._lock:
            _touch(path := Path(f"{self._path}{_LOCK}"), status.st_mode & 0o777)
            self._lock = _connect(path)
            self._lock.execute("pragma journal_mode = off")
        with self._lock as lock:
            lock.execute("begin exclusive")
            yield


def _touch(path: Path, mode: int = PRIVATE) -> None:
    """SQLite would make the file readable by all. It copies the mode to the files beside it."""
    with suppress(FileExistsError):  # Opening and closing an existing file would drop its locks.
        path.touch(mode, exist_ok=False)


def _connect(path: Path, timeout: float = 5) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{path.as_uri()}?mode=rw",
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    for setting in ("synchronous = full", "fullfsync = on", "secure_delete = on"):
        database.execute(f"pragma {setting}")
    return database


def _fill(database: sqlite3.Connection, snapshot: Snapshot) -> None:
    with database:
        database.execute("begin immediate")
        if database.execute("select * from sqlite_master").fetchone():  # somebody was quicker
            return
        for statement in _SCHEMA:
            database.execute(statement)
        _migrate(database)
        # Redis' scan may give a receipt twice.
        database.executemany(_KEEP_RECEIPT, zip(snapshot.receipts))
        database.executemany(_INSERT, ((user, *entry) for user, entry in snapshot.entries))
        database.executemany(_CHANGE, (_row(each, each.position) for each in snapshot.changes))
        database.execute(
            """insert into store select ?, coalesce(max(position), 0)
            from (select position from entries union all select position from changes)""",
            [snapshot.identity],
        )


def _row(change: Change, position: int) -> tuple[str, str, str, str, int]:
    value = msgspec.json.encode(change.value).decode()
    return change.item, change.attribute, value, change.kind, position


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("pragma user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection) -> None:
    """Within a transaction, so that a crash leaves the old format whole."""
    for statements in _MIGRATIONS[_version(database) - 1 :]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"pragma user_version = {FORMAT_VERSION}")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise _failure(path, error) from None


def _failure(path: Path, error: Exception) -> StoreError:
    return StoreError(f"cannot use the event store {path}: {error}")
