"""What training refuses in its data, and what it remarks on."""

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from studies import rows_of, small_set, study, write_rows

from palette_audit.models.sample import TrainingSample
from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.recipe import Scaling
from palette_audit.train.study import train


@pytest.fixture
def made(tmp_path):
    return small_set(tmp_path)


@pytest.fixture
def rows(tmp_path, made):
    return rows_of(tmp_path / "labels.csv")


def fitted(folder, rows, **settings):
    write_rows(folder / "labels.csv", rows)
    return study(folder, folder / "run", frozen=True, **settings)


def refusal(folder, rows, **settings):
    with pytest.raises(PaletteAuditError) as refused:
        fitted(folder, rows, **settings)
    assert not (folder / "run").exists()
    assert "\n" not in str(refused.value)
    return str(refused.value)


def warnings_of(found):
    return [remark for remark in found.remarks if remark.startswith("Warning")]


def as_pictures(folder, made, rows, palettes):
    for phantom, row in zip(made, rows, strict=True):
        row["path"] += ".png"
        share = (phantom.celsius - phantom.celsius.min()) / np.ptp(phantom.celsius)
        Image.fromarray(colormaps[palettes[phantom.label]](share, bytes=True)).save(folder / row["path"])


def test_without_subjects_it_will_not_guess(tmp_path, made):
    with pytest.raises(PaletteAuditError, match="a split by image would leak"):
        train(tmp_path, tmp_path / "run")


def test_one_class(tmp_path, rows):
    assert "Two classes are needed" in refusal(tmp_path, [row for row in rows if row["label"] == "healthy"])


def test_a_misspelled_label_is_named_and_makes_no_third_class(tmp_path, rows):
    rows[0]["label"] = "helthy"
    assert "labelled helthy. Check the spelling" in refusal(tmp_path, rows)


def test_a_missing_file(tmp_path, rows):
    (tmp_path / rows[3]["path"]).unlink()
    assert rows[3]["path"] in refusal(tmp_path, rows)


def test_a_damaged_file(tmp_path, rows):
    (tmp_path / rows[3]["path"]).write_bytes(b"")
    assert rows[3]["path"] in refusal(tmp_path, rows)


def test_a_damaged_mask(tmp_path, rows):
    (tmp_path / "mask.png").write_bytes(b"no picture")
    assert "mask.png cannot be read" in refusal(tmp_path, [row | {"mask": "mask.png"} for row in rows])


@pytest.mark.parametrize(
    ("label", "subject", "words"),
    [("healthy", "new", "under two subjects"), ("inflamed", "P3-000", "in two classes")],
)
def test_the_same_frame_twice_even_in_another_format(tmp_path, made, rows, label, subject, words):
    np.save(tmp_path / "copy.npy", made[0].celsius)
    said = refusal(tmp_path, [*rows, {"path": "copy.npy", "label": label, "subject": subject}], holdout=0.3)
    assert f"{words}: {rows[0]['path']} = copy.npy." in said


def test_subjects_with_both_labels_and_a_repeat_within_a_subject(tmp_path, made, rows):
    rows = [row | {"subject": f"s{number // 4}"} for number, row in enumerate(rows)]
    np.save(tmp_path / "copy.npy", made[0].celsius)
    found = fitted(tmp_path, [*rows, rows[0] | {"path": "copy.npy"}])
    assert (found.subjects, found.images) == ({"healthy": 6, "inflamed": 6}, {"healthy": 13, "inflamed": 12})
    assert len({(row["subject"], row["fold"]) for row in rows_of(tmp_path / "run/predictions.csv")}) == 6
    assert warnings_of(found) == []


@pytest.mark.parametrize(("background", "used"), [("auto", 0), (None, None)])
def test_a_masked_background_is_found_unless_overridden(tmp_path, made, rows, background, used):
    for phantom, row in zip(made, rows, strict=True):
        np.savetxt(tmp_path / row["path"], phantom.celsius * (phantom.celsius > 28), "%.2f", ",")
    found = fitted(tmp_path, rows, background=background)
    assert found.scaling.background == used
    assert any("background is masked with 0" in remark for remark in found.remarks) == (used == 0)


def test_pictures_are_inverted_with_a_notice(tmp_path, made, rows):
    as_pictures(tmp_path, made, rows, {"healthy": "inferno", "inflamed": "inferno"})
    found = fitted(tmp_path, rows)
    assert any("24 of 24 images are pictures (inferno)" in remark for remark in found.remarks)
    assert warnings_of(found) == []
    truth = np.array([Scaling().levels(phantom.celsius) for phantom in made], dtype=int)
    assert (
        max(
            np.abs(truth - levels).mean((1, 2)).min()
            for levels in TrainingSample.load(tmp_path / "run").frames
        )
        < 0.5
    )


def test_pictures_have_no_degrees_for_a_fixed_range(tmp_path, made, rows):
    as_pictures(tmp_path, made, rows, {"healthy": "inferno", "inflamed": "inferno"})
    assert "--site-range" in refusal(tmp_path, rows, range=(20, 36))


def test_a_palette_that_gives_the_label_away(tmp_path, made, rows):
    as_pictures(tmp_path, made, rows, {"healthy": "inferno", "inflamed": "rainbow"})
    (warning,) = warnings_of(fitted(tmp_path, rows))
    assert "the palette goes with the label" in warning


@pytest.mark.parametrize(("smaller", "varied"), [("healthy", 0), ("inflamed", 1)])
def test_a_frame_size_that_gives_the_label_away(tmp_path, made, rows, smaller, varied):
    for number, (phantom, row) in enumerate(zip(made, rows, strict=True)):
        columns = 64 - 14 * (phantom.label == smaller) - varied * (number // 2)
        np.savetxt(tmp_path / row["path"], phantom.celsius[:, :columns], "%.2f", ",")
    (warning,) = warnings_of(fitted(tmp_path, rows))
    assert "the frame size goes with the label" in warning
