"""One image to one result. Pictures here are drawn by matplotlib and Pillow, not by the product."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from scenes import draw, enlarged, feet, saved, with_overlays
from scipy.stats import rankdata

from palette_audit import Site, guard, load_palette, read, render, repair
from palette_audit.audit.guard.examine import Guard
from palette_audit.audit.guard.repairer import Repairer
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.recipe import Recipe, Scaling

IRONBOW = get_palette("ironbow")


@pytest.fixture(scope="module")
def scene(unseen):
    return enlarged(unseen[2].celsius, 320)


def level_error(found, expected):
    return np.abs(found.astype(int) - expected).mean()


def repairer_for(frames, scaling, palette=IRONBOW, **options):
    profile = Profile.fit([Scene.of(f, scaling) for f in frames], [str(n // 2) for n in range(len(frames))])
    return Repairer(Recipe(palette=palette, scaling=scaling), profile, **options)


def test_clean_frames_are_ok_as_temperatures_and_as_pictures(demo_model):
    many = phantoms(200, seed=7, views=1)
    for send in (np.asarray, lambda celsius: saved(draw(celsius, "ironbow"))):
        results = [guard(send(phantom.celsius), demo_model) for phantom in many]
        assert np.mean([result.verdict == "ok" for result in results]) >= 0.97


def test_an_ok_result_has_the_fields_of_the_interface(demo_model, scene):
    result = guard(scene, demo_model)
    assert (result.source, result.reasons, result.warning, result.palette) == ("temperatures", [], None, None)
    assert (result.shape, result.threshold, result.model_digest) == (scene.shape, 0.5, demo_model.digest)
    assert result.celsius.mean == pytest.approx(scene.mean(), abs=1e-3)
    assert result.prediction == ("inflamed" if result.probability >= 0.5 else "healthy")


@pytest.mark.parametrize("name", ["white_hot", "black_hot", "rainbow", "inferno", "flir_iron", "turbo_r"])
def test_another_palette_is_repaired_to_the_prediction_of_the_temperatures(demo_model, unseen, scene, name):
    result = guard(draw(scene, name), demo_model)
    assert (result.verdict, result.reasons, result.palette) == ("mismatch", ["palette"], name)
    pairs = [
        [guard(sent, demo_model).probability for sent in (p.celsius, draw(p.celsius, name))]
        for p in unseen[:12]
    ]
    assert np.abs(np.diff(pairs)).mean() < 0.03
    for words in (name, "ironbow", "not the original", "of decisions", "Send temperatures"):
        assert words in result.warning


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize(
    ("reason", "send"),
    [
        ("span", lambda celsius: draw(celsius, "ironbow", (15, 42))),
        ("overlay", lambda c: with_overlays(draw(c, "ironbow"), "ironbow", np.random.default_rng(3))),
        ("background", lambda celsius: ImageOps.expand(draw(celsius, "ironbow"), 32, "white")),
    ],
)
def test_the_right_palette_is_not_enough(demo_model, scene, reason, send, quality):
    picture = saved(send(scene), quality)
    assert guard(picture, demo_model).reasons[0] == reason
    assert level_error(repair(picture, demo_model), render(scene, "ironbow")) < 8


def test_a_screens_enlarged_jpeg_reaches_the_network_at_the_resolution_of_training(demo_model, unseen):
    repairer, celsius = Guard(demo_model).repairer, unseen[2].celsius
    picture, expected = draw(celsius, "rainbow"), repairer(read(celsius)).levels
    found = repairer(read(saved(picture.resize((640, 480), Image.Resampling.NEAREST), 85)))
    assert found.levels.shape == (480, 640)
    assert level_error(found.for_network, expected) < 1.5
    for exact in (enlarged(celsius, 640), draw(enlarged(celsius, 640), "rainbow")):
        assert repairer(read(exact)).for_network.shape == (480, 640)


def test_equalised_tone_is_brought_toward_the_usual(demo_model, scene):
    picture = draw(rankdata(scene).reshape(scene.shape), "ironbow")
    assert guard(picture, demo_model).reasons[0] == "tone"
    clean = render(scene, "ironbow")
    assert level_error(repair(picture, demo_model), clean) < level_error(np.asarray(picture), clean) / 1.5


def test_arctic_says_that_it_cannot_be_inverted(demo_model, scene):
    result = guard(draw(scene, "arctic"), demo_model)
    assert result.unrecovered > 0.01 > guard(draw(scene, "rainbow"), demo_model).unrecovered
    assert "cannot be inverted exactly" in result.warning


def shuffled(celsius):
    return np.random.default_rng(0).permutation(celsius.ravel()).reshape(celsius.shape)


def with_hot_object(celsius):
    celsius = celsius.copy()
    celsius[10:30, 10:30] = 55
    return celsius


@pytest.mark.parametrize(
    ("reason", "send"),
    [
        ("no_palette", lambda celsius: draw(celsius, "cubehelix")),
        ("greyed", lambda celsius: draw(celsius, "jet").convert("L")),
        ("direction", lambda celsius: draw(np.roll(celsius, (120, 160), (0, 1))[60:180], "white_hot")),
        ("temperature", with_hot_object),
        ("scene", shuffled),
        ("scene", lambda celsius: draw(shuffled(celsius), "ironbow")),
        ("temperature", lambda celsius: celsius * 1.8 + 32),
    ],
)
def test_what_cannot_be_vouched_for_gets_no_prediction(demo_model, scene, reason, send):
    result = guard(send(scene), demo_model)
    assert (result.verdict, result.reasons) == ("unknown", [reason])
    assert (result.probability, result.prediction) == (None, None)
    assert result.warning.startswith("No prediction")


def test_a_cooler_clinic_is_no_reason(demo_model, scene):
    assert guard(scene - 4, demo_model).probability == pytest.approx(
        guard(scene, demo_model).probability, 0.01
    )


def test_a_stated_direction_that_the_scene_contradicts_is_withheld(demo_model, scene):
    picture = draw(scene, "black_hot")
    assert guard(picture, demo_model, site=Site(load_palette("black_hot"))).reasons == ["palette"]
    assert guard(picture, demo_model, site=Site(load_palette("white_hot"))).reasons == ["direction"]


def test_without_a_model_grey_is_white_hot_and_all_is_ok(scene):
    result = guard(draw(scene, "black_hot"))
    assert (result.verdict, result.palette, result.probability) == ("ok", "white_hot", None)


def test_a_damaged_file_is_unreadable(demo_model, scene):
    result = guard(saved(draw(scene, "ironbow"))[:900], demo_model)
    assert (result.verdict, result.probability) == ("unreadable", None)


def test_a_fixed_range_model_needs_the_sites_range(unseen, scene):
    scaling, frames = Scaling(range=(18, 38)), [phantom.celsius for phantom in unseen]
    picture = read(draw(scene, "ironbow", (15, 40)))
    assert repairer_for(frames, scaling)(picture).reasons == ("range",)
    found = repairer_for(frames, scaling, site=Site(range=(15, 40)))(picture)
    assert found.reasons == ("span",)
    assert level_error(found.levels, scaling.levels(scene)) < 1


def test_the_models_own_table_counts_as_known(unseen, scene):
    repairer = repairer_for([phantom.celsius for phantom in unseen], Scaling(), get_palette("cubehelix"))
    assert repairer(read(draw(scene, "cubehelix"))).reasons == ()


def test_scenes_that_cannot_decide_the_direction_ask_for_the_palette():
    rng = np.random.default_rng(0)
    frames = [enlarged(rng.normal(30, 1, (6, 8)), 96) for _ in range(81)]
    picture = read(draw(frames.pop(), "white_hot"))
    assert repairer_for(frames, Scaling())(picture).reasons == ("direction",)
    stated = repairer_for(frames, Scaling(), site=Site(get_palette("white_hot")))
    assert stated(picture).reasons == ("palette",)


class TestMaskedBackground:
    @pytest.fixture(scope="class")
    @staticmethod
    def frames():
        return [np.where(p.celsius > 28, p.celsius, np.nan) for p in phantoms(40, 3, shape=(180, 240))]

    @pytest.fixture(scope="class")
    @staticmethod
    def repairer(frames):
        return repairer_for(frames[2:], Scaling(background=0))

    @pytest.mark.parametrize(
        ("reasons", "send"),
        [
            ((), lambda celsius: draw(celsius, "ironbow")),
            (("background",), lambda celsius: draw(celsius, "ironbow", background=255)),
            (("palette", "background"), lambda celsius: saved(draw(celsius, "jet", background=0), 90)),
            (("overlay",), lambda c: with_overlays(draw(c, "ironbow"), "ironbow", np.random.default_rng(3))),
        ],
    )
    def test_the_subject_comes_back_on_level_zero(self, repairer, frames, reasons, send):
        found, expected = repairer(read(send(frames[0]))), repairer(read(frames[0])).levels
        assert found.reasons == reasons
        assert ((found.levels > 0) != (expected > 0)).mean() < 0.01
        assert level_error(found.levels, expected) < 3

    def test_averaging_down_keeps_the_background_out_of_the_outline(self, repairer, frames):
        subject = np.isfinite(frames[0])
        levels = np.roll(np.uint8(200) * subject.repeat(3, axis=0).repeat(3, axis=1), 1, axis=1)
        found = repairer.profile.at_usual_resolution(levels, masked=True)
        assert np.array_equal(found > 0, subject)
        assert np.abs(found[subject] - 200.0).max() <= 1

    def test_an_unmasked_frame_is_withheld(self, repairer, scene):
        for sent in (scene, draw(scene, "ironbow")):
            assert repairer(read(sent)).levels is None


@pytest.mark.usefixtures("real_data")
class TestFeet:
    """The profile comes from one half of the subjects, and the pictures from the other."""

    @pytest.fixture(scope="class")
    @staticmethod
    def repairer():
        return repairer_for([foot["celsius"] for foot in feet("tune")], Scaling(background=0))

    @pytest.fixture(scope="class")
    @staticmethod
    def held_out():
        return feet("report")

    def test_clean_temperatures_pass_and_a_hot_object_does_not(self, repairer, held_out):
        assert np.mean([not repairer.of_temperatures(f["celsius"]).reasons for f in held_out]) >= 0.95
        assert all(repairer.of_temperatures(with_hot_object(f["celsius"])).levels is None for f in held_out)

    @pytest.mark.parametrize("name", ["white_hot", "black_hot"])
    def test_grey_is_turned_the_right_way(self, repairer, held_out, name):
        found = [repairer(read(draw(foot["celsius"], name))) for foot in held_out]
        names = [each.palette.name for each in found if each.levels is not None]
        assert names.count(name) >= 0.95 * len(found)
        assert len(names) - names.count(name) <= 1

    def test_a_jpeg_in_black_hot_is_not_taken_for_greyed_and_one_of_greyed_jet_is(self, repairer, held_out):
        def greyed(pictures):
            return np.mean([repairer(read(saved(each, 85))).reasons == ("greyed",) for each in pictures])

        assert greyed(draw(foot["celsius"], "black_hot") for foot in held_out) <= 0.03
        assert greyed(draw(foot["celsius"], "jet", background=0).convert("L") for foot in held_out) >= 0.98

    def test_the_databases_pictures_are_never_ok(self, repairer, held_out, real_data):
        for foot in held_out:
            with Image.open((real_data / "plantar/pictures" / foot["path"]).with_suffix(".png")) as picture:
                assert repairer(read(picture)).reasons
