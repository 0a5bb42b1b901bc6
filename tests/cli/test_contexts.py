import io
import json
import zipfile

import polars as pl
import pytest

from offbeat.cli import main
from offbeat.io.write import flattened
from offbeat.synthetic.music import generate

SAMPLE = generate(users=30, items=200, events=3_000)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    SAMPLE.plays.write_csv(tmp_path / "plays.csv")
    SAMPLE.plays.select("user", "item").write_csv(tmp_path / "bare.csv")
    flattened(SAMPLE.tracks).write_csv(tmp_path / "tracks.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["contexts", *line.split()])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return (pl.read_csv(io.StringIO(out)) if out else None), err

    return run


def test_it_finds_the_planted_changes_and_says_how(run):
    table, notes = run("plays.csv --items tracks.csv")
    assert " ".join(table.columns[:7]) == "user position item diversity score change context"
    assert (table["change"] == SAMPLE.truth["change"]).mean() > 0.98
    assert table.filter("change")["moved"].str.contains("genres").mean() > 0.7
    assert "tempo (number" in notes
    assert "A pause of over 60 minutes" in notes
    assert "The learned detector" in notes


def test_a_detector_trained_on_one_log_needs_no_times_in_another(run):
    table, notes = run("bare.csv --items tracks.csv --train plays.csv")
    assert "The learned detector" in notes
    assert not table["pause"].any()
    assert "pause" not in notes
    assert (table["change"] == SAMPLE.truth["change"]).mean() > 0.95
    assert "Using the paper's rule" in run("bare.csv --items tracks.csv")[1]


def test_options_reach_the_detector_and_the_files(run, folder):
    paper = "plays.csv --items tracks.csv --detector paper --history-size 5 --weight price=0"
    table, notes = run(f"{paper} --user 3 --explain --no-pauses")
    assert set(table["user"]) == {3}
    assert "diversity: tempo" in table.columns
    assert "diversity: price" not in table.columns
    assert "the 5 before it" in notes
    run(f"{paper} --user 3 --no-pauses --per-context -o out.parquet --report out.html")
    contexts = pl.read_parquet("out.parquet")
    assert contexts["position"].to_list() == [0, *table.filter("change")["position"]]
    assert contexts["length"].sum() == table.height
    assert "Timeline of contexts" in (folder / "out.html").read_text(encoding="utf-8")


def test_a_spotify_zip_goes_straight_in(run):
    plays = [
        {
            "endTime": f"2021-03-11 17:{3 * at:02}",
            "artistName": "Aa" if at < 7 else "Bb",
            "trackName": f"Track {at}",
            "msPlayed": 180_000,
        }
        for at in range(14)
    ]
    with zipfile.ZipFile("export.zip", "w") as export:
        export.writestr("MyData/StreamingHistory0.json", json.dumps(plays))
    table, _ = run("export.zip --per-context")
    assert table.select("position", "description").rows() == [(0, "Aa"), (7, "Bb")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bare.csv --detector learned", "neither times nor sessions"),
        ("plays.csv --detector best", "choose from auto, paper, learned"),
        ("plays.csv --weight tempo", "NAME=NUMBER"),
        ("plays.csv --items tracks.csv --weight temp=1", "no attribute 'temp'"),
        ("plays.csv --look-ahead 5", "look_ahead=5"),
        ("plays.csv --user nobody", "no user 'nobody'"),
        ("bare.csv --train plays.csv -o plays.csv", "also an input"),
        ("plays.csv --report tracks.csv --items tracks.csv", "also an input"),
        ("plays.csv --report out.csv -o out.csv", "both the table and the report"),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause):
    assert cause in run(line, code=2)[1].splitlines()[-1]
