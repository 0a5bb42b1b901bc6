"""Per-user files for `--allow` and `--deny`, and who may read what the commands write."""

import os

import polars as pl
import pytest

import offbeat
from offbeat.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture
def lists(default, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    default.save("model")

    def lists(*options):
        assert run("recommend", "model", "-n", 3, *options, "-o", "out.parquet") == 0
        return pl.read_parquet("out.parquet").select("user", "item")

    return lists


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["user", "item"], {}),
        (["Customer ID", "SKU"], {"separator": ";"}),
        (["user", "item"], {"include_header": False}),
    ],
)
def test_a_file_of_users_and_items_applies_to_each_alone(default, lists, names, options):
    last_week = lists()
    last_week.rename(dict(zip(last_week.columns, names, strict=True))).write_csv(
        "week.csv", **options
    )
    expected = default.recommend_all(3, deny=last_week).select("user", "item")
    assert lists("--deny", "week.csv").equals(expected)
    assert expected["item"].is_in(last_week["item"].implode()).mean() > 0.5
    assert lists("--allow", "week.csv").equals(last_week)
    commonest = expected["item"].mode().min()
    both = lists("--deny", "week.csv", "--deny", commonest)
    assert commonest not in both["item"]
    assert both.join(last_week, ["user", "item"]).is_empty()


def test_a_file_of_other_users_is_refused_and_an_empty_one_denies_nothing(lists, tmp_path, capsys):
    (tmp_path / "week.csv").write_text("user,item\n")
    assert lists("--deny", "week.csv").equals(lists())
    (tmp_path / "week.csv").write_text("user,item\nada@example.com,t1\n")
    assert run("recommend", "model", "--deny", "week.csv") == 2
    assert "share no id" in capsys.readouterr().err


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_what_holds_histories_is_as_open_as_the_log(music, tmp_path, monkeypatch, mode):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    try:
        music.plays.head(3000).write_csv("log.csv")
        os.chmod("log.csv", mode)
        for command in (
            "fit log.csv -o model",
            "recommend model --explain -o lists.csv",
            "predict model log.csv -o ratings.csv",
            "contexts log.csv --report timeline.html -o changes.csv",
            "evaluate log.csv --against popular --report report.html",
            "evaluate log.csv --save-training training.csv",
        ):
            assert run(*command.split()) == 0
        offbeat.load("model").save("copy")
        offbeat.Recommender(accuracy_budget=None).fit("log.csv").save("from-python")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {mode}
