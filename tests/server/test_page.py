"""The page, in Chromium."""

import re
import shutil
from contextlib import contextmanager

import polars as pl
import pytest
from live_servers import KEY
from playwright.sync_api import expect, sync_playwright

import offbeat
from offbeat import Event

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


@contextmanager
def held(page, route):
    """Requests to a route hang until the block ends, and then get their answers."""
    waiting = []
    page.route(f"**/{route}", lambda request: waiting.append(request))
    yield waiting
    for request in waiting:
        request.continue_()
    page.unroute(f"**/{route}")


def rows(page):
    return page.locator("#list li")


def expect_list(page, items):
    expect(rows(page)).to_have_count(len(items))
    for place, item in enumerate(items):
        expect(rows(page).nth(place)).to_have_attribute("data-item", item)


def test_a_user_s_list_follows_the_slider_and_the_filter(page, server, library):
    page.goto(str(server.base_url))
    page.fill("#user", "1")
    expect_list(page, library.recommend(1).items)
    expect(page.locator("#list .note").first).to_contain_text("Because of")
    bold = library.recommend(1, adventure=1).items
    assert bold != library.recommend(1).items
    page.fill("#adventure", "1")
    expect_list(page, bold)
    picks = page.locator("#list .tag", has_text="offbeat pick").count()
    expect(page.locator("#summary")).to_have_text(f"{picks} offbeat picks")
    page.fill("#where", "colour = 1")
    page.press("#where", "Enter")
    expect(page.locator("#recommended .wrong")).to_contain_text("no attribute 'colour'")
    expect(rows(page)).to_have_count(0)
    page.fill("#where", "price < 1")
    page.press("#where", "Enter")
    expect_list(page, library.recommend(1, adventure=1, where="price < 1").items)
    expect(page.locator("#recommended .wrong")).to_have_count(0)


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
        for key in ("wrong", "schlüssel-☂", KEY):
            page.fill("#key", key)
            expect(page.locator("#wrong-key")).to_be_hidden()
            page.click("#unlock button")
            expect(page.locator("main" if key == KEY else "#wrong-key")).to_be_visible()
        for search, title in zip(("onerror", "longlong"), titles["title"], strict=True):
            page.fill("#search", search)
            expect(page.locator("#found b")).to_have_text([title])
            page.click("#found button")
        expect(page.locator("#list")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_recent_items_are_listed_with_those_that_were_just_posted(page, server, library):
    server.record(8, "t7", type="skip", rating=2, time="2027-01-05T23:30:00Z")
    earlier = library.contexts(8).events["item"].to_list()
    page.goto(str(server.base_url))
    page.fill("#user", " 8 ")
    recent = page.locator("#recent li[data-item]")
    expect(recent.first).to_contain_text("skip · rated 2 · Jan 5, 2027")
    shown = [row.get_attribute("data-item") for row in recent.all()]
    assert shown == ["t7", *earlier[::-1]][:40]
    expect(page.locator("#standing")).to_contain_text(f"{len(earlier) + 1} events")


def test_a_slow_server_never_leaves_one_user_s_list_under_another_s_name(page, server, library):
    page.clock.install()
    page.goto(str(server.base_url))
    page.fill("#user", "1")
    expect_list(page, library.recommend(1).items)
    with held(page, "recommend") as waiting, held(page, "history"), held(page, "contexts"):
        page.fill("#user", "2")
        assert page.locator(":is(#list, #recent) li, #curve circle").count() == 0
        for seconds, text in ((3, "Waiting"), (15, "taking too long")):
            while not waiting:
                page.wait_for_timeout(20)
            page.clock.fast_forward(seconds * 1000)
            expect(page.locator("#recommended .status")).to_contain_text(text)
        page.fill("#user", "3")
    expect_list(page, library.recommend(3).items)
    expect(page.locator("#heading")).to_contain_text("user 3")


def test_it_follows_a_server_that_stops_and_returns_with_another_model(
    page, serving, model, library, music
):
    page.set_viewport_size({"width": 340, "height": 600})
    page.clock.install()
    with serving(model) as server:
        page.goto(str(server.base_url))
        page.fill("#user", "1")
        expect_list(page, library.recommend(1).items)
    page.fill("#user", "2")
    expect(page.locator("#recommended .wrong")).to_have_text("The service does not answer.")
    page.clock.fast_forward(2000)
    page.mouse.wheel(0, 2000)
    expect(page.locator("#error")).to_be_in_viewport()
    assert rows(page).count() == 0
    with serving(model, port=server.base_url.port) as server:
        page.clock.fast_forward(2000)
        expect_list(page, library.recommend(2).items)
        expect(page.locator("#error, .wrong").filter(visible=True)).to_have_count(0)
        page.fill("#where", "stock > 0")
        page.press("#where", "Enter")
        with server.reloading():
            (other := offbeat.Recommender(offbeat.Popular(), None).fit(music.plays)).save(model)
        page.clock.fast_forward(2000)
        expect(page.locator("#overview")).to_contain_text("popular")
        expect(page.locator("#adventure")).to_be_disabled()
        expect_list(page, other.recommend(2).items)
        expect(page.locator("#where")).to_have_value("")  # the next model may show the box again


@pytest.mark.parametrize("by", ["touch", "keys"])
def test_suggestions_choose_a_user_and_write_a_filter(browser, serving, model, library, by):
    def choose(box, label):
        options = page.locator(f"#{box}-options li span")
        wanted = options.get_by_text(label, exact=True)
        wanted.wait_for()
        if by == "touch":
            return wanted.tap()
        for _ in range(options.all_inner_texts().index(label) + 1):
            page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")

    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
    products = [{"item": f"t{at}", "stock (units)": at, "shop": "O'Neil"} for at in (1, 2, 3)]
    with serving(model) as server, browser.new_context(**phone) as context:
        server.ask("/items", items=products)
        (page := context.new_page()).goto(str(server.base_url))
        page.fill("#user", "1")
        choose("user", "12")
        expect_list(page, library.recommend(12).items)
        page.check("#repeats")
        example = page.get_attribute("#where", "placeholder").removeprefix("Filter, as in ")
        assert server.listed(history=[], where=example)
        page.fill("#where", "sh")
        choose("where", "shop")
        choose("where", "O'Neil")
        expect(rows(page)).to_have_count(3)
        page.keyboard.type(" and UNI")
        choose("where", "stock (units)")
        choose("where", "2")
        expect(page.locator("#where")).to_have_value("shop = 'O''Neil' and \"stock (units)\" > 2")
        expect_list(page, ["t3"])


def test_a_click_adds_one_item_and_keeps_the_focus(page, server, library):
    page.goto(str(server.base_url))
    expect(page.locator("#no-history")).to_be_visible()
    first = rows(page).first.get_attribute("data-item")
    page.fill("#where", f"item != '{first}'")
    page.keyboard.press("Escape")
    rows(page).first.get_by_role("button").click(delay=400)  # the filter's answer comes meanwhile
    expect_list(page, (listed := library.recommend(history=[first]).items))
    expect(page.locator("#no-history")).to_be_hidden()
    rows(page).nth(1).get_by_role("button").dblclick()
    expect_list(page, library.recommend(history=[first, listed[1]]).items)
    expect(page.locator("#basket li")).to_have_count(2)
    expect(rows(page).nth(1).get_by_role("button")).to_be_focused()
    page.locator("#basket button").last.press("Enter")
    expect(page.locator("#basket button")).to_be_focused()


def test_shelves_and_what_goes_together_are_the_library_s(page, server, library):
    page.goto(str(server.base_url))
    page.fill("#user", "1")
    page.get_by_label("Shelves").check()
    shelves = library.shelves(1, n=5)
    expect_list(page, [item for shelf in shelves for item in shelf.items])
    expect(page.locator("#list h3")).to_contain_text([shelf.title for shelf in shelves])
    rows(page).first.get_by_role("button").click()
    page.get_by_label("Together").check()
    expect_list(page, library.together(shelves[0].items[:1], user=1).items)


def test_trying_it_stays_outside_an_experiment(page, serving, model, library, tmp_path):
    (path := tmp_path / "trial.toml").write_text('name = "trial"\n[variants.only]\nn = 3')
    with serving(model, experiment=path) as server:
        page.goto(str(server.base_url))
        page.fill("#user", "1")
        expect_list(page, library.recommend(1).items)
        page.get_by_label("Shelves").check()
        expect(page.locator("#list h3")).to_have_count(3)
        assert len(server.listed(user=2)) == 3
        results = server.get("/experiment").json()
    assert (results["variants"][0]["users"], results["warnings"]) == (1, [])


def test_types_and_rules_outlast_a_reload_until_starting_over(page, server, library):
    page.goto(str(server.base_url))
    page.fill("#user", "1")
    page.select_option("#type", "dislike")
    plain = library.recommend(1).items
    expect_list(page, plain)
    rows(page).first.get_by_role("button").click()
    page.fill("#where", "stock > 0")
    page.keyboard.press("Enter")
    page.click("summary")
    page.select_option("[name=at_most]", "artist")
    page.fill("#promote", "price < 1")
    page.keyboard.press("Tab")
    rules = offbeat.Rules(at_most={"artist": 1}, promote={"price < 1": 2})
    history = [Event(plain[0], type="dislike")]
    ruled = library.recommend(1, history, where="stock > 0", rules=rules).items
    for _ in range(2):
        expect_list(page, ruled)
        expect(page.locator("#basket")).to_contain_text("dislike")
        expect(page.locator("#list .tag", has_text="promoted")).to_have_count(2)
        page.reload()
    page.click("#reset")
    expect_list(page, library.recommend(history=[]).items)
    for box in ("#user", "#where", "#promote", "#type"):
        expect(page.locator(box)).to_have_value("")
