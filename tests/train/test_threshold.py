"""`--sensitivity`: a threshold from validation subjects."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score
from studies import rows_of, small_set, study

from palette_audit.models.checkpoint import Checkpoint
from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.phantoms import phantoms, write_labelled_set
from palette_audit.train.fitting.threshold import threshold_for, too_few_cases


@pytest.mark.parametrize(("sensitivity", "cases"), [(0.9, 20), (0.9, 200), (0.7, 50)])
def test_new_cases_are_found_as_often_as_was_asked(sensitivity, cases):
    rng, truth = np.random.default_rng(0), np.arange(2 * cases) < cases
    thresholds = [threshold_for(sensitivity, truth, expit(rng.normal(truth, 1))) for _ in range(300)]
    found = np.mean(expit(rng.normal(1, 1, (5000, 1))) >= thresholds)
    assert sensitivity - 0.01 <= found <= sensitivity + 0.02


def test_no_case_is_given_up_where_that_spares_no_false_alarm():
    truth = np.arange(40) < 20
    assert threshold_for(0.8, truth, np.where(truth, np.linspace(0.9, 0.99, 40), 0.1)) < 0.9
    assert 0 < threshold_for(0.9, truth, np.ones(40)) < 1


def test_too_few_cases_are_said():
    assert "about 0.83" in next(too_few_cases(0.9, 5))
    assert not list(too_few_cases(0.9, 9))


@pytest.mark.parametrize("fitting", [{"frozen": True}, {"epochs": 1}], ids=["frozen", "fine-tuned"])
def test_the_study_reports_each_fold_at_its_own_threshold(tmp_path, fitting):
    small_set(tmp_path / "data", 20)
    (cell,) = study(tmp_path / "data", tmp_path / "run", sensitivity=0.8, **fitting).cells
    rows = [row for row in rows_of(tmp_path / "run/predictions.csv") if row["tested_on"] == "ironbow"]
    truth = np.array([row["label"] == "inflamed" for row in rows])
    scores, folds = (
        np.array([kind(row[key]) for row in rows]) for key, kind in [("probability", float), ("fold", int)]
    )
    called = scores >= np.take(cell.thresholds, folds)
    assert len({0.5, cell.threshold, *cell.thresholds}) == 4
    assert [row["prediction"] == "inflamed" for row in rows] == called.tolist()
    assert cell.by_fold["sensitivity"] == [
        recall_score(truth[folds == k], called[folds == k]) for k in (0, 1)
    ]
    assert cell.accuracy.by_image.specificity == recall_score(~truth, ~called)
    assert recall_score(truth, scores >= cell.threshold) >= 0.8
    assert Checkpoint.load(next(tmp_path.glob("run/checkpoints/*.pt"))).metadata.threshold == cell.threshold
    assert "thresholds for a sensitivity of 0.8" in (tmp_path / "run/report.html").read_text("utf-8")


def test_three_classes_have_no_threshold(tmp_path):
    write_labelled_set(tmp_path / "data", phantoms(6, seed=3, shape=(48, 64), graded=True))
    with pytest.raises(PaletteAuditError, match="no threshold to set"):
        study(tmp_path / "data", tmp_path / "run", sensitivity=0.9)
