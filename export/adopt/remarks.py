"""What an adoption tells the owner: how the model was understood, and what was proved."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...audit.guard.examples import Example
from ...audit.statistics.estimates import Sample
from ...models.decision import Answer
from ...models.metadata import Metadata
from ...models.model import Model, Prediction
from ...support.parallel import in_order, threads_unless
from ...support.text import in_words
from ..graph.core import Core
from .pipeline import Pipeline
from .reference import Reference
from .search import Proof

_SCORED_FRAMES = 100
_POOR_AUROC = 0.7
"""Few models are worse than this on their own training frames, unless they were misunderstood."""


def remarks(
    core: Core,
    pipeline: Pipeline,
    proof: Proof | None,
    model: Model,
    frames: Reference,
    examples: Sequence[Example],
) -> Iterator[str]:
    yield _reading(core, model.metadata)
    yield from _proved(pipeline, proof, model.metadata)
    yield from _drawing(model.metadata)
    yield from _agreement(
        model, frames, examples[:: -(-len(examples) // _SCORED_FRAMES)], proved=proof is not None
    )


def _reading(core: Core, metadata: Metadata) -> str:
    convention, scaling = core.convention, metadata.recipe.scaling
    unstated = "one span for all pictures" if scaling.as_drawn else "each image's own range"
    span = "{:g} to {:g} °C".format(*scaling.range) if scaling.range else unstated
    masked = f", with {scaling.background:g} as the background" if scaling.masked else ""
    return (
        f"Its input is {metadata.recipe.palette.name} over {span}{masked}, {core.size[0]}×{core.size[1]}, "
        f"{convention.layout.upper()}, {convention.channels.upper()}. It gives {convention.output} for "
        f"{in_words(metadata.classes[-core.width :])}; {metadata.decision.positive} is the positive class."
    )


def _drawing(metadata: Metadata) -> Iterator[str]:
    if look := metadata.profile.look:
        overlays = "overlays" if look.has_overlays else "no overlays"
        kind = "margins" if look.has_margins else "a background"
        surround = ", and {} of #{:02x}{:02x}{:02x}".format(kind, *look.surround) if look.surround else ""
        yield f"Its training pictures have {overlays}{surround}. Those like them reach the network untouched."
    if metadata.recipe.scaling.as_drawn:
        yield "A picture is taken to be drawn over their span, unless it fills the palette more than they do."
    if metadata.recipe.scaling.lacks_degrees:
        yield "It takes no temperatures, and repairs no other span, until you give that span's °C as --range."


def _proved(pipeline: Pipeline, proof: Proof | None, metadata: Metadata) -> Iterator[str]:
    if not proof:
        yield (
            f"Nothing was proved about your own pipeline: {pipeline} is taken on trust, and so is the order "
            "of the classes. Give your probabilities as --expect to prove them."
        )
        return
    before = ", before int8," if metadata.precision == "int8" else ""
    yield (
        f"Found {pipeline}. With it the model{before} gives your probabilities for all {proof.files} files, "
        f"to within {proof.error:.1g}."
    )
    for side in (metadata.decision.negatives, metadata.decision.positives):
        if len(side) > 1:
            yield f"One probability cannot tell {in_words(side)} apart, so their order is taken on trust."
    if proof.untold:
        yield (
            f"Warning: those files cannot tell {' or '.join(proof.untold)}, which will matter for pictures "
            "of another size. List some such pictures, or give what your code does."
        )
    if pipeline.swapped:
        yield (
            f"Warning: its outputs are in the order {','.join(metadata.classes)}, not as --classes has them. "
            f"That holds if your probabilities are those of {metadata.decision.positive}."
        )


def _agreement(model: Model, frames: Reference, examples: Sequence[Example], proved: bool) -> Iterator[str]:
    """No check of the graph can find a wrong answer about it, but labelled frames can."""
    metadata, labelled = model.metadata, [example for example in examples if example.entry.label]
    truth = [example.entry.label in metadata.decision.positives for example in labelled]
    if len(set(truth)) < 2:
        return

    def predicted(example: Example) -> Prediction:
        recipe, picture = (
            metadata.recipe,
            frames.picture(example) if metadata.takes_pictures_untouched else None,
        )
        return model.predict([recipe.tensor(example.levels) if picture is None else recipe.as_is(picture)])[0]

    with threads_unless(None) as executor:
        given = in_order(executor, predicted, labelled)
        predictions = list(given)
    auroc = Sample(len(truth)).metrics(truth, [each.probability for each in predictions])["auroc"].value or 0
    found = f"On {len(truth)} reference frames its AUROC is {auroc:.3f}."
    doubt = (
        f"check that the expected probabilities are those of {metadata.decision.positive}"
        if proved
        else "check the order of --classes, --palette, --channels and --normalize"
    )
    yield found if auroc >= _POOR_AUROC else f"Warning: {found} That is poor for training data: {doubt}."
    if len(metadata.classes) > 2:
        yield from _mistaken_classes(labelled, [each.answer for each in predictions])


def _mistaken_classes(labelled: Sequence[Example], answers: Sequence[Answer]) -> Iterator[str]:
    """An AUROC is blind to two positive classes that have changed places."""
    pairs = Counter((e.entry.label, each.prediction) for e, each in zip(labelled, answers, strict=True))
    commonest = {label: prediction for (label, prediction), _ in reversed(pairs.most_common())}
    if wrong := [f"{label} is mostly called {name}" for label, name in commonest.items() if label != name]:
        yield f"Warning: among the reference frames, {in_words(wrong)}. Check the order of --classes."
