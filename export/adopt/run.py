"""The steps of an adoption, from the owner's file to ours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...models.decision import Decision
from ...models.metadata import Fingerprints, Metadata
from ...models.model import Model
from ...support.errors import PaletteAuditError, brief
from ...support.parallel import Progress, quietly, threads_unless
from ...support.text import counted
from ...thermal.datasets.labels import class_key
from ...thermal.datasets.sets import positive_classes
from ...thermal.palettes.tables import Palette
from ...thermal.profile.reference import Profile
from ...thermal.recipe import Span
from ...thermal.site import Site, load_palette
from .. import MAX_CHANGED
from ..graph.core import Core, Tensors
from ..modelfile import Int8, check_budget, check_new_file, checked_tensors, file_digest, write_model
from .description import Description, ask
from .expected import read_expected
from .foreign import core_of, read_onnx
from .formats import STATE_DICT_SUFFIXES, refuse_other_formats
from .pipeline import likeliest_pipeline
from .reference import Reference, reference_entries, subjects_of
from .remarks import remarks
from .search import Search

Scorer = Callable[[Core, Tensors], NDArray[np.float64]]


def adopt(
    source: str | Path,
    out: str | Path,
    *,
    palette: str | Palette,
    classes: Sequence[str],
    reference: str | Path,
    description: Description | None = None,
    expect: str | Path | None = None,
    positive: str | None = None,
    threshold: float = 0.5,
    span: Span | None = None,
    background: float | Literal["auto"] | None = "auto",
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    reference_is_complete: bool = False,
    site: Site | None = None,
    int8: Int8 | None = None,
    max_changed: float = MAX_CHANGED,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> Path:
    """Give someone else's model our input, outputs and metadata, as `export-palette` does.

    Args:
        source: An ONNX file, or a state dict.
        out: The ONNX file to write. It must not exist.
        palette: The one that the model was trained on.
        classes: Their names, in the order of its outputs.
        reference: A folder of frames that it was trained on.
        description: What its file does not tell. Without `expect`, that includes `resize`.
        expect: A CSV of `path` and `probability`, as the owner's own code gives them for ten or more
            reference files. They decide what `description` leaves out. No file is written that misses them.
        positive: The class whose probability is reported, or several as `A,B`. By default, all that do not
            mean healthy.
        threshold: From this probability on, the prediction is the positive class. Only for two classes.
        span: The °C that its training pictures were drawn over, or `own` if each had its own range.
            By default, pictures show whether they share a span.
        background: The value that masks the background, None for none, or `auto`.
        labels: A labels file for the reference.
        subject_pattern: A regular expression that finds the subject in a path.
        reference_is_complete: Whether the reference holds every training frame.
        site: How the reference files are read.
        int8: Quantise, within this limit on drift.
        max_changed: The share of a condition's images that may be answered differently.
        progress: Is told of each stage.
        remark: Is given each sentence that the owner should read: what was found, and what was proved.

    Example:
        >>> adopt("theirs.onnx", "ours.onnx", palette="ironbow", classes=["control", "diabetic"],
        ...       reference="training", expect="predictions.csv")  # doctest: +SKIP
        PosixPath('ours.onnx')
    """
    source, out, said = Path(source), Path(out), description or Description()
    searching = expect is not None
    check_budget(max_changed)
    _check_request(out, threshold, classes)
    positives = positive_classes(classes, positive)
    own = palette if isinstance(palette, Palette) else load_palette(palette)
    core, original = _read(source, said, searching, len(classes))
    if core.channels == 1 and not own.is_grey:
        raise PaletteAuditError(
            f"{source} takes one channel, which {own.name} does not fit. Give a grey --palette."
        )
    pipeline = likeliest_pipeline(said, core)
    core = _with_width(pipeline.given_to(core), original, len(classes), source)
    ordered = _in_output_order(classes, positives, core.width, said.output_class, searching, source)

    entries = reference_entries(Path(reference), Path(labels) if labels else None, subject_pattern, classes)
    with threads_unless(None) as executor:
        read = partial(Reference.of, entries, own, span, background, site or Site(), executor)
        frames, proof = read(), None
        if expect is not None:
            listed = read_expected(Path(expect), Path(reference))
            sides = [name in positives for name in ordered]
            search = Search(core, sides, listed, frames.given_to_owner, executor, progress)
            proof = search(said, radiometric=frames.is_radiometric(listed[0].path))
            pipeline = proof.pipeline
            frames = read(shown=True) if pipeline.colours.shown else frames
        examples = frames.examples(Path(reference), executor, progress, remark)
    core, subjects, look = pipeline.given_to(core), subjects_of(examples), frames.look(examples)
    metadata = Metadata(
        arch=said.arch or source.stem,
        recipe=frames.recipe(examples, look, core.size, pipeline.geometry),
        accepted_palettes=(own.name,),
        classes=ordered[::-1] if pipeline.swapped else ordered,
        positive=Decision(ordered, positives).stored_positive,
        threshold=threshold,
        profile=Profile.fit([example.scene for example in examples], subjects, look),
        training_frames=Fingerprints.of(
            [e.scene for e in examples], reference_is_complete, subjects=subjects
        ),
        source_digest=file_digest(source),
    )

    sample = frames.sample(examples, look)
    tensors = checked_tensors(sample.frames, metadata)
    scores = _scores(original, core, tensors, source)
    expected = _probabilities(core, scores, source)
    progress("Wrapping and checking", 0, 1)
    write_model(
        core.for_any_batch(tensors, scores), metadata, sample, expected, out, int8, max_changed, progress
    )
    for text in remarks(core, pipeline, proof, Model.load(out, device="cpu"), frames, examples):
        remark(text)
    return out


def _check_request(out: Path, threshold: float, classes: Sequence[str]) -> None:
    check_new_file(out)
    if not 0 < threshold < 1:
        raise PaletteAuditError(f"{threshold} is not a threshold. Give a probability between 0 and 1.")
    if len(set(map(class_key, classes))) < len(classes):
        raise PaletteAuditError("--classes names one class twice. Give each its own name.")
    if len(classes) > 2 and threshold != 0.5:
        raise PaletteAuditError(
            "Of over two classes, the likeliest is the prediction. Leave --threshold out."
        )


def _read(source: Path, said: Description, searching: bool, classes: int) -> tuple[Core, Scorer]:
    """Its graph, and the original to hold the result against."""
    refuse_other_formats(source)
    if not source.is_file():
        raise PaletteAuditError(f"There is no file {source}. Check the path.")
    if source.suffix.lower() in STATE_DICT_SUFFIXES:
        from .state_dict import TorchModel

        model = TorchModel(source, said, searching, classes)
        return model.core, model.scores
    if said.transform_input is not None:
        raise PaletteAuditError("An ONNX graph holds its own input transform. Leave --transform-input out.")
    return core_of(read_onnx(source), said, searching, classes, source), Core.scores


def _with_width(core: Core, original: Scorer, classes: int, source: Path) -> Core:
    """Only running it shows how many numbers it gives."""
    noise = np.random.default_rng(0).integers(256, size=(3, *core.size), dtype=np.uint8)
    scores = _scores(original, core, [noise], source)
    core = replace(core, width=scores.shape[1])
    if core.classes != classes:
        raise PaletteAuditError(
            f"{source} gives {counted(core.width, 'number')} an image, and --classes names {classes}. "
            "Name each of its classes, in the order of its outputs."
        )
    _probabilities(core, scores, source)
    return core


def _probabilities(core: Core, scores: NDArray[np.float64], source: Path) -> NDArray[np.floating]:
    given = core.probabilities(scores)
    if given.min() < 0 or given.max() > 1 or not np.allclose(given.sum(axis=1), 1, atol=2e-3):
        raise PaletteAuditError(
            f"The outputs of {source} are not the probabilities of its classes, which add up to 1. "
            "Export its logits, or give --output logits if it does."
        )
    return given


def _scores(original: Scorer, core: Core, tensors: Tensors, source: Path) -> NDArray[np.float64]:
    try:
        scores = original(core, tensors)
    except Exception as error:  # Neither ONNX Runtime's errors nor torch's share a base class.
        raise PaletteAuditError(
            f"{source} does not run ({brief(error)}). Check --size and --layout, or export it again."
        ) from error
    if not np.isfinite(scores).all():
        raise PaletteAuditError(
            f"{source} gives outputs that are not numbers. Check --normalize and its weights."
        )
    return scores


def _in_output_order(
    classes: Sequence[str],
    positives: Sequence[str],
    width: int,
    output_class: str | None,
    searching: bool,
    source: Path,
) -> tuple[str, ...]:
    """A single output may be for the second class or for the positive one, so the two must agree."""
    if width > 1 and output_class:
        raise PaletteAuditError(
            f"{source} has an output for each class. Give their order by --classes alone."
        )
    if width > 1 or (output_class is None and (classes[1] in positives or searching)):
        return tuple(classes)
    first, second = classes
    meant = [name for name in classes if class_key(name) == class_key(output_class or "")]
    if not meant:
        ask(source, [f"--output-class {first} or {second}, the class that its one output is high for"])
    return (first, second) if meant == [second] else (second, first)
