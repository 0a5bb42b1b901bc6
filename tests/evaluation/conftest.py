import pytest

from offbeat.synthetic.music import generate


@pytest.fixture(scope="package")
def sample():
    return generate(users=400, items=300, events=20_000)
