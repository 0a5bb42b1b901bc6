import io

import polars as pl
import pytest

import offbeat
from offbeat.cli import main
from offbeat.synthetic.music import generate


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    generate(users=150, items=100, events=4_000).plays.write_csv(tmp_path / "plays.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def test_a_pipe_gets_the_table_and_stderr_the_verdict(folder, capsys):
    assert run("evaluate plays.csv --against popular --report report.html") == 0
    out, err = capsys.readouterr()
    table = pl.read_csv(io.StringIO(out))
    assert (table["model"][0], table["model"][-1]) == ("Offbeat", "popular")
    assert "ndcg_difference_low" in table.columns
    assert "Offbeat shows" in err
    assert "Tested popular (2 of 2)." in err
    assert "Offbeat shows" in (folder / "report.html").read_text(encoding="utf-8")


def test_another_tool_answers_the_saved_histories_for_the_next_item():
    asked = "evaluate plays.csv --protocol next-item"
    assert run(f"{asked} --save-training training.csv --save-histories histories.csv") == 0
    model = offbeat.Recommender(offbeat.Follows(), None, repeats=True).fit("training.csv")
    histories = pl.read_csv("histories.csv", try_parse_dates=True).partition_by("user")
    rows = [
        (each["user"][0], item)
        for each in histories
        for item in model.recommend(history=each.drop("user")).items
    ]
    pl.DataFrame(rows, ["user", "item"], orient="row").write_csv("theirs.csv")
    ours = "--model follows --accuracy-budget none --against popular"
    assert run(f"{asked} {ours} --lists theirs.csv -o out.json") == 0
    table = pl.read_json("out.json")
    assert table["ndcg"][-1] == pytest.approx(table["ndcg"][0], abs=0.002)
    assert table["ndcg"][-1] > 1.2 * table["ndcg"][1]


def test_another_tools_lists_go_round_through_the_saved_training_part():
    model = "--model item-knn --set list_neighbours=5 --accuracy-budget none"
    assert run("evaluate plays.csv --split random --save-training training.csv") == 0
    assert run(f"fit training.csv {model} -o other.offbeat") == 0
    assert run("recommend other.offbeat -o today.csv") == 0
    assert run(f"evaluate plays.csv --split random {model} --lists today.csv -o out.json") == 0
    table = pl.read_json("out.json")
    assert table["model"][[0, -1]].to_list() == ["item-knn (list_neighbours=5)", "today.csv"]
    assert table["ndcg"][-1] == table["ndcg"][0]


def test_a_model_can_meet_its_tuned_self(capsys):
    models = "--model item-knn --accuracy-budget none --against item-knn --against item-knn"
    assert run(f"evaluate plays.csv {models} --seed 1 -o out.json") == 0
    assert pl.read_json("out.json")["model"].to_list() == ["item-knn", "item-knn (tuned)"]
    assert "The seed changes nothing" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--vectors", "--independent-vectors"])
def test_vectors_that_may_have_seen_the_test_get_a_warning(capsys, option):
    items = pl.read_csv("plays.csv").group_by("item").agg(v0=pl.len(), v1=pl.col("user").mean())
    items.write_csv("table.csv")
    line = f"evaluate plays.csv --model vectors {option} table.csv --against popular -o out.json"
    assert run(line) == 0
    assert pl.read_json("out.json")["coverage"][0] > 10
    assert ("learned from the training" in capsys.readouterr().err) == (option == "--vectors")


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ("--set vector_size=5", ["usage-context (vector_size=5)", "item-knn"]),
        ("--model item-knn", ["item-knn", "item-knn (shrinkage=0.0)"]),
    ],
)
def test_the_rated_protocol_tests_the_model_that_was_asked_for(options, first):
    rated = "--protocol rated --folds 2 --min-relevant 2"
    assert run(f"evaluate plays.csv {rated} {options} -o out.json") == 0
    assert pl.read_json("out.json")["model"][:2].to_list() == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report plays.csv", "is also an input"),
        ("--save-training plays.csv", "is also an input"),
        ("--report out.csv -o out.csv", "both the table and the report"),
        ("--save-training part.csv --split k-fold", "no single training part"),
        ("--save-training part.csv --refit-every 7d", "no single training part"),
        ("--save-training part.csv --save-histories part.csv", "a file of their own"),
        ("--refit-every weekly", "a period such as"),
        ("--refit-every 0.01h", "the limit is 400"),
        ("--against als", "no model 'als'"),
        ("--test plays.csv", "in the training log too"),
        ("--protocol rated --repeats", "has no option 'repeats'"),
        ("--protocol rated --accuracy-budget 5%", "takes no budget"),
        ("--protocol rated --min-relevant 1 --against follows", "follows predicts no ratings"),
        ("--folds 3 --refit-every 7d", "folds does not go with refit_every"),
        ("--time-col none --refit-every 7d", "refit_every needs events at different times"),
        ("--lists missing.csv", "missing.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(folder, capsys, options, message):
    before = (folder / "plays.csv").read_bytes()
    assert run(f"evaluate plays.csv {options}") == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.read_bytes() for path in folder.iterdir()] == [before]
