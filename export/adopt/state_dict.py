"""Rebuild someone else's torchvision or timm network from its state dict."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
from numpy.typing import NDArray
from torch import Tensor, nn

from ...models.convention import parse_input
from ...models.networks import ARCHITECTURES, to_onnx
from ...models.weights import misfits, read_state
from ...support.errors import PaletteAuditError, brief, some
from ..graph.core import Core, Tensors
from .description import Description, ask, questions_for
from .formats import whole_model

State = dict[str, Tensor]

# Only training uses these heads.
_AUXILIARY = ("AuxLogits.", "aux1.", "aux2.")
_LAYERS = ("torch.nn.", "ultralytics.")
_MAY_TRANSFORM = ("inception_v3", "googlenet")


class TorchModel:
    """The network, and its graph."""

    def __init__(self, path: Path, said: Description, searching: bool, classes: int) -> None:
        state, needed = _read(path), ("arch", "size", "channels", "normalize", "resize")
        questions = questions_for({name: getattr(said, name) for name in needed}, searching)
        if said.transform_input is None and _squashed(said.arch or "") in map(_squashed, _MAY_TRANSFORM):
            questions.insert(
                0, "--transform-input if it began as torchvision's pretrained one, else --no-transform-input"
            )
        ask(path, questions)
        assert said.arch and said.size
        if said.layout == "nhwc" or said.output == "probabilities":
            raise PaletteAuditError(
                "A state dict's network is NCHW and gives logits. Leave --layout and --output out."
            )
        self._network = _fitted(said.arch, state, classes, bool(said.transform_input), path)
        try:
            self._network(torch.zeros(1, 3, *said.size))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise PaletteAuditError(f"{said.arch} does not run ({brief(error)}). Check --size.") from error
        graph = onnx.load_from_string(to_onnx(self._network, said.size))
        self.core = Core(graph, parse_input("rgb", "0:255"), said.size)

    def scores(self, core: Core, tensors: Tensors) -> NDArray[np.float64]:
        """From torch itself, with the input that `core` would be given."""
        (images,) = core.feed(tensors).values()
        with torch.no_grad():
            return self._network(torch.from_numpy(images)).double().numpy()


def _read(path: Path) -> State:
    """A Lightning checkpoint names the classes of its settings. Each is read as a blank, and never run."""
    classes = _pickled_classes(path)
    if any(name.startswith(_LAYERS) for name in classes):
        raise whole_model(path, classes)
    with torch.serialization.safe_globals([(_Blank, name) for name in classes]):
        return read_state(path)


def _pickled_classes(path: Path) -> list[str]:
    try:
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    except Exception:  # It is no archive of torch's. Reading it says what is wrong, if anything is.
        return []


class _Blank:
    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def _networks_in(state: State) -> Iterator[State]:
    """The whole, and then each attribute of a module that holds its network beside a loss or metrics."""
    owners = Counter(key.partition(".")[0] for key in state)
    yield {key: value for key, value in state.items() if not key.startswith(_AUXILIARY)}
    owner, tensors = owners.most_common(1)[0]
    others = (key for key in state if key.partition(".")[0] != owner)
    # A loss has class weights. A matrix outside the network would be a layer that we then left out.
    if tensors > 1 and all(state[key].ndim < 2 and not key.endswith("bias") for key in others):
        yield from _networks_in(
            {k.partition(".")[2]: v for k, v in state.items() if k.partition(".")[0] == owner}
        )


def _fitted(arch: str, state: State, classes: int, transform_input: bool, path: Path) -> nn.Module:
    """The two libraries name their layers differently wherever their networks differ, so the keys decide."""
    layers = [len(value) for key, value in state.items() if key.endswith("weight") and value.ndim in (2, 4)]
    nearest = []
    for network in _candidates(arch, 1 if 1 in layers and classes == 2 else classes, transform_input):
        wanted = network.state_dict()
        for part in _networks_in(state):
            given = _with_plain_head(part, wanted)
            if not (wrong := misfits(wanted, given)):
                network.load_state_dict(given, strict=False)
                return network.eval()
            nearest.append(wrong)
    if not nearest:
        raise PaletteAuditError(f"There is no network {arch!r}. Use a torchvision or timm name.")
    raise PaletteAuditError(
        f"{path} does not fit {arch} with {classes} classes, at {some(min(nearest, key=len))}. "
        "Give the --arch that it is for, or adopt its ONNX, which Lightning writes with "
        "model.to_onnx('model.onnx', torch.zeros(1, 3, ROWS, COLUMNS))."
    )


def _candidates(arch: str, outputs: int, transform_input: bool) -> Iterator[Any]:
    for name in torchvision.models.list_models(torchvision.models):
        if _squashed(name) == _squashed(arch):
            special = {"aux_logits": False, "init_weights": False, "transform_input": transform_input}
            yield torchvision.models.get_model(
                name, num_classes=outputs, **special if name in _MAY_TRANSFORM else {}
            )
    # The part after a dot names pretrained weights, which are not needed.
    alias = ARCHITECTURES.get(_squashed(arch), arch).split(".")[0]
    if timm.is_model(alias) and not transform_input:
        yield timm.create_model(alias, num_classes=outputs)


def _with_plain_head(state: State, wanted: State) -> State:
    """Many replace the last layer by `Sequential(Dropout(), Linear(...))`, which numbers its keys."""
    plain = {key: re.sub(r"\.1\.(weight|bias)$", r".\1", key) for key in state if key not in wanted}
    return {
        plain[key] if plain.get(key) in wanted.keys() - state.keys() else key: v for key, v in state.items()
    }


def _squashed(name: str) -> str:
    return re.sub(r"[_-]", "", name.lower())
