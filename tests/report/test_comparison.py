import re
import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import offbeat
from offbeat.evaluation.result import Evaluation
from offbeat.report.budgets import budget_points, percent
from offbeat.report.labels import label_sides
from offbeat.report.tables import metric_table
from offbeat.synthetic.music import generate

TITLE = "</li><script>document.title='run'</script>{{ 7 * 7 }}"
NAME = '<b>mine</b> & "%{x}" o\'clock'
SAMPLE = generate(users=400, items=300, events=20_000)


@pytest.fixture(scope="module")
def result():
    tracks = SAMPLE.tracks.with_columns(title=pl.lit(TITLE) + pl.col("title"))
    models = {"Offbeat": "offbeat", NAME: offbeat.ItemKNN(), "popular": offbeat.Popular()}
    found = offbeat.evaluate(SAMPLE.plays, tracks, models=models)
    return replace(found, log=TITLE, date=datetime(2031, 3, 4), notes=(NAME,))


@pytest.fixture(scope="module")
def reports(result):
    few = SAMPLE.plays.filter(pl.col("user") < 100)
    return {
        "catalog": result.to_html(),
        "paper": offbeat.evaluate(few, protocol="paper", folds=2, min_relevant=5).to_html(),
        "contexts": offbeat.evaluate(few, SAMPLE.tracks, "contexts", folds=2).to_html(),
    }


@pytest.fixture(scope="module")
def show(require, tmp_path_factory):
    """Opens HTML in Chromium, with no network; the page must load without an error."""
    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    path = tmp_path_factory.mktemp("report") / "report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def show(html, width=1280):
            for earlier in browser.contexts:
                earlier.close()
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


def hovered(page, point):
    """The lines of the label that the mouse brings up."""
    page.page.mouse.move(0, 0)
    expect(page.locator(".hovertext")).to_have_count(0)
    point.hover(force=True)
    page.wait_for_selector(".hovertext")
    return page.locator(".hovertext tspan.line").all_text_contents()


def test_the_report_stands_alone_and_keeps_text_as_text(result, reports, show):
    page = show(reports["catalog"])
    assert page.inner_text("h1") == result.summary[0]
    assert page.locator(".facts dd").all_inner_texts() == [
        TITLE,
        "4 March 2031",
        "Lists from the whole catalogue",
        "3%",
    ]
    assert page.title() == f"Evaluation of {TITLE} · Offbeat"
    assert page.locator("#notes li").all_inner_texts() == [NAME]
    names = result.metrics["model"].to_list()
    assert page.locator("#models dt").all_inner_texts() == names
    assert page.locator("#tradeoff .textpoint").all_text_contents() == names[::-1]
    assert page.locator("#signals b").all_inner_texts() == result.importance["signals"].to_list()
    assert f"{result.importance['loss'][0]:.1%}" in page.inner_text(".signal")
    assert NAME in page.locator("#exposure .legendtext").all_text_contents()
    row = page.locator("#figures tr", has_text=NAME).first
    assert f"{result[NAME]['ndcg']:.3f}" in row.inner_text()
    assert page.inner_text("#samples li").startswith(TITLE)


def test_hovers_name_the_model_or_the_budget(result, reports, show):
    page, own, plain = show(reports["catalog"]), result["Offbeat"], result["Offbeat, no boosts"]
    points, shown = page.locator("#tradeoff .point"), f"Items shown: {own['coverage']:,}"
    assert hovered(page, points.last) == ["Offbeat", shown, f"nDCG: {own['ndcg']:.3f}"]
    assert hovered(page, points.nth(points.count() - 3))[0] == NAME
    labels = page.locator("#frontier .textpoint").all_text_contents()
    assert labels[0] == "0%"
    chosen = hovered(page, page.locator("#frontier .point").nth(labels.index("budget 3%")))
    assert chosen[:2] == ["--accuracy-budget 3%", shown]
    # Both charts are of the test, so they agree on what boosts cost.
    change = float(chosen[-1].split(": ")[1].replace("−", "-").strip("%")) / 100
    assert change == pytest.approx(own["ndcg"] / plain["ndcg"] - 1, abs=6e-4)


@pytest.mark.parametrize(
    ("report", "point", "lines"),
    [
        ("paper", "#figure-3 .point", r"UC-BCF, [\w-]+\|Vector size: \d+\|EPC: 0\.\d{3}"),
        ("paper", "#figure-4 .point", r"UC-BCF, chi2\|Items with a hit: \d+\|Precision: 0\.\d{3}"),
        ("contexts", "#ranking .point", r"learned\|Average precision: 0\.\d{3}(\|.*: \d+\.\d%){2}"),
    ],
)
def test_the_other_reports_explain_their_rows_and_round_their_hovers(
    reports, show, report, point, lines
):
    page = show(reports[report])
    assert re.fullmatch(lines, "|".join(hovered(page, page.locator(point).first)))
    rows = set(page.locator("#figures tbody th").all_inner_texts())
    assert rows == set(page.locator("#models dt").all_inner_texts())


def test_a_heading_sorts_best_first_then_reverses_then_restores(show):
    metrics = pl.DataFrame(
        {"model": [*"cadb"], "coverage": [90, 1000, None, 200], "gini": [0.5, 0.9, 0.1, 0.7]}
    )
    page = show(Evaluation(protocol="other", summary=("Done.",), metrics=metrics).to_html())
    table = page.locator("table").last

    def after_a_click(heading):
        table.get_by_role("button", name=heading).press("Enter")
        return "".join(table.locator("tbody th").all_inner_texts())

    assert [after_a_click("Items shown") for _ in range(3)] == ["abcd", "cbad", "cadb"]
    assert after_a_click("Gini") == "dcba"
    assert after_a_click("Model") == "abcd"
    assert table.locator("[aria-sort=ascending]").all_inner_texts() == ["Model"]


@pytest.mark.parametrize("report", ["catalog", "paper", "contexts"])
def test_on_a_phone_the_page_fits_and_hidden_columns_are_announced(reports, show, report):
    page = show(reports[report], 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".chart .main-svg").first.bounding_box()["width"] < 360
    expect(page.locator("#figures .more").first).to_be_visible()
    page.page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.locator("#figures .more").first).to_be_hidden()
    assert page.locator(".chart .main-svg").first.bounding_box()["width"] > 360


@pytest.mark.parametrize("report", ["catalog", "paper"])
def test_in_print_nothing_is_wider_than_a4_or_closed(reports, show, report):
    page, width = show(reports[report]), round(180 / 25.4 * 96)
    closed = page.locator("details:not([open])").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.page.emulate_media(media="print")
    page.page.set_viewport_size({"width": width, "height": 800})
    edges = "all => all.map(each => each.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("table, .main-svg, li", edges)) <= width
    assert page.locator("details:not([open])").count() == 0
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details:not([open])").count() == closed


def test_a_replay_shows_its_steps_and_both_groups_of_users(show):
    last = SAMPLE.plays["time"].max() - timedelta(days=1)
    new = pl.when((pl.col("time") > last) & (pl.col("user") % 2 == 0)).then(1000).otherwise(0)
    plays, models = SAMPLE.plays.with_columns(pl.col("user") + new), [offbeat.Follows(), "popular"]
    result = offbeat.evaluate(plays, models=models, refit_every="7d")
    page = show(result.to_html())
    steps, new = result.steps.filter(model="popular"), result.groups.filter(group="new")
    cells = page.locator("#steps td:last-child").all_inner_texts()
    assert list(map(float, cells)) == pytest.approx(steps["ndcg"].to_list(), abs=6e-4)
    assert page.locator("#groups h3").last.inner_text() == f"New users: {new['users'][0]}"
    cell = page.locator("#groups table").last.locator("td").first.inner_text()
    assert float(cell) == pytest.approx(new["ndcg"][0], abs=6e-4)


def test_a_notebook_shows_the_same_report(result, show):
    assert show(result._repr_html_()).locator(".chart .main-svg").count() >= 3


def test_a_table_alone_makes_a_report():
    metrics = pl.DataFrame({"detector": ["random"], "share_flagged": [0.25]})
    html = Evaluation(protocol="other", summary=("Done.",), metrics=metrics).to_html()
    assert "Share flagged" in html
    assert ">0.250</td>" in html
    assert 'class="chart"' not in html


def test_tiny_accuracies_and_their_intervals_keep_their_digits():
    metrics = pl.DataFrame({"model": ["new", "old"], "ndcg": [0.00444, 0.0041]})
    differences = pl.DataFrame([("old", "ndcg", -0.00034, -0.00046, -0.0002)], orient="row")
    cell = metric_table(metrics, differences).rows[1][1]
    assert cell == ("0.00410", 0.0041, False, "▼ −0.00046 to −0.00020")


def test_what_rounds_to_zero_has_no_sign():
    metrics = pl.DataFrame({"model": ["new", "old"], "ndcg": [0.3, 0.3], "other": [1.0, -1e-9]})
    differences = pl.DataFrame([("old", "ndcg", 0.0, -0.0002, 0.0003)], orient="row")
    _, ndcg, other = metric_table(metrics, differences).rows[1]
    assert (ndcg.interval, other.text) == ("0.000 to 0.000", "0.000")


def test_a_point_is_labelled_only_with_a_budget_that_buys_it():
    frontier = pl.DataFrame(
        {
            "adventure": [0.0, 0.2, 0.3, 0.33, 0.5],
            "budget": [0.0, 0.00123, 0.03, 0.029, 0.0711],
            "chosen": [False, False, True, False, False],
            "ndcg": 0.1,
        }
    )
    budgets = budget_points(frontier, None, "ndcg")["budget"]
    assert list(map(percent, budgets)) == ["0%", "0.13%", "3%", "7.2%"]


def test_labels_avoid_each_other_the_line_and_the_edge():
    points = np.array([[0.5, 0.5], [0.5, 0.5], [1, 0.1]])
    sides = label_sides(
        ["one", "other", "last"], points, np.array([[0.5, 0.5], [1, 0.5]]), 300, 360
    )
    assert sides == ["middle left", "top center", "middle left"]
