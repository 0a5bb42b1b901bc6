import bz2
import csv
import gzip
import io
import lzma

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat import limits
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.io.tables.csv import blocks
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints

CLEAN = "user,item,rating\nzoë,café,4.5\nzoë,tea,3\nbo,café,1\n"
ROWS = [("zoë", "café", 4.5), ("zoë", "tea", 3), ("bo", "café", 1)]
BODY = CLEAN.partition("\n")[2]
SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , ").replace("tea", '"tea"'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "split accents": CLEAN.replace("é", "e\u0301", 1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "title": "Ratings, May; final\n\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "totals": CLEAN + "Total,,8.5\n",
    "units": "user,item,rating\n,,(stars)\n" + BODY,
    "header again": CLEAN.replace("bo,", "user,item,rating\nbo,"),
    "separator after each row": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "line break in the header": '"user\nid",item,rating\n' + BODY,
    "a column named by a sign": CLEAN.replace("\n", ",%\n"),
    "no header": BODY,
    "UserID": "UserID,ItemID,Rating\n" + BODY,
    "user id": "user id,item id,rating (1-5)\n" + BODY,
    "userId": "userId,movieId,stars\n" + BODY,
}


def rows(source, **options):
    return offbeat.read(source, **options).to_polars().rows()


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(saved, way):
    assert rows(saved(SAVED_AS[way])) == ROWS


@pytest.mark.parametrize(
    ("typed", "item"),
    [
        ('12" vinyl', '12" vinyl'),
        ('"Heroes" (live)', '"Heroes" (live)'),
        ('"two\nlines"', "two\nlines"),
        ('"a ""b"", c"', 'a "b", c'),
    ],
)
def test_quotes_are_read_as_typed(saved, typed, item):
    assert rows(saved(f"user,item\n1,{typed}\n2,b\n")) == [("1", item), ("2", "b")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('1,"open,3\n2,b,3\n', "line 6: a quote opens"),
        ('1,a,"3\n2,"b",3\n', "line 6: a quote opens"),
        ("1,a\n", "line 6: 2 cells where the table has 3"),
        ("1,a,3,4\n", "line 6: 4 cells where the table has 3"),
        ("1,a,inf\n", "line 6: 'inf' in column 'rating'"),
        ("1,a,good\n", "line 6: 'good' in column 'rating'"),
    ],
)
@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
def test_a_bad_row_is_refused_with_its_line(saved, monkeypatch, block_bytes, lines, message):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    with pytest.raises(InputError, match=f"log.csv, {message}"):
        offbeat.read(saved('user,item,rating\n1,"x\ny",2\n \n\n' + lines + "9,z,1\n"))


def test_options_settle_what_cannot_be_guessed(saved):
    russian = saved("user,item\nя,кружка\n".encode("cp1251"))
    with pytest.raises(InputError, match="set --encoding"):
        offbeat.read(russian, encoding="utf-8")
    assert rows(russian, encoding="cp1251") == [("я", "кружка")]
    assert rows(saved("user~~item\na,b~~c\n"), separator="~~") == [("a,b", "c")]
    assert rows(saved("ann,tea\nbo,jam\n"), header=False) == [("ann", "tea"), ("bo", "jam")]
    with pytest.raises(SettingsError, match="--encoding"):
        offbeat.read(saved(CLEAN), encoding="klingon")


def test_a_late_accent_decides_the_encoding(saved):
    text = "user,item\n" + "1,a\n" * 50_000 + "1,é\n"
    for encoding in ("utf-8", "cp1252"):
        assert offbeat.read(saved(text.encode(encoding))).items.values == ["a", "é"]


def test_input_past_a_limit_is_refused(saved, monkeypatch):
    with pytest.raises(LimitError, match="line 2: longer than"):
        offbeat.read(saved("user,item\n1," + "x" * limits.MAX_LINE_BYTES + "\n"))
    with pytest.raises(LimitError, match="columns"):
        offbeat.read(saved("user,item" + ",x" * limits.MAX_COLUMNS + "\n"))
    monkeypatch.setattr(limits, "SMALL_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="unpacks"):
        offbeat.read(saved(gzip.compress(b"1,1\n" * 1_000_000)))


CELL = st.text("ab07é€ ,;|\t\n\"'#=", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    table=st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    block_bytes=st.sampled_from([4, 1 << 20]),
)
def test_any_table_in_any_dialect_reads_back(
    tmp_path, monkeypatch, table, separator, quoting, line_end, encoding, block_bytes
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([("user", "item", "note"), *table])
    (tmp_path / "t").write_bytes(text.getvalue().encode(encoding))
    hints = Hints("cp1252" if encoding == "cp1252" else None)  # Random letters are in no language.
    assert read_table(tmp_path / "t", hints).frame.cast(pl.String).rows() == table
