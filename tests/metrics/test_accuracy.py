import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as outside

from offbeat.kernels.grouping import offsets_of
from offbeat.metrics import accuracy
from offbeat.metrics.hits import Hits, ItemSets

ITEMS, N = 12, 5
users = st.lists(
    st.tuples(st.permutations(range(ITEMS)), st.sets(st.integers(0, ITEMS - 1), min_size=1)),
    min_size=1,
    max_size=6,
)


def hits_of(lists, relevant):
    item = np.array([item for row in relevant for item in sorted(row)], np.int32)
    truth = ItemSets(offsets_of(np.array([len(row) for row in relevant])), item)
    return Hits.of(np.array(lists, np.int32), truth)


@given(users)
def test_list_metrics_agree_with_scikit_learn(users):
    rankings, relevant = zip(*users, strict=True)
    hits = hits_of([ranking[:N] for ranking in rankings], relevant)
    truth = np.array([[item in row for item in range(ITEMS)] for row in relevant], int)
    rank = np.argsort(rankings)
    shown = (rank < N).astype(int)
    # With only the first relevant item as a label, label ranking precision is its reciprocal rank.
    first = np.where(truth, rank, ITEMS).min(axis=1, keepdims=True)
    reciprocal = outside.label_ranking_average_precision_score(
        rank == first, -rank, sample_weight=np.where(first[:, 0] < N, 1, 1e-12)
    )
    found = (first < N).mean()
    assert {name: metric(hits).mean() for name, metric in accuracy.ACCURACY.items()} == {
        "ndcg": pytest.approx(outside.ndcg_score(truth, -rank, k=N)),
        "precision": pytest.approx(outside.precision_score(truth, shown, average="samples")),
        "recall": pytest.approx(outside.recall_score(truth, shown, average="samples")),
        "hit_rate": pytest.approx(found),
        "mrr": pytest.approx(reciprocal * found),
    }


def test_short_and_empty_lists_are_counted():
    hits = hits_of([[3, -1], [-1, -1], [0, 1]], [{3}, {0}, set()])
    assert accuracy.precision(hits).tolist() == [0.5, 0, 0]
    assert accuracy.ndcg(hits).tolist() == accuracy.recall(hits).tolist() == [1, 0, 0]


def test_lists_must_match_the_users():
    with pytest.raises(ValueError, match="2 lists"):
        hits_of([[1], [2]], [{1}])


def test_rmse_agrees_with_scikit_learn():
    prediction, rating = np.random.default_rng(0).uniform(1, 5, (2, 50)).astype(np.float32)
    assert accuracy.rmse(prediction, rating) == pytest.approx(
        outside.root_mean_squared_error(rating, prediction)
    )
