"""Fit only the head, on features that ONNX Runtime computes once for each palette."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor, nn

from ..models.gradcam import by_gradients, weighted_maps
from ..models.networks import Network, to_onnx
from ..models.runtime import Device, open_session
from ..thermal.atomic import write_atomically
from ..thermal.parallel import in_order, threads_unless
from .data import Frames
from .fitting import ATTENTION, CHOSEN, POSITIVE, Job, Workers
from .folds import Indices
from .heads import best_strength, fit_heads
from .run import Arrays
from .settings import Cell, View

_CHUNK = 16

_opening = threading.Lock()


class _Backbone(nn.Module):
    """The head's input and, for a pooled head, the feature maps that attention is made from."""

    def __init__(self, network: Network, with_maps: bool) -> None:
        super().__init__()
        self.network, self.with_maps = network, with_maps

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.network.core.forward_features(self.network.normalised(images))
        features = self.network.core.forward_head(maps, pre_logits=True)
        return (features, maps) if self.with_maps else (features,)


def fit_frozen(job: Job, cells: Sequence[Cell], workers: Workers) -> Iterator[tuple[Cell, Arrays, Network]]:
    """For cells of one architecture: each one's out-of-fold results, and its refit on all subjects."""
    arch = cells[0].arch
    network, size = job.network(arch).eval(), job.size(arch)
    head, pooled = network.head, network.has_pooled_head(size)
    views = list(dict.fromkeys(view for cell in cells for view in (*cell.views, *cell.tested_on)))
    _compute(job, arch, _Backbone(network, pooled), views, {cell.own for cell in cells}, workers)
    features = {view: _gather(job, arch, view) for view in views}
    everyone = np.arange(len(job.frames.truth))

    def use(weights: NDArray, bias: float) -> None:
        # Softmax over the two halves of a logit is its sigmoid, and each class gets a map of its own.
        head.weight.data = torch.tensor(np.stack([-weights, weights]) / 2, dtype=torch.float32)
        head.bias.data = torch.tensor([-bias / 2, bias / 2], dtype=torch.float32)

    for cell in cells:
        stack = np.stack([features[view] for view in cell.views])
        by_fold, rows = [], np.zeros((len(everyone), stack.shape[2]), np.float32)
        for fold in job.folds:
            strength = best_strength(stack, job.frames.truth, fold.fit, fold.validation)
            ((weights, bias),) = fit_heads(stack, job.frames.truth, fold.training, [strength])
            arrays = {f"in_{v.name}": expit(features[v][fold.test] @ weights + bias) for v in cell.tested_on}
            arrays[CHOSEN], rows[fold.test] = np.array([strength]), weights
            if not pooled:
                use(weights, bias)
                batches = (job.frames.tensors(cell.own, size, part) for part in _chunks(fold.test))
                arrays[ATTENTION] = np.concatenate(
                    [by_gradients(network, torch.tensor(b), POSITIVE) for b in batches]
                )
            by_fold.append(arrays)
        results = job.out_of_fold(by_fold)
        if pooled:
            maps = (
                m
                for n in range(len(_chunks(everyone)))
                for m in job.run.load(_piece(arch, cell.own, n))["maps"]
            )
            results[ATTENTION] = np.concatenate(
                [weighted_maps(m[None], w) for m, w in zip(maps, rows, strict=True)]
            )
        median = float(np.exp(np.median(np.log(results[CHOSEN]))))
        use(*fit_heads(stack, job.frames.truth, everyone, [median])[0])
        yield cell, results, network


def _chunks(indices: Indices) -> list[list[int]]:
    return [indices[at : at + _CHUNK].tolist() for at in range(0, len(indices), _CHUNK)]


def _piece(arch: str, view: View, chunk: int) -> str:
    return f"features_{arch}_{view.name}_{chunk}"


def _compute(
    job: Job, arch: str, backbone: _Backbone, views: list[View], mapped: set[View], workers: Workers
) -> None:
    """Features go to disk as they come, so that memory stays flat and a killed run keeps them."""
    chunks = list(enumerate(_chunks(np.arange(len(job.frames.truth)))))
    missing = [
        (view, n, part) for view in views for n, part in chunks if not job.run.has(_piece(arch, view, n))
    ]
    graph = (job.run.work / f"backbone_{arch}.onnx").resolve()
    write_atomically(graph, to_onnx(backbone, job.size(arch)))
    tasks = ((job.frames.only(part, view), View(view.palette)) for view, _, part in missing)
    work = partial(_features, graph, graph.stat().st_mtime_ns, job.size(arch), job.device)
    with threads_unless(workers.cluster) as executor:
        for done, arrays in enumerate(in_order(executor, work, tasks, ahead=32)):
            view, n, _ = missing[done]
            job.run.save(
                _piece(arch, view, n), arrays if view in mapped else {"features": arrays["features"]}
            )
            workers.progress(f"Features of {arch}", done + 1, len(missing))
    _session.cache_clear()


def _gather(job: Job, arch: str, view: View) -> NDArray:
    count = len(_chunks(np.arange(len(job.frames.truth))))
    return np.concatenate([job.run.load(_piece(arch, view, n), "features")["features"] for n in range(count)])


@lru_cache(maxsize=1)
def _session(graph: Path, written: int, device: Device) -> Any:
    return open_session(str(graph), 1, device)


def _features(
    graph: Path, written: int, size: tuple[int, int], device: Device, task: tuple[Frames, View]
) -> Arrays:
    frames, view = task
    with _opening:
        session = _session(graph, written, device)
    tensors = frames.tensors(view, size, range(len(frames.levels)))
    outputs = zip(
        *(session.run(None, {"input": tensor[None].astype(np.float32)}) for tensor in tensors), strict=True
    )
    features, *maps = (np.concatenate(output) for output in outputs)
    return {"features": features} | ({"maps": maps[0].clip(-6e4, 6e4).astype(np.float16)} if maps else {})
