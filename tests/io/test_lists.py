import polars as pl
import pytest

from offbeat.io.lists import read_ids, read_lists, read_pairs
from offbeat.io.write import write_table


def test_pairs_keep_every_row_in_order(saved):
    pairs = read_pairs(saved("movieId,userId,rating\nb,2,x\na,1,\nb,2,3\n"))
    assert pairs.rows() == [("2", "b"), ("1", "a"), ("2", "b")]


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rank,score\nu,b,10,9\nv,c,0,1\nu,a,9,1\n",
        "user,item,score\nu,b,0.5\nv,c,1\nu,a,2\n",
        "user,item\nu,a\nv,c\nu,b\nu,a\n",
    ],
)
def test_lists_are_ordered_by_rank_else_score_else_row(saved, text):
    lists = read_lists(saved(text)).select("user", "item", "rank")
    assert lists.rows() == [("u", "a", 1), ("u", "b", 2), ("v", "c", 1)]


def test_our_own_csv_reads_back(tmp_path):
    lists = pl.DataFrame({"user": ["@ann"], "item": ["-x"], "rank": [1]})
    write_table(lists, tmp_path / "lists.csv")
    assert read_lists(tmp_path / "lists.csv").rows() == lists.rows()


@pytest.mark.parametrize(
    "text", ["007\nA, B\n", "item id\r\n007\r\n\r\nA, B", 'title,sku\nx,007\ny,"A, B"\n']
)
def test_a_file_of_ids(saved, text):
    assert read_ids(saved(text)).to_list() == ["007", "A, B"]
