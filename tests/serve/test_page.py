"""The page and the API's own page, in Chromium."""

import os
from pathlib import Path

import pytest
from browser import chromium_page
from playwright.sync_api import expect
from servers import PATIENCE, cut_sequence, npy, picture, serving, views, workbook

from palette_audit import Site

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with chromium_page(width=375) as opened:
        yield opened


@pytest.fixture(scope="module")
def server():
    with serving(site=Site.parse(units="C"), upload=2**20) as running:
        yield running


@pytest.fixture
def page(browser, server, request):
    """With SCREENSHOTS set to a folder, each test leaves its last state there."""
    page = browser[0]
    page.goto(server.url)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)


def choose(page, files):
    kind = "application/octet-stream"
    page.set_input_files("#file", [{"name": n, "mimeType": kind, "buffer": b} for n, b in files.items()])


def expect_rows(page, *rows):
    """Each is its first three cells."""
    expect(page.locator("tbody td:not(:last-child)")).to_have_text([cell for row in rows for cell in row])


def test_the_page_shows_each_step_and_loads_nothing_from_elsewhere(browser, server, page):
    _, errors, requests = browser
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
    expect(page.locator("#image h3")).to_contain_text("repaired")
    result = server.post(picture("rainbow")).json()
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#said")).to_have_text(result["warning"])
    expect(page.locator("#prediction")).to_contain_text(f"inflamed is {result['probability']:.3f}")
    expect(page.locator("img:visible")).to_have_count(5)
    assert page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert errors == []

    choose(page, {"cut.png": picture()[:300]})
    expect(page.locator("#image h3")).to_have_text("cut.png cannot be read")
    expect(page.locator("#headline")).to_have_text("No prediction")
    expect(page.locator("img:visible")).to_have_count(0)

    choose(page, {"gnuplot.png": picture("gnuplot")})
    expect(page.locator("#said")).to_contain_text("“Site palette” above")
    page.get_by_label("Site palette").fill("gnuplot")
    page.keyboard.press("Enter")
    expect(page.locator("#received figcaption")).to_contain_text("In gnuplot")
    expect(page.locator("#in-force")).to_have_text("Site options in force: site palette gnuplot, units C.")

    page.get_by_role("link", name="API").click()
    page.get_by_text("/v2/models/{name}/infer", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/v2/models/demo/infer") as example:
        page.get_by_role("button", name="Execute").click()
    assert example.value.json()["outputs"][0]["data"] == ["ok"]
    assert [url for url in requests if not url.startswith((server.url + "/", "data:"))] == []
    page.goto(server.url)


def test_four_files_get_one_answer_and_a_row_each(page):
    frames = [views("healthy")[0], *views("inflamed")[:3]]
    choose(page, {f"{number}.npy": npy(frame) for number, frame in enumerate(frames)})
    expect(page.locator("#headline")).to_have_text("Prediction: inflamed")
    expect(page.locator("#warning")).to_contain_text("the prediction is healthy for 1 of them.")
    expect_rows(page, ("0.npy", "Matches", "healthy"), *((f"{n}.npy", "Matches", "inflamed") for n in "123"))
    page.get_by_role("button", name="0.npy").click()
    expect(page.locator("#image h3")).to_have_text("0.npy matches the model")


@pytest.mark.parametrize("way", ["chosen", "dropped"])
def test_a_folder(page, tmp_path, way):
    (folder := tmp_path / "visit" / "left").mkdir(parents=True)
    (folder / "view 2.npy").write_bytes(npy(views("healthy")[0]))
    (folder / "view 10.npy").write_bytes(npy(views("healthy")[1]))
    (folder.parent / "letter.pdf").write_bytes(b"%PDF-1.4")
    if way == "chosen":
        page.set_input_files("#folder", folder.parent)
    else:
        session = page.context.new_cdp_session(page)
        data = {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 100, "y": 200, "data": data})
    expect_rows(page, *((f"visit/left/view {n}.npy", "Matches", "healthy") for n in (2, 10)))
    expect(page.locator("#left-out")).to_have_text("Left out, as no images: visit/letter.pdf.")


def test_a_workbook_of_two_sheets(page):
    choose(page, {"a.xlsx": workbook(views("healthy")[0], views("inflamed")[0])})
    expect_rows(page, ("a.xlsx, frame 0", "Matches", "healthy"), ("a.xlsx, frame 1", "Matches", "inflamed"))
    expect(page.locator("#prediction")).to_contain_text("on average over 2 images")
    expect(page.locator("#image h3")).to_contain_text("frame 1")


def test_a_cut_sequence(page):
    choose(page, {"a.tiff": cut_sequence(*views("healthy")[:2])})
    expect_rows(page, ("a.tiff, frame 0", "Matches", "healthy"), ("a.tiff, frame 1", "Unreadable", "None"))
    expect(page.locator("#headline")).to_have_text("No prediction")
    expect(page.locator("#warning")).to_contain_text("could have turned the answer")


def test_a_radiometric_file_is_said_to_be_judged_by_its_temperatures(page, real_data):
    page.set_input_files("#file", real_data / "cameras/test_image.jpg")
    expect(page.locator("#said")).to_contain_text("judged by its temperatures")


def test_a_wrong_token_is_named_and_reject_is_kept_to(page):
    with serving(token="s3cret", on_mismatch="reject") as server:
        page.goto(server.url)
        choose(page, {"a.png": picture("rainbow")})
        expect(page.locator("#warning")).to_contain_text("needs a token")
        for token, words in (("s3cret€", "is wrong"), ("s3cret", "no image got one"), ("secret", "is wrong")):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#warning")).to_contain_text(words)
            expect(page.locator("figure:visible")).to_have_count(int(token == "s3cret"))


def test_only_a_server_that_is_gone_is_said_not_to_answer(page, tmp_path):
    choose(page, {"large": bytes(2**21)})
    expect(page.locator("#warning")).to_contain_text("limit of 1 MB")

    (file := tmp_path / "a.png").write_bytes(picture())
    page.set_input_files("#file", file)
    expect(page.locator("#prediction")).not_to_be_empty()
    file.unlink()
    page.dispatch_event("form", "change")
    expect(page.locator("#warning")).to_contain_text("a.png cannot be opened")

    for stand_in, words in (
        (lambda route: route.fulfill(status=413, body="<html>Too large</html>"), "status 413"),
        (lambda route: route.abort("connectionreset"), "the server is running"),
    ):
        page.route("**/subject?*", stand_in, times=1)
        choose(page, {"a.png": picture()})
        expect(page.locator("#warning")).to_contain_text(words)

    with serving() as server:
        page.goto(server.url, wait_until="networkidle")
    choose(page, {"a.png": picture()})
    expect(page.locator("#warning")).to_contain_text("The server did not answer")
