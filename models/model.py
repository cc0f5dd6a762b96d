"""A model file, loaded and ready to predict."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError, brief
from ..thermal.recipe import Recipe
from ..thermal.resizing.filters import Pixels
from .attention import over_the_frame
from .decision import Answer, Decision, Floats
from .decision.contests import softmax
from .metadata import Metadata
from .runtime import Device, device_of, on_device, open_session
from .seal import SEAL, checked_digest

DEMO_MODEL = Path(__file__).with_name("demo.onnx")

_OUTPUTS = ("probabilities", "attention", "features", "unfamiliar")

_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Prediction:
    decision: Decision
    probabilities: Floats
    """Of each class."""
    logits: Floats
    """Those of `Decision.logits`, exact even where a probability has rounded to 1."""
    attention: NDArray[np.float32] | None = None
    """Grad-CAM for the likeliest positive class, 0 to 1, at the size of the last feature map."""
    features: NDArray[np.float32] | None = None
    unfamiliar: float = 0.0
    """Over 1 for a scene that is unlike the training scenes."""

    @property
    def answer(self) -> Answer:
        return self.decision.answer(self.probabilities)

    @property
    def probability(self) -> float:
        """Of the positive classes together."""
        return float(self.decision.probability(self.probabilities))

    @property
    def from_threshold(self) -> Floats:
        """Its logits, as the contests between classes count them."""
        return self.logits - self.decision.threshold_logit

    def shifted(self, shift: Sequence[float]) -> Self:
        """With `shift` added to its logits. An empty one is none."""
        if not any(shift):
            return self
        logits = self.logits + shift
        return replace(self, logits=logits, probabilities=softmax(self.decision.scores(logits)))

    def over(self, recipe: Recipe, shape: tuple[int, ...]) -> Self:
        """With its attention on the whole frame, of which the network may have seen a crop."""
        if self.attention is None:
            return self
        return replace(self, attention=over_the_frame(self.attention, recipe, (shape[0], shape[1])))


class Model:
    """One model file. Many threads may call `predict` at once."""

    def __init__(self, content: bytes, name: str, threads: int = 1, device: Device = "auto") -> None:
        try:
            self._session = open_session(content, threads)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise PaletteAuditError(
                f"{name} is not a whole ONNX model ({brief(error)}). Give a file that export-palette wrote."
            ) from error
        self.path = Path(name)
        properties = self._session.get_modelmeta().custom_metadata_map
        self.metadata = Metadata.from_properties(properties, name)
        self.digest = checked_digest(content, properties.get(SEAL), name)
        self.sealed = SEAL in properties
        inputs = [(each.name, each.type, list(each.shape[1:])) for each in self._session.get_inputs()]
        names = [each.name for each in self._session.get_outputs()]
        recipe = self.metadata.recipe
        kind = "tensor(uint8)" if recipe.dtype == np.uint8 else "tensor(float)"
        needed = {"probabilities", *(("features", "unfamiliar") if self.metadata.calibration else ())}
        if inputs != [("image", kind, [3, *recipe.size])] or not needed <= set(names):
            raise PaletteAuditError(f"The graph of {name} does not match its metadata. Export it again.")
        self._outputs = [name for name in _OUTPUTS if name in names]
        self._session = on_device(self._session, content, device, self.metadata.precision == "int8")
        self.device, self._asked_device = device_of(self._session), device

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int = 1, device: Device = "auto") -> Self:
        """Read a model file once, to use it for many images.

        Args:
            path: A file that `export-palette` wrote.
            threads: How many one prediction may use. One each is fastest where several run side by side.
            device: Where it runs: `auto`, `cpu` or `cuda`.

        Raises:
            PaletteAuditError: If an argument is wrong, or the file is missing, damaged or not ours.

        Example:
            >>> Model.load("models/demo.onnx").metadata.classes
            ('healthy', 'inflamed')
        """
        if not isinstance(path, str | os.PathLike):
            raise PaletteAuditError(f"{path!r:.60} is no path. Give that of a model file.")
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise PaletteAuditError(f"{path} cannot be opened ({brief(error)}). Check its path.") from error
        return cls(content, os.fspath(path), threads, device)

    @property
    def has_attention(self) -> bool:
        return "attention" in self._outputs

    def predict(self, tensors: Sequence[Pixels]) -> list[Prediction]:
        """For inputs as the recipe makes them."""
        predictions = []
        for tensor in tensors:
            outputs = self._session.run(self._outputs, {"image": np.stack([tensor])})
            named = {name: batch[0] for name, batch in zip(self._outputs, outputs, strict=True)}
            predictions.append(self._prediction(**named))
        return predictions

    def _prediction(
        self,
        probabilities: NDArray[np.float32],
        attention: NDArray[np.float32] | None = None,
        features: NDArray[np.float32] | None = None,
        unfamiliar: float = 0.0,
    ) -> Prediction:
        if not np.isfinite(probabilities).all():
            raise PaletteAuditError(f"{self.path} gives probabilities that are not numbers. Train it again.")
        decision = self.metadata.decision
        return Prediction(
            decision,
            probabilities.astype(float),
            decision.logits(probabilities),
            attention=None if attention is None else attention[decision.likeliest_positive(probabilities)],
            features=features,
            unfamiliar=float(unfamiliar),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets the path, and loads the file once for all its tasks."""
        return _on_worker, (self.path.resolve(), self.digest, self._asked_device)


def _on_worker(path: Path, digest: str, device: Device) -> Model:
    with _loading:
        return _load_once(path, digest, device)


@lru_cache(maxsize=4)
def _load_once(path: Path, digest: str, device: Device) -> Model:
    model = Model.load(path, device=device)
    if model.digest != digest:
        raise PaletteAuditError(f"{path} differs on one of the workers. Give all workers the same model.")
    return model
