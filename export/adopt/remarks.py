"""What an adoption tells the owner: how the model was understood, and what was proved."""

from collections.abc import Iterator, Sequence

from ...audit.guard.examples import Example
from ...audit.statistics.estimates import Sample
from ...models.metadata import Metadata
from ...models.model import Model, Prediction
from ...support.parallel import in_order, threads_unless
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
    yield from _agreement(model, frames, examples[:_SCORED_FRAMES], proved=proof is not None)


def _reading(core: Core, metadata: Metadata) -> str:
    convention, scaling = core.convention, metadata.recipe.scaling
    unstated = "one span for all pictures" if scaling.as_drawn else "each image's own range"
    span = "{:g} to {:g} °C".format(*scaling.range) if scaling.range else unstated
    masked = f", with {scaling.background:g} as the background" if scaling.masked else ""
    return (
        f"Its input is {metadata.recipe.palette.name} over {span}{masked}, {core.size[0]}×{core.size[1]}, "
        f"{convention.layout.upper()}, {convention.channels.upper()}. It gives {convention.output} for "
        f"{' and '.join(metadata.classes[-core.width :])}; {metadata.positive} is the positive class."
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
    if proof.untold:
        yield (
            f"Warning: those files cannot tell {' or '.join(proof.untold)}, which will matter for pictures "
            "of another size. List some such pictures, or give what your code does."
        )
    if pipeline.swapped:
        yield (
            f"Warning: its outputs are in the order {','.join(metadata.classes)}, not as --classes has them. "
            f"That holds if your probabilities are those of {metadata.positive}."
        )


def _agreement(model: Model, frames: Reference, examples: Sequence[Example], proved: bool) -> Iterator[str]:
    """No check of the graph can find a wrong answer about it, but labelled frames can."""
    metadata, labelled = model.metadata, [example for example in examples if example.entry.label]
    truth = [example.entry.label == metadata.positive for example in labelled]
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
        auroc = Sample(len(truth)).metrics(truth, [each.probability for each in given])["auroc"].value or 0
    found = f"On {len(truth)} reference frames its AUROC is {auroc:.3f}."
    doubt = (
        f"check that the expected probabilities are those of {metadata.positive}"
        if proved
        else "check the order of --classes, --palette, --channels and --normalize"
    )
    yield found if auroc >= _POOR_AUROC else f"Warning: {found} That is poor for training data: {doubt}."
