import pytest

from offbeat.evaluation.summary import Standing, Standings, summarize

LEAD = Standing("New", 300, 0.2, 0, 0)


def standings(*others, lead=LEAD, users=50):
    return Standings([lead, *(Standing(*each) for each in others)], ("coverage", "ndcg"), users)


@pytest.mark.parametrize(
    ("other", "sentence"),
    [
        ((200, 0.16, -0.05, -0.03), "50% more items than old, and is 25.0% more accurate"),
        ((400, 0.16, -0.05, -0.03), "25% fewer items than old, but is 25.0% more accurate"),
        ((300, 0.19, -0.02, 0.01), "as many items as old, with no clear difference in accuracy"),
        ((300, 0.05, -0.2, -0.1), "as many items as old, and is 4.0 times as accurate"),
        ((0, 0.0, -0.3, -0.1), "300 different items, against none for old, and is more accurate"),
    ],
)
def test_the_sentence_says_what_is_gained_and_at_what_cost(other, sentence):
    (told,), rival = summarize(standings(("old", *other)))
    assert (told, rival) == (f"New shows {sentence} (nDCG 0.200 against {other[1]:.3f}).", "old")


def test_a_winner_is_named_first():
    assert summarize(standings(("old", 100, 0.25, 0.01, 0.09)))[0] == (
        "old is 25.0% more accurate than New (nDCG 0.250 against 0.200), though New shows 3.0 "
        "times as many items.",
    )
    assert summarize(standings(("old", 330, 0.25, 0.01, 0.09)))[0] == (
        "old wins: it is 25.0% more accurate than New (nDCG 0.250 against 0.200), and shows 10% "
        "more items.",
    )


def test_a_wide_interval_is_no_tie():
    (told,), _ = summarize(standings(("old", 300, 0.25, -0.02, 0.12)))
    assert "too little data to say which is more accurate" in told
    assert "on 50 users" in told


def test_a_baseline_that_wins_is_not_hidden_behind_a_beaten_outsider():
    board = standings(("today", 300, 0.1, -0.12, -0.08), ("ease", 300, 0.25, 0.01, 0.09))
    (first, second), rival = summarize(board, outsiders=["today"])
    assert rival == "today"
    assert "100.0% more accurate" in first
    assert second.startswith("ease wins")


def test_groups_are_told_apart_only_when_they_disagree():
    level, ahead = ("old", 300, 0.199, -0.01, 0.01), ("old", 300, 0.16, -0.05, -0.03)
    losing = standings(("old", 100, 0.3, 0.05, 0.15), users=12)
    told, _ = summarize(standings(level), {"returning": losing, "new": standings(level, users=38)})
    assert told[0].startswith("For returning users (12 of 50), old is 50.0% more accurate")
    assert told[1].startswith("For new users (38 of 50), New shows")
    told, _ = summarize(standings(ahead), {"returning": standings(ahead), "new": standings(level)})
    assert [sentence[:9] for sentence in told] == ["New shows"]


def test_a_wide_lead_in_both_groups_is_one_story():
    everybody, returning = (standings(("old", 300, each, -0.2, -0.1)) for each in (0.05, 0.049))
    groups = {"returning": returning, "new": standings(("old", 300, 0.199, -0.01, 0.01))}
    assert len(summarize(everybody, groups)[0]) == 1


def test_tiny_figures_keep_their_digits():
    board = standings(("old", 300, 0.0037, -0.001, -0.0004), lead=LEAD._replace(accuracy=0.00444))
    assert "(nDCG 0.00444 against 0.00370)" in summarize(board)[0][0]
