"""Fit only the head, on features that are computed once."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ...models.gradcam import by_gradients, weighted_maps
from ...models.networks import Network
from ..folds import Fold
from ..run import Arrays
from ..settings import Cell
from .features import Features, chunks
from .heads import HeadFitter
from .job import ATTENTION, CHOSEN, DEVICE, THRESHOLD, Execution, Job


def fit_frozen(
    job: Job, cells: Sequence[Cell], execution: Execution
) -> Iterator[tuple[Cell, Arrays, Network]]:
    """For cells of one architecture: each one's out-of-fold results, and its refit on all subjects."""
    arch, labels = cells[0].arch, job.frames.labels
    network, size, stored = job.network(arch).eval(), job.size(arch), Features(job, arch)
    pooled = network.has_pooled_head(size)
    views = list(
        dict.fromkeys(view for cell in cells for view in (*cell.views, *cell.copies, *cell.tested_on))
    )
    stored.compute(network, views, {cell.own for cell in cells if pooled}, execution)
    features = {view: stored.of(view) for view in views}

    for done, cell in enumerate(cells):
        execution.progress("heads", done, len(cells))
        stack, device = np.stack([features[view] for view in cell.views]), stored.device(cell.own)
        copies = np.stack([features[view] for view in cell.copies]) if cell.copies else None
        by_fold, weights_of = [], {}
        for fold in job.folds:
            fitter = HeadFitter(stack, labels, fold.training, copies)
            strength = fitter.best_strength(fold.validations)
            head = fitter.fit(strength)
            arrays = {view.key: head.probabilities(features[view][fold.test]) for view in cell.tested_on}
            arrays |= {CHOSEN: np.array([strength]), DEVICE: np.array([device])}
            arrays[THRESHOLD] = np.full(len(fold.test), _threshold(job, fitter, fold, strength))
            shown = dict(
                zip(fold.test.tolist(), job.decision.likeliest_positive(arrays[cell.own.key]), strict=True)
            )
            weights_of |= {frame: head.weights[[number]] for frame, number in shown.items()}
            if not pooled:
                head.give_to(network)
                arrays[ATTENTION] = np.concatenate(
                    [
                        by_gradients(
                            network,
                            torch.tensor(job.frames.tensors(cell.own, size, c)),
                            [shown[n] for n in c],
                        )
                        for c in chunks(fold.test)
                    ]
                )
            by_fold.append(arrays)
        results = job.out_of_fold(by_fold)
        if pooled:
            results[ATTENTION] = np.concatenate(
                [weighted_maps(maps[None], weights_of[n]) for n, maps in enumerate(stored.maps(cell.own))]
            )
        median = float(np.exp(np.median(np.log(results[CHOSEN]))))
        HeadFitter(stack, labels, job.frames.everyone, copies).fit(median).give_to(network)
        yield cell, results, network


def _threshold(job: Job, fitter: HeadFitter, fold: Fold, strength: float) -> float:
    """The heads that it takes are fitted only where a sensitivity was asked for."""
    if job.settings.sensitivity is None:
        return job.decision.threshold
    return job.threshold(np.concatenate(fold.validations), fitter.held_out(fold.validations, strength))
