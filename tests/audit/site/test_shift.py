"""A site against the training data, without labels."""

import re

import cv2
import numpy as np
import pytest
from cameras import defocused, noisy, sensor
from exports import exported, plain_phantoms
from site_habits import further, partly_equalised

from palette_audit import Model, audit_site
from palette_audit.audit.policy import Policy
from palette_audit.models.calibration import Assessment, Calibration
from palette_audit.models.metadata import Metadata
from palette_audit.thermal.profile.habits import HABITS, traits_of
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.recipe import Scaling

UNSEEN = plain_phantoms(60, seed=5)
LIKENESS = "likeness to the training data"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """With a budget so small that whatever is seen is harmful: its patches are too plain to be missed."""
    (path,) = exported(tmp_path_factory.mktemp("shift"), plain_phantoms(120, seed=3))
    loaded = Model.load(path)
    fields = loaded.metadata.model_dump(mode="json")
    fields["calibration"] |= {"max_changed": 1e-9, "harmless": 0}
    for effect in (*fields["calibration"]["effects"], *fields["calibration"]["population"]["habits"]):
        effect["changed"] = max(effect["changed"], 0.01)
    loaded.metadata = Metadata.model_validate(fields)
    return loaded


@pytest.fixture
def audited(tmp_path, model):
    def report(frames, camera=lambda celsius: celsius, labelled=False, **options):
        lines = ["path,label,subject"]
        for number, each in enumerate(frames):
            sent = camera(each.celsius)
            path = tmp_path / f"{number}.{'png' if isinstance(sent, bytes) else 'npy'}"
            path.write_bytes(sent) if isinstance(sent, bytes) else np.save(path, np.float32(sent))
            lines.append(f"{path.name},{each.label if labelled else ''},{each.subject}")
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return audit_site(tmp_path, model, labels=tmp_path / "labels.csv", palettes=[], **options).report

    return report


def status(report):
    return next(check.status for check in report.checks if check.name == LIKENESS)


@pytest.mark.parametrize(
    "frames", [UNSEEN[:20], UNSEEN, UNSEEN[::2], UNSEEN[1::2]], ids=["20", "60", "well", "sick"]
)
def test_subjects_like_the_training_subjects_are_no_shift_whatever_their_class(audited, frames):
    assert [
        shift for shift in audited(frames).shifts if shift.cause in ("tone", "framing", "unexplained")
    ] == []


@pytest.mark.parametrize(
    ("cause", "camera"),
    [
        ("tone", lambda celsius: partly_equalised(celsius, 0.5)),
        ("framing", lambda celsius: sensor(further(celsius, 0.1), 1 / 1.2)),
        ("noise", lambda celsius: noisy(celsius, 0.3, np.random.default_rng(0))),
        ("blur", lambda celsius: defocused(celsius, 2)),
        ("resolution", lambda celsius: sensor(celsius, 0.5)),
    ],
)
def test_a_harmful_difference_fails_with_its_cause_and_its_expected_harm(audited, cause, camera):
    report = audited(UNSEEN[:20], camera)
    shift = next(shift for shift in report.shifts if shift.cause == cause)
    assert (report.passed, status(report), shift.harmful) == (False, "failed", True)
    assert LIKENESS in report.headline
    assert str(shift) in report.failures[0]
    assert "expected to change" in str(shift)


def test_a_difference_that_nothing_explains_fails(audited, model, monkeypatch):
    population = type(model.metadata.calibration.population)
    sound, axes = population.scores, np.arange(99) >= len(HABITS)
    monkeypatch.setattr(population, "scores", lambda *given: (found := sound(*given)) + axes[: len(found)])
    report = audited(UNSEEN[:20])
    assert (report.passed, report.shifts[-1].cause, report.shifts[-1].changed) == (False, "unexplained", None)


def test_labels_that_show_accuracy_let_a_shifted_site_pass(audited):
    lenient = Policy(min_auroc=0.5, min_sensitivity=0, min_specificity=0)
    report = audited(UNSEEN[:20], lambda celsius: defocused(celsius, 1), labelled=True, policy=lenient)
    assert report.shifts[0].harmful
    assert status(report) == "passed"
    assert any("labels show that accuracy holds" in note for note in report.notes)


def test_the_policy_may_limit_the_share_that_is_uncertain(audited, monkeypatch):
    monkeypatch.setattr(Calibration, "assess", lambda *_, **__: Assessment(("blur",), margin=100))
    report = audited(UNSEEN[:6], policy=Policy(max_uncertain=0.5))
    assert [check.name for check in report.checks if check.blocks] == ["uncertain"]


def test_a_condition_past_all_that_was_calibrated_fails_whatever_harm_is_expected(audited, monkeypatch):
    monkeypatch.setattr(Calibration, "beyond", lambda *_: ["graininess"])
    assert "images not ok" in [check.name for check in audited(UNSEEN[:6]).checks if check.blocks]


def test_a_pass_says_what_its_few_subjects_could_hide(audited, model, monkeypatch):
    def could_hide(report):
        return [float(n) for line in report.not_checked for n in re.findall(r"up to ([\d.]+)% of", line)]

    # Only the habits are at issue here, and this model's budget would fail any camera.
    monkeypatch.setattr(Calibration, "assess", lambda *_, **__: Assessment())
    few, many = (audited(UNSEEN[:count]) for count in (6, 60))
    assert (status(few), status(many)) == ("passed", "passed")
    assert "mild differences of tone or framing" in few.headline
    assert could_hide(few) > could_hide(many) != []
    lenient = Policy(min_auroc=0.5, min_sensitivity=0, min_specificity=0)
    assert could_hide(audited(UNSEEN, labelled=True, policy=lenient)) == []


def test_many_frames_of_a_few_subjects_are_not_a_site(audited):
    report = audited(UNSEEN[:3] * 10)
    assert (status(report), report.shifts) == ("not_checked", [])


@pytest.mark.parametrize("masked", [False, True])
def test_each_habit_moves_the_traits_of_its_own_aspect(masked):
    celsius = cv2.resize(UNSEEN[0].celsius, (160, 120))
    scene = (
        Scene.of(np.where(celsius > 27, celsius, 0), Scaling(background=0))
        if masked
        else Scene.of(celsius, Scaling())
    )
    for habit in HABITS:
        moved = np.abs(traits_of(habit.apply(scene), masked) - traits_of(scene.levels, masked))
        assert (moved[:9] if habit.aspect == "tone" else moved[12:]).max() > 0.02, habit.name
