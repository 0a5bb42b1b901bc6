"""The UC-BCF paper's experiments on ml-1m and anime, and what its grid costs beside Surprise.

A report for each set is left in the scratch folder. With Chromium installed, Figures 1 to 4 are
saved beside it as a picture.
"""

import shutil
import time

import polars as pl
import surprise
from playwright.sync_api import sync_playwright

import offbeat
from benchmarks import logs
from benchmarks.baselines import surprise_predictions
from benchmarks.harness import SCRATCH, Table, duration
from offbeat.evaluation.protocols.paper import grid_predictions, measure
from offbeat.evaluation.protocols.rated import RatedFolds


def run(quick):
    for name in ("ml-1m", "anime"):
        events = logs.load(name)
        if quick:
            events = events.take(events.user % 8 == 0).compact()
        result = offbeat.evaluate(events, protocol="paper")
        _draw(result, SCRATCH / f"paper-{name}{'-quick' * quick}.html")
        shown = pl.col("vector_size").is_null() | pl.col("vector_size").is_in([10, 25, 100])
        yield _table(f"{name}: top 10", result.metrics.filter(shown, n=10).drop("n"))
        yield _table(f"{name}: re-ranked by reverse popularity", result.reranked)
        beyond = [offbeat.UsageContext(bias_weight=0.5), "item-knn", "user-knn"]
        rated = offbeat.evaluate(events, protocol="rated", models=beyond)
        yield _table(f"{name}: with item biases, and with shrinkage", rated.brief())
        if name == "ml-1m":
            yield grid_speed(events)


def grid_speed(events):
    table = Table(
        "The UC-BCF grid on ml-1m: 3 measures × 8 vector sizes × 4 list lengths × 5 folds",
        ["Split, fit, predict and score", "Surprise's SVD: 5 fits and predictions"],
    )
    start = time.perf_counter()
    folds = list(RatedFolds().of(events))
    for fold in folds:
        for variant, predicted in grid_predictions(fold):
            measure(fold, variant, predicted)
    seconds = time.perf_counter() - start
    peer = sum(surprise_predictions(surprise.SVD(), f.training, f.user, f.item)[1] for f in folds)
    table.add(duration(seconds), duration(peer))
    return table


def _table(title, frame):
    table = Table(title, frame.columns)
    for row in frame.rows():
        table.add(*("" if cell is None else cell for cell in row))
    return table


def _draw(result, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    result.to_html(path)
    if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.goto(path.resolve().as_uri())
            page.locator(".drawn .figures").screenshot(path=path.with_suffix(".png"))
