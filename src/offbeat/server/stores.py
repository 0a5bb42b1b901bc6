"""From a path or an address to its store."""

from offbeat.server.extras import needing
from offbeat.server.sqlite_store import SqliteStore
from offbeat.server.store import Store, StoreError


def open_store(address: str, *, create: bool = True) -> Store:
    """A SQLite file, or the Redis database at a `redis://` or `rediss://` address."""
    scheme, separator, _ = address.partition("://")
    if not separator:
        return SqliteStore(address, create)
    if scheme not in ("redis", "rediss"):
        raise StoreError(f"an event store is a file or a redis:// address, not {scheme}://")
    with needing("redis"):
        from offbeat.server.redis_store import RedisStore

    return RedisStore(address, create)
