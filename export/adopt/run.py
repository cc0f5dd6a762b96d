"""The steps of an adoption, from the owner's file to ours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...audit.guard.examples import Example, choose_scaling, read_examples
from ...audit.statistics.estimates import Sample
from ...models.metadata import Fingerprints, Metadata
from ...models.model import Model
from ...support.errors import PaletteAuditError, brief
from ...support.parallel import Progress, in_order, quietly, threads_unless
from ...thermal.datasets.labels import class_key
from ...thermal.datasets.sets import Entry, in_classes, labelled_set, positive_class, site_set
from ...thermal.palettes.tables import Palette
from ...thermal.profile.reference import Profile
from ...thermal.recipe import Range, Recipe
from ...thermal.site import Site, load_palette
from ..graph.core import Core, Tensors
from ..modelfile import Int8, checked_tensors, file_digest, write_model
from .description import Description, ask
from .foreign import core_of, read_onnx

_STATE_DICT_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".tar")

_FEWEST_FRAMES = 10
_SCORED_FRAMES = 100

Scorer = Callable[[Tensors], NDArray[np.float64]]


def adopt(
    source: str | Path,
    out: str | Path,
    *,
    palette: str | Palette,
    classes: Sequence[str],
    reference: str | Path,
    description: Description | None = None,
    positive: str | None = None,
    threshold: float = 0.5,
    span: Range | None = None,
    background: float | Literal["auto"] | None = "auto",
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    reference_is_complete: bool = False,
    site: Site | None = None,
    int8: Int8 | None = None,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> Path:
    """`classes` are in the order of its outputs. `reference` is a folder of frames that it was trained on."""
    source, out, said, site = Path(source), Path(out), description or Description(), site or Site()
    if out.exists():
        raise PaletteAuditError(f"{out} is there already. Give a new file as --out.")
    if out.suffix != ".onnx":
        raise PaletteAuditError(f"An adopted model is one file. Give --out as in {out / 'model.onnx'}.")
    if not 0 < threshold < 1:
        raise PaletteAuditError(f"{threshold} is no threshold. Give a probability between 0 and 1.")
    if len(set(map(class_key, classes))) < len(classes):
        raise PaletteAuditError("--classes names one class twice. Give two different names.")
    positive = positive_class(classes, positive)
    own = palette if isinstance(palette, Palette) else load_palette(palette)

    core, original = _read(source, said)
    if core.channels == 1 and not own.is_grey:
        raise PaletteAuditError(
            f"{source} takes one channel, which {own.name} does not fit. Give a grey --palette."
        )
    noise = np.random.default_rng(0).integers(256, size=(3, *core.size), dtype=np.uint8)
    core = replace(core, width=_scores(original, [noise], source).shape[1])
    ordered = _in_output_order(classes, positive, core.width, said.output_class, source)

    entries = _reference(Path(reference), Path(labels) if labels else None, subject_pattern, classes)
    # Pictures among them are taken to be drawn as the model saw them.
    site = Site(site.palette or own, site.range or span, site.units)
    with threads_unless(None) as executor:
        scaling = choose_scaling(entries, span, background, site, executor)
        examples = read_examples(entries, scaling, site, executor, progress)
    subjects = [example.entry.subject or example.name for example in examples]
    if len(examples) < _FEWEST_FRAMES or len(set(subjects)) < 5:
        raise PaletteAuditError(
            f"{reference} has {len(examples)} frames, too few to know the training data by. "
            f"Give at least {_FEWEST_FRAMES} of 5 subjects, and 100 or more if you can."
        )
    metadata = Metadata(
        arch=said.arch or source.stem,
        recipe=Recipe(palette=own, scaling=scaling, size=core.size),
        accepted_palettes=(own.name,),
        classes=ordered,
        positive=positive,
        threshold=threshold,
        profile=Profile.fit([example.scene for example in examples], subjects),
        training_frames=Fingerprints.of((example.scene for example in examples), reference_is_complete),
        source_digest=file_digest(source),
    )

    examples = [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]
    frames = [example.levels for example in examples]
    tensors = checked_tensors(frames, metadata)
    scores = _scores(original, tensors, source)
    expected = core.probabilities(scores)
    if expected.min() < 0 or expected.max() > 1 or not np.allclose(expected.sum(axis=1), 1, atol=2e-3):
        raise PaletteAuditError(
            f"The outputs of {source} are not the probabilities of two classes, which add up to 1. "
            "Export its logits, or give --output logits if it does."
        )
    progress("Wrapping and checking", 0, 1)
    write_model(core.for_any_batch(tensors, scores), metadata, frames, expected, out, int8)
    remark(_reading(core, metadata))
    if agreement := _agreement(Model.load(out, device="cpu"), examples[:_SCORED_FRAMES]):
        remark(agreement)
    return out


def _read(source: Path, said: Description) -> tuple[Core, Scorer]:
    """Its graph, and the original to hold the result against."""
    if not source.is_file():
        raise PaletteAuditError(f"There is no file {source}. Check the path.")
    if source.suffix.lower() in _STATE_DICT_SUFFIXES:
        from .state_dict import TorchModel

        model = TorchModel(source, said)
        return model.core, model.scores
    if said.transform_input is not None:
        raise PaletteAuditError("An ONNX graph holds its own input transform. Leave --transform-input out.")
    core = core_of(read_onnx(source), said, source)
    return core, core.scores


def _scores(original: Scorer, tensors: Tensors, source: Path) -> NDArray[np.float64]:
    try:
        scores = original(tensors)
    except Exception as error:  # Neither ONNX Runtime's errors nor torch's share a base class.
        raise PaletteAuditError(
            f"{source} does not run ({brief(error)}). Check --size and --layout, or export it again."
        ) from error
    if scores.shape[1] > 2:
        raise PaletteAuditError(
            f"{source} gives {scores.shape[1]} numbers an image. Give a model of two classes."
        )
    if not np.isfinite(scores).all():
        raise PaletteAuditError(
            f"{source} gives outputs that are not numbers. Check --normalize and its weights."
        )
    return scores


def _in_output_order(
    classes: Sequence[str], positive: str, width: int, output_class: str | None, source: Path
) -> tuple[str, str]:
    """A single output may be for the second class or for the positive one, so the two must agree."""
    first, second = classes
    if width == 2 and output_class:
        raise PaletteAuditError(
            f"{source} has an output for each class. Give their order by --classes alone."
        )
    if width == 2 or (output_class is None and second == positive):
        return first, second
    meant = [name for name in classes if class_key(name) == class_key(output_class or "")]
    if not meant:
        ask(source, [f"--output-class {first} or {second}, the class that its one output is high for"])
    return (first, second) if meant == [second] else (second, first)


def _reference(folder: Path, labels: Path | None, pattern: str | None, classes: Sequence[str]) -> list[Entry]:
    if labels:
        return in_classes(labelled_set(folder, labels, pattern), classes)
    if not (entries := site_set([folder], None, pattern, classes)[0]):
        raise PaletteAuditError(f"{folder} holds no images. Give --reference the model's training frames.")
    return entries


def _reading(core: Core, metadata: Metadata) -> str:
    """How the model was understood, for its owner to check."""
    convention, scaling = core.convention, metadata.recipe.scaling
    span = "{:g} to {:g} °C".format(*scaling.range) if scaling.range else "each image's own range"
    masked = f", with {scaling.background:g} as the background" if scaling.masked else ""
    return (
        f"Its input is {metadata.recipe.palette.name} over {span}{masked}, {core.size[0]}×{core.size[1]}, "
        f"{convention.layout.upper()}, {convention.channels.upper()}. It gives {convention.output} for "
        f"{' and '.join(metadata.classes[-core.width :])}; {metadata.positive} is the positive class."
    )


def _agreement(model: Model, examples: Sequence[Example]) -> str | None:
    """No check of the graph can find a wrong answer about it, but labelled frames can."""
    metadata, labelled = model.metadata, [example for example in examples if example.entry.label]
    truth = [example.entry.label == metadata.positive for example in labelled]
    if len(set(truth)) < 2:
        return None
    with threads_unless(None) as executor:
        given = in_order(executor, lambda e: model.predict([metadata.recipe.tensor(e.levels)])[0], labelled)
        auroc = Sample(len(truth)).metrics(truth, [each.probability for each in given])["auroc"].value or 0
    found = f"On {len(truth)} reference frames its AUROC is {auroc:.3f}."
    doubt = (
        "That is poor for training data: check the order of --classes, --palette, --channels and --normalize."
    )
    return found if auroc >= 0.7 else f"Warning: {found} {doubt}"
