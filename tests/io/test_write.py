import json
import logging

import polars as pl
import pytest

from offbeat.errors import OutputError
from offbeat.io.write import write_table

CELLS = ["=1+1", "+x", "@a", "-2+3", " =x", "-1.5", "<script>", "{{x}}"]


def test_no_cell_of_a_csv_file_is_a_formula(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "offbeat"):
        write_table(pl.DataFrame({"=title": CELLS}), tmp_path / "out.csv")
    guarded = ["'" + cell for cell in ["=title", *CELLS[:5]]]
    assert (tmp_path / "out.csv").read_text().splitlines() == guarded + CELLS[5:]
    assert "apostrophe" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("parquet", pl.read_parquet), ("json", pl.read_json), ("JSONL", pl.read_ndjson)],
)
def test_other_formats_are_exact(tmp_path, suffix, read):
    frame = pl.DataFrame({"title": CELLS}).with_columns(terms=pl.concat_list("title"))
    write_table(frame, tmp_path / f"out.{suffix}")
    assert read(tmp_path / f"out.{suffix}").equals(frame)


def test_nested_values_fit_in_a_cell(tmp_path):
    write_table(pl.DataFrame({"a": [["=x", "y"]], "b": [[{"k": 1}]]}), tmp_path / "out.tsv")
    terms, records = pl.read_csv(tmp_path / "out.tsv", separator="\t").row(0)
    assert (terms, json.loads(records)) == ("'=x|y", [{"k": 1}])


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(OutputError, match=r"\.csv"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "out.xls")
