"""Fit only the head, on features that are computed once."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit

from ...models.gradcam import by_gradients, weighted_maps
from ...models.networks import Network
from ..run import Arrays
from ..settings import Cell
from .features import Features, chunks
from .heads import HeadFitter
from .job import ATTENTION, CHOSEN, DEVICE, POSITIVE, Execution, Job


def fit_frozen(
    job: Job, cells: Sequence[Cell], execution: Execution
) -> Iterator[tuple[Cell, Arrays, Network]]:
    """For cells of one architecture: each one's out-of-fold results, and its refit on all subjects."""
    arch, truth = cells[0].arch, job.frames.truth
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
            fitter = HeadFitter(stack, truth, fold.training, copies)
            strength = fitter.best_strength(fold.validations)
            weights, bias = fitter.fit(strength)
            weights_of |= dict.fromkeys(fold.test.tolist(), weights)
            arrays = {view.key: expit(features[view][fold.test] @ weights + bias) for view in cell.tested_on}
            arrays |= {CHOSEN: np.array([strength]), DEVICE: np.array([device])}
            if not pooled:
                _set_head(network, weights, bias)
                batches = (torch.tensor(job.frames.tensors(cell.own, size, c)) for c in chunks(fold.test))
                arrays[ATTENTION] = np.concatenate([by_gradients(network, b, POSITIVE) for b in batches])
            by_fold.append(arrays)
        results = job.out_of_fold(by_fold)
        if pooled:
            results[ATTENTION] = np.concatenate(
                [weighted_maps(maps[None], weights_of[n]) for n, maps in enumerate(stored.maps(cell.own))]
            )
        median = float(np.exp(np.median(np.log(results[CHOSEN]))))
        _set_head(network, *HeadFitter(stack, truth, job.frames.everyone, copies).fit(median))
        yield cell, results, network


def _set_head(network: Network, weights: NDArray, bias: float) -> None:
    """Softmax over the two halves of a logit is its sigmoid, and each class gets a map of its own."""
    network.head.weight.data = torch.tensor(np.stack([-weights, weights]) / 2, dtype=torch.float32)
    network.head.bias = torch.nn.Parameter(torch.tensor([-bias / 2, bias / 2], dtype=torch.float32))
