"""Read other people's weights without running their code."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from ..support.errors import PaletteAuditError, brief, some
from .convention import Convention, parse_input

CONVENTION = "convention"
"""Where one of our checkpoints says what input its weights expect."""


def read_tensors(path: Path) -> Any:
    """Whatever the file holds, provided that it is only tensors and plain data."""
    if not path.is_file():
        raise PaletteAuditError(f"There is no file {path}. Check the path.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling fails in many ways.
        raise PaletteAuditError(
            f"{path} is damaged, or holds code as well as weights ({brief(error)[:60]}). "
            "Save it with torch.save(model.state_dict(), path)."
        ) from error


def read_state(path: Path) -> dict[str, Tensor]:
    """A state dict, out of the wrappers that training scripts put around one."""
    return _unwrapped(read_tensors(path), path)


def _unwrapped(content: Any, path: Path) -> dict[str, Tensor]:
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    if (
        not isinstance(content, dict)
        or not content
        or not all(isinstance(v, Tensor) for v in content.values())
    ):
        raise PaletteAuditError(
            f"{path} holds no state dict. Save it with torch.save(model.state_dict(), path)."
        )
    return {re.sub(r"^(module\.|_orig_mod\.|model\.)+", "", key): value for key, value in content.items()}


def misfits(wanted: dict[str, Tensor], state: dict[str, Tensor]) -> list[str]:
    """The tensors that one of the two lacks, or has in another shape."""
    names = (name for name in {**wanted, **state} if not name.endswith("num_batches_tracked"))
    return [n for n in names if n not in wanted or n not in state or wanted[n].shape != state[n].shape]


def load_backbone(core: Any, path: Path) -> Convention | None:
    """Load all but the classifier. Returns the input that the weights expect, where their layout tells."""
    content, convention = read_tensors(path), None
    state = _unwrapped(content, path)
    if isinstance(content.get(CONVENTION), str):
        convention = Convention.model_validate_json(content[CONVENTION])
    elif all(re.match(r"backbone\.\d+\.", key) for key in state):
        # RadImageNet numbers the network's children instead of naming them.
        children = dict(enumerate(name for name, _ in core.named_children()))
        parts = ((key.split(".", 2), value) for key, value in state.items())
        state = {f"{children.get(int(number))}.{rest}": value for (_, number, rest), value in parts}
        convention = parse_input("bgr", "-1:1")
    classifier = core.pretrained_cfg["classifier"]
    heads = tuple(
        f"{n}." for n in ("AuxLogits", *([classifier] if isinstance(classifier, str) else classifier))
    )
    wanted, state = (
        {k: v for k, v in s.items() if not k.startswith(heads)} for s in (core.state_dict(), state)
    )
    if core.pretrained_cfg["architecture"] == "mobilenetv2_100" and "features.0.0.weight" in state:
        state = _renamed_in_order(state, wanted)
    if wrong := misfits(wanted, state):
        raise PaletteAuditError(
            f"{path} does not fit {core.pretrained_cfg['architecture']} at {some(wrong)}. "
            "Give the one --arch that it is for."
        )
    if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
        raise PaletteAuditError(f"{path} has NaN or infinity in {some(broken)}. Give an earlier checkpoint.")
    core.load_state_dict(state, strict=False)
    return convention


def _renamed_in_order(state: dict[str, Tensor], wanted: dict[str, Tensor]) -> dict[str, Tensor]:
    """torchvision's MobileNetV2 has timm's layers in timm's order, but numbers them."""
    theirs, ours = (list(dict.fromkeys(key.rpartition(".")[0] for key in each)) for each in (state, wanted))
    theirs.sort(key=lambda layer: [int(number) for number in re.findall(r"\d+", layer)])
    names = dict(zip(theirs, ours, strict=False))
    parts = ((key.rpartition("."), tensor) for key, tensor in state.items())
    return {f"{names.get(layer, layer)}.{kind}": tensor for (layer, _, kind), tensor in parts}
