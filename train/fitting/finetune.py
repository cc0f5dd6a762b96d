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
from torch import Tensor, nn

from ...models.gradcam import by_gradients, weighted_maps
from ...models.networks import Network
from ...models.runtime import Device, fall_back
from ...support.errors import PaletteAuditError, brief
from ...support.parallel import in_order
from ..folds import Indices
from ..run import Arrays
from ..settings import Cell
from .job import ATTENTION, CHOSEN, DEVICE, THRESHOLD, Execution, Job

OnEpoch = Callable[[float], None]
"""Told what share of one fit is likely done."""

_PAIRING = 1.0
"""The weight, beside the cross-entropy, of the distance between the logits of a frame and of its copy."""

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


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise PaletteAuditError("torch finds no CUDA device. Install its CUDA build, or use --device cpu.")
    if device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    try:  # A GPU that this build of torch has no kernels for is still called available.
        ones = torch.ones(1, 3, 8, 8, device="cuda")
        nn.functional.conv2d(ones, ones).cpu()
    except RuntimeError as error:
        fall_back(device, f"torch failed a test on CUDA ({brief(error)}). Install its build for this GPU")
        return torch.device("cpu")
    return torch.device("cuda")


class _Trainer:
    """One network, with every frame rendered once and kept on its device."""

    def __init__(self, job: Job, cell: Cell, indices: Indices) -> None:
        self.job, self.device, self.size = job, torch_device(job.device), job.size(cell.arch)
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        # Steps of training are in half precision anyway. Predictions must be those of the exported model.
        torch.backends.cudnn.allow_tf32 = False
        self.network = job.network(cell.arch).to(self.device, memory_format=torch.channels_last)  # type: ignore
        self.images = torch.stack(
            [self.on_device(job.frames.tensors(v, self.size, indices)) for v in (*cell.views, *cell.copies)]
        )
        self.views, self.copies = len(cell.views), len(cell.copies)
        self.labels = torch.tensor(job.frames.labels[indices], dtype=torch.long, device=self.device)
        self.optimiser = torch.optim.Adam(self.network.parameters(), job.settings.learning_rate, fused=True)
        self.random = torch.Generator().manual_seed(job.settings.seed)
        self.half = _half_precision(self.device)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.half == torch.float16)

    def on_device(self, tensors: NDArray[np.uint8]) -> Tensor:
        return torch.from_numpy(tensors).to(self.device)

    def batches(self, images: Tensor) -> Iterator[Tensor]:
        """For inference. A CPU is faster on a few frames, whose activations stay in its cache."""
        size = self.job.settings.batch_size if self.device.type == "cuda" else 4
        return (batch.contiguous(memory_format=torch.channels_last) for batch in images.split(size))

    def epoch(self) -> None:
        """Each frame once, in one of its views. Under `--augment` one of its degraded copies goes with it."""
        self.network.train()
        order = torch.randperm(len(self.labels), generator=self.random)
        shown = [torch.randint(self.views, order.shape, generator=self.random)]
        if self.copies:
            shown.append(self.views + torch.randint(self.copies, order.shape, generator=self.random))
        # Batches of even size: a last one of a frame or two would wreck the batch statistics.
        for batch in order.tensor_split(-(-len(order) // self.job.settings.batch_size)):
            images = torch.cat([self.images[views[batch], batch] for views in shown])
            with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
                logits = self.network(images.contiguous(memory_format=torch.channels_last))
                loss = nn.functional.cross_entropy(logits, self.labels[batch].repeat(len(shown)))
                if self.copies:
                    loss = loss + _PAIRING * nn.functional.smooth_l1_loss(*logits.float().chunk(2))
            self.optimiser.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()

    @torch.no_grad()
    def probabilities(self, images: Tensor) -> NDArray[np.float64]:
        """In full precision, as the exported model computes them."""
        self.network.eval()
        logits = torch.cat([self.network(batch) for batch in self.batches(images)])
        if not logits.isfinite().all():
            raise PaletteAuditError("Training diverged. Lower --learning-rate.")
        return logits.double().softmax(dim=1).cpu().numpy()

    @torch.no_grad()
    def attention(self, images: Tensor, classes: Indices) -> NDArray[np.float32]:
        """For one class of each image."""
        network, batches = self.network.eval(), list(self.batches(images))
        shown = zip(
            batches,
            np.split(classes, np.cumsum([len(each) for each in batches[:-1]], dtype=int)),
            strict=True,
        )
        if not network.has_pooled_head(self.size):
            return np.concatenate([by_gradients(network, batch, numbers) for batch, numbers in shown])
        weights = network.head.weight.detach().cpu().numpy()
        maps = (
            (network.core.forward_features(network.normalised(batch)), numbers) for batch, numbers in shown
        )
        return np.concatenate([weighted_maps(each.cpu().numpy(), weights[numbers]) for each, numbers in maps])


def _half_precision(device: torch.device) -> torch.dtype | None:
    """Only where the hardware has it, since emulating it is slower than full precision."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _fit_fold(job: Job, on_epoch: OnEpoch | None, task: tuple[Cell, int]) -> Arrays:
    cell, fold, settings = task[0], job.folds[task[1]], job.settings
    trainer = _Trainer(job, cell, fold.fit)
    views = cell.views
    validation = torch.cat(
        [trainer.on_device(job.frames.tensors(v, trainer.size, fold.validation)) for v in views]
    )
    answers = np.tile(job.frames.labels[fold.validation], len(views))
    best, best_epoch, best_state = (-np.inf, 0.0), 0, {}
    for epoch in range(1, settings.epochs + 1):
        trainer.epoch()
        score = _score(answers, trainer.probabilities(validation))
        if score > best:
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
    trainer = _Trainer(job, cell, job.frames.everyone)
    for epoch in range(epochs):
        trainer.epoch()
        if on_epoch:
            on_epoch(epoch / epochs)
    return trainer.network.eval().cpu()
