import pytest

from offbeat.evaluation.summary import Standing, compared

LEAD = Standing("New", 300, 0.2, 0, 0)


@pytest.mark.parametrize(
    ("other", "sentence"),
    [
        ((100, 0.25, 0.01, 0.09), "3.0 times as many items as old, but is 20.0% less accurate"),
        ((200, 0.16, -0.05, -0.03), "50% more items than old, and is 25.0% more accurate"),
        ((400, 0.16, -0.05, -0.03), "25% fewer items than old, but is 25.0% more accurate"),
        ((300, 0.19, -0.03, 0.01), "as many items as old, with no clear difference in accuracy"),
        ((0, 0.0, -0.3, -0.1), "300 different items, against none for old, and is more accurate"),
    ],
)
def test_the_sentence_says_what_is_gained_and_at_what_cost(other, sentence):
    told = compared(LEAD, Standing("old", *other), ("coverage", "ndcg"))
    assert told == f"New shows {sentence} (nDCG 0.200 against {other[1]:.3f})."


def test_tiny_figures_keep_their_digits():
    lead, other = LEAD._replace(accuracy=0.00444), Standing("old", 300, 0.0037, -0.001, -0.0004)
    assert "(nDCG 0.00444 against 0.00370)" in compared(lead, other, ("coverage", "ndcg"))
