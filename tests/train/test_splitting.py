"""A study by site: its splits, its figures for each group, and its page without a patient."""

from collections import defaultdict

import pytest
from studies import TINY, rows_of, small_set, study, train_palette, write_rows

from palette_audit import PaletteAuditError


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four sites of six subjects. The camera goes with the label."""
    folder = tmp_path_factory.mktemp("sites")
    small_set(folder, subjects=24)
    rows = rows_of(folder / "labels.csv")
    more = [{"Site": "ABCD"[n // 12], "camera": row["label"][0], "view": n % 2} for n, row in enumerate(rows)]
    write_rows(folder / "labels.csv", [row | cells for row, cells in zip(rows, more, strict=True)])
    return folder


def test_each_site_stays_on_one_side_and_gets_its_figures(data, tmp_path):
    options = (
        "--arch",
        *TINY["archs"],
        "--palettes",
        "ironbow",
        "--weights",
        "random",
        "--size",
        32,
        "--frozen",
    )
    splits = ("--folds", 3, "--holdout", 0.25, "--split-by", "site", "--no-pictures")
    assert train_palette(data, "--labels", data / "labels.csv", "--out", tmp_path, *options, *splits) == 0
    site_of, sides = {row["subject"]: row["Site"] for row in rows_of(data / "labels.csv")}, defaultdict(set)
    for row in (*rows_of(tmp_path / "predictions.csv"), *rows_of(tmp_path / "holdout.csv")):
        sides[site_of[row["subject"]]].add(row.get("fold", "held out"))
    assert sorted(side for (side,) in sides.values()) == ["0", "1", "2", "held out"]
    by_site = [row for row in rows_of(tmp_path / "tables/groups.csv") if row["column"] == "Site"]
    assert [row["subjects"] for row in by_site] == ["6"] * 3
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img" not in page
    for words in ("column camera goes with the label", "folds by site", "Made on", "Called positive"):
        assert words in page


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"split_by": "ward"}, "no column ward to split by. Give one of Site, camera, view"),
        ({"split_by": "view"}, "two values of view"),
        ({"split_by": "site", "folds": 5}, "Only 4 groups"),
        ({"split_by": "camera"}, "Only 1 group"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_with_its_cause(data, tmp_path, settings, cause):
    with pytest.raises(PaletteAuditError, match=cause):
        study(data, tmp_path, **settings)
