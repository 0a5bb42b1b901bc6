"""The page, in Chromium."""

import re
import shutil

import polars as pl
import pytest
from live_servers import KEY
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser(require):
    program = require(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=60_000)  # a first run compiles kernels
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def expect_list(page, items):
    for place, item in enumerate(items):
        expect(page.locator("#list li").nth(place)).to_have_attribute("data-item", item)


def test_a_user_s_list_follows_the_slider_and_the_filter(page, server, library):
    page.goto(str(server.base_url))
    page.fill("#user", "1")
    expect_list(page, library.recommend(1).items)
    expect(page.locator("#list .note").first).to_contain_text("Because of")
    bold = library.recommend(1, adventure=1).items
    assert bold != library.recommend(1).items
    page.fill("#adventure", "1")
    expect_list(page, bold)
    page.fill("#where", "colour = 1")
    page.press("#where", "Enter")
    expect(page.locator("#refusal")).to_contain_text("no attribute 'colour'")
    page.fill("#where", "price < 1")
    page.press("#where", "Enter")
    expect_list(page, library.recommend(1, adventure=1, where="price < 1").items)
    expect(page.locator("#refusal")).to_be_hidden()


def test_playing_marks_a_change_of_context_and_records_nothing(page, server, library):
    asked, played = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(str(server.base_url))
    for genre, changes in (("metal", 0), ("ambient", 1)):
        page.fill("#search", genre)
        expect(page.locator("#found .note")).to_have_text([re.compile(genre)] * 5)
        for row in page.locator("#found li").all():
            played.append(row.get_attribute("data-item"))
            row.get_by_role("button").click()
        expect(page.locator("#curve circle")).to_have_count(len(played))
        expect(page.locator("#curve .change")).to_have_count(changes)
    expect_list(page, library.recommend(history=played).items)
    page.locator("#basket button").first.click()
    expect_list(page, library.recommend(history=played[1:]).items)
    assert all(url.startswith(str(server.base_url)) and "events" not in url for url in asked)
    assert "offbeat_events_total 0.0" in server.get("/metrics").text


def test_the_printed_address_opens_it_and_the_key_stays_out_of_every_url(page, serving, model):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with serving(model, key=KEY) as server:
        page.goto(f"{server.base_url}/#key={KEY}")
        expect(page.locator("#list li")).to_have_count(10)
        assert page.url == f"{server.base_url}/"
        page.reload()
        expect(page.locator("#list li")).to_have_count(10)
    assert not any(KEY in url for url in asked)


def test_a_key_unlocks_it_titles_stay_text_and_it_fits_a_phone(page, serving, library, tmp_path):
    titles = pl.DataFrame({"item": ["t1", "t2"], "title": [MARKUP, "long" * 50]})
    library.with_items(titles).save(model := tmp_path / "music.offbeat")
    page.set_viewport_size({"width": 340, "height": 700})
    with serving(model, key=KEY) as server:
        page.goto(str(server.base_url))
        page.fill("#key", KEY)
        page.click("#unlock button")
        for search, title in zip(("onerror", "longlong"), titles["title"], strict=True):
            page.fill("#search", search)
            expect(page.locator("#found b")).to_have_text([title])
            page.click("#found button")
        expect(page.locator("#list")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
