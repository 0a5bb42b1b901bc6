"""`offbeat demo`."""

from pathlib import Path
from typing import Annotated

import typer
lazy import polars as pl
lazy from msgspec.structs import replace

from offbeat.cli.output import present
from offbeat.cli.terminal import say
from offbeat.errors import OutputError
lazy from offbeat.dance.dance import Dance
lazy from offbeat.evaluation import evaluate
lazy from offbeat.evaluation.timeline import timeline_of
lazy from offbeat.experiments import page
lazy from offbeat.experiments.definition import read_experiment
lazy from offbeat.experiments.simulation import simulate
lazy from offbeat.io.atomic import PUBLIC, replacing
lazy from offbeat.io.write import write_table
lazy from offbeat.recommender import Recommender
lazy from offbeat.synthetic.music import MusicData, generate
lazy from offbeat.synthetic.shop import generate_clicks, generate_products

_LISTENERS, _LENGTH = (1, 2), 5
_TABLES = "plays.csv", "tracks.csv", "orders.csv", "products.csv", "clicks.csv"
_FILES = *_TABLES, "music.offbeat", "report.html", "contexts.html"
_EXPERIMENT_FILES = (
    "experiment.toml experiment.html simulated.events simulated.events.impressions".split()
)
_EXPERIMENT = """name = "against-best-sellers"

[variants.best-sellers]
bestsellers = true

[variants.offbeat]

[variants.wide]
adventure = 1
"""
_MARK = "ABOUT.txt"
_ABOUT = "`offbeat demo` generated these files. The people, artists and products are invented.\n"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the data, the model and three reports here."),
    ] = None,
) -> None:
    """Try Offbeat on a generated music service. It needs no data and no network."""
    if out is not None:
        _claim(out)
    sample = generate()
    say(
        f"Generated {sample.plays.height:,} plays of {sample.tracks.height:,} tracks. "
        "The listeners and the music are invented."
    )
    recommender = Recommender().fit(sample.plays, sample.tracks)
    for line in recommender.fitted.summary():
        say(line)
    lists = recommender.recommend_all(
        _LENGTH, users=_LISTENERS, explain=True, attributes=["title", "artist"]
    )
    present(
        lists.select("user", "title", "artist", "reason"), None, title="Lists for two listeners"
    )
    if out is None:
        say("`offbeat demo --out demo` also writes the data, the model and three reports.")
    else:
        _write(out, sample, recommender)
        _experiment(out, recommender)


def _claim(folder: Path) -> None:
    """Make the folder. Files of the user's own that have the demo's names are left alone."""
    ours = (folder / _MARK).is_file() and (folder / _MARK).read_bytes() == _ABOUT.encode()
    if not ours and (
        taken := [name for name in (*_FILES, *_EXPERIMENT_FILES, _MARK) if (folder / name).exists()]
    ):
        raise OutputError(f"{folder / taken[0]} exists and is not the demo's; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).write_bytes(_ABOUT.encode())
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error.strerror}") from None


def _write(folder: Path, sample: MusicData, recommender: Recommender) -> None:
    plays, tracks, orders, products, clicks, model, report, timeline = (
        folder / name for name in _FILES
    )
    write_table(sample.plays, plays, PUBLIC)
    write_table(sample.tracks.with_columns(pl.col("genres").list.join("|")), tracks, PUBLIC)
    write_table(sample.orders, orders, PUBLIC)
    write_table(generate_products(sample.orders), products, PUBLIC)
    write_table(generate_clicks(sample.orders), clicks, PUBLIC)
    recommender.save(model)
    evaluation = evaluate(sample.plays, sample.tracks)
    evaluation.to_html(report)
    say(evaluation.summary[0])
    dance, keenest = Dance().fit(sample.plays, sample.tracks), sample.plays["user"].value_counts()
    listeners = keenest.top_k(3, by=["count", "user"])
    plays_of_a_few = sample.plays.join(listeners, "user", "semi", maintain_order="left")
    timeline_of(dance, dance.follow(plays_of_a_few, explain=True)).save(timeline)
    say(f"Open {report} and {timeline} in a browser. `offbeat serve {model}` gives a page to try.")


def _experiment(folder: Path, recommender: Recommender) -> None:
    file, report, store, impressions = (folder / name for name in _EXPERIMENT_FILES)
    with replacing(file, PUBLIC) as draft:
        draft.write_text(_EXPERIMENT, encoding="utf-8")
    impressions.unlink(missing_ok=True)  # of an earlier run
    # With the same seed, further listeners have the same tracks to choose from.
    visitors = generate(users=3_000, events=120_000).plays
    experiment = replace(read_experiment(file), simulated=True)
    results = simulate(str(store), experiment, recommender, visitors)
    page.report(results, PUBLIC).save(report)
    say(results.summary)
    say(f"Open {report} to see that experiment, or run `offbeat experiment {store}`.")
