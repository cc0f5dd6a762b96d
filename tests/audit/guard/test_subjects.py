"""The rule that makes one answer of a subject's images."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palette_audit.audit.guard.judge import Judgement
from palette_audit.audit.guard.result import Result
from palette_audit.audit.guard.subjects import combine, could_be
from palette_audit.models.calibration import Assessment
from palette_audit.models.decision import Decision
from palette_audit.models.model import Prediction

UNREADABLE = Result(path="cut", verdict="unreadable")


TWO = Decision(("well", "ill"), ("ill",))
THREE = Decision(("well", "mild", "severe"), ("mild", "severe"))


def decide(probability):
    return "ill" if probability >= 0.5 else "well"


def answered(probability):
    return graded(TWO, 1 - probability, probability)


def graded(decision, *probabilities):
    given = np.array(probabilities, dtype=float)
    return Result(
        path="view", verdict="ok", probabilities=decision.named(given), **decision.answer(given)._asdict()
    )


def uncertain(low, high):
    bounds = {"well": (1 - high, 1 - low), "ill": (low, high)}
    return Result(path="noisy", verdict="unknown", reasons=["uncertain"], could_be=bounds)


@pytest.mark.parametrize(
    ("probabilities", "withheld", "prediction"),
    [
        ([0.1, 0.9, 0.8], [], "ill"),
        ([0.5], [], "ill"),
        ([0.9], [UNREADABLE], None),
        ([0.1], [UNREADABLE], None),
        ([0.9, 0.9], [UNREADABLE], "ill"),
        ([0.9, 0.9], [UNREADABLE] * 2, None),
        ([0.9], [uncertain(0.3, 0.8)], "ill"),
        ([0.1], [uncertain(0.3, 0.8)], "well"),
        ([0.6], [uncertain(0.3, 0.8)], None),
        ([], [uncertain(0.45, 0.9)] * 3, None),
        ([], [], None),
    ],
)
def test_withheld_images_count_for_what_they_could_have_been(probabilities, withheld, prediction):
    combined = combine([*map(answered, probabilities), *withheld], TWO)
    assert (combined.prediction, combined.answered) == (prediction, len(probabilities))
    assert combined.probability == (prediction and pytest.approx(np.mean(probabilities)))
    assert (combined.warning is None) == bool(probabilities and not withheld)


hundredths = st.integers(0, 100).map(lambda n: (n + 0.37) / 101)


@given(st.lists(hundredths, min_size=1, max_size=4), st.lists(st.tuples(hundredths, hundredths), max_size=3))
def test_there_is_an_answer_just_where_no_withheld_image_could_turn_it(probabilities, ranges):
    results = [*map(answered, probabilities), *(uncertain(*sorted(each)) for each in ranges)]
    outcomes = {decide(np.mean([*probabilities, *ends])) for ends in [(), *product(*ranges)]}
    assert combine(results, TWO).prediction == (outcomes.pop() if len(outcomes) == 1 else None)


def test_of_three_classes_the_likeliest_on_average_must_keep_its_lead_over_each_other():
    views = [graded(THREE, 0.4, 0.5, 0.1), graded(THREE, 0.4, 0.1, 0.5)]
    combined = combine(views, THREE)
    assert combined.probabilities == pytest.approx({"well": 0.4, "mild": 0.3, "severe": 0.3})
    assert (combined.prediction, combined.probability) == ("well", pytest.approx(0.6))
    # Surely positive whatever the unread image shows, but it could have made severe of mild.
    assert combine([graded(THREE, 0, 0.6, 0.4)] * 4 + [UNREADABLE], THREE).prediction is None
    assert combine([graded(THREE, 0, 0.7, 0.3)] * 4 + [UNREADABLE], THREE).prediction == "mild"


def test_only_an_image_that_is_too_near_the_threshold_has_bounds():
    bare = Prediction(TWO, np.array([0.5, 0.5]), np.zeros(1))
    near = {"assessment": Assessment(shift=(0.2,), margin=0.5), "bare": bare}
    low, high = could_be(Judgement(("uncertain",), **near))["ill"]
    assert np.log([low / (1 - low), high / (1 - high)]) == pytest.approx([-0.8, 1.2])
    assert could_be(Judgement(("uncertain",), uncalibrated=True, **near)) is None
    assert could_be(Judgement(("noise",), prediction=bare, **near)) is None
    assert could_be(Judgement(("scene",))) is None
