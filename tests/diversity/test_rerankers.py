"""What every re-ranker promises, then each one against a plain twin."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import offbeat
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.diversity import DPP, MMR, RERANKERS, Cover, ReversePopularity, item_auction
from offbeat.errors import InputError, SettingsError
from offbeat.similarity import Similarity

ITEMS = 30


def similarity_of(kinds, **columns):
    table = pl.DataFrame(columns)
    return Similarity.of(Catalog(Ids.of(pl.Series(range(len(table)))), table, kinds))


_rng = np.random.default_rng(0)
POPULARITY = _rng.integers(8, size=ITEMS)
SIMILARITY = similarity_of(
    {"tempo": "number", "artist": "category"},
    tempo=_rng.random(ITEMS),
    artist=_rng.choice(list("abcdef"), ITEMS),
)
ABOUT = {"popularity": POPULARITY, "similarity": SIMILARITY}
every_reranker = pytest.mark.parametrize("kind", RERANKERS.values())
within_list = pytest.mark.parametrize("kind", [MMR, DPP])
lengths = st.integers(1, 6)


@st.composite
def candidates(draw, ties=True):
    """Ragged rows that favour the same items, with scores of either sign."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rows, width = draw(st.integers(1, 12)), draw(st.integers(1, 14))
    items = np.argsort(rng.gumbel(size=(rows, ITEMS)) + np.arange(ITEMS) / 4)[:, :width]
    items[np.arange(width) >= rng.integers(2 * width, size=(rows, 1))] = -1
    scores = -np.sort(rng.normal(0, 3, shape)).round(draw(st.sampled_from([0, 6])) if ties else 6)
    return items.astype(np.int32), np.where(items < 0, np.nan, scores).astype(np.float32)


def shown(table, chosen):
    return np.take_along_axis(table, chosen, 1)[chosen >= 0]


@every_reranker
@given(candidates(), lengths, st.sampled_from([None, np.nan, np.inf, -np.inf, 3e38]))
def test_lists_are_full_and_distinct_whatever_the_scores(kind, drawn, n, odd):
    items, scores = drawn
    if odd is not None:
        scores[:, ::3] = odd
    chosen = kind().rerank(items, scores, n, **ABOUT)
    assert chosen.shape == (len(items), n)
    assert chosen.dtype == np.int32
    for row, size in zip(chosen, (items >= 0).sum(1), strict=True):
        assert len(set(row[:size]) & set(range(size))) == min(n, size)
        assert (row[size:] == -1).all()


@every_reranker
def test_settings_and_edges(kind):
    assert getattr(offbeat, kind.__name__) is kind
    assert kind.from_dict(kind().to_dict()) == kind()
    assert 10 < kind().depth(10, 1_000_000, 5_000) <= 100
    assert [kind(candidates=c).depth(10, 5, 50) for c in (5, 40, 90)] == [10, 40, 50]
    assert kind().rerank(np.empty((0, 4)), np.empty((0, 4)), 3).shape == (0, 3)
    assert kind().rerank(np.empty((1, 0)), np.empty((1, 0)), 2).tolist() == [[-1, -1]]
    with pytest.raises(InputError, match="one shape"):
        kind().rerank([[1, 2]], [[1.0]], 1, **ABOUT)


@pytest.mark.parametrize("kind", [ReversePopularity, MMR, DPP])
def test_missing_facts_are_named(kind):
    with pytest.raises(InputError, match=r"popularity|attributes"):
        kind().rerank([[1, 2]], [[2, 1]], 1)
    with pytest.raises(InputError, match="every candidate"):
        kind().rerank([[1, ITEMS]], [[2, 1]], 1, **ABOUT)


@given(candidates(), lengths, st.sampled_from([None, -9, 0, 2]))
def test_reverse_popularity_matches_its_twin(drawn, n, threshold):
    chosen = ReversePopularity(threshold=threshold).rerank(*drawn, n, **ABOUT)
    for item, score, row in zip(*drawn, chosen, strict=True):
        real = np.flatnonzero(item >= 0).tolist()
        good = real[: 2 * n] if threshold is None else [at for at in real if score[at] >= threshold]
        expected = sorted(good, key=lambda at: POPULARITY[item[at]]) + real[len(good) :]
        assert row[row >= 0].tolist() == expected[:n]


@given(candidates(), lengths)
def test_cover_shows_as_many_items_as_an_exact_matching(drawn, n):
    items, scores = drawn
    chosen = Cover().rerank(items, scores, n)
    allowed = (items[:, :, None] == np.arange(ITEMS)).any(1)
    matching = maximum_bipartite_matching(csr_array(allowed.repeat(n, axis=0)))
    assert len(set(shown(items, chosen))) == (matching >= 0).sum()
    assert ((np.diff(chosen) > 0) | (chosen[:, 1:] < 0)).all()


@given(candidates(), lengths, st.sampled_from([None, 0, 0.5, 2]))
def test_cover_gives_up_little_more_score_than_a_linear_programme(drawn, n, max_loss):
    items, scores = drawn
    chosen = Cover(max_loss=max_loss).rerank(items, scores, n)
    worth, (row, at) = 1_000 if max_loss is None else max_loss, np.nonzero(items >= 0)
    # One variable for each candidate, then one for each item: whether anybody sees it.
    best = linprog(
        -np.append(scores[row, at], np.full(ITEMS, worth)),
        np.hstack([-np.eye(ITEMS)[:, items[row, at]], np.eye(ITEMS)]),
        np.zeros(ITEMS),
        np.hstack([np.eye(len(items))[:, row], np.zeros((len(items), ITEMS))]),
        (items >= 0).sum(1).clip(max=n),
        bounds=(0, 1),
    )
    reached = shown(scores, chosen).sum(dtype=float) + worth * len(set(shown(items, chosen)))
    loss = np.nansum(scores[:, :n]) - shown(scores, chosen).sum()
    assert reached == pytest.approx(-best.fun, abs=0.05 * float(loss) + 0.02)


def test_cover_picks_the_best_items_when_room_is_short():
    rng = np.random.default_rng(0)
    scores = (rng.random((300, 400)) + np.linspace(3, 0, 400)).astype(np.float32)
    items = np.argsort(-scores)
    ranked = np.take_along_axis(scores, items, 1)
    chosen = Cover().rerank(items, ranked, 1)
    best = scores[linear_sum_assignment(scores, maximize=True)]
    assert len(set(shown(items, chosen))) == 300
    assert shown(ranked, chosen).sum(dtype=float) == pytest.approx(best.sum(dtype=float), rel=2e-3)


@pytest.mark.parametrize("most_bids", [1, 10_000])
def test_cover_is_near_the_best_whichever_side_bids_for_scarce_slots(most_bids, monkeypatch):
    monkeypatch.setattr(item_auction, "_MOST_BIDS", most_bids)
    rng = np.random.default_rng(0)
    scores = (rng.random((60, 400)) + np.linspace(3, 0, 400)).astype(np.float32)
    items = np.argsort(-scores)
    ranked = np.take_along_axis(scores, items, 1)
    chosen, slots = Cover().rerank(items, ranked, 4), scores.repeat(4, axis=0)
    best = slots[linear_sum_assignment(slots, maximize=True)]
    assert len(set(shown(items, chosen))) == 240
    assert shown(ranked, chosen).sum(dtype=float) == pytest.approx(best.sum(dtype=float), rel=4e-3)


def test_cover_is_near_the_best_where_some_lists_crowd_on_a_few_items(monkeypatch):
    rng = np.random.default_rng(0)
    items = np.array([rng.permutation(size)[:40] for size in [3_000] * 200 + [50] * 30])
    scores = np.sort(rng.random(items.shape, np.float32))[:, ::-1].copy()
    scores[0] *= 10  # widens the range that prices may climb
    by_slots = Cover().rerank(items, scores, 4)
    monkeypatch.setattr(item_auction, "_MOST_BIDS", 0)
    by_items = Cover().rerank(items, scores, 4)
    assert len(set(shown(items, by_slots))) == len(set(shown(items, by_items)))
    assert shown(scores, by_slots).sum() == pytest.approx(shown(scores, by_items).sum(), rel=1e-3)


@pytest.mark.parametrize("max_loss", [0.05, 0.1, 0.3])
def test_equal_items_do_not_outbid_each_other_for_ever(max_loss):
    items, scores = [[0, -1, -1], [0, 1, 2]], [[1, 0, 0], [0.71, 0.7, 0.7]]
    assert Cover(max_loss=max_loss).rerank(items, scores, 1).ravel().tolist() in ([0, 1], [0, 2])


def test_cover_follows_a_chain_that_costs_more_than_any_bid():
    # Item 50 can only be shown if every row but the first gives up its favourite.
    items = [[0, -1]] + [[row, row + 1] for row in range(50)]
    assert Cover().rerank(items, [[1, 0]] * 51, 1).ravel().tolist() == [0] + [1] * 50
    assert not Cover(max_loss=10).rerank(items, [[1, 0]] * 51, 1).any()


def marginal_novelty(alike, picks, at):
    return -alike[at, picks].max(initial=0)


def determinant_novelty(alike, picks, at):
    def volume(rows):
        return np.linalg.det(alike[np.ix_(rows, rows)])

    return np.log(max(volume([*picks, at]) / volume(picks), 1e-4))


@pytest.mark.parametrize(("kind", "novelty"), [(MMR, marginal_novelty), (DPP, determinant_novelty)])
@given(candidates(), lengths, st.sampled_from([0, 0.3, 0.8, 1]))
def test_each_pick_has_the_highest_gain(kind, novelty, drawn, n, diversity):
    chosen = kind(diversity=diversity).rerank(*drawn, n, **ABOUT)
    for item, score, row in zip(*drawn, chosen, strict=True):
        item, score, picks = item[item >= 0], score[item >= 0], []
        alike = SIMILARITY.among(item).astype(float)
        for pick in row[row >= 0]:
            relevance = (score - score.min()) / (np.ptp(score) or 1)
            gains = {
                at: (1 - diversity) * relevance[at] + diversity * novelty(alike, picks, at)
                for at in range(len(item))
                if at not in picks
            }
            assert gains[pick] == pytest.approx(max(gains.values()), abs=1e-3)
            picks.append(pick)


@within_list
@given(candidates(ties=False), lengths)
def test_the_sign_and_scale_of_scores_do_not_matter(kind, drawn, n):
    items, scores = drawn
    moved = kind().rerank(items, (scores - 20) * 2.0**-40, n, **ABOUT)
    assert np.array_equal(moved, kind().rerank(items, scores, n, **ABOUT))


@within_list
def test_diversity_can_differ_by_row(kind):
    similarity = similarity_of({"artist": "category"}, artist=list("aaabc"))
    items, scores = [range(5)] * 2, [[5, 4, 3, 2, 1]] * 2
    chosen = kind().rerank(items, scores, 4, similarity=similarity, diversity=[0, 0.9])
    assert chosen.tolist() == [[0, 1, 2, 3], [0, 3, 4, 1]]
    for wrong in ([0.5], 1.5, [0, np.nan]):
        with pytest.raises(SettingsError, match="from 0 to 1"):
            kind().rerank(items, scores, 4, similarity=similarity, diversity=wrong)


@within_list
def test_an_item_without_attributes_does_not_count_as_different(kind):
    similarity = similarity_of({"artist": "category"}, artist=["a", "a", None, "b"])
    chosen = kind(diversity=0.9).rerank([range(4)], [[4, 3, 2, 1]], 2, similarity=similarity)
    assert chosen.tolist() == [[0, 3]]
