"""From probabilities to an answer, and the contests between classes."""

import numpy as np
import pytest
from scipy import special

from palette_audit.models.decision import WITHHELD, Decision
from palette_audit.models.decision.contests import crossings, leads, softmax, winners
from palette_audit.models.metadata import Metadata

GRADED = Decision(("mild", "well", "severe"), ("mild", "severe"))


@pytest.mark.parametrize("classes", [("well", "ill"), ("ill", "well")])
def test_of_two_classes_the_threshold_decides(classes):
    given = np.array([[0.8, 0.2], [0.75, 0.25], [np.nan, np.nan]])[:, :: 1 if classes[0] == "well" else -1]
    answers = Decision(classes, ("ill",), 0.25).answers(given)
    assert answers.decided.tolist() == [classes.index("well"), classes.index("ill"), WITHHELD]
    assert answers.called.tolist() == [False, True, False]


def test_of_more_the_likeliest_wins_though_the_positive_ones_add_up_to_more():
    assert GRADED.answer(np.array([0.3, 0.4, 0.3])) == (0.6, "well")


def test_another_positive_class_is_a_changed_decision_and_so_is_none():
    before = GRADED.answers(np.array([[0.6, 0, 0.4]] * 3))
    after = GRADED.answers(np.array([[0.5, 0.4, 0.1], [0.4, 0, 0.6], [np.nan] * 3]))
    assert after.changed_from(before).tolist() == before.changed_from(after).tolist() == [False, True, True]


def test_logits_give_the_probabilities_back():
    given = np.array([0.2, 0.1, 0.7])
    assert softmax(GRADED.scores(GRADED.logits(given))) == pytest.approx(given)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_contests_are_those_of_the_probabilities(classes):
    logits, moves = np.random.default_rng(classes).normal(0, 2, (2, 50, classes - 1))

    def probabilities(logits):
        return special.softmax(np.insert(logits, 0, 0, axis=-1), axis=-1)

    before, ranked = probabilities(logits).argmax(axis=1), -np.sort(-probabilities(logits))
    assert winners(logits).tolist() == before.tolist()
    assert leads(logits) == pytest.approx(np.log(ranked[:, :1] / ranked[:, 1:]))
    assert leads(logits) + leads(moves, ranked_by=logits) == pytest.approx(leads(logits + moves, logits))
    changed = [(probabilities(logits + move).argmax(axis=1) != before).sum() for move in moves]
    assert crossings(logits, moves).tolist() == changed


@pytest.mark.parametrize(
    "fields",
    [
        {"positive": ["healthy", "inflamed"]},
        {"positive": []},
        {"classes": ["healthy", "inflamed", "inflamed"]},
        {"classes": ["healthy", "inflamed", "severe"], "threshold": 0.3},
    ],
)
def test_metadata_that_cannot_decide_is_refused(demo_model, fields):
    with pytest.raises(ValueError, match=r"must be positive|only two classes"):
        Metadata.model_validate(dict(demo_model.metadata) | fields)
