"""The judge runs the network, and decides whether its answer would hold on a clean frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...models.calibration import Assessment, Calibration
from ...models.decision.contests import leads
from ...models.model import Model, Prediction
from ...thermal.profile.condition import Measured, Specimen
from ...thermal.recipe import Levels
from ...thermal.resizing.filters import Pixels
from .reasons import Reason
from .repairer import Repair

_CLEARLY_BETTER = 1.15
"""A ratio of unfamiliarity. Scenes that look alike either way up must not be turned for less."""
_REASON_OF_SEVERITY: dict[str, Reason] = {
    "coarseness": "resolution",
    "graininess": "noise",
    "softness": "blur",
    "misfit": "compression",
    "hidden": "overlay",
    "narrowed": "span",
}


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the network made of a repaired image, and whether we vouch for it."""

    reasons: tuple[Reason, ...]
    """All of them, those of the repair included."""
    levels: Levels | None = None
    """What the network was given. None, like `prediction`, where the answer is withheld."""
    prediction: Prediction | None = None
    """After the correction for its condition."""
    turns: int = 0
    """The quarter turns anticlockwise that set it upright."""
    assessment: Assessment = field(default_factory=Assessment)
    uncalibrated: bool = False
    """Whether its condition is past all that was calibrated."""
    measured: Measured | None = None
    bare: Prediction | None = None
    """The network's own output, also where the answer is withheld."""


@dataclass(frozen=True, eq=False)
class _Look:
    """One run of the network, on a specimen that was given `turns`."""

    turns: int
    measured: Measured
    prediction: Prediction

    @property
    def is_familiar(self) -> bool:
        return self.prediction.unfamiliar <= 1


def judge(model: Model, repair: Repair) -> Judgement:
    """A clean frame costs one run of the network. One that seems turned or strange costs up to four."""
    if repair.levels is None:
        return Judgement(repair.reasons)
    if not (calibration := model.metadata.calibration):
        levels = repair.for_network
        prediction = _predict(model, model.metadata.recipe.tensor(levels), levels.shape)
        return Judgement(repair.reasons, repair.for_network, prediction, bare=prediction)
    look = _upright(model, calibration, _specimen(model, repair))
    if not look:
        return Judgement(("scene",))
    measured, bare = look.measured, look.prediction
    assert bare.features is not None
    assessment = calibration.assess(measured, bare.logits, bare.features, bool(repair.reasons))
    if repair.palette and repair.palette.doubt:
        assessment = calibration.with_doubt(assessment, repair.palette.doubt)
    if repair.maybe_greyed:
        assessment = calibration.with_greying(assessment, repair.maybe_greyed)
    # This comes last, since the two above set the margin anew and this one adds to it.
    if model.metadata.takes_pictures_untouched:
        assessment = _against_pictures(assessment, calibration, repair, measured)
    beyond: list[Reason] = [_REASON_OF_SEVERITY[name] for name in calibration.beyond(measured)]
    prediction = bare.shifted(assessment.shift)
    turned: list[Reason] = ["orientation"] if look.turns else []
    found: list[Reason] = [*repair.reasons, *turned, *beyond, *assessment.differences]
    reasons: tuple[Reason, ...] = tuple(dict.fromkeys(found))
    judgement = Judgement(reasons, None, None, look.turns, assessment, bool(beyond), measured, bare)
    if beyond or leads(prediction.from_threshold)[0] < assessment.margin:
        return replace(judgement, reasons=("uncertain", *reasons))
    # Nearly every picture that needs repair is a JPEG too, so that is said only of one that needs none.
    told: tuple[Reason, ...] = tuple(reason for reason in reasons if reason != "compression") or reasons
    return replace(judgement, reasons=told, levels=measured.levels, prediction=prediction)


def _specimen(model: Model, repair: Repair) -> Specimen:
    """As in the calibration, a painted image counts as no less worn than the training pictures."""
    specimen, look = repair.specimen(model.metadata.recipe.scaling), model.metadata.profile.look
    alike = repair.drawn and not repair.reasons
    return specimen if alike or not look else replace(specimen, wear=specimen.wear.and_then(look.wear))


def _against_pictures(
    assessment: Assessment, calibration: Calibration, repair: Repair, measured: Measured
) -> Assessment:
    """For a model that was trained on pictures, an answer from painted levels needs a wider margin."""
    if repair.untouched and measured.picture is not None:
        return assessment
    if measured.resized and not assessment.differences:
        assessment = replace(assessment, differences=("resolution",))
    return calibration.with_repainting(assessment, measured, bool(repair.reasons))


def _upright(model: Model, calibration: Calibration, specimen: Specimen) -> _Look | None:
    """The way up in which it shows the model's kind of scene, if there is one."""
    rows, columns = specimen.levels.shape
    recipe, top, looks = model.metadata.recipe, calibration.top, []
    for turns in (0, 1, 2, 3) if top else (0, 1, 3):
        # On its side, a stack of two frames has the shape of a cut one. Only whole ones are turned.
        low, high = calibration.usual["aspect"] if turns else calibration.aspects
        if low <= np.log(columns / rows if turns % 2 else rows / columns) <= high:
            measured = calibration.resolution.measure(specimen.turned(turns), recipe.scaling.masked)
            if not calibration.outline.fits(measured.edges):
                continue
            looks.append(_Look(turns, measured, _predict(model, measured.tensor(recipe), measured.shape)))
            if not turns and looks[0].is_familiar and not (top and top.is_below(measured.edges)):
                return looks[0]
    best = min(looks, key=lambda look: look.prediction.unfamiliar, default=None)
    if best and not looks[0].turns:
        clearly = looks[0].prediction.unfamiliar >= _CLEARLY_BETTER * best.prediction.unfamiliar
        best = best if clearly else looks[0]
    return best if best and best.is_familiar else None


def _predict(model: Model, tensor: Pixels, shape: tuple[int, ...]) -> Prediction:
    return model.predict([tensor])[0].over(model.metadata.recipe, shape)
