import shlex

import polars as pl
import pytest

import offbeat
from offbeat.cli import main

ORDERS = """order_id,sku,description,quantity,price,customer
1,a1,[bold]Mug\x1b[2J,1,3,7
1,A1,Mug,1,3,7
1,9,Postage,1,5,7
2,a1,Big mug,1,4,
3,b,Jam,1,2,8
4,b,Jam,-1,2,8
"""


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code


def test_inspect_points_out_what_deserves_a_look(tmp_path, capsys):
    log, items = tmp_path / "my orders.csv", tmp_path / "items.csv"
    log.write_text(ORDERS)
    items.write_text("sku,name,[red]size\x1b[2J\na1,Mug,3\n9,Postage,4\n")
    assert run("inspect", log, "--items", items, "--time-col", "none") == 0
    shown = capsys.readouterr().out
    words = " ".join(shown.split())
    for fact in [
        "item sku (by its name)",
        "events 3 of 6 rows",
        "guests 1 (33.3%)",
        "9 (Postage)",
        "Netted 1 return",
        "A1 / a1",
        "several names for a1",
        "several prices for a1",
        "not in the items file 1 (50.0%)",
        r"[red]size\x1b[2J",
    ]:
        assert fact in words
    command = shlex.split(shown.splitlines()[-1])
    assert command[:-2] == ["offbeat", "fit", str(log), "--items", str(items), "--time-col", "none"]


def test_an_items_file_names_the_fees_and_does_not_bring_them_back(tmp_path):
    log, items, model = tmp_path / "log.csv", tmp_path / "items.csv", tmp_path / "shop.offbeat"
    pl.DataFrame({"order_id": [1, 1, 2], "sku": [1, 9, 2], "customer": [7, 7, 8]}).write_csv(log)
    items.write_text("sku,name\n1,Mug\n2,Jam\n3,Tea\n9,Postage\n")
    options = ["--model", "popular", "--accuracy-budget", "none", "--exclude", 3]
    assert run("fit", log, "--items", items, *options, "-o", model) == 0
    assert offbeat.load(model).recommend(user=7).items == ["2"]


def test_a_mistake_is_one_line_and_status_2(tmp_path, capsys):
    assert run("inspect", tmp_path / "absent.csv") == 2
    assert capsys.readouterr().err == f"Error: there is no file {tmp_path / 'absent.csv'}\n"


def test_inspect_prints_the_schema(tmp_path, capsys):
    lines = ["ann,a,View,13/04/2021,x", "ann,a,wish,14/04/2021,y", "bo,b,view,14/04/2021,z"]
    (log := tmp_path / "log.csv").write_text("\n".join(["user,item,action,seen,note", *lines]))
    assert run("inspect", log, "--meaning", "wish=target") == 0
    words = " ".join(capsys.readouterr().out.split())
    for fact in [
        "user user (by its name); such as ann, bo",
        "time seen (its values are times); dates with the day first",
        "unused note",
        "View 2 (66.7%): interest wish 1 (33.3%): target",
        "--meaning wish=target -o",
    ]:
        assert fact in words


def test_the_items_files_id_is_the_one_that_the_log_has(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text("user,sku\n1,a\n")
    (items := tmp_path / "items.csv").write_text("product_id,sku,name\n5,a,Mug\n")
    assert run("inspect", log, "--items", items) == 0
    assert "not in the items file" not in capsys.readouterr().out
    assert offbeat.Recommender(accuracy_budget=None).fit(log, items).catalog.titles[0] == "Mug"
