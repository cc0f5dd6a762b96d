"""The promise: the same answer as on a clean frame, or none. The cameras here are SciPy's and Pillow's."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from cameras import CAMERAS, FAULTS, TURNS, defocused, noisy, sensor
from model_files import edited
from scenes import FEET, draw, feet, saved

import palette_audit as pa
from palette_audit.audit.guard.examine import Guard
from palette_audit.export.run import export_run
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.phantoms import phantoms
from palette_audit.train.study import Settings, train


def bare(model, celsius):
    recipe = model.metadata.recipe
    return model.predict([recipe.tensor(recipe.scaling.levels(np.float32(celsius)))])[0]


def outcomes(model, frames, send):
    """The results, and the shares answered and answered differently."""
    with ThreadPoolExecutor(2) as pool:
        rngs = map(np.random.default_rng, range(len(frames)))
        results = list(pool.map(lambda celsius, rng: pa.guard(send(celsius, rng), model), frames, rngs))
    clean = [bare(model, celsius).answer.prediction for celsius in frames]
    differently = [result.prediction not in (None, own) for result, own in zip(results, clean, strict=True)]
    return results, np.mean([result.prediction is not None for result in results]), np.mean(differently)


@pytest.fixture(scope="module")
def frames():
    return [phantom.celsius for phantom in phantoms(60, seed=21, views=1)]


def test_a_clean_frame_is_ok_with_the_bare_probability_for_one_run(demo_model, frames, monkeypatch):
    runs, predict = [], pa.Model.predict
    expected = [bare(demo_model, celsius).probability for celsius in frames]
    monkeypatch.setattr(
        pa.Model, "predict", lambda model, tensors: runs.extend(tensors) or predict(model, tensors)
    )
    sound = 0
    for celsius, probability in zip(frames, expected, strict=True):
        runs.clear()
        if (result := pa.guard(celsius, demo_model)).verdict == "ok":
            assert (result.probability, len(runs)) == (probability, 1)
            sound += 1
    assert sound >= 0.96 * len(frames)


def test_other_cameras_are_answered_as_clean_frames_or_not_at_all(demo_model, frames):
    answered, differently = np.transpose(
        [outcomes(demo_model, frames, send)[1:] for send in CAMERAS.values()]
    )
    assert answered.mean() >= 0.75
    assert differently.mean() <= 0.02


@pytest.mark.parametrize(
    ("reason", "send", "remedy"),
    [
        ("resolution", lambda celsius, rng: sensor(celsius, 1 / 6), "sensor"),
        ("blur", lambda celsius, rng: defocused(celsius, 4), "Focus"),
        ("noise", lambda celsius, rng: noisy(celsius, 0.3, rng), "less noise"),
    ],
)
def test_a_harmful_condition_is_named_and_withheld_near_the_threshold(
    demo_model, frames, reason, send, remedy
):
    results, answered, differently = outcomes(demo_model, frames, send)
    uncertain = [result for result in results if result.reasons[:1] == ["uncertain"]]
    assert np.mean([reason in result.reasons for result in results]) >= 0.8
    assert answered > 0.3
    assert differently <= 0.05
    assert any(remedy in result.warning for result in uncertain)
    for result in uncertain:
        assert (result.verdict, result.probability, result.prediction) == ("unknown", None, None)


def test_a_condition_past_all_that_was_calibrated_is_withheld_however_sure_the_network(
    demo_model, frames, tmp_path
):
    assert outcomes(demo_model, frames[:20], lambda celsius, rng: noisy(celsius, 1.6, rng))[1] == 0
    # Such noise is another scene as well, so the limit itself is shown on a narrower calibration.
    narrower = edited(
        DEMO_MODEL, tmp_path / "m.onnx", lambda _, ours: ours["calibration"]["worst"].update(coarseness=0.5)
    )
    results, answered, _ = outcomes(pa.Model.load(narrower), frames[:20], CAMERAS["Sensor of 1/2"])
    assert answered == 0
    assert results[0].reasons[:2] == ["uncertain", "resolution"]
    assert "worse than any that the model was calibrated for" in results[0].warning


def test_the_harsh_end_of_a_condition_gets_a_wider_margin(demo_model, frames):
    def margin(kelvin):
        guard, rng = Guard(demo_model), np.random.default_rng(0)
        seen = [guard.examine(pa.read(noisy(each, kelvin, rng)), "").judgement for each in frames[:20]]
        return np.mean(
            [each.assessment.margin for each in seen if each.assessment.condition == "faint noise"]
        )

    assert margin(0.2) > 1.1 * margin(0.1)


def test_a_condition_that_seems_harmless_is_no_reason_but_a_repaired_picture_keeps_its_margin(
    frames, tmp_path
):
    lenient = edited(DEMO_MODEL, tmp_path / "m.onnx", lambda _, ours: ours["calibration"].update(harmless=1))
    guard = Guard(pa.Model.load(lenient))
    own, other = (
        guard.examine(pa.read(saved(draw(frames[0], name), 70)), "").judgement for name in ("ironbow", "jet")
    )
    assert (own.assessment.margin, own.assessment.differences, other.assessment.differences) == (0, (), ())
    assert other.assessment.margin > 0


def in_grey(palette):
    return lambda celsius, rng: saved(draw(celsius, palette, background=0).convert("L"))


@pytest.mark.parametrize(
    "palette", ["ironbow", "inferno", "viridis", "flir_lava.limited", "flir_arctic.full"]
)
def test_a_palette_turned_grey_is_answered_as_the_clean_frame_or_not_at_all(demo_model, frames, palette):
    assert outcomes(demo_model, frames, in_grey(palette))[2] <= 0.04


def test_a_grey_in_another_tone_gets_a_margin_unless_the_site_calls_it_white_hot(demo_model, frames):
    assert outcomes(demo_model, frames, in_grey("white_hot"))[1] >= 0.95
    results, *_ = outcomes(demo_model, frames, in_grey("inferno"))
    doubted = [each for each, result in zip(frames, results, strict=True) if "uncertain" in result.reasons]
    assert any("palette inferno, turned grey" in result.warning for result in results)
    site = pa.Site.parse(palette="white_hot")
    stated = [pa.guard(in_grey("inferno")(each, None), demo_model, site=site) for each in doubted]
    assert np.mean([result.prediction is not None for result in stated]) >= 0.7


def test_a_model_of_white_hot_doubts_a_grey_only_where_its_tone_is_clearly_another(frames, tmp_path):
    mixed = edited(
        DEMO_MODEL, tmp_path / "m.onnx", lambda _, ours: ours["accepted_palettes"].append("white_hot")
    )
    (own, *_), (greyed, _, differently) = (
        outcomes(pa.Model.load(mixed), frames, in_grey(name)) for name in ("white_hot", "hot")
    )
    assert np.mean([result.verdict == "ok" for result in own]) >= 0.95
    assert differently <= 0.04
    assert any(each.reasons == ["uncertain"] and "hot, turned grey" in each.warning for each in greyed)


def test_a_doubted_grey_keeps_the_margin_for_repainting(frames, tmp_path, monkeypatch):
    def hard_to_repaint(_, ours):
        calibration = ours["calibration"]
        calibration["repainting"] = calibration["effects"][0] | {"changed": 1, "margin": 1000}

    model = pa.Model.load(edited(DEMO_MODEL, tmp_path / "m.onnx", hard_to_repaint))
    monkeypatch.setattr(type(model.metadata), "takes_pictures_untouched", True)
    assert outcomes(model, frames[:20], in_grey("ironbow"))[1] == 0


def test_a_finer_sensor_changes_nothing_and_is_no_reason(demo_model, frames):
    results, *_ = outcomes(demo_model, frames, lambda celsius, rng: sensor(celsius, 3))
    pairs = [
        (r.probability, bare(demo_model, c).probability)
        for r, c in zip(results, frames, strict=True)
        if r.verdict == "ok"
    ]
    assert len(pairs) >= 0.75 * len(frames)
    assert np.abs(np.diff(pairs)).mean() < 0.03


def test_a_frame_on_its_side_is_turned_back(demo_model, frames):
    results, *_ = outcomes(demo_model, frames, TURNS["Turned by 90°"])
    assert np.mean([result.reasons == ["orientation"] for result in results]) >= 0.95
    assert pa.repair(np.rot90(frames[0]), demo_model).shape == (*frames[0].shape, 3)


@pytest.mark.parametrize("fault", [name for name in FAULTS if name != "Cut to four fifths"])
def test_a_broken_matrix_is_another_scene(demo_model, frames, fault):
    results, *_ = outcomes(demo_model, frames[:20], FAULTS[fault])
    assert [result.reasons for result in results] == [["scene"]] * 20


def test_another_outline_is_another_scene_though_the_network_is_blind_to_it(demo_model, frames, monkeypatch):
    def contact_sheet(celsius, rng):
        return np.tile(celsius[::4, ::4], (4, 4))

    def blind(model, tensors):
        return [replace(each, unfamiliar=0.5) for each in predict(model, tensors)]

    predict = pa.Model.predict
    monkeypatch.setattr(pa.Model, "predict", blind)
    assert outcomes(demo_model, frames[:20], lambda celsius, rng: celsius)[1] == 1
    results, *_ = outcomes(demo_model, frames[:20], contact_sheet)
    assert [result.reasons for result in results] == [["scene"]] * 20


def test_a_withheld_image_is_not_repaired_either(demo_model, frames):
    with pytest.raises(pa.PaletteAuditError, match="kind of scene"):
        pa.repair(frames[0][:50], demo_model)


@pytest.mark.parametrize("name", ["two_frames_no_gap.csv", "swapped_shape.npy"])
def test_the_reported_broken_matrices_get_no_prediction(real_data, demo_model, name):
    assert pa.guard(real_data / "faults" / name, demo_model).prediction is None


def test_real_scenes_get_no_prediction_from_the_demo_model(real_data, demo_model):
    images = pa.audit_site([real_data / "cameras", real_data / "wild"], demo_model, palettes=[]).report.images
    assert sum(image.prediction is not None for image in images) <= 0.01 * len(images)


@pytest.mark.usefixtures("real_data")
class TestFeet:
    """A frozen MobileNetV2 of one half of the subjects, on a third of the other half."""

    @pytest.fixture(scope="class")
    @staticmethod
    def model(tmp_path_factory):
        folder = tmp_path_factory.mktemp("feet")
        rows = (f"{row['path']},{row['label']},{row['subject']}\n" for row in feet("tune"))
        (folder / "labels.csv").write_text("path,label,subject\n" + "".join(rows))
        settings = Settings(archs=("mobilenetv2",), palettes=("ironbow",), frozen=True)
        train(FEET, folder / "run", settings, labels=folder / "labels.csv")
        with pytest.MonkeyPatch.context() as patch:
            for unused in ("_BENT_FRAMES", "_HABIT_FRAMES"):
                patch.setattr(f"palette_audit.export.calibration.runs.{unused}", 4)
            patch.setattr("palette_audit.export.calibration.runs._MOST_ORIGINALS", 256)
            return pa.Model.load(export_run(folder / "run", folder)[0])

    @pytest.fixture(scope="class")
    @staticmethod
    def held_out():
        return [row["celsius"] for row in feet("report")[::3]]

    def test_other_cameras(self, model):
        """The same few feet lie near the threshold in every camera, so all feet meet some cameras."""
        frames, cameras = [row["celsius"] for row in feet("report")], list(CAMERAS.values())[::3]
        answered, differently = np.transpose([outcomes(model, frames, send)[1:] for send in cameras])
        assert answered.mean() >= 0.7
        assert differently.mean() <= 0.025

    @pytest.mark.parametrize("turn", TURNS)
    def test_a_turned_foot_gets_the_answer_of_the_upright_one(self, model, held_out, turn):
        results, _, differently = outcomes(model, held_out, TURNS[turn])
        assert np.mean(["orientation" in result.reasons for result in results]) >= 0.93
        assert differently <= 0.02

    def test_a_foot_that_is_familiar_upside_down_is_still_turned_back(self, model, held_out, monkeypatch):
        def lenient(model, tensors):
            return [replace(each, unfamiliar=each.unfamiliar / 10) for each in predict(model, tensors)]

        predict = pa.Model.predict
        monkeypatch.setattr(pa.Model, "predict", lenient)
        answered = [celsius for celsius in held_out if pa.guard(celsius, model).prediction]
        assert len(answered) >= 0.9 * len(held_out)
        for send, share in ((TURNS["Turned by 180°"], 1), (lambda celsius, rng: celsius, 0)):
            turned = ["orientation" in result.reasons for result in outcomes(model, answered, send)[0]]
            assert np.mean(turned) == pytest.approx(share, abs=0.06)

    def test_other_scenes_get_no_prediction(self, model, held_out, real_data):
        images = pa.audit_site([real_data / "cameras", real_data / "wild"], model, palettes=[]).report.images
        assert sum(image.prediction is not None for image in images) <= 0.01 * len(images)
        assert outcomes(model, held_out, in_grey("jet"))[1] == 0
