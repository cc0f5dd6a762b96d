"""A model trained on pictures: those drawn alike reach it untouched, and others are brought to that look."""

import numpy as np
import pytest
from exports import plain_phantoms, run
from flir_files import fff, jpeg
from owners import Owner, write_pictures
from PIL import ImageOps
from scenes import draw, enlarged, with_overlays

import palette_audit as pa
from palette_audit.train.study import Settings, train

SPAN = (16, 44)

pytestmark = pytest.mark.usefixtures("short_calibration")


def over_one_span(celsius, palette):
    return draw(celsius, palette, SPAN)


def overlaid(celsius, palette):
    return with_overlays(draw(enlarged(celsius, 160), palette), palette, np.random.default_rng(1))


def on_white(celsius, palette):
    return draw(np.where(celsius > np.median(celsius), celsius, np.nan), palette, background=(255,) * 3)


def in_margins(celsius, palette):
    return ImageOps.expand(draw(celsius, palette), 9, "white")


LOOKS = {each.__name__: each for each in (over_one_span, overlaid, on_white, in_margins)}


class Adopted:
    def __init__(self, folder, look, *options, suffix="png"):
        self.look, self.folder = look, folder
        self.paths = write_pictures(
            folder / "reference", 40, 3, lambda celsius: look(celsius, "inferno"), suffix
        )
        self.owner = Owner(folder, self.paths)
        self.done = self.owner.adopt(
            "--expect", self.owner.expected(), "--resize", "pillow-bilinear", *options
        )
        assert self.done.returncode == 0, self.done.stderr
        self.model = pa.Model.load(self.done.stdout.strip())

    def results(self, name, drawn, suffix="png", site=None):
        paths = write_pictures(self.folder / name, 20, 4, drawn, suffix)
        return paths, [pa.guard(path, self.model, site=site) for path in paths]


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    made = {}

    def of(name):
        if name not in made:
            made[name] = Adopted(tmp_path_factory.mktemp(name), LOOKS[name])
        return made[name]

    return of


def assert_untouched(each, paths, results):
    ok = [(path, result) for path, result in zip(paths, results, strict=True) if result.verdict == "ok"]
    assert len(ok) >= 0.85 * len(paths), [result.reasons for result in results]
    for path, result in ok:
        assert result.probability == pytest.approx(each.owner.probability(path), abs=1e-4)


@pytest.mark.parametrize("name", LOOKS)
def test_a_picture_drawn_alike_is_ok_and_gets_the_owners_answer(adopted, name):
    each = adopted(name)
    assert_untouched(each, *each.results("alike", lambda celsius: each.look(celsius, "inferno")))


def test_so_is_a_jpeg_where_the_training_pictures_were(tmp_path):
    each = Adopted(tmp_path, lambda celsius, palette: draw(enlarged(celsius, 160), palette), suffix="jpg")
    assert_untouched(each, *each.results("alike", lambda celsius: each.look(celsius, "inferno"), "jpg"))


@pytest.mark.parametrize("name", LOOKS)
def test_another_palette_is_repaired_toward_the_look(adopted, name):
    each = adopted(name)
    paths, results = each.results("other", lambda celsius: each.look(celsius, "viridis"))
    originals = each.results("alike", lambda celsius: each.look(celsius, "inferno"))[0]
    answered = [row for row in zip(paths, originals, results, strict=True) if row[2].prediction]
    # With 40 training pictures, a rare phantom looks more familiar upside down.
    upright = [row for row in answered if "orientation" not in row[2].reasons]
    assert len(upright) >= max(5, len(answered) - 1)
    for path, original, result in upright:
        assert (result.verdict, result.reasons[0]) == ("mismatch", "palette")
        assert "temperatures" not in result.warning
        assert (result.prediction == each.model.metadata.positive) == (
            each.owner.probability(original) >= 0.5
        )
        assert np.abs(pa.repair(path, each.model).astype(int) - pa.read(original).picture).mean() < 2


@pytest.mark.parametrize(
    ("name", "other", "reason"),
    [
        ("overlaid", lambda celsius, palette: draw(enlarged(celsius, 160), palette), "look"),
        ("in_margins", draw, "look"),
        (
            "in_margins",
            lambda celsius, palette: ImageOps.expand(draw(celsius, palette), 9, "lightgrey"),
            "background",
        ),
        (
            "in_margins",
            lambda celsius, palette: ImageOps.expand(over_one_span(celsius, palette), 9, "white"),
            "span",
        ),
        ("over_one_span", draw, "range"),
    ],
)
def test_a_picture_drawn_otherwise_is_not_ok(adopted, name, other, reason):
    results = adopted(name).results(reason, lambda celsius: other(celsius, "inferno"))[1]
    assert "ok" not in {result.verdict for result in results}
    assert sum(reason in result.reasons for result in results) >= 0.7 * len(results)


def test_a_shared_span_needs_its_degrees_for_temperatures(adopted, tmp_path):
    celsius, unstated = plain_phantoms(1, seed=4)[0].celsius, adopted("over_one_span")
    assert "takes no temperatures" in unstated.done.stderr
    result = pa.guard(celsius, unstated.model)
    assert (result.verdict, result.reasons) == ("unknown", ["range"])
    assert "--range LO:HI" in result.warning

    stated = Adopted(tmp_path, over_one_span, "--range", "16:44")
    picture = np.asarray(over_one_span(celsius, "inferno"))
    assert pa.guard(celsius, stated.model).probability == pytest.approx(
        pa.guard(picture, stated.model).probability, abs=0.01
    )
    wider = stated.results(
        "wider", lambda celsius: draw(celsius, "inferno", (10, 50)), site=pa.Site.parse(range="10:50")
    )
    assert sum("span" in result.reasons for result in wider[1]) >= 15


def test_the_gate_leaves_out_the_trials_that_have_no_right_answer(adopted):
    for name, trial in (("over_one_span", "span"), ("overlaid", "overlay")):
        each = adopted(name)
        data = write_pictures(each.folder / "gate", 4, 5, lambda c, each=each: each.look(c, "inferno"))[
            0
        ].parents[1]
        done = run("gate", each.model.path, data, "--subject-pattern", r"P\d-\d+")
        assert f"There is no {trial} trial." in done.stdout + done.stderr


def test_a_model_of_radiometric_files_pictures_is_given_those(tmp_path):
    class Camera:
        def __init__(self, celsius):
            self.file = jpeg(fff(celsius), np.asarray(overlaid(celsius, "inferno")))

        def save(self, path):
            path.write_bytes(self.file)

    each = Adopted(tmp_path, lambda celsius, palette: Camera(celsius), suffix="jpg")
    paths, results = each.results("alike", Camera, "jpg")
    assert all(result.celsius for result in results)
    assert_untouched(each, paths, results)


@pytest.mark.parametrize("span", [None, "own"])
def test_training_on_pictures_learns_their_look_too(tmp_path, span):
    def drawn(celsius):
        return ImageOps.expand(over_one_span(celsius, "ironbow"), 9, "white")

    data = write_pictures(tmp_path / "data", 60, 3, drawn)[0].parents[1]
    tiny = Settings(
        archs=("test_resnet",),
        palettes=("ironbow",),
        weights="random",
        size=48,
        folds=2,
        frozen=True,
        range=span,
    )
    train(data, tmp_path / "run", tiny, subject_pattern=r"P\d-\d+")
    model = pa.Model.load(run("export", tmp_path / "run", "--out", tmp_path).stdout.strip())
    assert model.metadata.recipe.scaling.as_drawn == (span is None)
    reasons = [pa.guard(path, model).reasons for path in write_pictures(tmp_path / "new", 20, 4, drawn)]
    assert reasons.count([]) >= 17, reasons
