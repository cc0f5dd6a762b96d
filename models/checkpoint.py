"""A trained network with its metadata, as a run keeps it."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError
from .convention import Convention
from .metadata import KEY, Metadata
from .networks import RANDOM, Network, build
from .weights import CONVENTION, read_tensors

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    network: Network
    metadata: Metadata

    def save(self, path: Path) -> None:
        file = io.BytesIO()
        state = {name: tensor.cpu().contiguous() for name, tensor in self.network.core.state_dict().items()}
        convention = self.network.convention.model_dump_json()
        torch.save({KEY: self.metadata.model_dump_json(), CONVENTION: convention, "state_dict": state}, file)
        write_atomically(path, file.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_tensors(path)
        if not isinstance(content, dict) or KEY not in content:
            raise PaletteAuditError(f"{path} was not written by train-palette. Move it out of the run.")
        with zipfile.ZipFile(path) as archive:  # torch does not check the sums that it stores.
            if archive.testzip():
                raise PaletteAuditError(f"{path} is damaged. Copy the run again.")
        metadata = Metadata.from_properties(content, str(path))
        convention = Convention.model_validate_json(content[CONVENTION])
        network = build(metadata.arch, RANDOM, convention, len(metadata.classes))
        network.core.load_state_dict(content["state_dict"])
        return cls(network.eval(), metadata)
