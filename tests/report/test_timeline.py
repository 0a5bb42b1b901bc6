import shutil

import numpy as np
import polars as pl
import pytest
from plain_dance import log_of, random_catalog
from playwright.sync_api import expect, sync_playwright

import offbeat
from offbeat.report import timeline

TEXT = "</script><b>bold</b><script>document.title='run'</script>%{x}{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def show(require, tmp_path_factory):
    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    path, faults = tmp_path_factory.mktemp("timeline") / "timeline.html", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("pageerror", lambda error: faults.append(error))

        def show(dance, events, width=1280):
            offbeat.timeline(dance, events).save(path)
            page.set_viewport_size({"width": width, "height": 1000})
            page.goto(path.as_uri())
            page.wait_for_selector("#plot .main-svg")
            return page

        yield show
    assert not faults


def test_it_shows_the_contexts_on_a_phone_and_keeps_text_as_text(show):
    items = pl.DataFrame({"item": range(14), "title": TEXT, "<i>artist": [TEXT] * 7 + ["b"] * 7})
    catalog = offbeat.read_items(items, kinds={"<i>artist": "category"})
    log = log_of([*range(14), 99], user=TEXT, session=[0] * 4 + [1] * 11)
    page = show(offbeat.Dance().fit(log_of(range(14)), catalog), log, width=360)
    assert page.locator("#contexts tbody button").all_inner_texts() == ["0", "7"]
    assert f"<i>artist {TEXT}" in page.inner_text("#contexts")
    assert "<i>artist" in page.text_content("#plot")
    assert page.title() == "Timeline of contexts · Offbeat"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    marks = page.evaluate("Object.fromEntries(plot.data.map((trace) => [trace.name, trace.x]))")
    assert (marks["Change"], marks["Session end"][0]) == ([7], 3.5)


def test_it_zooms_through_200_000_plays_and_draws_only_what_fits(show):
    log = log_of(np.random.default_rng(0).integers(500, size=200_000))
    page = show(offbeat.Dance().fit(log, random_catalog(500)), log)
    shown = page.locator("#range")
    page.click("#all")
    expect(shown).to_contain_text("Positions 0 to 199,999")
    assert page.evaluate("Math.max(...plot.data.map((trace) => trace.x?.length ?? 0))") < 1000
    page.click("#in")
    expect(shown).to_contain_text("Positions 66,667 to 133,333")
    curve = page.locator("#plot .nsewdrag").first.bounding_box()
    page.mouse.move(curve["x"] + 5, curve["y"] + 50)
    page.mouse.down()
    page.mouse.move(curve["x"] + 200, curve["y"] + 50, steps=3)
    page.mouse.up()
    expect(shown).to_contain_text("to 8")
    page.locator("#contexts tbody button").nth(1).click()
    expect(shown).not_to_contain_text("mean of")


def test_a_crowd_is_cut_to_its_most_active_users(show, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_USERS", 2)
    log = offbeat.read(pl.DataFrame({"user": list("aabbbbccc"), "item": range(9)}))
    page = show(offbeat.Dance().fit(log), log)
    assert page.locator("#user option").all_inner_texts() == ["b (4)", "c (3)"]
    assert "7 events of the 2 most active users" in page.inner_text("#timeline")
    page.select_option("#user", index=1)
    expect(page.locator("#range")).to_have_text("Positions 0 to 2")
