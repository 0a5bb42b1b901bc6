import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import offbeat
from offbeat.evaluation.result import Evaluation
from offbeat.report.comparison import metric_table
from offbeat.report.labels import label_sides
from offbeat.synthetic.music import generate

TITLE = "</li><script>document.title='run'</script>{{ 7 * 7 }}"
NAME = '<b>mine</b> & "%{x}"'


@pytest.fixture(scope="module")
def result():
    sample = generate(users=400, items=300, events=20_000)
    tracks = sample.tracks.with_columns(title=pl.lit(TITLE) + pl.col("title"))
    models = {"Offbeat": "offbeat", NAME: "item-knn", "popular": "popular"}
    return offbeat.evaluate(sample.plays, tracks, models=models)


@pytest.fixture(scope="module")
def show(require, tmp_path_factory):
    """Opens HTML in Chromium, with no network; the page must load without an error."""
    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    path = tmp_path_factory.mktemp("report") / "report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def show(html, width=1280):
            page, faults = (
                browser.new_page(viewport={"width": width, "height": 800}, offline=True),
                [],
            )
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
            path.write_text(html, encoding="utf-8")
            page.goto(path.as_uri())
            page.frames[-1].wait_for_selector("body.drawn")
            assert not faults
            return page.frames[-1]

        yield show


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_draws_offline_fits_the_screen_and_keeps_text_as_text(result, show, width):
    page = show(result.to_html(), width)
    assert page.inner_text("h1") == result.summary[0]
    sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert sections == ["tradeoff", "frontier", "exposure", "figures", "samples", "method"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#tradeoff .textpoint").all_text_contents() == list(result.metrics["model"])
    assert page.locator("#frontier .point").count() == result.frontier.height + 1
    assert NAME in page.locator("#exposure .legendtext").all_text_contents()
    assert f"{result[NAME]['ndcg']:.3f}" in page.locator("tr", has_text=NAME).first.inner_text()
    assert page.inner_text("#samples li").startswith(TITLE)
    assert page.title().startswith("Evaluation")


def test_a_notebook_shows_the_same_report(result, show):
    assert show(result._repr_html_()).locator(".chart .main-svg").count() >= 3


def test_a_table_alone_makes_a_report():
    metrics = pl.DataFrame({"detector": ["random"], "share_flagged": [0.25]})
    html = Evaluation(protocol="other", summary=("Done.",), metrics=metrics).to_html()
    assert "Share flagged" in html
    assert "<td>0.250</td>" in html
    assert 'class="chart"' not in html


def test_tiny_accuracies_and_their_intervals_keep_their_digits():
    metrics = pl.DataFrame({"model": ["new", "old"], "ndcg": [0.00444, 0.0041]})
    differences = pl.DataFrame([("old", "ndcg", -0.00034, -0.00046, -0.0002)], orient="row")
    [cell] = metric_table(metrics, differences).rows[1][1]
    assert cell == ("0.00410", False, "▼ −0.00046 to −0.00020")


def test_labels_avoid_each_other_the_line_and_the_edge():
    points = np.array([[0.5, 0.5], [0.5, 0.5], [1, 0.1]])
    sides = label_sides(["one", "other", "last"], points, np.array([[0.5, 0.5], [1, 0.5]]), 300)
    assert sides == ["middle left", "top center", "middle left"]
