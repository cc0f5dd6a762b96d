"""Checks on a study's data, before anything is fitted to it."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from ..audit.guard.examples import Example
from ..audit.statistics.estimates import gives_label_away
from ..support.errors import PaletteAuditError
from ..thermal.profile.reference import Profile
from ..thermal.profile.sketch import copies_among, sketches_of
from ..thermal.recipe import Scaling

_TELLING_AUROC = 0.8


def refuse_duplicates(examples: Sequence[Example]) -> None:
    """The same frame under two subjects leaks between folds; in two classes, one of its labels is wrong."""
    sketches = [sketches_of(example.scene.levels, example.scene.masked) for example in examples]
    twins = [[examples[number] for number in same] for same in copies_among(sketches)]
    clashes = [same for same in twins if len({(e.entry.subject, e.entry.label) for e in same}) > 1]
    if clashes:
        where = "in two classes" if any(len({e.entry.label for e in same}) > 1 for same in clashes) else ""
        groups = "; ".join(" = ".join(example.name for example in same) for same in clashes[:20])
        more = f"; and {len(clashes) - 20} more" if len(clashes) > 20 else ""
        raise PaletteAuditError(
            f"The same frame stands {where or 'under two subjects'}: {groups}{more}. Remove the wrong copies."
        )


def remarks(
    examples: Sequence[Example], truth: NDArray[np.bool_], scaling: Scaling, profile: Profile
) -> list[str]:
    """What a person should know of the data."""
    found = []
    if scaling.masked:
        found.append(f"The background is masked with {scaling.background:g}, and does not set the scale.")
    if pictures := Counter(example.palette for example in examples if example.palette):
        found.append(
            f"{pictures.total()} of {len(examples)} images are pictures ({', '.join(pictures)}), and were "
            "inverted to levels. Temperatures would be more exact."
        )
    if scaling.lacks_degrees:
        found.append(
            "The pictures share one span, and keep it, so the models take no temperatures. Give its °C as "
            "--site-range, or stretch each picture with --range own."
        )
    if not profile.direction.decisive:
        found.append(
            "These scenes cannot tell White Hot from Black Hot: grey pictures will need --site-palette."
        )
    subjects = [example.entry.subject for example in examples]
    shapes = [example.levels.shape for example in examples]
    # Frames cropped to the subject all differ in size, and yet a side or their ratio may tell.
    rows, columns = np.transpose(shapes)
    aurocs = [cast(float, roc_auc_score(truth, measure)) for measure in (rows, columns, rows / columns)]
    suspects = {
        "The palette": gives_label_away([e.palette for e in examples], truth.tolist(), subjects),
        "Equalised tone": gives_label_away(
            [e.scene.is_equalised for e in examples], truth.tolist(), subjects
        ),
        "The frame size": gives_label_away(shapes, truth.tolist(), subjects)
        or any(max(auroc, 1 - auroc) > _TELLING_AUROC for auroc in aurocs),
    }
    return found + [
        f"Warning: {name.lower()} goes with the label, so a model may learn that instead of the condition."
        for name, suspect in suspects.items()
        if suspect
    ]
