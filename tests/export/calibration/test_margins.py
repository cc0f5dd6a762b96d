"""Margins against a simulation, in which the answers that change are simply counted."""

from types import SimpleNamespace

import numpy as np
import pytest

from palette_audit.export.calibration.margins import Harm, widening


def harm_of(logits):
    return Harm([SimpleNamespace(logits=each) for each in logits])


@pytest.mark.parametrize("error", [0.5, 1, 2])
@pytest.mark.parametrize("logits", [1, 2], ids=["two classes", "three classes"])
def test_a_margin_keeps_to_the_budget(error, logits):
    rng = np.random.default_rng(0)
    corrected, errors = rng.normal(0, 4, (40_000, logits + 1)), rng.normal(0, error, (40_000, logits + 1))
    clean, order = corrected + errors, np.argsort(-corrected, axis=1)
    ranked = np.take_along_axis(corrected, order, axis=1)
    seen_clean, seen = (each[:2000, 1:] - each[:2000, :1] for each in (clean, corrected))
    margin = np.interp(
        error, *harm_of(seen_clean).margins(seen_clean, seen, np.full(2000, error), 3 * error, 0.02)
    )
    differently = (ranked[:, 0] - ranked[:, 1] >= margin) & (clean.argmax(axis=1) != order[:, 0])
    assert 0.004 < differently.mean() < 0.026


def test_copies_count_for_no_less_than_they_changed_themselves():
    """A network that is sure of most frames, and whose few doubts a camera overturns."""
    before = np.array([[15.0], [-15.0]] * 45 + [[1.0], [-1.0]] * 5)
    after, harm = np.where(abs(before) < 2, -before, before), harm_of(before)
    assert harm.changed(after - before).mean() < 0.02
    assert harm.of_copies(before, after).mean() == pytest.approx(0.1)


def test_margins_are_widened_until_few_enough_wrong_answers_clear_them():
    wrong = np.array([0.5, 1.1, 1.2, 1.3, 9])
    assert [widening(wrong, np.ones(5), allowed) for allowed in (2, 4, 7)] == pytest.approx([1.2, 1, 1])
