"""Live events and products in Redis or Valkey, which replicas share.

Each user has a sorted set of entries. A hash has the last change of each attribute of each product,
and a sorted set has their positions. The outbox is a sorted set too.
"""

import logging
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import batched, islice
from time import monotonic
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from offbeat.io.atomic import PRIVATE
from offbeat.live.store import (
    FORMAT_VERSION,
    Change,
    Entry,
    MissingStoreError,
    Snapshot,
    Store,
    StoreError,
    UserEntry,
    Write,
    check_format,
    now,
)

_STORE, _USERS, _RECEIPTS, _USER = (
    f"offbeat:{name}" for name in ("store", "users", "receipts", "user:")
)
_CHANGES, _POSITIONS = "offbeat:changes", "offbeat:change-positions"
_OUTBOX = "offbeat:outbox"
_AT_ONCE = 1000
_SECONDS_TO_ANSWER = 3
_SECONDS_BETWEEN_REWRITES = 600
_decode = msgspec.json.Decoder(Entry).decode
_decode_change = msgspec.json.Decoder(Change).decode

# FLUSHDB and `offbeat restore` close no connection, so every script first looks at the store's
# stamp: its identity, and the mark of its last restore. It answers nil if that has changed.
_IF_UNCHANGED = """
local stamp = redis.call('HMGET', KEYS[1], 'identity', 'restored')
if not stamp[1] or stamp[1] .. (stamp[2] or '') ~= ARGV[1] then return nil end
"""
# A script runs alone, and a full Redis refuses it at its first write or not at all.
_APPEND = """
local store, users, receipts, outbox = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
redis.call('HSETNX', store, 'position', 0)
local position = math.max(redis.call('HGET', store, 'position'), ARGV[2] - 1)
local fresh = {}
for at, write in ipairs(cjson.decode(ARGV[3])) do
    local key = KEYS[4 + at]
    local user, item, rating, time, kind, quantity, session, own, message = unpack(write)
    fresh[at] = (#own == 0 or redis.call('SADD', receipts, unpack(own)) == #own) and 1 or 0
    if fresh[at] == 1 then
        position = position + 1
        local digits = string.format('%.0f', position)
        if time == 'null' then time = digits end
        local entry = table.concat({digits, item, rating, time, kind, quantity, session}, ',')
        if item == 'null' then redis.call('DEL', key) end
        redis.call('ZADD', key, digits, '[' .. entry .. ']')
        redis.call('SADD', users, user)
        if message ~= '' then redis.call('ZADD', outbox, digits, digits .. ' ' .. message) end
    end
end
redis.call('HSET', store, 'position', string.format('%.0f', position))
return fresh
"""
# The latest entries, newest first, and then the oldest if the limit cut it off.
_READ = """
local entries = redis.call('ZREVRANGEBYSCORE', KEYS[2], '+inf', ARGV[2], 'LIMIT', 0, ARGV[3])
if #entries == tonumber(ARGV[3]) then
    local oldest = redis.call('ZRANGEBYSCORE', KEYS[2], ARGV[2], '+inf', 'LIMIT', 0, 1)[1]
    if oldest ~= entries[#entries] then table.insert(entries, oldest) end
end
return entries
"""
_CHANGE = """
local store, changes, positions = KEYS[1], KEYS[2], KEYS[3]
redis.call('HSETNX', store, 'position', 0)
local position = math.max(redis.call('HGET', store, 'position'), ARGV[2] - 1)
for _, change in ipairs(cjson.decode(ARGV[3])) do
    position = position + 1
    redis.call('HSET', changes, change[1], change[2])
    redis.call('ZADD', positions, string.format('%.0f', position), change[1])
end
return redis.call('HSET', store, 'position', string.format('%.0f', position))
"""
# Each change, followed by its position.
_READ_CHANGES = """
local found = redis.call(
    'ZRANGEBYSCORE', KEYS[3], ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[3])
for at = 1, #found, 2 do found[at] = redis.call('HGET', KEYS[2], found[at]) end
return found
"""


class RedisStore(Store):
    remote = True

    def __init__(self, address: str, create: bool) -> None:
        self._address, self._redis, self._name = address, client_of(address), name_of(address)
        self._append, self._read, self._change, self._read_changes = (
            self._redis.register_script(_IF_UNCHANGED + script)
            for script in (_APPEND, _READ, _CHANGE, _READ_CHANGES)
        )
        with reporting(self._name):
            if create and not self._redis.exists(_STORE):
                making = self._redis.pipeline().hsetnx(_STORE, "identity", secrets.token_hex(8))
                making.hsetnx(_STORE, "format", FORMAT_VERSION).execute()
            identity, version = self._redis.hmget(_STORE, "identity", "format")
            if create and int(version or 0) < FORMAT_VERSION:  # old entries stay as they are
                self._redis.hset(_STORE, "format", FORMAT_VERSION)
        check_format(int(version or FORMAT_VERSION), self._name)
        if not identity:
            raise MissingStoreError(f"there is no event store in the Redis at {self._name}")
        self._identity: str = identity.decode()
        self._stamp = self._edition = identity
        #: Set by `guard`: its check, and a second client for the check, which must not set it off.
        self._guard: tuple[Callable[[Store], None], RedisStore] | None = None
        self._purged, self._next_rewrite = True, 0.0

    @classmethod
    def restore(cls, address: str, snapshot: Snapshot) -> None:
        with closing(client_of(address)) as client, reporting(name := name_of(address)):
            if client.exists(_STORE, _USERS, _RECEIPTS, _CHANGES):
                raise StoreError(f"the Redis at {name} holds events; restore to an empty database")
            for receipts in _batches(snapshot.receipts):
                client.sadd(_RECEIPTS, *(receipt.hex() for receipt in receipts))
            last = 0
            for entries in _batches(snapshot.entries):
                writes = client.pipeline()
                for user, entry in entries:
                    writes.zadd(_USER + user, {msgspec.json.encode(entry): entry.position})
                    last = max(last, entry.position)
                writes.sadd(_USERS, *(user for user, _ in entries)).execute()
            for changes in _batches(snapshot.changes):
                writes = client.pipeline().hset(_CHANGES, mapping=dict(map(_field, changes)))
                writes.zadd(_POSITIONS, {_field(each)[0]: each.position for each in changes})
                writes.execute()
                last = max(last, *(each.position for each in changes))
            # Written last, so that no server takes half a copy for the store.
            head = {"identity": snapshot.identity, "format": FORMAT_VERSION, "position": last}
            client.hset(_STORE, mapping=head | {"restored": secrets.token_hex(8)})

    def identity(self) -> str:
        return self._identity

    def access(self) -> int:
        return PRIVATE

    def append(self, writes: Sequence[Write]) -> list[bool]:
        keys = [_USERS, _RECEIPTS, _OUTBOX, *(_USER + write.user for write in writes)]
        # Values travel as JSON text, since Lua would round a number to 14 digits.
        rows = [
            [user, *map(_json, values), [*map(bytes.hex, own)], message or ""]
            for user, *values, own, message in writes
        ]
        fresh = self._run(self._append, keys, now(), msgspec.json.encode(rows))
        if any(write.item is None for write in writes):
            self._purged = False
        return list(map(bool, fresh))

    def read(self, user: str, after: int, limit: int) -> list[Entry]:
        entries = list(map(_decode, self._run(self._read, [_USER + user], f"({after}", limit)))
        if len(entries) > limit and entries[-1].item is not None:  # the oldest is no deletion
            entries.pop()
        return entries[::-1]

    def entries(self) -> Iterator[UserEntry]:
        with reporting(self._name):
            # Whatever arrives during the scan lies past this position, and waits for the next.
            last = self._redis.hget(_STORE, "position") or 0
            users = {user.decode() for user in self._redis.sscan_iter(_USERS, count=_AT_ONCE)}
            for some in _batches(users):
                reads = self._redis.pipeline(transaction=False)
                for user in some:
                    reads.zrangebyscore(_USER + user, 0, last)
                for user, entries in zip(some, reads.execute(), strict=True):
                    yield from ((user, _decode(entry)) for entry in entries)
        self.check()  # A Redis that was emptied on the way gave only a part.

    def change(self, changes: Sequence[Change]) -> None:
        fields = msgspec.json.encode([*map(_field, changes)])
        self._run(self._change, [_CHANGES, _POSITIONS], now(), fields)

    def changes(self, after: int = 0) -> list[Change]:
        changes: list[Change] = []
        while True:
            found = self._run(self._read_changes, [_CHANGES, _POSITIONS], f"({after}", _AT_ONCE)
            for change, position in batched(found, 2, strict=True):
                after = int(float(position))
                changes.append(msgspec.structs.replace(_decode_change(change), position=after))
            if len(found) < 2 * _AT_ONCE:
                return changes

    def outbox(self, limit: int) -> list[tuple[int, str]]:
        with reporting(self._name):
            found = [each.split(b" ", 1) for each in self._redis.zrange(_OUTBOX, 0, limit - 1)]
        return [(int(position), message.decode()) for position, message in found]

    def dismiss(self, position: int) -> None:
        with reporting(self._name):
            self._redis.zremrangebyscore(_OUTBOX, 0, position)

    def edition(self) -> bytes:
        return bytes(self._edition)

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        # Receipts first: one that was copied without its event would turn that event's retry away.
        with reporting(self._name):
            receipts = list(self._redis.sscan_iter(_RECEIPTS, count=_AT_ONCE))
        unhexed = (bytes.fromhex(each.decode()) for each in receipts)
        yield Snapshot(self._identity, unhexed, self.entries(), self.changes())

    def guard(self, verify: Callable[[Store], None]) -> None:
        def connected(connection: Any) -> None:
            try:
                connection.on_connect()
                self.check()
            except Exception:
                connection.disconnect()
                raise

        self._guard = verify, RedisStore(self._address, create=False)
        self._redis.close()
        self._redis = client_of(self._address, connected)

    def check(self) -> None:
        verify, unguarded = self._guard or (None, self)
        try:
            with reporting(self._name):
                identity, restored = unguarded._redis.hmget(_STORE, "identity", "restored")
            if identity != self._identity.encode():
                raise StoreError(
                    f"the Redis at {self._name} has lost its events and deletions; bring them "
                    "back with `offbeat restore`, or restart the server with --new-store"
                )
            if verify:
                verify(unguarded)
        except StoreError:
            self._stamp = b""  # No script matches this stamp, so each one leads to a new check.
            raise
        self._stamp = self._edition = identity + (restored or b"")

    def purge(self) -> None:
        if self._guard:  # whose check may have deleted users again
            self._guard[1].purge()
        if self._purged or monotonic() < self._next_rewrite:
            return
        with suppress(redis.RedisError, StoreError):
            state = self._redis.info("persistence")
            if state.get("aof_rewrite_in_progress"):  # it may have begun before the deletion
                return
            self._next_rewrite = monotonic() + _SECONDS_BETWEEN_REWRITES
            if state.get("aof_enabled"):
                self._redis.bgrewriteaof()
            self._purged = True

    def close(self) -> None:
        self._next_rewrite = 0
        self.purge()
        self._redis.close()
        if self._guard:
            self._guard[1].close()

    def check_durable(self) -> None:
        settings: dict[str, str] = {}
        with reporting(self._name):
            for name in ("appendonly", "appendfsync", "maxmemory-policy"):
                with suppress(redis.ResponseError):  # hosted services often hide their settings
                    settings |= self._redis.config_get(name)  # Before 7.0, one name a call.
        wanted = {"appendonly": "yes", "appendfsync": "always"}
        if settings.get("maxmemory-policy", "").startswith("allkeys"):
            wanted["maxmemory-policy"] = "noeviction"
        if lacking := [
            f"--{key} {to}" for key, to in wanted.items() if settings.get(key, to) != to
        ]:
            raise StoreError(
                f"the Redis at {self._name} could lose acknowledged events; run it with "
                f"{' '.join(lacking)}, or accept that with --lossy-store"
            )
        if wanted.keys() - settings.keys():
            _note_hidden_settings(self._name)

    def _run(self, script: Any, keys: list[str], *arguments: Any) -> Any:
        with reporting(self._name):
            for _ in range(3):  # a failed check on another thread may void the new stamp
                answer = script([_STORE, *keys], [self._stamp, *arguments], self._redis)
                if answer is not None:
                    return answer
                self.check()
        raise StoreError(f"the Redis at {self._name} keeps changing")


def client_of(address: str, connected: Callable[[Any], None] | None = None) -> Any:
    """A client that has answered once. It calls `connected` to set up each new connection."""
    try:
        options = parse_qs(urlsplit(address).query)
        client: Any = redis.Redis.from_url(
            address, socket_timeout=_SECONDS_TO_ANSWER, socket_connect_timeout=_SECONDS_TO_ANSWER
        )
    except ValueError:
        raise StoreError("a Redis address looks like redis://:PASSWORD@HOST:6379/0") from None
    # An address that other programs share may set these otherwise.
    client.connection_pool.connection_kwargs.update(
        decode_responses=False,
        encoding="utf-8",
        retry=Retry(NoBackoff(), 0),  # a write sent again could count twice
        redis_connect_func=connected,
    )
    try:
        with reporting(name_of(address)):
            client.ping()
    except TypeError, ValueError, AttributeError, LookupError:
        if not options:
            raise
        raise StoreError(
            f"the Redis address has an option that is unknown or wrong, among: {', '.join(options)}"
        ) from None
    return client


def _field(change: Change) -> tuple[str, str]:
    """A change's name in the hash, and its value there."""
    return _json([change.item, change.attribute]), _json(change)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def name_of(address: str) -> str:
    """The host and the port, without the password."""
    return urlsplit(address).netloc.rpartition("@")[2]


def _batches[Value](values: Iterable[Value]) -> Iterator[list[Value]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, _AT_ONCE)), [])


@cache  # once, and not for each connection
def _note_hidden_settings(name: str) -> None:
    logging.getLogger("offbeat").info(f"The Redis at {name} does not say how durable it is.")


@contextmanager
def reporting(name: str) -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(f"cannot use the Redis at {name}: {error}") from None
