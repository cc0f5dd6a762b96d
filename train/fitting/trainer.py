"""One network under fine-tuning: its device, its epochs, and its answers."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...models.gradcam import by_gradients, weighted_maps
from ...models.networks import RANDOM
from ...models.runtime import Device, fall_back
from ...support.errors import PaletteAuditError, brief
from ..folds import Indices
from ..settings import Cell
from .anchor import GENTLER, LEAST_EPOCHS, Anchor, features_in
from .job import Job

_PAIRING = 1.0
"""The weight, beside the cross-entropy, of the distance between the logits of a frame and of its copy."""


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


class Trainer:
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
        self.anchor, rate, self.least_epochs = None, job.settings.learning_rate, 1
        self.frames_a_step = job.settings.batch_size
        if self.copies and job.settings.weights != RANDOM and self.network.has_linear_head:
            batches = self.batches(self.images.flatten(0, 1))
            self.anchor = Anchor.drop(self.network, batches, job.frames.labels[indices], self.views)
            rate, self.least_epochs = GENTLER * rate, min(LEAST_EPOCHS, job.settings.epochs)
            self.frames_a_step //= 2  # With their copies they make a batch, and small steps need to be many.
        self.optimiser = torch.optim.Adam(self.network.parameters(), rate, fused=True)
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
        # An anchored network keeps its pretrained batch statistics too.
        self.network.train(not self.anchor)
        order = torch.randperm(len(self.labels), generator=self.random)
        shown = [torch.randint(self.views, order.shape, generator=self.random)]
        if self.copies:
            shown.append(self.views + torch.randint(self.copies, order.shape, generator=self.random))
        # Batches of even size: a last one of a frame or two would wreck the batch statistics.
        for batch in order.tensor_split(-(-len(order) // self.frames_a_step)):
            with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
                loss = self._loss(torch.cat([views[batch] for views in shown]), batch.repeat(len(shown)))
            self.optimiser.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()

    def _loss(self, views: Tensor, frames: Tensor) -> Tensor:
        """Under `--augment` the second half are copies of the first."""
        images = self.images[views, frames].contiguous(memory_format=torch.channels_last)
        if self.anchor:
            with features_in(self.network) as seen:
                logits = self.network(images)
            drift = self.anchor.distance(seen[0], views, frames)
        else:
            logits, drift = self.network(images), 0.0
        loss = nn.functional.cross_entropy(logits, self.labels[frames]) + drift
        if self.copies:
            loss = loss + _PAIRING * nn.functional.smooth_l1_loss(*logits.float().chunk(2))
        return loss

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
