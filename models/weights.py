"""Read other people's weights without running their code."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from ..thermal.errors import PaletteAuditError, brief, some
from .convention import Convention, parse_input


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
    content = read_tensors(path)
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
    state, convention = read_state(path), None
    if all(re.match(r"backbone\.\d+\.", key) for key in state):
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
    if wrong := misfits(wanted, state):
        raise PaletteAuditError(
            f"{path} does not fit this network at {some(wrong)}. Give the --arch that it is for."
        )
    core.load_state_dict(state, strict=False)
    return convention
