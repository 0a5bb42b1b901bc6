"""The impression log in Redis or Valkey, which replicas share. Redis itself expires its keys.

A writer holds no lock, which a crash would leave behind. Its commit fails if one of the users that
it read has changed, and it then reads again.
"""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from typing import Any

import msgspec

from offbeat.experiments.log.base import Commit, ImpressionLog
from offbeat.live.redis import client_of, name_of, reporting
from offbeat.live.store import StoreError

_PREFIX = "offbeat:impressions:"
_RUNS = f"{_PREFIX}runs"
_ATTEMPTS = 50
# Each script takes and gives one JSON text, since the client is slow with many values.
_PRELUDE = f"""
local given = cjson.decode(ARGV[1])
local function chunks_of(day, key) return '{_PREFIX}chunks:' .. day .. ':' .. key end
"""
_USERS = """
local found = {}
for _, key in ipairs(given) do found[key] = redis.call('HGET', KEYS[1], key) or nil end
return cjson.encode(found)
"""
_CHUNKS = """
local found = {}
for key, days in pairs(given.days) do
    local own, left = {}, given.limit
    for at = #days, 1, -1 do
        if left <= 0 then break end
        for _, chunk in ipairs(redis.call('LRANGE', chunks_of(days[at], key), -left, -1)) do
            own[#own + 1], left = chunk, left - 1
        end
    end
    if #own > 0 then found[key] = own end
end
return cjson.encode(found)
"""
_COUNTS = "return cjson.encode(redis.call('HGETALL', KEYS[1]))"
# A full Redis refuses a script at its first write, or not at all.
_COMMIT = """
local users, writer, runs, commit = KEYS[1], KEYS[2], KEYS[3], given.commit
if given.batch ~= '' and redis.call('GET', writer) == given.batch then return 1 end
for key, user in pairs(commit.read) do
    if (redis.call('HGET', users, key) or '') ~= user then return 0 end
end
if given.batch ~= '' then redis.call('SET', writer, given.batch, 'EX', 86400) end
if given.run ~= '' then redis.call('HSETNX', runs, commit.experiment, given.run) end
for key, user in pairs(commit.users) do redis.call('HSET', users, key, user) end
local expiry = string.format('%.0f', commit.expires * 86400)
if not commit.erasing or redis.call('TTL', users) == -1 then
    redis.call('EXPIREAT', users, expiry)
end
for _, chunk in ipairs(commit.chunks) do
    local name = chunks_of(commit.expires, chunk[1])
    if redis.call('RPUSH', name, chunk[3]) == 1 then redis.call('EXPIREAT', name, expiry) end
end
for _, erased in ipairs(commit.erased) do redis.call('DEL', chunks_of(unpack(erased))) end
for name, changes in pairs(commit.counts) do
    name = given.counters .. name
    for key, change in pairs(changes) do
        if redis.call('HINCRBY', name, key, change) == 0 then redis.call('HDEL', name, key) end
    end
end
return 1
"""


class RedisLog(ImpressionLog):
    def __init__(self, address: str) -> None:
        self._redis, self._name = client_of(address), name_of(address)
        self._users, self._chunks, self._counts, self._commit = (
            self._redis.register_script(_PRELUDE + script)
            for script in (_USERS, _CHUNKS, _COUNTS, _COMMIT)
        )
        #: Each commit puts its experiment back, in case Redis was emptied under the server.
        self._started: dict[str, str] = {}

    def update(self, change: Callable[[], Commit], token: tuple[str, int] | None) -> None:
        writer, batch = token or ("", "")
        for attempt in range(_ATTEMPTS):
            commit = change()
            name = commit.experiment
            keys = [_key("users", name), _key("writer", writer), _RUNS]
            given = {"commit": commit, "batch": str(batch), "run": self._started.get(name, "")}
            if self._run(self._commit, keys, given | {"counters": _counter(name, "")}):
                return
            time.sleep(random.uniform(0, 0.002 * attempt))
        raise StoreError(f"the impression log in the Redis at {self._name} keeps changing")

    def users(self, experiment: str, keys: Sequence[str]) -> dict[str, str]:
        return dict(self._read(self._users, [_key("users", experiment)], keys))

    def chunks(self, days: Mapping[str, Sequence[int]], limit: int | None) -> dict[str, list[str]]:
        given = {"days": days, "limit": limit or 2**31}
        found = dict(self._read(self._chunks, [], given)) if days else {}
        return {key: found.get(key, []) for key in days}

    def counts(self, experiment: str, name: str) -> dict[str, int]:
        found = self._read(self._counts, [_counter(experiment, name)], ())
        return {key: int(count) for key, count in batched(found, 2, strict=True)}

    def size(self, experiment: str, name: str) -> int:
        with reporting(self._name):
            return int(self._redis.hlen(_counter(experiment, name)))

    def expire(self, today: int) -> bool:
        return False

    def close(self) -> None:
        self._redis.close()

    def _runs(self) -> list[str]:
        with reporting(self._name):
            return list(self._redis.hvals(_RUNS))

    def _start(self, experiment: str, run: str) -> None:
        with reporting(self._name):
            self._redis.hset(_RUNS, experiment, run)
        self._started[experiment] = run

    def _read(self, script: Any, keys: list[str], given: Any) -> Any:
        return msgspec.json.decode(self._run(script, keys, given))

    def _run(self, script: Any, keys: list[str], given: Any) -> Any:
        with reporting(self._name):
            return script(keys, [msgspec.json.encode(given)])


def _key(kind: str, name: str) -> str:
    return f"{_PREFIX}{kind}:{name}"


def _counter(experiment: str, name: str) -> str:
    return _key("counts", f"{len(experiment)}:{experiment}:{name}")
