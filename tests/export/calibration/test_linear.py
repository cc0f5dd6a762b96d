"""A calibration's linear algebra, against scikit-learn."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neural_network import MLPClassifier

from palette_audit.export.calibration.familiarity import Familiarity
from palette_audit.export.calibration.linear import (
    fit_perceptron,
    fit_softmax,
    folds,
    kernel_ridge,
    principal_axes,
)
from palette_audit.models.decision.contests import softmax


def rows_of(count, seed=0):
    """Forty columns that vary mostly in five directions."""
    mixing, rng = np.random.default_rng(99).normal(size=(5, 40)), np.random.default_rng(seed)
    return (rng.normal(size=(count, 5)) @ mixing + 0.3 * rng.normal(size=(count, 40))).astype(np.float32)


def test_principal_axes():
    rows = rows_of(300)
    axes, variances = principal_axes(rows - rows.mean(axis=0), 5)
    theirs = PCA(5).fit(rows)
    assert variances == pytest.approx(theirs.explained_variance_, 0.01)
    assert np.abs(theirs.components_ @ axes) == pytest.approx(np.eye(5), abs=0.01)


def test_softmax_regression():
    rows = rows_of(300)[:, :6]
    kinds = (rows[:, :3] + np.random.default_rng(1).normal(size=(300, 3))).argmax(axis=1)
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=1000).fit(rows, kinds)
    assert softmax(rows @ fit_softmax(rows, kinds, 3)) == pytest.approx(theirs.predict_proba(rows), abs=0.01)


def test_a_perceptron_parts_what_no_plane_does():
    points = np.random.default_rng(0).normal(size=(1200, 2))
    rows, kinds = np.pad(points, [(0, 0), (0, 1)], constant_values=1), (points.prod(axis=1) > 0).astype(int)
    first, second = fit_perceptron(rows[:600], kinds[:600], 2)
    ours = ((rows[600:] @ first).clip(min=0) @ second).argmax(axis=1)
    theirs = MLPClassifier(32, solver="lbfgs", alpha=1, max_iter=999, random_state=0).fit(
        points[:600], kinds[:600]
    )
    assert np.mean(ours == kinds[600:]) > 0.95
    assert np.mean(ours == theirs.predict(points[600:])) > 0.97


def test_residuals_are_those_of_leaving_each_subject_out():
    rows, subjects = rows_of(60).astype(float), np.arange(60) // 5
    kernel, targets = rows @ rows.T, rows[:, 0] + np.random.default_rng(1).normal(size=60)
    noise = np.random.default_rng(2).uniform(0.5, 5, 60)
    theirs = cross_val_predict(
        KernelRidge(),
        rows,
        targets,
        groups=subjects,
        cv=LeaveOneGroupOut(),
        params={"sample_weight": 1 / noise},
    )
    assert kernel_ridge(kernel, targets, noise, subjects)[1] == pytest.approx(targets - theirs, abs=1e-6)


def test_no_subject_is_on_both_sides_of_a_fold():
    subjects = np.random.default_rng(0).integers(30, size=200)
    assert np.array_equal(sum(folds(subjects)), np.ones(200))
    assert not any(set(subjects[held]) & set(subjects[~held]) for held in folds(subjects))


def test_a_fault_that_distance_misses_is_found_along_its_own_direction():
    sound, fault = rows_of(600), np.float32(0.55) * np.sign(rows_of(1, seed=5)[0] * np.resize([1, -1], 40))
    subjects = np.arange(600) // 3
    test = Familiarity.fit(sound, np.arange(600), subjects, (sound[:90] + fault)[:, None], subjects[:90])
    new = rows_of(500, seed=1)
    assert (test.of(new).max(axis=1) > 1).mean() < 0.02
    assert (test.of(new + fault)[:, 1] > 1).mean() > 0.98
    assert (test.of(np.random.default_rng(2).permuted(new, axis=1))[:, 0] > 1).mean() > 0.98


def test_the_first_features_find_a_scene_that_many_blind_ones_would_drown():
    def features(count, seed, early=None):
        blind = np.random.default_rng(seed).normal(size=(count, 1500)).astype(np.float32)
        return np.hstack([rows_of(count, seed) if early is None else early, blind])

    sound, subjects = features(600, 0), np.arange(600) // 3
    whole, early = (
        Familiarity.fit(part, np.arange(600), subjects, part[:90, None] + 1, subjects[:90])
        for part in (sound, sound[:, :40])
    )
    early, other = (
        early.distance_among(1540),
        features(200, 1, np.random.default_rng(2).permuted(rows_of(200), axis=1)),
    )
    assert (whole.of(other)[:, 0] > 1).mean() < 0.1
    assert (early.of(other).max(axis=1) > 1).mean() > 0.98
    assert (early.of(features(200, 3)).max(axis=1) > 1).mean() < 0.02
