import hashlib
from collections import Counter

import pytest

from offbeat.errors import SettingsError
from offbeat.experiments.definition import read_experiment

TWO = 'name = "x"\n[variants.a]\nshare = 0.8\n[variants.b]\nshare = 0.2\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "experiment.toml").write_text(text, encoding="utf-8")
        return read_experiment(path)

    return read


def test_the_split_is_the_documented_hash(read):
    experiment = read(TWO)
    for user in map(str, range(200)):
        place = int(hashlib.sha256(f"x:{user}".encode()).hexdigest()[:8], 16) / 2**32
        assert experiment.assign(user)[0] == ("a" if place < 0.8 else "b")


def test_two_experiments_split_users_independently(read):
    one, other = read(TWO), read(TWO.replace('"x"', '"y"'))
    pairs = Counter(one.assign(str(u))[0] + other.assign(str(u))[0] for u in range(20_000))
    expected = {"aa": 12_800, "ab": 3_200, "ba": 3_200, "bb": 800}
    assert pairs == pytest.approx(expected, abs=200)


def test_a_uuid_is_one_user_with_dashes_and_without(read):
    dashed = "123e4567-e89b-12d3-a456-426614174000"
    assert read(TWO).assign(dashed) == read(TWO).assign(dashed.replace("-", ""))


def test_shares_may_be_left_out_and_a_model_lies_beside_the_file(read, tmp_path):
    variants = read('\ufeffname = "x"\n[variants.a]\n[variants.b]\nmodel = "b.offbeat"').variants
    assert [each.share for each in variants.values()] == [0.5, 0.5]
    assert variants["b"].model == str(tmp_path / "b.offbeat")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[variants.a]", "name: it is missing"),
        ("name = 3\n[variants.a]", "name: Expected"),
        ('name = "x"', "variants: give"),
        ('name = "x"\n[[variants]]', "variants: give"),
        ('name = "x"\n[variants]\na = 1', "variants.a: Expected"),
        ("window = 3\n" + TWO, "window: there is no such key"),
        ('metric = "sales"\n' + TWO, "metric: choose from"),
        ("lift = 10\n" + TWO, "lift: Expected"),
        ("window_hours = 800\n" + TWO, "window_hours: it must"),
        (TWO.replace("0.2", "0.3"), "`share` adds to a total of 1.1"),
        (TWO.replace("0.2", "20"), "variants.b.share: Expected"),
        (TWO.replace("0.2", "nan"), "variants.b.share: Expected"),
        (TWO.replace("share = 0.2", ""), "variants.b.share: it is missing"),
        (TWO + "adventur = 1", "variants.b.adventur: there is no such key"),
        (TWO + "external = true\nn = 3", "variants.b.n: an external"),
        (TWO + "bestsellers = true\nadventure = 1", "variants.b.adventure"),
        (TWO + "[variants.b]", "is not TOML"),
        (TWO + "#" * 60_000, "the limit"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_file_is_refused_by_key(read, text, named):
    with pytest.raises(SettingsError, match=named):
        read(text)
