"""Training frames are found again in other forms, and no other frame is taken for one."""

import numpy as np
import pytest
from copies import COPIES, share_found
from scenes import feet

from palette_audit import read
from palette_audit.models.fingerprints import Fingerprints
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.profile import sketch
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.profile.sketch import copies_among, sketches_of
from palette_audit.thermal.recipe import Scaling


@pytest.fixture(scope="module")
def real(real_data):
    rows, scaling = feet("report"), Scaling(background=0)
    scenes = [Scene.of(np.nan_to_num(row["celsius"]), scaling) for row in rows]
    return rows, scaling, Fingerprints.of(scenes, subjects=[row["subject"] for row in rows])


@pytest.mark.parametrize("copy", COPIES)
def test_copies_of_real_feet_are_found(real, copy):
    rows, scaling, known = real
    found = share_found(known, (COPIES[copy](row["celsius"]) for row in rows), scaling)
    assert found >= (0.95 if copy == "ironbow jpeg" else 0.99)


def test_no_other_subjects_foot_is_found(real):
    _, scaling, known = real
    assert share_found(known, (read(np.nan_to_num(row["celsius"])) for row in feet("tune")), scaling) == 0


@pytest.mark.parametrize("copy", ["one decimal", "kelvin", "mirrored", "rainbow png"])
def test_copies_of_unmasked_scenes_are_found_and_other_scenes_are_not(unseen, copy):
    training, scaling = unseen[:40], Scaling()
    scenes = [Scene.of(each.celsius, scaling) for each in training]
    known = Fingerprints.of(scenes, subjects=[each.subject for each in training])
    assert share_found(known, (COPIES[copy](each.celsius) for each in training), scaling) >= 0.95
    assert share_found(known, (COPIES[copy](each.celsius) for each in unseen[40:]), scaling) == 0


def test_a_frame_leaves_33_bytes_beside_its_digest_and_older_files_know_that_they_lack_them(unseen):
    known = Fingerprints.of(Scene.of(each.celsius, Scaling()) for each in unseen)
    assert len(bytes.fromhex(known.sketches)) == 33 * len(unseen)
    older = Fingerprints.model_validate(known.model_dump(exclude={"sketches"}))
    assert (known.finds_copies, older.finds_copies) == (True, False)
    assert older.holds(Scene.of(unseen[0].celsius, Scaling()))
    assert not older.holds(Scene.of(unseen[0].celsius.round(1), Scaling()))


def test_a_sketch_drawn_back_shows_next_to_nothing_of_its_frame(real):
    rows, scaling, _ = real
    likeness = []
    for row in rows[:40]:
        levels = scaling.levels(np.nan_to_num(row["celsius"]))
        drawn = sketch._signs() @ (np.unpackbits(sketches_of(levels, True)[0]) - 0.5)
        likeness.append(np.corrcoef(drawn, sketch._subject_on_grid(levels, True)[0].ravel())[0, 1])
    assert np.mean(np.square(likeness)) < 0.02


def test_copies_within_a_set_are_gathered_by_their_original():
    a, b, c = (each.celsius for each in phantoms(3, seed=1, views=1))
    frames = [a, b, a * 1.8 + 32, c, b.T, a[::-1]]
    assert copies_among([sketches_of(Scaling().levels(each), False) for each in frames]) == [
        [0, 2, 5],
        [1, 4],
    ]
