"""The report of 400 mixed files, as a reader uses it in Chromium. Its screenshots stay in pytest's folder."""

import numpy as np
import pytest
from browser import chromium_page
from scenes import draw, saved

from palette_audit import audit_site
from palette_audit.support.text import csv_text
from palette_audit.thermal.phantoms import phantoms

KINDS = {
    "clinic/{}.npy": None,
    "ward_a/{}.png": lambda celsius: saved(draw(celsius, "ironbow")),
    "ward_b/a folder with a long name/{}.jpg": lambda celsius: saved(draw(celsius, "rainbow"), 90),
    "ward_c/{}.png": lambda celsius: saved(draw(celsius, "black_hot")),
}
ODD_KINDS = {
    "ward_d/{}.png": lambda celsius: saved(draw(celsius, "gist_stern")),
    "ward_d/{}.jpg": lambda celsius: saved(draw(celsius, "jet"), 90)[:300],
    "ward_d/{}.raw": lambda celsius: b"PK",
}


@pytest.fixture(scope="module")
def audited(tmp_path_factory, demo_model):
    site, rows = tmp_path_factory.mktemp("site"), []
    for number, phantom in enumerate(phantoms(200, seed=11)):
        kinds = list((KINDS if number < 364 else ODD_KINDS).items())
        pattern, content = kinds[number // 4 % len(kinds)]
        path = site / pattern.format(f"IR_{number:04}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content(phantom.celsius)) if content else np.save(path, phantom.celsius)
        if number < 364:
            name = path.relative_to(site).as_posix()
            rows.append([name, phantom.label, phantom.subject, name.split("/")[0], 30 + number // 2 % 47])
    (site / "labels.csv").write_text(csv_text(["path", "label", "subject", "ward", "age"], rows), newline="")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(site.parent)
        audit = audit_site(site.name, demo_model, labels=site / "labels.csv", palettes=["rainbow"])
        audit.write(out := tmp_path_factory.mktemp("report"))
    return audit.report, out


@pytest.mark.parametrize("width", [1280, 390])
def test_a_reader_finds_every_file_that_is_not_ok_with_its_reason(audited, width):
    report, out = audited
    not_ok = [result for result in report.images if result.verdict != "ok"]
    unread = [item.path for item in report.skipped if item.unread]
    assert (len(report.images) + len(unread), len(unread)) == (400, 12)
    with chromium_page(width) as (page, errors, _):
        page.goto((out / "report.html").as_uri())
        page.screenshot(path=out / f"report_{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert f"Made on {report.made_at:%Y-%m-%d}" in page.inner_text("body")
        page.get_by_role("link", name="Every file that is not ok").click()
        assert 0 <= page.locator("#files").bounding_box()["y"] + 1 < 900
        reason_of = page.locator(".files li").evaluate_all(
            "items => Object.fromEntries(items.map(item => "
            "[item.firstChild.textContent.trim(), item.closest('details').firstChild.innerText]))"
        )
    assert errors == []
    assert reason_of.keys() == {*unread, *(result.path for result in not_ok)}
    for result in not_ok:
        words = {"mismatch": "repaired", "unknown": "withheld", "unreadable": "unreadable"}[result.verdict]
        assert words in reason_of[result.path]
        assert ("another palette" in reason_of[result.path]) == ("palette" in result.reasons)


def test_row_names_stay_in_view_while_a_table_scrolls_on_a_phone(audited):
    with chromium_page(390) as (page, _, _):
        page.goto((audited[1] / "report.html").as_uri())
        scrolled = page.locator(".wide").evaluate_all(
            "all => all.map(each => (each.scrollLeft = 999, each.scrollLeft))"
        )
        lefts = page.locator(".wide tbody th").evaluate_all(
            "all => all.map(each => each.getBoundingClientRect().left)"
        )
    assert max(scrolled) > 100
    assert min(lefts) >= 0
