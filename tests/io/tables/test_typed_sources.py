"""UUIDs, time zones and versioned tables."""

import shutil
from datetime import datetime, timedelta, timezone
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import offbeat
from offbeat.errors import InputError

UUIDS = [UUID(digit * 32) for digit in "abc"]
POPULAR = {"model": offbeat.Popular(), "accuracy_budget": None}


@pytest.mark.parametrize("uuids", [UUIDS, [UUID(int=1), UUID(int=2)]])
@pytest.mark.parametrize("form", ["parquet", "arrow", "pandas", "lists", "rows"])
def test_a_uuid_has_its_usual_spelling(tmp_path, form, uuids):
    packed = pa.array([each.bytes for each in uuids], pa.uuid())
    parquet.write_table(table := pa.table([packed] * 2, ["user", "item"]), tmp_path / "log.parquet")
    lists = {"user": uuids, "item": uuids}
    sources = {
        "parquet": tmp_path / "log.parquet",
        "arrow": table,
        "pandas": pd.DataFrame(lists),
        "lists": lists,
        "rows": list(zip(uuids, uuids, strict=True)),
    }
    events = offbeat.read(sources[form])
    assert events.users.values == events.items.values == list(map(str, uuids))


def test_other_bytes_are_text_or_digits():
    events = offbeat.read({"user": [b"sixteen letters!"], "item": [b"\xff\x01"]})
    assert (events.users.values, events.items.values) == (["sixteen letters!"], ["ff01"])


@pytest.mark.parametrize("fitted", ["{.hex}", "{}"])
@pytest.mark.parametrize("asked", [str, lambda each: each.hex, lambda each: each])
def test_a_model_finds_a_uuid_with_or_without_dashes(fitted, asked):
    a, b, c = map(fitted.format, UUIDS)
    model = offbeat.Recommender(**POPULAR).fit({"user": [a, b, b], "item": [a, b, c]})
    first, second, _ = map(asked, UUIDS)
    assert model.recommend(second).items == [a]
    assert model.recommend_all(users=[second])["item"].to_list() == [a]
    for history in [first, second], pd.DataFrame({"item": [first, second]}):
        assert model.recommend(history=history).items == [c]
    stocked = model.with_items({"item": [first, second], "stock": [0, 5]})
    assert stocked.recommend(history=[], where="stock > 0").items == [b]


def test_an_items_file_that_spells_uuids_otherwise_adds_no_twins():
    log = {"user": [1, 2, 3], "item": UUIDS}
    items = {"item": [each.hex for each in UUIDS], "price": [1.5, 2, 3]}
    catalog = offbeat.Recommender(**POPULAR).fit(log, items).catalog
    assert catalog.attributes["price"].to_list() == [1.5, 2, 3]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "PST", "Asia/Kolkata"])
def test_any_time_zone_gives_the_instant(tmp_path, zone, capfd):
    time = pa.array([10**15], pa.timestamp("us", zone))
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1], time)], ["seen"])
    table = pa.table({"user": [1], "item": [1], "time": time, "more": nested})
    parquet.write_table(table, tmp_path / "log.parquet")
    with open(tmp_path / "log.parquet", "rb") as file:
        for source in table, table.to_reader(), tmp_path / "log.parquet", file:
            assert offbeat.read(source).time.tolist() == [10**15]
    assert "panicked" not in capfd.readouterr().err


def test_an_offset_in_pandas_gives_the_instant():
    time = datetime.fromtimestamp(10**9, timezone(timedelta(hours=5, minutes=30)))
    assert offbeat.read(pd.DataFrame({"user": [1], "item": [1], "time": [time]})).time == 10**15


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("Delta Lake", "_delta_log/00000000000000000001.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v2.metadata.json"),
    ],
)
def test_a_table_that_keeps_old_files_is_refused(saved, tmp_path, name, mark):
    lake = tmp_path / "lake"
    (day := lake / "orders/data/day=1").mkdir(parents=True)
    for part in "old", "new":
        pl.DataFrame({"user": [1], "item": [part]}).write_parquet(day / f"{part}.parquet")
    assert len(offbeat.read(lake)) == 2
    saved("{}", f"lake/orders/{mark}")
    (tmp_path / "link").symlink_to(day)
    zips = [shutil.make_archive(tmp_path / top.name, "zip", top) for top in (lake, lake / "orders")]
    for source in lake, lake / "orders", day, f"{lake}/**/*.parquet", tmp_path / "link", *zips:
        with pytest.raises(InputError, match=f"table of {name}.*current version"):
            offbeat.read(source)
    assert offbeat.read(day / "new.parquet").items.values == ["new"]
