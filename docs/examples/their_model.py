"""Stands for a team's own code, which trains a small network on Ironbow pictures.

It writes the pictures to pictures/, the network to theirs.onnx, and some of its answers to predictions.csv.
It also draws a new site's pictures, in another palette, in site/.
"""

import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from palette_audit import render
from palette_audit.thermal.phantoms import phantoms

SIZE = 32


def preprocessed(path: Path) -> torch.Tensor:
    picture = Image.open(path).resize((SIZE, SIZE), Image.Resampling.BILINEAR)
    return torch.from_numpy(np.asarray(picture, np.float32) / 127.5 - 1).permute(2, 0, 1)


def photograph(folder: str, subjects: int, seed: int, palette: str) -> list[Path]:
    saved = []
    for phantom in phantoms(subjects, seed, views=1, shape=(60, 80)):
        saved.append(Path(folder, phantom.label, f"{phantom.subject}.png"))
        saved[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(render(phantom.celsius, palette)).save(saved[-1])
    return saved


photograph("site", 30, seed=2, palette="rainbow")
paths = photograph("pictures", 80, seed=1, palette="ironbow")
images = torch.stack([preprocessed(path) for path in paths])
inflamed = torch.tensor([path.parent.name == "inflamed" for path in paths]).long()

torch.manual_seed(0)
network = nn.Sequential(
    *(nn.Conv2d(3, 8, 3, stride=2), nn.BatchNorm2d(8), nn.ReLU()),
    *(nn.Conv2d(8, 16, 3, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 2)),
)
optimiser = torch.optim.Adam(network.parameters(), 0.01)
for _ in range(100):
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(images), inflamed).backward()
    optimiser.step()

with torch.no_grad(), warnings.catch_warnings(action="ignore"):
    torch.onnx.export(network.eval(), (images[:1],), "theirs.onnx", dynamo=False)
    answers = network(images[:20]).softmax(dim=1)[:, 1]
rows = (f"{path.parent.name}/{path.name},{p:.6f}\n" for path, p in zip(paths[:20], answers, strict=True))
Path("predictions.csv").write_text("path,probability\n" + "".join(rows))
