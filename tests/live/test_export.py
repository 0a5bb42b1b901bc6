"""Exporting a store, and joining the export to a log."""

import pytest
from live_servers import exported, fit, run

import offbeat
from offbeat.errors import InputError
from offbeat.live.addresses import open_store
from offbeat.live.export import with_exports
from offbeat.live.store import Write


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv", ".json", ".jsonl"])
def test_every_format_keeps_ids_and_times_exact(log_file, tmp_path, suffix):
    events, file = offbeat.read(log_file), tmp_path / f"live{suffix}"
    joined, held = with_exports(events, [exported(file, [])])
    assert (len(joined), held) == (len(events), {})
    ids = ["=1+1", "'=1+1", " @x", "'", "007", "NA", "null", 'a,"\n\tb', "-5", "☂", " "]
    times = [1_735_689_600_000_000 + at for at in range(len(ids))]
    exported(file, [Write(name, name, 3.5, time) for name, time in zip(ids, times, strict=True)])
    added = with_exports(events, [file])[0].to_polars()[len(events) :]
    assert added["user"].to_list() == added["item"].to_list() == ids
    assert added["time"].to_physical().to_list() == times
    assert set(added["rating"]) == {3.5}


def test_an_older_export_of_the_same_store_adds_nothing(log_file, tmp_path):
    old = exported(tmp_path / "live.csv", [Write("a", "x"), Write("b", "x")])
    new = exported(tmp_path / "live.parquet", [Write("b"), Write("a", "y")])
    other = exported(tmp_path / "other.csv", [Write("c", "z")])
    events = offbeat.read(log_file)
    joined, held = with_exports(events, [new, old, other, new])
    assert joined.to_polars()[len(events) :]["item"].to_list() == ["x", "y", "z"]
    assert len(held) == 2


def test_live_events_bring_back_no_excluded_item_and_stretch_no_scale(log_file, tmp_path):
    file = exported(tmp_path / "live.csv", [Write("a", "postage"), Write("a", "x", 100)])
    plain = offbeat.load(fit(log_file))
    refitted = offbeat.load(fit(log_file, "--events", file, "--exclude", "postage"))
    assert set(refitted.items.values) - set(plain.items.values) == {"x"}
    assert refitted.fitted.scale == plain.fitted.scale


def test_a_file_that_is_no_export_is_refused(log_file):
    with pytest.raises(InputError, match="export-events"):
        with_exports(offbeat.read(log_file), [log_file])


def test_an_export_never_replaces_its_store(tmp_path, capsys):
    open_store(str(store := tmp_path / "events.json")).close()
    assert run("export-events", store, "-o", store) == 2
    assert "also an input" in capsys.readouterr().err
