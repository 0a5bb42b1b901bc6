import contextlib
import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import offbeat
from offbeat.errors import InputError, OffbeatError

LOG = pl.DataFrame({"user": [1, 1, 2], "item": ["007", "7", "007"], "rating": [4.5, None, 2.0]})


def rows(source, **options):
    return offbeat.read(source, **options).to_polars().rows()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    return written(write)


def workbook(**sheets):
    def write(file):
        with xlsxwriter.Workbook(file) as book:
            for name, table in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(table):
                    sheet.write_row(at + 1, 1, row)

    return written(write)


SHEET = [["Ratings"], [], LOG.columns, *LOG.rows()]
FILES = {
    "log.csv": written(LOG.write_csv),
    "log.csv.gz": gzip.compress(written(LOG.write_csv), mtime=0),
    "log.parquet": written(LOG.write_parquet),
    "log.json": written(LOG.write_json),
    "wrapped.json": json.dumps({"version": 1, "events": LOG.to_dicts()}, indent=1).encode(),
    "pandas.json": LOG.to_pandas().to_json().encode(),
    "log.jsonl": written(LOG.write_ndjson),
    "log.xlsx": workbook(notes=[["Read me"]], ratings=SHEET),
    "log.zip": zipped({"a/log.csv": LOG.write_csv(), "__MACOSX/a/._log.csv": "x"}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_log(saved, name):
    read = offbeat.read(saved(FILES[name], name)).to_polars()
    assert read.cast({"user": pl.Int64}).rows() == LOG.rows()


@pytest.mark.parametrize(
    "table", [LOG, LOG.lazy(), LOG.to_arrow(), LOG.to_pandas(), LOG.to_pandas().set_index("user")]
)
def test_frames_keep_their_id_types(table):
    assert rows(table) == LOG.rows()


def test_pandas_floats_and_mixed_columns_are_ids():
    table = pd.DataFrame({"user": [17850.0, np.nan], "item": [71053, "85123A"], "basket": [1, 2]})
    assert [row[:2] for row in rows(table)] == [(17850, "71053"), (None, "85123A")]


def test_json_ids_of_mixed_types_and_in_nested_records(saved):
    lines = '{"user": {"id": 1}, "item": 9007199254740993}\n{"user": {"id": 2}, "item": "007"}'
    assert rows(saved(lines, "log.jsonl")) == [(1, "9007199254740993"), (2, "007")]


def test_a_sparse_matrix_holds_ratings_or_counts():
    assert rows(scipy.sparse.csr_array([[0, 4], [5, 0]])) == [(0, 1, 4), (1, 0, 5)]
    counts = scipy.sparse.csr_array([[1, 40], [1, 0]])
    assert offbeat.read(counts).rating is None
    assert offbeat.read(counts, rating_col="values").rating.tolist() == [1, 40, 1]


def test_parts_are_joined_in_natural_order(saved, tmp_path):
    saved("Item,User\nc,3\n", "parts/part-10.csv")
    saved("user,item\n1,a\n", "parts/part-2.csv")
    saved("user,item\n", "parts/part-3.csv")
    saved("", "parts/_SUCCESS")
    assert rows(tmp_path / "parts") == rows(tmp_path / "parts/*.csv") == [("1", "a"), ("3", "c")]
    saved("user,item\n4,d\n5,5.05E+12\n", "parts/part-11.csv")
    with pytest.raises(InputError, match=r"part-11\.csv, line 3"):
        offbeat.read(tmp_path / "parts")
    saved("item,title\na,A\n", "parts/titles.csv")
    with pytest.raises(InputError, match=r"titles\.csv has other columns"):
        offbeat.read(tmp_path / "parts")


def test_partition_folders_are_columns(saved, tmp_path):
    saved(written(pl.DataFrame({"item": ["a"]}).write_parquet), "log/user=ann/0.parquet")
    assert rows(tmp_path / "log") == [("ann", "a")]


MOVIELENS = {
    "100K": {
        "ml-100k/u.data": "1\t7\t5\t881250949\n2\t7\t3\t881250950\n",
        "ml-100k/u1.base": "9\t9\t5\t881250949\n",
        "ml-100k/u.item": "7|Café, Le (1995)|01-Jan-1995||http://x|0|1|1" + "|0" * 16 + "\n",
    },
    "1M": {
        "ml-1m/ratings.dat": "1::7::5::881250949\n2::7::3::881250950\n",
        "ml-1m/users.dat": "1::F::1::10::48067\n",
        "ml-1m/movies.dat": "7::Café, Le (1995)::Action|Adventure\n",
    },
    "latest": {
        "ml/ratings.csv": "userId,movieId,rating,timestamp\n1,7,5.0,881250949\n2,7,3.0,881250950\n",
        "ml/tags.csv": "userId,movieId,tag,timestamp\n1,7,fun,881250949\n",
        "ml/movies.csv": 'movieId,title,genres\n7,"Café, Le (1995)",Action|Adventure\n',
    },
}


@pytest.mark.parametrize("release", MOVIELENS)
def test_movielens_as_downloaded(saved, release):
    members = {name: text.encode("latin-1") for name, text in MOVIELENS[release].items()}
    events = offbeat.read(saved(zipped(members), "ml.zip"))
    assert [row[:3] for row in events.to_polars().rows()] == [("1", "7", 5), ("2", "7", 3)]
    assert events.time[0] == 881250949 * 10**6
    assert events.catalog.titles.to_list() == ["Café, Le (1995)"]
    assert events.catalog.attributes["genres"].to_list() == [["Action", "Adventure"]]


def test_workbook_sheets_and_rows_are_named(saved):
    path = saved(workbook(may=SHEET, june=[*SHEET, [3, "x", "good"]]), "log.xlsx")
    with pytest.raises(InputError, match=r"may, june.*--sheet"):
        offbeat.read(path)
    with pytest.raises(InputError, match="row 8: 'good'"):
        offbeat.read(path, sheet="june")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[]", "is empty"),
        ("user,item\n", "a header but no rows"),
        ('{"user": 1, "item": 2}\n{"user": 1,, "item": 2}\n', "line 2"),
        ('[{"a":' + "[" * 100_000, "line 1"),
        (FILES["log.csv.gz"][:-9], "cut short"),
    ],
    ids=range(6),
)
def test_an_unusable_file_gets_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        offbeat.read(saved(content))


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        offbeat.read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="holds no CSV"):
        offbeat.read(tmp_path)


ORDERS = b"""order_id,sku,name,qty,price,date,customer
1,a,"Mug, red",2,1.5,13/01/2024 10:00,7
2,a,"Mug, red",-1,1.5,14/01/2024 10:00,7
3,b,Postage,1,3,2024-01-15T10:00:00Z,
"""


@settings(max_examples=200)
@given(name=st.sampled_from([*FILES, "orders.csv"]), data=st.data())
def test_any_damage_gives_a_result_or_our_own_error(tmp_path, name, data):
    content = FILES.get(name, ORDERS)
    start = data.draw(st.integers(0, len(content)))
    stop = start + data.draw(st.sampled_from([0, 1, 5, len(content)]))
    junk = data.draw(st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n", b"[", b"-"]))
    (tmp_path / name).write_bytes(content[:start] + junk + content[stop:])
    for read in (offbeat.read, offbeat.read_items):
        with contextlib.suppress(OffbeatError):
            assert len(read(tmp_path / name)) > 0


def test_an_open_file_reads_as_its_path_does(saved):
    path = saved(LOG.write_csv())
    for mode in ("r", "rb"):
        with path.open(mode) as file:
            assert offbeat.read(file).to_polars().equals(offbeat.read(path).to_polars())
