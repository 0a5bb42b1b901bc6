import os
import shutil
from pathlib import Path

import polars as pl
import pytest
import redis
from hypothesis import HealthCheck, settings
from live_servers import redis_server

from offbeat import Recommender
from offbeat.synthetic.music import generate

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    if not os.environ.get("OFFBEAT_DATA"):
        pytest.skip("set OFFBEAT_DATA to run the tests on real data")
    return Path(os.environ["OFFBEAT_DATA"])


@pytest.fixture(scope="session")
def require():
    """`require(found, "Redis")` skips a test whose program is missing, except in CI."""

    def check(found, name):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def music():
    return generate(users=700, items=1000, events=30_000)


@pytest.fixture(scope="session")
def default(music):
    return Recommender().fit(music.plays, music.tracks)


@pytest.fixture(scope="session")
def has_redis(require):
    require(shutil.which("redis-server"), "Redis")


@pytest.fixture(params=["newest", "6.2"])
def redis_program(request, has_redis, require):
    """Each Redis to test against. OFFBEAT_REDIS_6 is the path of a `redis-server` 6.2."""
    if request.param == "newest":
        return "redis-server"
    return require(shutil.which(os.environ.get("OFFBEAT_REDIS_6", "")), "Redis 6.2")


@pytest.fixture(scope="session")
def running_redis(has_redis, tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as address:
        yield address


@pytest.fixture
def redis_address(running_redis):
    with redis.Redis.from_url(running_redis) as client:
        client.flushall()
    return running_redis


@pytest.fixture(params=["sqlite", "redis"])
def address(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "redis":
        return request.getfixturevalue("redis_address")
    return str(tmp_path / "music.events")


@pytest.fixture
def log_file(music, tmp_path):
    music.plays.filter(pl.col("user") <= 40).write_csv(path := tmp_path / "log.csv")
    return path
