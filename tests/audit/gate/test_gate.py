"""What the gate passes, what it stops, and what CI is told."""

import json
import re
import shlex
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from commands import assert_refused
from exports import exported, plain_phantoms, run, run_without_torch
from junitparser import Error, Failure, JUnitXml, Skipped
from model_files import edited
from PIL import Image
from sklearn.metrics import roc_auc_score

from palette_audit import PaletteAuditError
from palette_audit.audit.gate import GateReport, gate_model
from palette_audit.audit.gate.cameras import CAMERA_TRIALS
from palette_audit.audit.gate.evidence import Observer
from palette_audit.audit.guard.repairer import Repairer
from palette_audit.audit.policy import Policy
from palette_audit.models.calibration import Assessment, Calibration
from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.thermal.conditions import CONDITIONS
from palette_audit.thermal.datasets.folders import Found
from palette_audit.thermal.datasets.sets import Entry
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import write_labelled_set
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Scaling, paint
from palette_audit.thermal.site import Site

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
TRAINING, HELD_OUT = plain_phantoms(80, seed=3), plain_phantoms(20, seed=4)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    single, mixed = exported(folder / "sound", TRAINING, ("ironbow", "mixed"))
    labels = np.random.default_rng(0).permutation([each.label for each in TRAINING])
    (shuffled,) = exported(
        folder / "shuffled", [replace(p, label=n) for p, n in zip(TRAINING, labels, strict=True)]
    )
    write_labelled_set(folder / "held_out", HELD_OUT)
    trained_on = folder / "sound/data/labels.csv"
    return SimpleNamespace(
        single=single, mixed=mixed, shuffled=shuffled, held_out=folder / "held_out", trained_on=trained_on
    )


@pytest.fixture
def gate(tmp_path):
    """Runs the command on a folder or on phantoms, and reads its JUnit file with another's parser."""

    def gated(model, data, *options, command=run):
        if isinstance(data, list):
            data = write_labelled_set(tmp_path / "data", data).parent
        out = tmp_path / "out"
        done = command("gate", model, data, "--labels", data / "labels.csv", "--out", out, *options)
        if done.returncode != 2:
            done.report = json.loads((out / "gate.json").read_text(encoding="utf-8"))
            done.summary = (out / "gate.md").read_text(encoding="utf-8")
            done.checks = {f"{check['group']}: {check['name']}": check for check in done.report["checks"]}
            (suite,) = JUnitXml.fromfile(str(out / "junit.xml"))
            done.cases = {case.name: case.result[0] for case in suite if case.result}
            done.red = {name for name, result in done.cases.items() if not isinstance(result, Skipped)}
            assert (suite.tests, suite.failures + suite.errors) == (len(done.checks), len(done.red))
            assert done.returncode == bool(done.red) == (not done.report["passed"])
        return done

    return gated


def policy_file(folder, text):
    (folder / "gate.toml").write_text(text)
    return folder / "gate.toml"


def test_a_sound_model_passes_every_default_check(made, gate):
    done = gate(made.single, made.held_out, "--trained-on", made.trained_on)
    assert (done.returncode, done.cases) == (0, {})
    palettes = ("white_hot", "rainbow", "arctic", "inferno", "black_hot")
    trials = {"overlay", "span", *(f"{name} {kind}" for name in palettes for kind in ("png", "jpeg"))}
    assert {check["group"] for check in done.checks.values() if check["name"] == "flagged"} == trials
    assert done.checks["own palette: AUROC"]["counts"].items() >= {"images": 20, "subjects": 20}.items()
    for text in (done.stdout, done.summary):
        assert "The bare ONNX file has no guard" in text
        assert "own palette: sensitivity" in text


def test_the_demo_model_passes_without_torch_and_is_told_what_was_not_checked(unseen_set, gate):
    done = gate(DEMO_MODEL, unseen_set, command=run_without_torch)
    assert done.returncode == 0, done.stdout + done.stderr
    assert isinstance(done.cases["leaks: subjects seen in training"], Skipped)
    assert "subjects seen in training" in done.stdout.splitlines()[-1].partition("Not checked:")[2]


def test_the_unguarded_figures_are_those_of_the_bare_file(made):
    report, model = (
        gate_model(made.single, made.held_out, labels=made.held_out / "labels.csv"),
        Model.load(made.single),
    )
    recipe, truth = model.metadata.recipe, [each.label == "inflamed" for each in HELD_OUT]
    levels = [
        recipe.scaling.levels(read(path).celsius)
        for path in sorted(made.held_out.glob("*/*.csv"), key=lambda p: p.name)
    ]

    def bare(name):
        return np.array(
            [p.probability for p in model.predict([recipe.tensor(x, get_palette(name)) for x in levels])]
        )

    assert list(report.unguarded) == ["white_hot", "rainbow", "arctic", "inferno"]
    own = bare("ironbow")
    for name, row in report.unguarded.items():
        assert row.auroc_drop == pytest.approx(roc_auc_score(truth, own) - roc_auc_score(truth, bare(name)))
        assert row.flip_rate == pytest.approx(((own >= 0.5) != (bare(name) >= 0.5)).mean())


def test_labels_shuffled_in_training_fail(made, gate):
    assert isinstance(gate(made.shuffled, made.held_out).cases["own palette: AUROC"], Failure)


def test_training_frames_fail_under_other_names_and_formats(made, gate, tmp_path):
    data = shutil.copytree(made.held_out, tmp_path / "leaky")
    np.save(data / "new.npy", read(next((made.trained_on.parent / "inflamed").iterdir())).celsius)
    with (data / "labels.csv").open("a") as file:
        file.write("new.npy,inflamed,someone else\n")
    done = gate(made.single, data, "--trained-on", made.trained_on)
    assert done.red == {"leaks: frames seen in training"}
    assert "new.npy" in done.cases["leaks: frames seen in training"].message


def test_a_shared_subject_fails_however_it_is_spelled(made, gate):
    shared = replace(HELD_OUT[0], subject=TRAINING[0].subject.lower())
    done = gate(made.single, [shared, *HELD_OUT[1:]], "--trained-on", made.trained_on)
    assert done.red == {"leaks: subjects seen in training"}


@pytest.mark.parametrize("spelling", ["{}.0", "00{}", "'{}"])
def test_a_numbered_subject_is_shared_however_a_spreadsheet_wrote_it(made, gate, tmp_path, spelling):
    (tmp_path / "trained.csv").write_text("\n".join(["subject", *map(spelling.format, (12, 13, 110))]))
    numbered = [replace(each, subject=str(number)) for number, each in enumerate(HELD_OUT[:4], 10)]
    done = gate(made.mixed, numbered, "--trained-on", tmp_path / "trained.csv")
    assert done.checks["leaks: subjects seen in training"]["value"] == 2


def test_training_frames_fail_once_rounded(made, gate):
    rounded = [replace(each, celsius=each.celsius.round(1)) for each in TRAINING[:10]]
    assert gate(made.mixed, rounded).checks["leaks: frames seen in training"]["value"] >= 9


def test_two_frames_copied_under_five_subjects_each_fail(made, gate):
    copies = [replace(each, subject=f"{each.subject}-{n}") for each in HELD_OUT[:2] for n in range(5)]
    done = gate(made.mixed, copies)
    assert done.checks["test set: frames copied between subjects"]["value"] == 2
    assert "test set: frames copied between subjects" in done.red


def test_class_folders_with_failed_downloads_or_other_formats_fail(made, tmp_path):
    data = write_labelled_set(tmp_path, HELD_OUT[:2]).parent
    (data / "healthy/P4-100_0.csv").write_text("<html>\n<p>Sign in</p>\n</html>")
    (data / "healthy/P4-101_0.xls").touch()
    (data / "healthy/P4-102_0.is2").touch()
    report = gate_model(made.mixed, data, subject_pattern=r"P4-\d+")
    (check,) = (check for check in report.checks if check.name == "unreadable files")
    assert (check.status, check.value, check.counts) == ("failed", 3, {"files": 5})


def test_the_report_says_when_it_ran_and_on_what_and_gives_figures_by_group(made, tmp_path):
    def gated(name, frames):
        labels = write_labelled_set(tmp_path / name, frames)
        header, *lines = labels.read_text().splitlines()
        labels.write_text(
            "\n".join([f"{header},ward", *(f"{line},{n // 2}" for n, line in enumerate(lines))])
        )
        return gate_model(made.mixed, labels.parent, labels=labels)

    first = gated("a", HELD_OUT[:4])
    assert abs(datetime.now(UTC) - first.made_at) < timedelta(minutes=5)
    assert [group.images for group in first.groups["ward"].values()] == [2, 2]
    assert gated("b", HELD_OUT[3::-1]).test_set == first.test_set
    assert gated("c", [*HELD_OUT[:3], HELD_OUT[5]]).test_set.digest != first.test_set.digest


def test_anothers_file_in_out_is_not_removed(made, gate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/junit.xml").write_text('<testsuites name="pytest"/>')
    assert_refused(gate(made.mixed, made.held_out), "junit.xml", "would be replaced")
    assert (tmp_path / "out/junit.xml").exists()


def test_wrong_arguments_raise_our_error(made):
    for call in (
        lambda: Policy(min_auroc=90),
        lambda: Policy(min_aurco=0.9),
        lambda: Policy.load(None),
        lambda: gate_model(None, made.held_out),
        lambda: gate_model(made.mixed, 3),
        lambda: gate_model(made.mixed, made.held_out, policy={"min_auroc": 0.9}),
        lambda: GateReport(passed=True),
    ):
        with pytest.raises(PaletteAuditError):
            call()


def test_one_class_fails_and_what_it_leaves_uncomputed_is_an_error(made, gate):
    done = gate(made.single, HELD_OUT[::2], "--max-auroc-drop", 1, "--baseline", made.mixed)
    assert isinstance(done.cases["test set: inflamed subjects"], Failure)
    about_auroc = [name for name in done.checks if "AUROC" in name]
    assert len(about_auroc) == 1 + 12 + 4 + 1
    assert all(isinstance(done.cases[name], Error) for name in about_auroc)


def test_many_frames_of_few_subjects_fail(made, gate):
    few = [replace(each, subject=f"s{number % 8}") for number, each in enumerate(HELD_OUT)]
    assert gate(made.mixed, few).red == {"test set: healthy subjects", "test set: inflamed subjects"}


def test_a_model_worse_than_its_baseline_fails(made, gate):
    assert "baseline: AUROC drop" in gate(made.shuffled, made.held_out, "--baseline", made.single).red
    better = gate(made.mixed, made.held_out, "--baseline", made.shuffled)
    assert better.returncode == 0
    assert better.checks["baseline: AUROC drop"]["value"] < -0.2


def test_a_baseline_with_the_other_positive_class_is_compared_the_right_way_round(made, gate, tmp_path):
    turned = edited(made.mixed, tmp_path / "old.onnx", lambda _, ours: ours.update(positive="healthy"))
    drop = gate(made.mixed, made.held_out, "--baseline", turned).checks["baseline: AUROC drop"]
    assert drop["value"] == pytest.approx(0)


def test_a_baseline_that_withholds_everything_is_not_beaten(made, gate, tmp_path):
    cold = edited(made.mixed, tmp_path / "old.onnx", lambda _, m: m["profile"].update(median_celsius=[-9, 0]))
    assert isinstance(
        gate(made.mixed, made.held_out, "--baseline", cold).cases["baseline: AUROC drop"], Error
    )


def test_max_auroc_drop_stops_a_single_palette_model_and_passes_a_mixed_one(made, gate, tmp_path):
    done = gate(made.single, made.held_out, "--max-auroc-drop", 0.02)
    assert done.red
    assert all(
        name.startswith("unguarded") and "--palettes mixed" in done.cases[name].message for name in done.red
    )
    # Random features are not enough for Rainbow, so this one is fine-tuned.
    (mixed,) = exported(tmp_path / "mixed", TRAINING, ("mixed",), frozen=False, epochs=40, batch_size=8)
    done = gate(mixed, plain_phantoms(60, seed=4), "--max-auroc-drop", 0.05)
    assert done.returncode == 0
    assert "rainbow png: flagged" not in done.checks


SOMEONE_ELSE = Scaling().levels(HELD_OUT[-1].celsius)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (lambda found: replace(found, reasons=()) if found.levels is not None else found, "flagged"),
        (lambda found: replace(found, levels=None, reasons=("no_palette",)), "withheld"),
        (
            lambda found: replace(found, levels=SOMEONE_ELSE, reasons=("palette",)),
            "AUROC drop after repair",
        ),
    ],
)
def test_a_guard_that_does_not_protect_the_model_fails(made, gate, monkeypatch, fault, check):
    sound = Repairer.of_picture
    monkeypatch.setattr(Repairer, "of_picture", lambda *given: fault(sound(*given)))
    done = gate(made.mixed, HELD_OUT[:10])
    # The judge flags an overlay or another span by what it measures, even where repair is silent.
    trials = ["black_hot png"] if check == "flagged" else ["black_hot png", "overlay", "span"]
    assert {f"{trial}: {check}" for trial in trials} <= done.red


def test_each_trial_has_one_row_and_every_condition_of_the_calibration_is_in_a_trial(made, gate):
    done = gate(made.single, HELD_OUT[:10])
    assert Counter(each for trial in CAMERA_TRIALS for each in trial.conditions) == Counter(CONDITIONS)
    assert len(done.report["trials"]) == 12 + len(CAMERA_TRIALS)
    for name, trial in done.report["trials"].items():
        assert trial["answered"] + trial["uncertain"] + trial["withheld"] == trial["images"] == 10
        assert done.checks[f"{name}: answered differently"]["value"] == trial["changed"] / 10
        assert len(re.findall(rf"^ *(?:pass|FAIL) +{name} ", done.stdout, re.MULTILINE)) == 1
    assert done.report["trials"]["camera, resolution"]["answered"] > 0
    assert gate(made.single, HELD_OUT[:10]).report["trials"] == done.report["trials"]


def test_a_camera_whose_images_are_answered_differently_fails(made, gate, monkeypatch):
    # A correction that turns the answer round, wherever the guard finds a blur.
    def assess(calibration, measured, logit, *rest, **named):
        degraded = sound(calibration, measured, logit, *rest, **named).condition
        return Assessment(("blur",), -2 * logit) if degraded else Assessment()

    sound = Calibration.assess
    monkeypatch.setattr(Calibration, "assess", assess)
    assert "camera, blur: answered differently" in gate(made.mixed, HELD_OUT[:10]).red


def test_a_share_that_is_surely_past_the_models_budget_fails_below_max_changed(made, monkeypatch):
    def assess(calibration, measured, logit, *rest):
        degraded = sound(calibration, measured, logit, *rest).condition
        return Assessment(("blur",), -2 * logit) if degraded else Assessment()

    def blur(**limits):
        checks = gate_model(made.mixed, made.held_out, labels=labels, policy=Policy(**limits)).checks
        return next(c for c in checks if (c.group, c.name) == ("camera, blur", "answered differently"))

    sound, labels = Calibration.assess, made.held_out / "labels.csv"
    monkeypatch.setattr(Calibration, "assess", assess)
    held = blur(max_changed=1.0)
    assert (held.status, held.at_most) == ("failed", 0.04)
    assert "budget is 2%" in held.message
    assert blur(max_changed=1.0, hold_to_budget=False).status == "passed"


def test_uncertain_answers_fail_only_under_a_limit_of_their_own(made, gate, monkeypatch, tmp_path):
    def assess(*given):
        return Assessment(("blur",), margin=100) if sound(*given).condition else Assessment()

    sound = Calibration.assess
    monkeypatch.setattr(Calibration, "assess", assess)
    done = gate(made.mixed, HELD_OUT[:10])
    assert done.report["trials"]["camera, blur"]["uncertain"] > 5
    assert done.report["trials"]["overlay"]["uncertain"] > 5
    assert not [name for name in done.red if name.endswith(("uncertain", "overlay: withheld"))]
    limited = gate(made.mixed, HELD_OUT[:10], "--policy", policy_file(tmp_path, "max_uncertain = 0.5"))
    assert "camera, blur: uncertain" in limited.red


def test_a_fixed_range_model_is_given_the_range_that_it_needs(gate, tmp_path):
    (model,) = exported(tmp_path, TRAINING, range=(18, 42))
    done = gate(model, HELD_OUT)
    assert not done.red & {"rainbow png: withheld", "overlay: withheld", "span: withheld", "span: flagged"}
    assert "--site-range" in done.stdout


def test_the_sites_palette_is_tried_too(made, gate):
    done = gate(made.mixed, HELD_OUT[:10], "--site-palette", "flir_lava")
    assert done.checks["flir_lava jpeg: flagged"]["value"] == 1
    assert "flir_lava" in done.report["unguarded"]


def test_pictures_are_inverted_and_a_photograph_counts_as_withheld(made, gate, tmp_path):
    recipe = Model.load(made.mixed).metadata.recipe
    pictures = [paint(recipe.scaling.levels(each.celsius), recipe.palette) for each in HELD_OUT[:10]]
    pictures[0] = np.random.default_rng(0).integers(0, 256, (60, 80, 3), dtype=np.uint8)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    rows = (f"{number}.png,{each.label},{each.subject}\n" for number, each in enumerate(HELD_OUT[:10]))
    (tmp_path / "labels.csv").write_text("path,label,subject\n" + "".join(rows))
    done = gate(made.mixed, tmp_path)
    assert done.checks["own palette: AUROC"]["counts"] == {"images": 10, "subjects": 10, "withheld": 1}
    assert "span: withheld" in done.red
    assert "10 test images are pictures" in done.stdout


def test_an_unreadable_file_fails_and_its_name_stays_text(made, gate, tmp_path):
    data, name = shutil.copytree(made.held_out, tmp_path / "damaged"), "<img src=x>|[a](b)\x1b.csv"
    (data / name).write_text("")
    with (data / "labels.csv").open("a") as file:
        file.write(f"{name},healthy,someone\n")
    done = gate(made.mixed, data)
    assert done.red == {"test set: unreadable files"}
    assert "<img src=x>" in done.cases["test set: unreadable files"].message
    assert r"\<img src=x\>\|\[a\](b)" in done.summary
    assert "\x1b" not in done.stdout + done.summary


def test_a_bad_frame_fails_and_those_after_it_are_still_observed(demo_model, unseen, tmp_path):
    warm = unseen[0].celsius
    np.save(tmp_path / "a.npy", np.stack([warm * 0, warm]))
    bad, good = Observer(demo_model, None, Site())(Entry(Found(tmp_path / "a.npy", "a.npy")))
    assert "a.npy (frame 0): every value is the same" in bad
    assert (good.own.result.frame, good.own.result.verdict) == (1, "ok")


def test_a_set_with_no_readable_file_fails(made, gate, tmp_path):
    (tmp_path / "a.csv").write_text("")
    (tmp_path / "labels.csv").write_text("path,label,subject\na.csv,healthy,1\n")
    assert {"test set: unreadable files", "own palette: AUROC"} <= gate(made.single, tmp_path).red


@pytest.mark.parametrize(
    "change",
    [
        lambda properties, _: properties.pop("Image.BitmapPixelFormat"),
        lambda properties, _: properties.update(palette="rainbow"),
        lambda _, ours: ours.update(training_frames=None),
        lambda _, ours: ours["recipe"]["palette"]["table"].reverse(),
    ],
)
def test_metadata_that_is_not_whole_fails(made, gate, tmp_path, change):
    assert "model: metadata faults" in gate(edited(made.mixed, tmp_path / "m.onnx", change), HELD_OUT[:2]).red


def test_the_policy_sets_limits_and_what_is_judged(made, gate, tmp_path):
    def under(text):
        return gate(made.mixed, made.held_out, "--policy", policy_file(tmp_path, text))

    assert under("min_subjects = 11").red == {"test set: healthy subjects", "test set: inflamed subjects"}
    assert under("require_leak_checks = true").red == {"leaks: subjects seen in training"}
    done = under('judge = "bound"')
    flagged = done.checks["span: flagged"]
    assert flagged["interval"][0] < flagged["at_least"] <= flagged["value"]
    assert "span: flagged" in done.red


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_aurco = 0.9", ["min_aurco", "min_auroc"]),
        ("[limits]\nmin_auroc = 0.9", ["unknown key, limits"]),
        ("min_auroc = 90", ["min_auroc", "90"]),
        ("max_auroc_drop = nan", ["max_auroc_drop"]),
        ("min_auroc = false", ["min_auroc"]),
        ('judge = "lower"', ["estimate", "bound"]),
        ("min_auroc: 0.9", ["TOML"]),
    ],
)
def test_a_bad_policy_is_refused(made, gate, tmp_path, text, words):
    assert_refused(gate(made.single, made.held_out, "--policy", policy_file(tmp_path, text)), *words)


def test_a_gate_that_cannot_run_leaves_no_earlier_pass_behind(made, gate, tmp_path):
    assert gate(made.mixed, made.held_out).returncode == 0
    assert_refused(gate(made.mixed, made.held_out, "--max-auroc-drop", "nan"), "--max-auroc-drop")
    assert not list((tmp_path / "out").iterdir())


def test_bad_input_is_refused(made, gate, tmp_path):
    assert_refused(gate(made.single, [replace(HELD_OUT[0], label="sick")]), "sick", "healthy and inflamed")
    other = edited(made.single, tmp_path / "old.onnx", lambda _, ours: ours.update(classes=["a", "inflamed"]))
    assert_refused(gate(made.single, made.held_out, "--baseline", other), "same classes")
    newer = edited(made.single, tmp_path / "new.onnx", lambda _, ours: ours.update(format=99))
    assert_refused(gate(newer, made.held_out), "Upgrade")
    for text, word in (
        ("subject\n", "no subjects"),
        ("path,subject\na,\n", "line 2"),
        ("path\na\n", "subject"),
    ):
        (tmp_path / "trained.csv").write_text(text)
        assert_refused(gate(made.single, made.held_out, "--trained-on", tmp_path / "trained.csv"), word)


def test_the_example_policy_lists_every_default():
    assert Policy.load(EXAMPLES / "gate.toml") == Policy()
    assert all(f"{key} = " in (EXAMPLES / "gate.toml").read_text() for key in Policy.model_fields)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_example_workflow():
    done = subprocess.run(["actionlint", EXAMPLES / "github-actions.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_command_in_the_ci_examples_runs(made, tmp_path, monkeypatch):
    github, gitlab = (
        yaml.safe_load((EXAMPLES / n).read_text()) for n in ("github-actions.yml", "gitlab-ci.yml")
    )
    line = gitlab["palette-gate"]["script"][-1]
    assert line in [step.get("run") for step in github["jobs"]["gate"]["steps"]]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(made.held_out, "held")
    Path("models").mkdir()
    copies = {"models/candidate.onnx": made.mixed, "models/released.onnx": made.shuffled}
    for target, source in (
        copies | {"held/trained_on.csv": made.trained_on, ".": EXAMPLES / "gate.toml"}
    ).items():
        shutil.copy(source, target)
    assert run("gate", *shlex.split(line.replace("$HELD_OUT", "held"))[1:]).returncode == 0
    assert Path(gitlab["palette-gate"]["artifacts"]["reports"]["junit"]).is_file()
