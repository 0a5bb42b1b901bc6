"""From a path or an address to its store, and from a store to its backup and back."""

from contextlib import closing
from pathlib import Path

from offbeat.extras import needing
from offbeat.io.atomic import check_output
from offbeat.live.sqlite import SqliteStore
from offbeat.live.store import Store, StoreError


def is_file(address: str) -> bool:
    return "://" not in address


def open_store(address: str, *, create: bool = True) -> Store:
    """A SQLite file, or the Redis database at a `redis://` or `rediss://` address.

    Without `create`, opening changes nothing, and a missing store is a `MissingStoreError`.
    """
    return _kind(address)(address, create)


def back_up(address: str, path: Path) -> None:
    """Copy a store of either kind to a file, which is itself a SQLite store."""
    check_output(path, [Path(address).expanduser()])
    with closing(open_store(address, create=False)) as store, store.snapshot() as snapshot:
        SqliteStore.write(path, snapshot, store.access())


def restore(path: Path, address: str) -> None:
    """Copy a backup to where there is no store. The copy is the same store to every model."""
    with closing(SqliteStore(str(path), create=False)) as backup, backup.snapshot() as snapshot:
        _kind(address).restore(address, snapshot)


def _kind(address: str) -> type[Store]:
    if is_file(address):
        return SqliteStore
    if (scheme := address.partition("://")[0]) not in ("redis", "rediss"):
        raise StoreError(f"an event store is a file or a redis:// address, not {scheme}://")
    with needing("redis"):
        from offbeat.live.redis import RedisStore

    return RedisStore
