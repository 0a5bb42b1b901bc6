import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
