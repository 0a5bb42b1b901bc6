"""Offbeat in the places where programs run it."""

import multiprocessing

import pytest
from small_logs import two_groups

import offbeat


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_fits_loads_and_recommends(tmp_path):
    events = offbeat.read(two_groups(users=3000))
    recommender = offbeat.Recommender(accuracy_budget=None).fit(events)
    recommender.save(tmp_path / "model")
    expected = recommender.recommend_all()["item"].to_list()

    def work():
        refitted = offbeat.Recommender(accuracy_budget=None).fit(events)
        for each in recommender, refitted, offbeat.load(tmp_path / "model"):
            assert each.recommend_all()["item"].to_list() == expected
        with pytest.raises(offbeat.OffbeatError, match="spawn"):
            offbeat.read("log.csv")

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0
