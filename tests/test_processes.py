"""Offbeat in the places where programs run it."""

import inspect
import multiprocessing
import pickle
import subprocess
import sys
from contextlib import suppress

import pytest

import offbeat
from offbeat import Recommender

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def in_a_fork(work):
    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0


def test_every_public_call_works_or_refuses_in_a_forked_worker(music, default, tmp_path):
    events, items = offbeat.read(music.plays), offbeat.read_items(music.tracks)
    lists, dance, path = default.recommend_all(), offbeat.Dance().fit(events, items), tmp_path / "m"
    known = {"where": "tempo > 100", "rerank": offbeat.MMR()}
    working = {
        "fit": lambda: Recommender().fit(events).recommend(1).items,
        "recommend": lambda: default.recommend(1, explain=True, **known).to_pandas().to_csv(),
        "recommend_all": lambda: default.recommend_all(users=[1, 2], deny={1: ["t1"]}).rows(),
        "rank": lambda: default.rank([0]).item.tolist(),
        "similar": lambda: default.similar("t1").to_polars().rows(),
        "together": lambda: default.together("t1", user=1).to_polars(True).rows(),
        "audience": lambda: default.audience("t1").rows(),
        "attributes": lambda: default.recommend_all(attributes=True).rows(),
        "predict_items": lambda: default.predict_items(["t1"], 1),
        "save": lambda: default.save(path),
        "load": lambda: offbeat.load(path).recommend_all().rows(),
        "set_threads": lambda: offbeat.set_threads(None),
    }
    refusing = {
        "read": lambda: offbeat.read(music.plays),
        "read_items": lambda: offbeat.read_items(music.tracks),
        "evaluate": lambda: offbeat.evaluate(events),
        "split": lambda: offbeat.split(events),
        "rerank": lambda: offbeat.rerank(lists, offbeat.Cover()),
        "timeline": lambda: offbeat.timeline(dance, events),
        "predict": lambda: default.predict(lists),
        "contexts": lambda: default.contexts(1),
        "recurring": lambda: default.recurring(1),
        "shelves": lambda: default.shelves(1),
        "detector": lambda: offbeat.load(path).detector(),
        "with_items": lambda: default.with_items(items),
        "fit, with items": lambda: Recommender().fit(events, items),
        "a new where": lambda: default.recommend(1, where="tempo > 91.5"),
        "a new re-ranker": lambda: offbeat.load(path).recommend(1, rerank=offbeat.DPP()),
        "many reasons": lambda: default.recommend_all(explain=True),
        "a table to deny": lambda: default.recommend_all(deny=lists),
        "Dance.fit": lambda: offbeat.Dance().fit(events),
        "Dance.detect": lambda: dance.detect(events),
    }
    members = [*inspect.getmembers(Recommender), *inspect.getmembers(offbeat)]
    public = {name for name, each in members if inspect.isfunction(each) and name[0] != "_"}
    assert public <= working.keys() | refusing.keys()
    expected = {name: call() for name, call in working.items()}

    def work():
        assert {name: call() for name, call in working.items()} == expected
        for call in refusing.values():
            with pytest.raises(offbeat.OffbeatError, match="spawn"):
                call()
        for call in (
            events.to_polars,
            lambda: default.tuning.frontier,
            lambda: dance.stream().update("t1"),
        ):
            with suppress(offbeat.OffbeatError):
                call()

    in_a_fork(work)


@pytest.mark.parametrize(
    ("parent", "outcome"),
    [("import polars", "read"), ("import polars; polars.Series([2, 1]).sort()", "refused")],
)
def test_a_fork_is_refused_only_if_its_parent_started_polars(parent, outcome):
    program = f"""{parent}
import multiprocessing
def work():
    import offbeat
    try:
        offbeat.read({{"user": [1], "item": [2]}})
        print("read")
    except offbeat.OffbeatError:
        print("refused")
multiprocessing.get_context("fork").Process(target=work).start()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], timeout=60, text=True).strip()
        == outcome
    )


def test_a_recommender_pickles_after_any_use(music):
    recommender = Recommender(accuracy_budget=None).fit(music.plays, music.tracks)
    query = {"where": "tempo > 100", "rerank": offbeat.MMR(), "explain": True}
    before = recommender.contexts(1).description, recommender.recommend(1, **query).reasons
    copy = pickle.loads(pickle.dumps(recommender))
    assert (copy.contexts(1).description, copy.recommend(1, **query).reasons) == before
