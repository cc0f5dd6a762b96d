"""The figures by image and by subject of the audit, the gate and the study, against scikit-learn's."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from studies import rows_of, study

from palette_audit import audit_site
from palette_audit.audit.accuracy import accuracies
from palette_audit.audit.gate import gate_model
from palette_audit.audit.gate.formats import markdown
from palette_audit.audit.guard.result import Result
from palette_audit.models.decision import Decision
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.datasets.folders import Found
from palette_audit.thermal.datasets.sets import Entry
from palette_audit.thermal.phantoms import write_labelled_set


def assert_is_scikit_learns(accuracy, truth, scores):
    called = np.array(scores) >= 0.5
    expected = {
        "count": len(truth),
        "auroc": metrics.roc_auc_score(truth, scores),
        "auprc": metrics.average_precision_score(truth, scores),
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": metrics.recall_score(truth, called, pos_label=False),
        "ppv": metrics.precision_score(truth, called),
        "npv": metrics.precision_score(truth, called, pos_label=False),
        "brier": metrics.brier_score_loss(truth, scores),
    }
    assert {name: getattr(accuracy, name) for name in expected} == pytest.approx(expected)
    confusion = [list(row.values()) for row in accuracy.confusion.values()]
    assert confusion == metrics.confusion_matrix(truth, called).tolist()
    bins = [(each.positive, each.probability) for each in accuracy.calibration]
    np.testing.assert_allclose(
        np.transpose(bins), calibration_curve(truth, scores, n_bins=5, strategy="uniform")
    )


def assert_both_are_scikit_learns(found, images):
    """Each image is its subject, whether it is positive, and its probability."""
    assert_is_scikit_learns(found.by_image, *list(zip(*images, strict=True))[1:])
    by_subject = defaultdict(list)
    for subject, is_positive, probability in images:
        by_subject[subject, is_positive].append(probability)
    assert len(by_subject) < len(images)
    means = [np.mean(each) for each in by_subject.values()]
    assert_is_scikit_learns(found.by_subject, [is_positive for _, is_positive in by_subject], means)


def of(*images):
    """Each image is its subject, its label and its probability."""
    decision = Decision(("well", "ill"), ("ill",))

    def result(probability):
        if probability is None:
            return Result(path="a", verdict="unknown")
        both = np.array([1 - probability, probability])
        return Result(
            path="a", verdict="ok", probabilities=decision.named(both), **decision.answer(both)._asdict()
        )

    entries = [Entry(Found(Path("a"), "a"), label, subject) for subject, label, _ in images]
    return accuracies(entries, [result(probability) for *_, probability in images], decision)


def test_made_up_probabilities_with_ties_and_bin_edges():
    rng = np.random.default_rng(0)
    subjects = rng.integers(0, 40, 120)
    scores = (rng.normal(0.3 + 0.3 * (subjects % 2), 0.3).clip(0, 1) * 8).round() / 8
    images = [(str(s), bool(s % 2), p) for s, p in zip(subjects, [0.2, 0.4, *scores[2:]], strict=True)]
    assert_both_are_scikit_learns(of(*((s, "ill" if ill else "well", p) for s, ill, p in images)), images)


def test_a_subject_without_an_answer_counts_as_wrong_and_one_of_two_labels_is_left_out():
    found = of(
        *[("a", "ill", 0.9), ("a", None, 0.7)],
        *[("b", "ill", 0.9), ("b", "ill", None)],
        *[("c", "well", 0.1), ("c", "ill", 0.8)],
        ("d", "well", 0.2),
        ("e", None, 0.2),
        (None, "well", 0.6),
    )
    subjects = found.by_subject
    assert (found.by_image.count, subjects.count, subjects.answered, found.mixed_subjects) == (7, 3, 2, 1)
    assert (subjects.sensitivity, subjects.ppv, subjects.npv) == (0.5, 1, 1)
    assert (subjects.withheld, subjects.brier) == ({"well": 0, "ill": 1}, pytest.approx(0.04))
    assert "1 subject." in found.caption


def test_no_labels_and_no_subjects():
    assert of(("a", None, 0.5)) is None
    assert of((None, "ill", 0.5)).by_subject is None


def test_the_audit_and_the_gate(tmp_path, unseen):
    labels = write_labelled_set(tmp_path, unseen[:16])
    report = audit_site(tmp_path, DEMO_MODEL, labels=labels, palettes=["ironbow"]).report
    rows = {row["path"]: row for row in rows_of(labels)}
    listed = [rows[Path(result.path).relative_to(tmp_path).as_posix()] for result in report.images]
    images = [
        (row["subject"], row["label"] == "inflamed", result.probability)
        for row, result in zip(listed, report.images, strict=True)
    ]
    assert_both_are_scikit_learns(report.accuracy, images)
    assert len(report.subjects) == 8
    for each in report.subjects:
        own = [probability for subject, _, probability in images if subject == each.subject]
        assert (each.images, each.answered, each.probability) == (2, 2, pytest.approx(np.mean(own)))

    gated = gate_model(DEMO_MODEL, tmp_path, labels=labels)
    assert_both_are_scikit_learns(gated.accuracy, images)
    assert "| Subjects labelled | Called healthy | Called inflamed | Withheld |" in markdown(gated)


def test_a_study_of_the_feet(real_data, tmp_path):
    (cell,) = study(real_data / "plantar/temperatures", tmp_path, frozen=True).cells
    rows = [row for row in rows_of(tmp_path / "predictions.csv") if row["tested_on"] == "ironbow"]
    images = [(row["subject"], row["label"] == "diabetic", float(row["probability"])) for row in rows]
    assert cell.accuracy.by_subject.count == 167
    assert_both_are_scikit_learns(cell.accuracy, images)
