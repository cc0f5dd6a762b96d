"""Colour thermograms that were turned grey, against true grey ones. Pillow draws and compresses both."""

import numpy as np
import pytest
from cameras import in_a_room
from scenes import draw, feet, saved

from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.profile.greyed import GreyedTest
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.repair.clean import clean

BT_709 = (0.2126, 0.7152, 0.0722, 0)


@pytest.fixture(scope="module", params=["phantoms", "feet", "rooms"])
def withheld(request):
    """Gives the share of unseen scenes that the test objects to, when they are drawn in some way."""
    masked, rng = request.param == "feet", np.random.default_rng(0)
    if request.param == "phantoms":
        training, unseen = ([p.celsius for p in phantoms(40, seed, views=1)] for seed in (1, 2))
    else:
        request.getfixturevalue("real_data")
        training, unseen = ([row["celsius"] for row in feet(half)] for half in ("tune", "report"))
    if request.param == "rooms":
        training, unseen = ([in_a_room(each, rng) for each in half[::5]] for half in (training, unseen))
    scenes = [Scene.of(each, Scaling(background=0 if masked else None)) for each in training]
    test, grey = GreyedTest.fit(scenes, np.arange(len(scenes)) // 2), get_palette("white_hot")

    def share(drawn):
        pictures = [clean(read(saved(drawn(each), 60)).picture, grey, masked) for each in unseen]
        return np.mean([bool(test.objection(Scene(each.levels, masked), each, grey)) for each in pictures])

    return share


@pytest.mark.parametrize(("palette", "luma"), [("jet", None), ("jet", BT_709), ("hsv", None)])
def test_a_poor_jpeg_that_was_turned_grey_is_caught(withheld, palette, luma):
    assert withheld(lambda celsius: draw(celsius, palette, background=0).convert("L", luma)) >= 0.98


@pytest.mark.parametrize("palette", ["flir_arctic.full", "flir_lava.limited"])
def test_most_in_a_palette_with_a_shallow_fold_are_caught(withheld, palette):
    assert withheld(lambda celsius: draw(celsius, palette, background=0).convert("L")) >= 0.8


@pytest.mark.parametrize("palette", ["white_hot", "black_hot"])
def test_a_poor_jpeg_in_a_true_grey_passes(withheld, palette):
    assert withheld(lambda celsius: draw(celsius, palette)) <= 0.04
