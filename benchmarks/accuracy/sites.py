"""How often an audit fails a site like the training site, and a site with another camera, tone or framing.

    python -m benchmarks.accuracy.sites FOLDER feet|rooms MODEL [--tune FOLD]

The arguments are those of `promise.py`, whose models it shares. Each kind of site is audited once, and sites
of a few subjects are then drawn from its records.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from cameras import CAMERAS
from scenes import draw, saved
from site_habits import HABITS

import palette_audit as pa
from palette_audit.audit.policy import Policy
from palette_audit.audit.site.figures import Group
from palette_audit.audit.site.shift import site_shifts
from palette_audit.audit.site.verdict import site_checks

from .promise import model_file, split

DRAWS = 200
ALIKE = {
    "Temperatures": lambda celsius, rng: celsius,
    "Ironbow PNG": lambda celsius, rng: saved(draw(celsius, "ironbow")),
    "Ironbow JPEG 95": CAMERAS["Ironbow JPEG 95"],
    "Ironbow JPEG 85": lambda celsius, rng: saved(draw(celsius, "ironbow"), 85),
}
OWN_PALETTE = [
    name for name in CAMERAS if not any(word in name.lower() for word in ("arctic", "rainbow", "overlay"))
]


def audited(rows, camera, model):
    with tempfile.TemporaryDirectory() as name:
        folder, lines = Path(name), ["path,label,subject"]
        for number, row in enumerate(rows):
            sent = camera(row["celsius"], row["rng"])
            path = folder / f"{number:03}.{'png' if isinstance(sent, bytes) else 'npy'}"
            path.write_bytes(sent) if isinstance(sent, bytes) else np.save(
                path, np.float32(np.nan_to_num(sent))
            )
            lines.append(f"{path.name},{row['label']},{row['subject']}")
        (folder / "labels.csv").write_text("\n".join(lines))
        return pa.audit_site(folder, model, labels=folder / "labels.csv", palettes=[]).records


def bare(record, model):
    """The network's own decision, without the guard's correction or margin."""
    return record.standing and record.standing.winner > 0


def failures(records, model, size, label=None, labelled=False):
    """The share of sites that fail, and of all sites the share with each cause."""
    subjects = sorted({r.entry.subject for r in records if label in (None, r.entry.label)})
    if not labelled:
        records = [replace(record, entry=replace(record.entry, label=None)) for record in records]
    rng, failed, causes = np.random.default_rng(0), 0, Counter()
    for _ in range(DRAWS):
        chosen = set(rng.permutation(subjects)[:size])
        group = Group([record for record in records if record.entry.subject in chosen], model.metadata)
        shifts = site_shifts(group)
        blocking = [check for check in site_checks(group, [], shifts, model, Policy()) if check.blocks]
        failed += bool(blocking)
        causes.update({each.cause for each in shifts if each.harmful} or [check.name for check in blocking])
    named = ", ".join(f"{cause} {count / DRAWS:.0%}" for cause, count in causes.most_common(3))
    return f"{failed / DRAWS:.1%}" + (named and f" ({named})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", choices=("feet", "rooms"))
    parser.add_argument("model")
    parser.add_argument("--tune", type=int, choices=range(3))
    given = parser.parse_args()
    training, test = split(given.scenes, given.tune)
    folder = given.folder / f"{given.scenes}{'' if given.tune is None else given.tune}"
    model, clean = pa.Model.load(model_file(folder, given.model, training)), None
    print("| Site | Decisions changed (expected) | Sites of 20 that fail |\n|---|---|---|")
    for name, camera in (ALIKE | {name: CAMERAS[name] for name in OWN_PALETTE} | HABITS).items():
        records = audited(test, camera, model)
        clean = clean or records
        pairs = [
            (bare(a, model), bare(b, model))
            for a, b in zip(clean, records, strict=True)
            if a.standing and b.standing
        ]
        changed = f"{np.mean([a != b for a, b in pairs]):.1%}" if pairs else "–"
        expected = sum(shift.changed or 0 for shift in site_shifts(Group(records, model.metadata)))
        print(f"| {name} | {changed} ({expected:.1%}) | {failures(records, model, 20)} |", flush=True)
        if name in ALIKE:
            print(f"| {name}, 50 subjects | | {failures(records, model, 50)} |")
            for label in model.metadata.classes:
                print(f"| {name}, {label} alone | | {failures(records, model, 20, label)} |")
        if records is clean:
            for size, label in ((20, None), (50, None), *((20, label) for label in model.metadata.classes)):
                title = f"{name}, {size} labelled {label or 'subjects'}"
                print(f"| {title} | | {failures(records, model, size, label, labelled=True)} |")


if __name__ == "__main__":
    main()
