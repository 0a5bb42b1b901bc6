import numpy as np
import pytest

from offbeat.experiments.definition import Experiment, Variant
from offbeat.experiments.inference import Sample, is_lopsided, lift_interval, mean_interval
from offbeat.experiments.verdict import judge


def experiment(*shares):
    variants = {name: Variant(share=s) for name, s in zip("abcd", shares, strict=False)}
    return Experiment(name="x", variants=variants)


def sample(values):
    return Sample(len(values), values.sum(), (values**2).sum())


def converting(users, rate):
    return Sample(users, round(users * rate), round(users * rate))


def looks(values, ends):
    totals, squares = np.cumsum(values), np.cumsum(values**2)
    return [Sample(end, totals[end - 1], squares[end - 1]) for end in ends]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.95, 0.05), (0.25,) * 4])
@pytest.mark.parametrize("spread", [0.3, 2])
def test_equal_variants_seldom_get_a_winner_however_often_one_looks(shares, spread):
    rng, winners, users = np.random.default_rng(0), 0, np.geomspace(40, 10_000, 25)
    for _ in range(80):
        arms = []
        for share in shares:
            ends = np.ceil(users * share).astype(int).tolist()
            arms.append(looks(rng.poisson(0.2 * rng.lognormal(0, spread, ends[-1])), ends))
        winners += any(judge(experiment(*shares), each).leader for each in zip(*arms, strict=True))
    assert winners <= 4


def test_intervals_hold_the_truth_at_every_look():
    rng, misses, ends = np.random.default_rng(1), np.zeros(2), range(50, 5001, 50)
    for _ in range(100):
        control, other = (looks(rng.poisson(rate, 5000), ends) for rate in (0.4, 0.6))
        lifts, means = map(lift_interval, control, other, strict=True), map(mean_interval, other)
        misses[0] += not all(low <= 0.5 <= (high or np.inf) for low, high in lifts)
        misses[1] += not all(low <= 0.6 <= high for low, high in means)
    assert misses.max() <= 5
    assert lift_interval(control[-1], other[-1]) == pytest.approx((0.5, 0.5), abs=0.25)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.8, 0.2)])
def test_the_users_asked_for_find_the_lift_and_half_as_many_do_not(shares):
    rng, design = np.random.default_rng(2), experiment(*shares)
    asked = 5000 + judge(design, [converting(int(5000 * s), 0.1) for s in shares]).more_users

    def power(users):
        sizes = [int(users * share) for share in shares]
        trials = rng.binomial(sizes, [0.1, 0.11], (300, 2))
        found = [
            judge(design, [*map(Sample, sizes, each, each, strict=True)]).leader for each in trials
        ]
        return found.count("b") / len(found)

    assert power(asked) >= 0.85
    assert power(asked / 2) < 0.7


def test_one_heavy_user_wins_nothing():
    usual = np.random.default_rng(3).poisson(0.3, 20_000)
    small, large = np.append(usual[:999], 10**6), usual[1000:]
    assert judge(experiment(0.95, 0.05), [sample(large), sample(small)]).leader is None
    small, large = usual[:1000], np.append(usual[1001:], 10**6)
    assert judge(experiment(0.95, 0.05), [sample(large), sample(small)]).leader is None


@pytest.mark.parametrize(
    ("arms", "leader", "words"),
    [
        ([(0, 0), (0, 0)], None, "No user"),
        ([(5, 0), (5, 1)], None, "too early"),
        ([(100, 0), (100, 0.5)], "b", "where a has none"),
        ([(100, 0.1), (100, 0.6)], "b", "b leads, with 500% more targets per user than a"),
        ([(9000, 0.3), (9000, 0.2)], "a", "a leads, with 50% more"),
        ([(9000, 0.2), (9000, 0.3), (9000, 0.4)], "c", "b and c beat a; so far c leads"),
        ([(900, 0.4), (900, 0.1), (900, 0.4)], None, "though a beats b"),
        ([(900, 0.2), (900, 0.21)], None, "more users to find a lift of 10%"),
        ([(90_000, 0.2), (90_000, 0.2)], None, "enough users"),
        ([(9000, 0.2), (8000, 0.4)], None, "lopsided"),
        ([(900, 0.2)], None, "a is measured alone, and has 0.200 targets per user"),
    ],
)
def test_the_sentence(arms, leader, words):
    verdict = judge(experiment(*[1 / len(arms)] * len(arms)), [converting(*arm) for arm in arms])
    assert (verdict.leader, words in verdict.sentence) == (leader, True), verdict.sentence


def test_a_fair_split_is_not_called_lopsided():
    first = np.cumsum(np.random.default_rng(4).binomial(100, 0.1, (100, 100)), axis=1)
    splits = [(count, 100 * at - count) for row in first for at, count in enumerate(row, 1)]
    assert not any(is_lopsided(split, (0.1, 0.9)) for split in splits)
    assert is_lopsided((1200, 8800), (0.1, 0.9))


def test_more_variants_need_more_evidence():
    control = converting(9000, 0.2)
    gains = (converting(9000, rate) for rate in np.linspace(0.2, 0.3, 500))
    barely = next(each for each in gains if judge(experiment(0.5, 0.5), [control, each]).leader)
    assert not judge(experiment(*[0.25] * 4), [control, barely, control, control]).leader
