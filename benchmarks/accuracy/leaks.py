"""How many copies of training frames a model file recognises, and how many other frames it takes for one.

    python -m benchmarks.accuracy.leaks

The training frames are the `report` half of the feet, and the others the `tune` half.
"""

import numpy as np
from cameras import in_a_room
from copies import COPIES, share_found
from scenes import DATA, as_a_site_sends, feet

from palette_audit import read
from palette_audit.models.fingerprints import Fingerprints
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.recipe import Scaling


def shares(rooms):
    rng, scaling = np.random.default_rng(0), Scaling(background=None if rooms else 0)
    rows = feet("report")
    training, others = (
        [in_a_room(row["celsius"], rng) if rooms else row["celsius"] for row in half]
        for half in (rows, feet("tune"))
    )
    scenes = (Scene.of(np.nan_to_num(celsius), scaling) for celsius in training)
    known = Fingerprints.of(scenes, subjects=[row["subject"] for row in rows])
    sent = {name: map(copy, training) for name, copy in COPIES.items()}
    sent["as a site sends it"] = (read(as_a_site_sends(celsius, "rainbow", rng)) for celsius in training)
    sent["other subjects"] = (read(np.nan_to_num(celsius)) for celsius in others)
    if not rooms:
        pictures = ((DATA / "plantar/pictures" / row["path"]).with_suffix(".png") for row in rows)
        sent["the database's pictures"] = map(read, pictures)
    return {name: f"{share_found(known, frames, scaling):.1%}" for name, frames in sent.items()}


if __name__ == "__main__":
    masked, unmasked = shares(rooms=False), shares(rooms=True)
    print("| Sent | Feet | Rooms |\n|---|---|---|")
    for name, cell in masked.items():
        print(f"| {name} | {cell} | {unmasked.get(name, '')} |")
