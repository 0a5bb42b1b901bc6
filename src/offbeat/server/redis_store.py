"""Live events in Redis or Valkey, which replicas share: a sorted set for each user."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from offbeat.server.store import FORMAT_VERSION, Entry, Store, StoreError, Write, check_format, now

_STORE, _USERS, _RECEIPTS, _USER = (
    f"offbeat:{name}" for name in ("store", "users", "receipts", "user:")
)
_USERS_AT_ONCE = 1000
_SECONDS_TO_ANSWER = 3
_decode = msgspec.json.Decoder(Entry).decode

# A script runs alone, and a full Redis refuses it at its first write or not at all.
_APPEND = """
local store, users, receipts = KEYS[1], KEYS[2], KEYS[3]
redis.call('HSETNX', store, 'identity', ARGV[1])
redis.call('HSETNX', store, 'format', ARGV[2])
local position = math.max(redis.call('HGET', store, 'position') or 0, ARGV[3] - 1)
local fresh = {}
for at, write in ipairs(cjson.decode(ARGV[4])) do
    local key, user, item, rating, time, receipt = KEYS[3 + at], unpack(write)
    fresh[at] = receipt == '' and 1 or redis.call('SADD', receipts, receipt)
    if fresh[at] == 1 then
        position = position + 1
        local digits = string.format('%.0f', position)
        local entry = table.concat({digits, item, rating, time == 'null' and digits or time}, ',')
        if item == 'null' then redis.call('DEL', key) end
        redis.call('ZADD', key, digits, '[' .. entry .. ']')
        redis.call('SADD', users, user)
    end
end
redis.call('HSET', store, 'position', string.format('%.0f', position))
return fresh
"""


class RedisStore(Store):
    remote = True

    def __init__(self, address: str, create: bool) -> None:
        try:
            self._name = urlsplit(address).netloc.rpartition("@")[2]  # without the password
            self._redis: Any = redis.Redis.from_url(
                address,
                socket_timeout=_SECONDS_TO_ANSWER,
                socket_connect_timeout=_SECONDS_TO_ANSWER,
                retry=Retry(NoBackoff(), 0),  # a write sent again could count twice
            )
        except ValueError:
            raise StoreError("a Redis address looks like redis://:PASSWORD@HOST:6379/0") from None
        self._append = self._redis.register_script(_APPEND)
        with self._reporting():
            identity, version = self._redis.hmget(_STORE, "identity", "format")
        if not (identity or create):
            raise StoreError(f"there is no event store in the Redis at {self._name}")
        check_format(int(version or FORMAT_VERSION), self._name)
        self._identity = identity or secrets.token_hex(8)

    def identity(self) -> str:
        with self._reporting():
            if not self._redis.exists(_STORE):
                self.append([])
            return str(self._redis.hget(_STORE, "identity").decode())

    def append(self, writes: Sequence[Write]) -> list[bool]:
        keys = [_STORE, _USERS, _RECEIPTS, *(_USER + write.user for write in writes)]
        # Values travel as JSON text, since Lua would round a number to 14 digits.
        rows = [
            [user, *(msgspec.json.encode(v).decode() for v in values), (receipt or b"").hex()]
            for user, *values, receipt in writes
        ]
        arguments = [self._identity, FORMAT_VERSION, now(), msgspec.json.encode(rows)]
        with self._reporting():
            return list(map(bool, self._append(keys, arguments)))

    def read(self, user: str, after: int, limit: int) -> list[Entry]:
        key, past = _USER + user, f"({after}"
        with self._reporting():
            entries = list(map(_decode, self._redis.zrevrangebyscore(key, "+inf", past, 0, limit)))
            if len(entries) == limit:
                first = self._redis.zrangebyscore(key, past, f"({entries[-1][0]}", 0, 1)
                entries += [entry for entry in map(_decode, first) if entry[1] is None]
        return entries[::-1]

    def entries(self) -> Iterator[Any]:
        with self._reporting():
            # Whatever arrives during the scan lies past this position, and waits for the next.
            last = self._redis.hget(_STORE, "position") or 0
            users = list(set(self._redis.sscan_iter(_USERS, count=_USERS_AT_ONCE)))
            for start in range(0, len(users), _USERS_AT_ONCE):
                some = [user.decode() for user in users[start : start + _USERS_AT_ONCE]]
                reads = self._redis.pipeline(transaction=False)
                for user in some:
                    reads.zrangebyscore(_USER + user, 0, last)
                for user, entries in zip(some, reads.execute(), strict=True):
                    yield from ((user, *_decode(entry)) for entry in entries)

    def close(self) -> None:
        self._redis.close()

    def check_durable(self) -> None:
        with self._reporting():
            try:
                settings = self._redis.config_get("appendonly", "appendfsync", "maxmemory-policy")
            except redis.ResponseError:  # hosted services often hide their settings
                logging.getLogger("offbeat").info("Redis does not say how durable its writes are.")
                return
        wanted = {"appendonly": "yes", "appendfsync": "always"}
        if settings["maxmemory-policy"].startswith("allkeys"):
            wanted["maxmemory-policy"] = "noeviction"
        if lacking := [f"--{key} {to}" for key, to in wanted.items() if settings[key] != to]:
            raise StoreError(
                f"the Redis at {self._name} could lose acknowledged events; run it with "
                f"{' '.join(lacking)}, or accept that with --lossy-store"
            )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreError(f"cannot use the Redis at {self._name}: {error}") from None
