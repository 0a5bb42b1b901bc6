import numpy as np
import polars as pl
import pytest

from offbeat.data.ids import UNKNOWN, Ids, per_distinct


def test_an_id_is_its_text():
    ids = Ids.of(pl.Series([10.0, 2.0, None]))
    assert ids.labels.dtype == pl.Int64
    assert ids.encode(pl.Series(["10", "2", "02", None])).tolist() == [1, 0, UNKNOWN, UNKNOWN]
    assert Ids.of(pl.Series(["b", "10", "2", "02"])).values == ["2", "10", "02", "b"]
    assert ids.without(["2", "absent"]).values == [10]


@pytest.mark.parametrize("dtype", [pl.Int16, pl.String, pl.Categorical, "enum"])
@pytest.mark.parametrize("lowest", [-5, 5])
@pytest.mark.parametrize("run", [1, 10])
def test_a_long_column_is_numbered_as_numpy_would(dtype, lowest, run):
    numbers = np.random.default_rng(0).integers(0, 99, 150_000 // run).repeat(run) * 3 + lowest
    column = pl.Series([*numbers.tolist(), None])
    if dtype == "enum":
        dtype = pl.Enum([str(number) for number in range(400, -9, -1)])
    column = column.cast(pl.String).cast(dtype)
    distinct, places = np.unique(numbers, return_inverse=True)
    ids, codes = Ids.factorize(column)
    assert ids.labels.cast(pl.Int64).to_list() == distinct.tolist()
    assert np.array_equal(codes, [*places, UNKNOWN])
    assert np.array_equal(ids.encode(column), codes)
    assert per_distinct(column, lambda each: each.cast(pl.Int64))[:-1].to_list() == numbers.tolist()
