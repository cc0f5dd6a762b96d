"""What an adoption tells the owner: how the model was understood, and what was proved."""

from collections.abc import Iterator, Sequence

from ...audit.guard.examples import Example
from ...audit.statistics.estimates import Sample
from ...models.metadata import Metadata
from ...models.model import Model
from ...support.parallel import in_order, threads_unless
from ..graph.core import Core
from .pipeline import Pipeline
from .search import Proof

_SCORED_FRAMES = 100
_POOR_AUROC = 0.7
"""Few models are worse than this on their own training frames, unless they were misunderstood."""


def remarks(
    core: Core, pipeline: Pipeline, proof: Proof | None, model: Model, examples: Sequence[Example]
) -> Iterator[str]:
    yield _reading(core, model.metadata)
    yield from _proved(pipeline, proof, model.metadata)
    yield from _agreement(model, examples[:_SCORED_FRAMES], proved=proof is not None)


def _reading(core: Core, metadata: Metadata) -> str:
    convention, scaling = core.convention, metadata.recipe.scaling
    span = "{:g} to {:g} °C".format(*scaling.range) if scaling.range else "each image's own range"
    masked = f", with {scaling.background:g} as the background" if scaling.masked else ""
    return (
        f"Its input is {metadata.recipe.palette.name} over {span}{masked}, {core.size[0]}×{core.size[1]}, "
        f"{convention.layout.upper()}, {convention.channels.upper()}. It gives {convention.output} for "
        f"{' and '.join(metadata.classes[-core.width :])}; {metadata.positive} is the positive class."
    )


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


def _agreement(model: Model, examples: Sequence[Example], proved: bool) -> Iterator[str]:
    """No check of the graph can find a wrong answer about it, but labelled frames can."""
    metadata, labelled = model.metadata, [example for example in examples if example.entry.label]
    truth = [example.entry.label == metadata.positive for example in labelled]
    if len(set(truth)) < 2:
        return
    with threads_unless(None) as executor:
        given = in_order(executor, lambda e: model.predict([metadata.recipe.tensor(e.levels)])[0], labelled)
        auroc = Sample(len(truth)).metrics(truth, [each.probability for each in given])["auroc"].value or 0
    found = f"On {len(truth)} reference frames its AUROC is {auroc:.3f}."
    doubt = (
        f"check that the expected probabilities are those of {metadata.positive}"
        if proved
        else "check the order of --classes, --palette, --channels and --normalize"
    )
    yield found if auroc >= _POOR_AUROC else f"Warning: {found} That is poor for training data: {doubt}."
