"""The page and the API's own page, in Chromium."""

import pytest
from browser import chromium_page
from playwright.sync_api import expect
from servers import PATIENCE, picture, serving

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with chromium_page(width=375) as opened:
        yield opened


def choose(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_the_page_shows_each_step_and_loads_nothing_from_elsewhere(browser):
    page, errors, requests = browser
    errors.clear()
    requests.clear()
    with serving() as server:
        page.goto(server.url)
        name = "<img src=x onerror=alert(1)>" + "x" * 80
        dropped = page.evaluate_handle(
            """([name, bytes]) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], name));
                return transfer;
            }""",
            [name, list(picture("rainbow"))],
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        expect(page.locator("#headline")).to_contain_text("repaired")
        result = server.post(picture("rainbow")).json()
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#warning")).to_have_text(result["warning"])
        expect(page.locator("#prediction")).to_contain_text(f"inflamed is {result['probability']:.3f}")
        expect(page.locator("img:visible")).to_have_count(5)
        assert page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert errors == []

        choose(page, "cut.png", picture()[:300])
        expect(page.locator("#headline")).to_have_text("This file cannot be read")
        expect(page.locator("#prediction")).to_be_empty()
        expect(page.locator("img:visible")).to_have_count(0)

        choose(page, "gnuplot.png", picture("gnuplot"))
        expect(page.locator("#warning")).to_contain_text("“Site palette” above")
        page.get_by_label("Site palette").fill("gnuplot")
        page.keyboard.press("Enter")
        expect(page.locator("#received figcaption")).to_contain_text("In gnuplot")

        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/predict", exact=True)).to_be_visible()
        assert [url for url in requests if not url.startswith((server.url + "/", "data:"))] == []


def test_the_page_asks_for_the_token_and_keeps_to_reject(browser):
    page = browser[0]
    with serving(token="s3cret", on_mismatch="reject") as server:
        page.goto(server.url)
        choose(page, "a.png", picture("rainbow"))
        expect(page.locator("#warning")).to_contain_text("needs a token")
        page.get_by_label("Token").fill("s3cret")
        page.keyboard.press("Enter")
        expect(page.locator("#headline")).to_have_text("This image does not match the model")
        expect(page.locator("#prediction")).to_be_empty()
        expect(page.locator("figure:visible")).to_have_count(1)
