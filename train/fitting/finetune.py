"""The paper's procedure: fine-tune every layer with Adam, and stop early on the validation AUROC."""

import copy
import ctypes
import platform
import statistics
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import log_loss, roc_auc_score

from ...models.networks import Network
from ...support.parallel import in_order
from ..folds import Indices
from ..run import Arrays
from ..settings import Cell
from .job import ATTENTION, CHOSEN, DEVICE, THRESHOLD, Execution, Job
from .trainer import Trainer

OnEpoch = Callable[[float], None]
"""Told what share of one fit is likely done."""

# A fit draws on torch's global random numbers, so two in one worker would depend on their timing.
_one_fit = threading.Lock()


def fit_finetuned(
    job: Job, cells: Sequence[Cell], execution: Execution
) -> Iterator[tuple[Cell, Arrays, Network]]:
    """Each cell's out-of-fold results, and its refit on all subjects for the folds' median best epoch."""
    numbers = range(len(job.folds))
    missing = [(cell, n) for cell in cells for n in numbers if not job.run.has(_piece(cell, n))]
    finished = 0

    def on_epoch(share: float) -> None:
        execution.progress("fine-tuning", finished + share, len(missing) + len(cells))

    def each(work: Callable, tasks: Sequence) -> Iterator:
        # Here one fit has all the cores, or the GPU; on a cluster each worker takes one.
        if execution.cluster:
            return in_order(execution.cluster, partial(_alone, work, job), tasks)
        return map(partial(work, job, on_epoch), tasks)

    for (cell, number), arrays in zip(missing, each(_fit_fold, missing), strict=True):
        job.run.save(_piece(cell, number), arrays)
        finished += 1
        on_epoch(0)
    results = [job.out_of_fold([job.run.load(_piece(cell, n)) for n in numbers]) for cell in cells]
    refits = [
        (cell, statistics.median_high(r[CHOSEN].tolist())) for cell, r in zip(cells, results, strict=True)
    ]
    for cell, result, network in zip(cells, results, each(_refit, refits), strict=True):
        finished += 1
        on_epoch(0)
        yield cell, result, network


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. It is for the whole process, so it is the command's to call.

    By default each step's activations are mapped afresh, and their page faults take as long as the step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, -1)


def _piece(cell: Cell, fold: int) -> str:
    return f"{cell.arch}/{cell.palette}_fold{fold}"


def _alone(work: Callable, job: Job, task: tuple[Cell, int]) -> object:
    with _one_fit:
        return work(job, None, task)


def _fit_fold(job: Job, on_epoch: OnEpoch | None, task: tuple[Cell, int]) -> Arrays:
    cell, fold, settings = task[0], job.folds[task[1]], job.settings
    trainer = Trainer(job, cell, fold.fit)
    views = cell.views
    validation = torch.cat(
        [trainer.on_device(job.frames.tensors(v, trainer.size, fold.validation)) for v in views]
    )
    answers = np.tile(job.frames.labels[fold.validation], len(views))
    best, best_epoch, best_state = (-np.inf, 0.0), trainer.least_epochs, {}
    for epoch in range(1, settings.epochs + 1):
        trainer.epoch()
        score = _score(answers, trainer.probabilities(validation))
        if epoch >= trainer.least_epochs and score > best:
            best, best_epoch, best_state = score, epoch, copy.deepcopy(trainer.network.state_dict())
        if epoch - best_epoch >= settings.patience:
            break
        if on_epoch:
            on_epoch(epoch / min(settings.epochs, best_epoch + settings.patience))
    trainer.network.load_state_dict(best_state)
    arrays: Arrays = {CHOSEN: np.array([best_epoch]), DEVICE: np.array([trainer.device.type])}
    own = trainer.probabilities(validation[: len(fold.validation)])
    arrays[THRESHOLD] = np.full(len(fold.test), job.threshold(fold.validation, own))
    for view in cell.tested_on:
        images = trainer.on_device(job.frames.tensors(view, trainer.size, fold.test))
        arrays[view.key] = trainer.probabilities(images)
        if view == cell.own:
            arrays[ATTENTION] = trainer.attention(images, job.decision.likeliest_positive(arrays[view.key]))
    return arrays


def _score(labels: Indices, probabilities: NDArray[np.float64]) -> tuple[float, float]:
    """The AUROC, which over two classes is the mean of each against the rest.

    A small validation set often ties on it, and the loss then tells which epoch is better.
    """
    given = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return cast(float, roc_auc_score(labels, given, multi_class="ovr")), -float(log_loss(labels, given))


def _refit(job: Job, on_epoch: OnEpoch | None, task: tuple[Cell, int]) -> Network:
    cell, epochs = task
    trainer = Trainer(job, cell, job.frames.everyone)
    for epoch in range(epochs):
        trainer.epoch()
        if on_epoch:
            on_epoch(epoch / epochs)
    return trainer.network.eval().cpu()
