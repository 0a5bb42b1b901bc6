import re
import shutil
from datetime import UTC, datetime, timedelta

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
        browser = playwright.chromium.launch(executable_path=chromium)

        def show(dance, events, width=1280, framed=False):
            made = offbeat.timeline(dance, events)
            path.write_text(made._repr_html_() if framed else made.html, "utf-8")
            for context in browser.contexts:
                context.close()
            phone = dict.fromkeys(["has_touch", "is_mobile"], width < 600)
            page = browser.new_page(offline=True, viewport={"width": width, "height": 900}, **phone)
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(path.as_uri())
            page.frames[-1].wait_for_selector("#plot .main-svg")
            return page

        yield show
    assert not faults


def test_it_shows_the_contexts_on_a_phone_and_keeps_text_as_text(show):
    items = pl.DataFrame({"item": range(14), "title": TEXT, "<i>artist": [TEXT] * 7 + ["b"] * 7})
    catalog = offbeat.read_items(items, kinds={"<i>artist": "category"})
    log = log_of([*range(14), 99], user=TEXT, session=[0] * 4 + [1] * 11)
    page = show(offbeat.Dance().fit(log_of(range(14)), catalog), log, width=360)
    assert page.locator("#contexts tbody button").all_inner_texts() == ["0", "7"]
    assert f"from {TEXT}" in page.inner_text("#contexts")
    assert "<i>artist" in page.text_content("#plot")
    assert page.locator("#tracks td:last-child").first.inner_text().startswith(TEXT)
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


@pytest.fixture(scope="module")
def diary():
    """Every other day from 1 March, ten plays of jazz or house in turn; but polka on the 9th."""
    genres = ["jazz", "house", "polka"]
    tracks = {"item": range(30), "title": [f"Song {at}" for at in range(30)]}
    catalog = offbeat.read_items(
        tracks | {"genre": np.repeat(genres, 10).tolist()}, kinds={"genre": "category"}
    )
    start = datetime(2025, 3, 1, 8, tzinfo=UTC)
    rows = [
        (user, 10 * (2 if day == 4 else day % 2) + at, start + timedelta(2 * day, 180 * at))
        for user, days in (("ann", 30), ("bob", 20))
        for day in range(days)
        for at in range(10)
    ]
    log = offbeat.read(pl.DataFrame(rows, ["user", "item", "time"], orient="row"))
    return offbeat.Dance(detector="paper").fit(log, catalog), log


def point_at(page, position):
    """Where an event's band is on the screen, by Plotly's own axis."""
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator("#plot").bounding_box()
    x = page.evaluate(
        "(at) => (({ xaxis: x }) => x._offset + x.l2p(at))(plot._fullLayout)", position
    )
    return box["x"] + x, box["y"] + 60


def test_it_has_dates_colours_and_each_context_s_tracks(show, diary):
    page = show(*diary)
    assert page.locator("#recurring button").all_inner_texts() == ["house", "jazz"]
    assert page.locator("#plot .xtick text").first.text_content() == "1 Mar 202508:24 UTC"
    colours = page.evaluate("plot.data.find((trace) => trace.name === 'Contexts').marker.color")
    assert (colours[:2] * 2 == colours[:4], len(set(colours[:5])), colours[6]) == (
        True,
        3,
        colours[0],
    )
    page.mouse.click(*point_at(page, 19))
    expect(page.locator("#about")).to_contain_text("10 items · 3 Mar 2025, 08:00 UTC · comes back")
    tracks = page.locator("#tracks tr").all_inner_texts()
    assert [row.split()[:3] for row in tracks[::9]] == [
        ["08:00", "Song", "10"],
        ["08:27", "Song", "19"],
    ]
    page.click("#recurring button >> text=house")
    expect(page.locator("#about")).to_contain_text("7 Mar 2025")


def test_it_jumps_to_a_day_or_says_why_not(show, diary):
    page = show(*diary)
    for day, said, chosen in (
        ("2025-03-09", "^Positions 40 to", "9 Mar"),
        ("2025-03-10", "^Nothing on 10 Mar 2025, so this is 11 Mar", "11 Mar"),
        ("2030-01-01", "^Nothing on 1 Jan 2030", "28 Apr"),
    ):
        page.fill("#day", day)
        page.press("#day", "Enter")
        expect(page.locator("#range")).to_have_text(re.compile(said))
        expect(page.locator("#about")).to_contain_text(f"· {chosen}")


def test_back_forward_and_reload_restore_the_user_with_their_view(show, diary):
    page = show(*diary)

    def view():
        page.wait_for_selector("#plot .main-svg")
        return page.input_value("#user"), page.inner_text("#range"), page.inner_text("#about")

    page.click("#later")
    ann = view()
    page.select_option("#user", index=1)
    for button in "#next", "#in":
        page.click(button)
    bob = view()
    assert (ann[0], bob[0]) == ("ann (300)", "bob (200)")
    page.reload()
    assert view() == bob
    page.goto("about:blank")
    for move, expected in (page.go_back, bob), (page.go_back, ann), (page.go_forward, bob):
        move()
        expect(page.locator("#range")).to_have_text(expected[1])
        assert view() == expected


def test_it_works_by_keyboard(show, diary):
    page = show(*diary)
    page.focus("#strips")
    for key, part, text in (
        ("Tab", "#about", "· 1 Mar"),
        ("ArrowRight", "#about", "· 3 Mar"),
        ("End", "#range", "Positions 180 to 299"),
        ("ArrowLeft", "#about", "· 26 Apr"),
        ("+", "#range", "Positions 220 to 259"),
        ("PageUp", "#range", "Positions 188 to 227"),
        ("ArrowRight", "#about", "· 6 Apr"),
        ("Home", "#about", "· 1 Mar"),
        ("ArrowRight", "#about", "· 3 Mar"),
    ):
        page.keyboard.press(key)
        expect(page.locator(part)).to_contain_text(text)
    expect(page.locator("#day")).to_have_value("2025-03-03")
    page.locator("#contexts button").nth(2).press("Enter")
    expect(page.locator("#plot")).to_be_focused()
    expect(page.locator("#about")).to_contain_text("· 5 Mar")


def test_it_works_by_touch(show, diary):
    page = show(*diary, width=390)
    expect(page.locator(".by-touch")).to_be_visible()
    page.touchscreen.tap(*point_at(page, 30))
    expect(page.locator("#about")).to_contain_text("· 7 Mar")
    (x, y), (to, _), screen = (
        point_at(page, 30),
        point_at(page, 10),
        page.context.new_cdp_session(page),
    )
    for kind, at in ("touchStart", x), ("touchMove", (x + to) / 2), ("touchMove", to):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": at, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#range")).to_contain_text("Positions 20 to 59")
    expect(page.locator("#about")).to_contain_text("· 7 Mar")


def test_a_long_context_of_unknown_items_can_be_read_in_a_notebook(show, diary):
    log = log_of([f"new {at}" for at in range(30)])
    frame = show(diary[0], log, framed=True).frame_locator("iframe")
    frame.locator("#rest").click()
    expect(frame.locator("#tracks td:last-child")).to_have_text([f"new {at}" for at in range(30)])
    frame.locator("#contexts button").click()
    expect(frame.locator("#jump")).to_be_hidden()
