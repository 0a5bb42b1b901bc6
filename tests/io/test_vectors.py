import numpy as np
import pandas as pd
import polars as pl
import pytest

from offbeat.errors import InputError
from offbeat.io.vectors import read_vectors

IDS = ["tea", "007", "jam"]
VALUES = np.array([[0.5, -1, 0], [1e-3, 2, 1], [-0.25, 0, 3]], np.float32)
WIDE = pl.DataFrame(VALUES, ["v0", "v1", "v2"]).insert_column(0, pl.Series("item", IDS))
LISTED = pl.DataFrame({"vector": VALUES.tolist(), "year": [1, 5, 3], "product_id": IDS})
INDEXED = pd.DataFrame(VALUES, IDS)


def assert_read(source):
    vectors = read_vectors(source)
    np.testing.assert_array_equal(vectors.values[vectors.ids.codes(IDS)], VALUES)


@pytest.mark.parametrize(
    "source",
    [
        (IDS, VALUES),
        (np.array(IDS), VALUES.tolist()),
        (pl.Series(IDS), list(VALUES)),
        dict(zip(IDS, VALUES, strict=True)),
        {"item": IDS, "embedding": VALUES},
        WIDE,
        WIDE.with_columns(title=pl.lit("a name"), year=1999),
        WIDE.rename({"item": "code", "v0": "x", "v1": "y", "v2": "z"}),
        LISTED,
        LISTED.to_pandas(),
        INDEXED,
        pd.Series(list(VALUES), IDS),
    ],
)
def test_the_forms_in_memory(source):
    assert_read(source)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("wide.csv", WIDE.write_csv),
        ("german.csv", lambda path: WIDE.write_csv(path, separator=";", decimal_comma=True)),
        ("bare.tsv", lambda path: WIDE.write_csv(path, separator="\t", include_header=False)),
        ("numbered.csv", WIDE.to_pandas().to_csv),
        ("indexed.csv", INDEXED.to_csv),
        ("named.csv", INDEXED.rename_axis("item").to_csv),
        ("arrays.csv", LISTED.to_pandas().to_csv),
        ("lists.csv", pd.DataFrame({"id": IDS, "vector": VALUES.tolist()}).to_csv),
        ("lists.parquet", LISTED.write_parquet),
        ("indexed.parquet", INDEXED.rename(columns=str).to_parquet),
        ("lists.jsonl", LISTED.write_ndjson),
    ],
)
def test_files_as_tools_save_them(name, write, tmp_path):
    write(tmp_path / name)
    assert_read(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1, 2], "b": [1], "c": [3, 4]}, "row 2: .* lacks the others' length of 2"),
        ({"a": [1.0, 2], "b": [np.nan, 1]}, "row 2: 'b' .* has a blank, NaN or infinity"),
        (WIDE.with_columns(v1=pl.Series([1, None, 2])), "'007' .* has a blank"),
        (WIDE.with_columns(v1=pl.Series([1, None, None])), "'007' .* has a blank"),
        (WIDE.with_columns(v1=pl.Series(["1", "2", "x"])), "'jam' .* has a blank"),
        (([1, 2, "1"], VALUES), "row 3: '1' .* has a vector already"),
        ((IDS[:2], VALUES), "2 ids for 3 vectors"),
        ((IDS, VALUES * 0), "only zeros"),
        (VALUES, r"give \(ids, array\)"),
        (pd.DataFrame(VALUES), "has no ids"),
        (LISTED.with_columns(other="vector"), "several vectors: vector, other"),
        ({"item": IDS, "title": ["x", "y", "z"]}, "needs a column of lists, or columns of numbers"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        read_vectors(source)
