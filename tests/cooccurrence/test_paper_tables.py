"""Tables 1 to 6 of Niemann and Wolpers (2013)."""

import numpy as np
import pytest
from small_logs import dense, from_table

from offbeat import Recommender, UsageContext

EXAMPLE = UsageContext(measure="binary", agree_by_mean=False, scale=(1, 5))
TABLE_1 = [[5, 0, 4, 5, 3], [0, 5, 4, 4, 2]]
TABLE_2 = [[0, 0, 1, 1, 0], [0, 0, 1, 1, 0], [1, 1, 0, 1, 1], [1, 1, 1, 0, 0], [0, 0, 1, 0, 0]]
TABLE_3 = [[4, 5, 5, 3], [2, 2, 4, 2], [0, 4, 0, 0]]
TABLE_4 = [[0, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]]
TABLE_5 = [[2, 0, 3, 1], [0, 5, 5, 4]]
TABLE_6 = [[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]]


def fit(ratings):
    return Recommender(EXAMPLE, None).fit(from_table(np.array(ratings)))


@pytest.mark.parametrize(
    ("ratings", "vectors"), [(TABLE_1, TABLE_2), (TABLE_3, TABLE_4), (TABLE_5, TABLE_6)]
)
def test_ratings_give_the_papers_vectors(ratings, vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(dense(fit(ratings).fitted.scorer.vectors), unit, rtol=1e-6)


def test_items_never_used_together_are_alike():
    for ratings in TABLE_1, TABLE_5:
        similar = fit(ratings).similar(0, 1)
        assert (similar.items, similar.scores) == ([1], [pytest.approx(1)])


def test_the_user_with_one_rating_gets_the_papers_item():
    assert fit(TABLE_3).recommend(user=2, n=1).items == [0]
