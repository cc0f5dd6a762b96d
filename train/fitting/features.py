"""A frozen network's features, computed once for each view by ONNX Runtime."""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...models.networks import Network, to_onnx
from ...models.runtime import Device, device_of, on_device, open_session
from ...support.atomic import write_atomically
from ...support.errors import PaletteAuditError
from ...support.parallel import in_order, threads_unless
from ..folds import Indices
from ..run import Arrays
from ..settings import View
from .job import DEVICE, Execution, Job, TrainingSet

_CHUNK = 16
_FEATURES, _MAPS = "features", "maps"

_opening = threading.Lock()


def chunks(indices: Indices) -> list[Indices]:
    return [indices[at : at + _CHUNK] for at in range(0, len(indices), _CHUNK)]


@dataclass(frozen=True, eq=False)
class Features:
    """Those of one network. They go to disk as they come: memory stays flat, and a kill loses few."""

    job: Job
    arch: str

    def compute(
        self, network: Network, views: Sequence[View], mapped: Collection[View], execution: Execution
    ) -> None:
        """The views in `mapped` also keep their last feature maps, which attention is made from."""
        job, size = self.job, self.job.size(self.arch)
        parts = chunks(job.frames.everyone)
        missing = [
            (view, part, piece)
            for view in views
            for part, piece in zip(parts, self._pieces(view), strict=True)
            if not job.run.has(piece)
        ]
        backbone, graph = _Backbone(network), job.run.work / self.arch / "backbone.onnx"
        write_atomically(graph, to_onnx(backbone, size))
        work = _Extractor(graph, graph.stat().st_mtime_ns, size, job.device)
        tasks = ((job.frames.only(part), view, view in mapped) for view, part, _ in missing)
        with threads_unless(execution.cluster) as executor:
            for done, arrays in enumerate(in_order(executor, work, tasks, ahead=32)):
                view, part, piece = missing[done]
                if done == 0:
                    self._check(backbone, job.frames.tensors(view, size, part[:1]), arrays[_FEATURES][:1])
                job.run.save(piece, arrays)
                execution.progress("features", done + 1, len(missing))
        _session.cache_clear()

    def of(self, view: View) -> NDArray[np.float32]:
        """The head's input, `[frames, features]`."""
        return np.concatenate(list(self._load(view, _FEATURES)))

    def maps(self, view: View) -> Iterator[NDArray[np.float16]]:
        """Each frame's last feature maps."""
        return (maps for chunk in self._load(view, _MAPS) for maps in chunk)

    def device(self, view: View) -> str:
        return ", ".join(np.unique(np.concatenate(list(self._load(view, DEVICE)))))

    def _pieces(self, view: View) -> list[str]:
        return [f"{self.arch}/{view.name}_{n}" for n in range(len(chunks(self.job.frames.everyone)))]

    def _load(self, view: View, key: str) -> Iterator[NDArray]:
        return (self.job.run.load(piece, key)[key] for piece in self._pieces(view))

    def _check(self, backbone: _Backbone, tensors: NDArray[np.uint8], features: NDArray) -> None:
        """Tracing can go wrong without a word, and the head would then not fit the checkpoint's network."""
        with torch.no_grad():
            expected = backbone(torch.tensor(tensors))[0].numpy()
        if not np.abs(features - expected).max() <= 1e-3 * np.abs(expected).max():
            raise PaletteAuditError(
                f"ONNX Runtime and torch disagree on the features of {self.arch}. Train it without --frozen."
            )


class _Backbone(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.network.core.forward_features(self.network.normalised(images))
        return self.network.core.forward_head(maps, pre_logits=True), maps


@dataclass(frozen=True)
class _Extractor:
    """Runs in a thread or on a worker, which opens the graph once however many chunks it is sent."""

    graph: Path
    written: int
    """Tells this graph from an earlier one at the same path."""
    size: tuple[int, int]
    device: Device

    def __call__(self, task: tuple[TrainingSet, View, bool]) -> Arrays:
        frames, view, with_maps = task
        with _opening:
            session = _session(self)
        tensors, device = frames.tensors(view, self.size, frames.everyone), device_of(session)
        outputs = [session.run(None, {"input": batch.astype(np.float32)}) for batch in tensors[:, None]]
        features, maps = (np.concatenate(output) for output in zip(*outputs, strict=True))
        arrays: Arrays = {_FEATURES: features, DEVICE: np.array([device])}
        if with_maps:
            # Attention is normalised for each frame, so scaling its maps into half precision loses nothing.
            largest = np.abs(maps).max(axis=(1, 2, 3), keepdims=True)
            arrays[_MAPS] = (maps / np.maximum(largest, 1e-30)).astype(np.float16)
        return arrays


@lru_cache(maxsize=1)
def _session(extractor: _Extractor) -> Any:
    graph = str(extractor.graph)
    return on_device(open_session(graph, 1), graph, extractor.device)
