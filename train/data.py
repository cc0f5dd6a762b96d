"""The frames of a study, checked before anything is fitted to them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..audit.frames import Example
from ..audit.statistics import Sample, gives_label_away
from ..models.metadata import fingerprint
from ..thermal.errors import PaletteAuditError
from ..thermal.palettes import get_palette
from ..thermal.profile import Profile
from ..thermal.recipe import Levels, Recipe, Scaling
from ..thermal.repair import Repairer
from ..thermal.simulate import Drawing
from ..thermal.site import Site
from .settings import View

_SITE_PALETTES = ("flir_iron", "flir_rainbow", "flir_rainbow_hc", "jet", "white_hot")


@dataclass(frozen=True, eq=False)
class Frames:
    """All that fitting needs. It holds no names, so that it can go to a cluster's workers."""

    levels: list[Levels]
    truth: NDArray[np.bool_]
    scaling: Scaling
    seed: int

    def tensors(
        self, view: View, size: tuple[int, int], indices: Sequence[int] | NDArray
    ) -> NDArray[np.uint8]:
        """The network's input, `[N, 3, rows, columns]`."""
        recipe = Recipe(palette=view.palette, scaling=self.scaling, size=size)
        source = self._degraded if view.degraded else self.levels
        return np.stack([recipe.tensor(source[index]) for index in indices])

    def only(self, indices: Sequence[int], view: View) -> "Frames":
        """A part, to be rendered without `degraded`, since that has then been done."""
        source = self._degraded if view.degraded else self.levels
        return replace(self, levels=[source[index] for index in indices], truth=self.truth[list(indices)])

    @cached_property
    def _degraded(self) -> list[Levels]:
        """Each frame as the guard would get it back from a site's picture of it."""
        rng = np.random.default_rng(self.seed)
        degraded = []
        for levels in self.levels:
            palette = get_palette(str(rng.choice(_SITE_PALETTES)))
            drawing = Drawing(palette, quality=int(rng.integers(60, 96)), blur=rng.uniform(1, 2.5))
            repairer = Repairer(
                Recipe(palette=palette, scaling=self.scaling), site=Site(palette, self.scaling.range)
            )
            repaired = repairer.of_picture(drawing(levels, self.scaling.masked)).levels
            degraded.append(levels if repaired is None else repaired)
        return degraded


def refuse_duplicates(examples: Sequence[Example]) -> None:
    """The same frame under two subjects leaks between folds; in two classes, one of its labels is wrong."""
    twins = defaultdict(list)
    for example in examples:
        twins[fingerprint(example.scene.levels, "")].append(example)
    clashes = [same for same in twins.values() if len({(e.entry.subject, e.entry.label) for e in same}) > 1]
    if clashes:
        where = "in both classes" if any(len({e.entry.label for e in same}) > 1 for same in clashes) else ""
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
    if not profile.direction.decisive:
        found.append(
            "These scenes cannot tell White Hot from Black Hot: grey pictures will need --site-palette."
        )
    subjects = [example.entry.subject for example in examples]
    shapes = [example.levels.shape for example in examples]
    sides = (
        Sample(len(truth)).metrics(truth, side)["auroc"].value or 0.5 for side in zip(*shapes, strict=True)
    )
    suspects = {
        "The palette": gives_label_away([e.palette for e in examples], truth.tolist(), subjects),
        "Equalised tone": gives_label_away(
            [e.scene.unevenness < 0.03 for e in examples], truth.tolist(), subjects
        ),
        "The frame size": gives_label_away(shapes, truth.tolist(), subjects)
        or any(abs(a - 0.5) > 0.3 for a in sides),
    }
    return found + [
        f"Warning: {name.lower()} goes with the label, so a model may learn that instead of the condition."
        for name, suspect in suspects.items()
        if suspect
    ]


def digest_of(examples: Sequence[Example]) -> str:
    """Changes if any frame, label, subject or their order does."""
    rows = [(fingerprint(e.levels, ""), e.entry.label, e.entry.subject) for e in examples]
    return hashlib.sha256(repr(rows).encode()).hexdigest()
