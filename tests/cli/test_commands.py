"""fit, recommend, similar, predict, rerank and demo, as a user calls them."""

import io
import subprocess
import sys

import polars as pl
import pytest
from small_logs import two_groups

import offbeat
from offbeat.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Runs a command in a folder that holds log.csv, items.csv and a fitted `model`."""
    monkeypatch.chdir(tmp_path)
    events = two_groups()
    events.write_csv("log.csv")
    items = events.select(pl.col("item").unique().sort()).with_row_index("price", 5)
    items.with_columns(title=pl.col("item").str.to_uppercase() + "!").write_csv("items.csv")

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        out, err = capsysbinary.readouterr()
        assert stop.value.code == status, err
        return pl.read_csv(io.BytesIO(out)) if out else err.decode()

    assert "60 users" in run("fit", "log.csv", "--items", "items.csv", "-o", "model")
    return run


def test_lists_have_titles_and_match_the_library(run):
    lists = run("recommend", "model", "--user", "a-1", "-n", "3")
    assert lists.columns == ["user", "item", "title", "rank", "score", "source"]
    assert lists["item"].to_list() == offbeat.load("model").recommend("a-1", n=3).items
    assert lists["title"].to_list() == [f"{item.upper()}!" for item in lists["item"]]
    run("recommend", "model", "-o", "all.parquet")
    assert pl.read_parquet("all.parquet").height == 600


def test_a_history_with_filters_fresh_stock_and_reasons(run, tmp_path):
    (tmp_path / "stock.csv").write_text("item,stock\na2,0\na3,5\na4,5\na5,5\n")
    (tmp_path / "deny.csv").write_text("item\na4\n")
    filters = "--items", "stock.csv", "--where", "stock > 0", "--deny", "deny.csv", "--deny", "a5"
    lists = run("recommend", "model", "--history", "a1", *filters, "--explain")
    assert lists.select("item", "reason").rows() == [("a3", "Because of A1!")]


def test_unknown_ids_are_reported(run):
    assert "nobody" in run("recommend", "model", "--user", "nobody", "-o", "lists.csv")
    assert "nothing" in run("recommend", "model", "--history", "nothing", "-o", "lists.csv")


def test_settings_reach_the_model_and_the_weighting(run):
    settings = [
        word
        for text in ("vector-size=7", "scale=0,5", "decay=0.5", "agree_by_mean=false")
        for word in ("--set", text)
    ]
    run(
        "fit",
        "log.csv",
        "--model",
        "usage-context",
        *settings,
        "--accuracy-budget",
        "none",
        "-o",
        "m",
    )
    loaded = offbeat.load("m")
    assert loaded.model == offbeat.UsageContext(vector_size=7, scale=(0, 5), agree_by_mean=False)
    assert (loaded.weighting.decay, loaded.goal.accuracy_budget) == (0.5, None)


def test_similar_predict_and_rerank(run):
    assert {item[0] for item in run("similar", "model", "a1", "-n", "4")["item"]} == {"a"}
    assert run("predict", "model", "log.csv").height == 600
    run("recommend", "model", "-n", "15", "-o", "candidates.json")
    for lists in (
        run("rerank", "candidates.json", "--rerank", "cover", "-n", "1"),
        run("recommend", "model", "--cover", "-n", "1"),
    ):
        assert (lists.height, lists["item"].n_unique()) == (60, 24)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit log.csv --model magic -o m", "choose from blend"),
        ("fit log.csv --set k=5 -o m", "no setting 'k'"),
        ("fit log.csv --set ridge -o m", "KEY=VALUE"),
        ("fit log.csv --set ridge=-1 -o m", "ridge"),
        ("fit log.csv --accuracy-budget 1 -o m", "such as 3%"),
        ("fit log.csv -o log.csv", "also an input"),
        ("recommend log.csv", "not a model file"),
        ("recommend model -n 0", "at least 1"),
        ("recommend model -o lists.doc", ".csv"),
        ("recommend model --items items.csv -o items.csv", "also an input"),
        ("recommend model --deny denied.csv", "neither an item"),
        ("recommend model --where colour=1", "price"),
        ("recommend model --rerank best", "choose from"),
        ("recommend model --user a --user b --history a1", "at most one"),
        ("similar model nothing", "no item 'nothing'"),
        ("predict model log.csv -o log.csv", "also an input"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_cause(run, command, cause):
    last = run(*command.split(), status=2).splitlines()[-1]
    assert last.startswith("Error: ")
    assert cause in last


def test_the_demo_leaves_a_users_own_files_alone(run, tmp_path):
    (tmp_path / "orders.csv").write_text("mine")
    assert "is not the demo's" in run("demo", "--out", ".", status=2)
    assert (tmp_path / "orders.csv").read_text() == "mine"


def test_help_loads_nothing_heavy():
    program = (
        "import atexit, sys; from offbeat.cli import main;"
        "atexit.register(lambda: print(sys.modules.keys() & {'numba', 'polars', 'numpy'}));"
        "main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "recommend" in done.stdout
    assert done.stdout.endswith("set()\n")


def test_a_deny_file_that_denies_nothing_is_refused(run, tmp_path):
    (tmp_path / "deny.csv").write_text("code,why\na1,recalled\n")
    assert "share no id" in run("recommend", "model", "--deny", "deny.csv", status=2)


def test_a_model_never_replaces_a_table(run):
    assert "writes a model" in run("fit", "log.csv", "-o", "items.csv", status=2)
    assert "price" in pl.read_csv("items.csv")


def test_a_setting_may_start_with_a_point(run):
    run("fit", "log.csv", "--set", "decay=.5", "-o", "model")
    assert offbeat.load("model").weighting.decay == 0.5


def test_together_audience_and_a_new_product(run, tmp_path):
    model = offbeat.load("model")
    lists = run("together", "model", "a1", "a2", "--user", "a-1", "--attribute", "price")
    assert lists.columns == ["item", "title", "price", "rank", "score", "source"]
    assert lists["item"].to_list() == model.together(["a1", "a2"], user="a-1").items
    assert "no item x" in run("together", "model", "x", status=2)
    assert run("audience", "model", "a1", "-n", "5")["user"].equals(model.audience("a1", 5)["user"])
    (tmp_path / "new.csv").write_text("item,title\nx,Another A1\n")
    assert run("similar", "model", "x", "--items", "new.csv", "-n", "1")["item"].item() == "a1"
    assert run("audience", "model", "x", "--items", "new.csv", "-n", "1")["user"].item()[0] == "a"
