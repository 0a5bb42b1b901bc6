import numpy as np
import polars as pl
import pytest
from plain_dance import listening, random_catalog

import offbeat
from offbeat.errors import InputError

CATALOG = random_catalog(300, blanks=0.05)
PLAYS = listening(CATALOG, users=4)


def evaluate(plays, items=CATALOG, **options):
    return offbeat.evaluate(plays, items, protocol="contexts", **options)


def test_the_usual_detectors_stand_beside_both_baselines():
    result = evaluate(PLAYS)
    assert result.metrics["detector"].to_list() == [
        "learned",
        "learned, no usage",
        "paper",
        "paper, every peak",
        "paper, numbers only",
        "artist changed",
        "random",
    ]
    ranked = [result[name]["average_precision"] for name in ("learned", "artist changed", "random")]
    assert ranked == sorted(ranked, reverse=True)
    assert result["random"]["peaks"] == result["learned"]["peaks"]
    assert result["paper, every peak"]["peaks"] > result["paper"]["peaks"]
    assert "last 20% of each user's" in result.method[0]
    assert "Within one position" in result.to_html()


def test_table_2_by_hand_with_a_detector_that_sees_no_times_or_sessions():
    plays = pl.DataFrame(
        {
            "user": "ann",
            "item": range(20),
            "session": [0] * 13 + [1] * 4 + [2] * 3,
            "time": [f"2025-01-01 12:{minute:02}" for minute in range(20)],
            "ms_played": [1_000 if item in (13, 14, 15, 19) else 60_000 for item in range(20)],
        }
    )

    def planted(training, test, catalog):
        assert (len(training), test.time, test.session, test.skipped) == (10, None, None, None)
        flags = np.isin(test.item, [10, 11, 13, 18])
        return flags, flags

    result = evaluate(plays, test_share=0.5, detectors={"planted": planted})
    wanted = {
        "peaks": 3,
        "flagged": 3 / 9,
        "ends_found": 1 / 2,
        "precision": 1 / 3,
        "skips_found": 1 / 4,
        "ends_found_near": 1,
        "precision_near": 2 / 3,
    }
    assert {name: result["planted"][name] for name in wanted} == pytest.approx(wanted)
    assert any(sentence.startswith("Left out learned:") for sentence in result.method)


def test_short_histories_are_held_out_by_user():
    plays = listening(CATALOG, users=40, sessions=4)
    result = evaluate(plays, None, detectors={"wide": offbeat.Dance(history_size=9)})
    assert "5 folds" in result.method[0]
    assert f"of the {plays.height - 40:,} scored events" in result.method[1]
    assert result["wide"]["average_precision"] > result["random"]["average_precision"]


@pytest.mark.parametrize(
    ("plays", "cause"),
    [
        (PLAYS.drop("session"), "needs times or sessions"),
        (PLAYS.drop("user"), "needs users"),
        (PLAYS.with_columns(session=1), "none to find"),
    ],
)
def test_a_log_without_session_ends_is_refused(plays, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(plays)


def test_on_real_clicks_the_learned_detector_is_well_ahead(real_data):
    clicks = offbeat.read(real_data / "eshop" / "clicks.csv.gz", user_col="date")
    result = evaluate(clicks, None)
    assert result["learned"]["average_precision"] > 0.5
    assert result["learned"]["precision"] > result["category changed"]["precision"]


def test_a_few_session_starts_are_too_little_data():
    result = evaluate(listening(CATALOG, users=1, sessions=30))
    assert result.summary[0].startswith("There is too little data")
    assert list(result.descriptions) == result.metrics["detector"].to_list()


def test_no_lead_is_claimed_where_sessions_have_nothing_to_do_with_the_items():
    shuffled = PLAYS.with_columns(pl.col("item").shuffle(0))
    assert "not clearly better than random" in evaluate(shuffled).summary[0]
    assert "of its flags are right" in evaluate(PLAYS).summary[0]


def test_a_detector_that_wins_heads_the_summary():
    plays = PLAYS.with_columns(pl.col("item").shuffle(0))
    starts = plays.select(pl.col("session").diff().ne(0).fill_null(True)).to_series().to_numpy()

    def oracle(training, test, catalog):
        lengths, tested = np.bincount(offbeat.read(plays).user), np.bincount(test.user)
        flags = np.concatenate(
            [starts[end - n : end] for end, n in zip(lengths.cumsum(), tested, strict=True)]
        )
        return flags, flags

    assert evaluate(plays, detectors={"oracle": oracle}).summary[0].startswith("“oracle” beats")
