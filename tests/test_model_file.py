import resource
import signal
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat import Recommender
from offbeat.errors import ModelFileError, OutputError
from offbeat.stored import model_file

IDS = ["007", "7", "NA", "#1", "9007199254740992", "9007199254740993"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "good.offbeat"
    events = pl.DataFrame({"user": [1, 1, 2, 2, 3, 3], "item": IDS})
    items = pl.DataFrame({"item": IDS, "title": list("uvwxyz"), "tags": [["a", "b"]] * 6})
    Recommender().fit(events, items).save(path)
    return path


def test_ids_and_the_catalogue_come_back_unchanged(saved):
    loaded = offbeat.load(saved)
    assert sorted(loaded.recommend("nobody").items) == sorted(IDS)
    assert loaded.users.values == [1, 2, 3]
    assert loaded.catalog.attributes["tags"].to_list() == [["a", "b"]] * 6


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), cut=st.booleans())
def test_a_cut_or_a_flipped_bit_is_refused(saved, place, bit, cut):
    content = bytearray(saved.read_bytes())
    at = int(place * len(content))
    content[at] ^= 1 << bit
    saved.with_name("damaged").write_bytes(content[:at] if cut else content)
    with pytest.raises(ModelFileError):
        offbeat.load(saved.with_name("damaged"))


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path, monkeypatch):
    loaded = offbeat.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        loaded.save(tmp_path / "new")
    with pytest.raises(ModelFileError, match=r"format 99.*upgrade"):
        offbeat.load(tmp_path / "new")


@pytest.mark.parametrize(("name", "cause"), [("", "folder"), ("absent", "no such file")])
def test_a_path_that_is_no_file(tmp_path, name, cause):
    with pytest.raises(ModelFileError, match=cause):
        offbeat.load(tmp_path / name)


def test_a_full_disk_leaves_the_previous_file(saved):
    before, loaded = saved.read_bytes(), offbeat.load(saved)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OutputError, match="cannot write"):
            loaded.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.read_bytes() == before
    assert not list(saved.parent.glob(".*"))


def test_a_kill_during_a_save_leaves_the_previous_file(saved, tmp_path):
    (tmp_path / "model").write_bytes(b"previous")
    program = (
        "import offbeat, resource, signal, sys; model = offbeat.load(sys.argv[1]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); model.save(sys.argv[2])"
    )
    done = subprocess.run([sys.executable, "-B", "-c", program, saved, tmp_path / "model"])
    assert done.returncode == -signal.SIGXFSZ
    assert (tmp_path / "model").read_bytes() == b"previous"


def test_metadata_is_saved_and_does_not_outlive_a_refit(saved, tmp_path):
    recommender = offbeat.load(saved)
    recommender.metadata["live_events"] = {"store": 7}
    recommender.save(tmp_path / "model")
    loaded = offbeat.load(tmp_path / "model")
    assert loaded.metadata == {"live_events": {"store": 7}}
    assert loaded.fit(pl.DataFrame({"user": [1], "item": ["a"]})).metadata == {}


def test_a_model_of_your_own_is_saved_only_once_it_can_be_loaded(tmp_path, monkeypatch):
    class Mine(offbeat.Popular, frozen=True, kw_only=True):
        name = "mine"

    class Namesake(offbeat.Popular, frozen=True, kw_only=True):
        pass

    events, path = {"user": [1, 2], "item": ["a", "b"]}, tmp_path / "model"
    for model in Mine, Namesake:
        with pytest.raises(offbeat.OffbeatError, match=r"MODELS\["):
            Recommender(model()).fit(events).save(path)
    assert not path.exists()
    monkeypatch.setitem(offbeat.models.MODELS, "mine", Mine)
    Recommender(Mine()).fit(events).save(path)
    assert offbeat.load(path).recommend(1).items == ["b"]
