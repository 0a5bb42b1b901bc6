import pytest

import offbeat
from offbeat.errors import SettingsError


def test_rules_get_a_row_and_a_sentence_and_are_nobodys_rival(music, tmp_path):
    rules = offbeat.Rules(at_most={"artist": 1}, promote={"stock = 0": 5})
    models = [offbeat.LearnedContext(), "popular"]
    result = offbeat.evaluate(music.plays, music.tracks, models=models, rules=rules)
    ndcg = dict(result.metrics.select("model", "ndcg").rows())
    cost = 1 - ndcg["learned-context, with rules"] / ndcg["learned-context"]
    assert cost > 0.1
    assert result.rival == "popular"
    assert result.summary[-1].startswith("With the rules, learned-context shows")
    assert f"{cost:.1%} less accurate" in result.summary[-1]
    result.to_html(tmp_path / "report.html")
    assert "at most 1 of one artist" in (tmp_path / "report.html").read_text("utf-8")


def test_rules_need_a_model_of_ours(music):
    lists = {"user": [1], "item": ["t1"], "rank": [1]}
    with pytest.raises(SettingsError, match="rules apply"):
        offbeat.evaluate(music.plays, models=[], lists={"theirs": lists}, rules={"most_repeats": 1})
