"""The results page, in Chromium."""

import shutil

from live_servers import AUTHORIZATION, KEY
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=document.title=1>"


def test_the_page_asks_for_the_key_follows_the_results_and_marks_old_ones(
    model, serving, require, tmp_path
):
    path, errors = tmp_path / "experiment.toml", []
    path.write_text(f'name = "</title>{MARKUP}"\n[variants.a]\n[variants."{MARKUP}"]')
    program = require(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security" in line.text and errors.append(line.text))
        with serving(model, key=KEY, experiment=path) as server:
            server.headers.update(AUTHORIZATION)
            page.goto(str(server.base_url.join("/experiment/page")))
            for key, place, words in (("é", "#problem", "not this"), (KEY, "h1", "No user")):
                page.fill("#key", key)
                page.press("#key", "Enter")
                expect(page.locator(place)).to_contain_text(words)
            for user in range(1, 100):
                server.record(user, *server.listed(user=user)[: user % 3])
            page.evaluate("refresh()")
            expect(page.locator("h1")).to_contain_text("more users")
            expect(page.locator("#per-user tbody th").last).to_have_text(MARKUP)
            expect(page.locator("#progress .legendtext")).to_have_text(MARKUP)
            assert not page.locator("#results img").count()
        page.evaluate("refresh()")
        expect(page.locator("#problem")).to_contain_text("does not answer")
        expect(page.locator("#results")).to_have_class("outdated")
    assert not errors
