import pytest

from offbeat import Recommender
from offbeat.data.sample import generate


@pytest.fixture(scope="session")
def music():
    return generate(users=700, items=1000, events=30_000)


@pytest.fixture(scope="session")
def default(music):
    return Recommender().fit(music.plays, music.tracks)
