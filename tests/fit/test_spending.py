"""The choice of a strength, on lists whose true chances are planted."""

import numpy as np
import pytest
from small_logs import log

from offbeat.data.scale import Scale
from offbeat.diversity.boosts import boosts_at, pick, solve_boosts
from offbeat.fit.budget import Trial, spend
from offbeat.fit.holdout import HoldOut

ITEMS, BUDGET = 2000, 0.03


def trial(seed, lists, honesty=1.0):
    """Lists of one: a best-seller, or a rare item with `honesty` times the chance claimed."""
    random = np.random.default_rng(seed)
    item = np.stack([np.zeros(lists), random.integers(1, ITEMS, lists)], axis=1).astype(np.int32)
    chance = np.stack([np.full(lists, 0.4), random.uniform(0.05, 0.4, lists)], axis=1)
    chance, true = chance.astype(np.float32), chance * [1, honesty]
    user, place = np.nonzero(random.random(item.shape) < true)
    # Everybody has one more item to find, so that each has a list to be judged.
    test = [*zip(user, item[user, place], strict=True), *((each, ITEMS) for each in range(lists))]
    training = log([(each % lists, each) for each in range(max(lists, ITEMS + 1))])
    holdout = HoldOut(training, log([(int(u), int(i)) for u, i in test]), Scale(0, 0), True)

    def lists_under(boost):
        return np.take_along_axis(item, pick(item, np.log(chance), boost, 1), 1)

    return Trial(holdout, item, np.log(chance), chance, lists_under), true


def losses(seed, lists, honesty=1.0):
    """The loss that validation measured at the chosen strength, and the true one."""
    planted, true = trial(seed, lists, honesty)
    tuning = spend([planted], [1], "planted", BUDGET, 1, ITEMS, 1)
    boosts = solve_boosts(*planted[1:4], 1, 1, ITEMS, 1)
    rare = planted.lists(boosts_at(boosts, tuning.chosen.adventure))[:, 0] > 0
    measured = 1 - tuning.chosen.ndcg / tuning.points[0].ndcg
    return measured, 1 - np.where(rare, true[:, 1], true[:, 0]).mean() / 0.4


@pytest.mark.parametrize("honesty", [1, 0.5])
def test_most_of_the_budget_is_spent_even_if_the_chances_flatter_rare_items(honesty):
    true = [losses(seed, 3000, honesty)[1] for seed in range(8)]
    assert BUDGET / 2 < np.mean(true) < BUDGET * 1.2


def test_a_lucky_validation_does_not_overspend_and_an_unlucky_one_is_believed():
    measured, true = np.transpose([losses(seed, 300) for seed in range(20)])
    assert true.max() < BUDGET * 1.2
    assert measured.max() <= BUDGET
