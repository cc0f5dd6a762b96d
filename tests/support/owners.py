"""Someone else's small model, their pictures, and the probabilities that their own code gives."""

import numpy as np
import torch
from exports import plain_phantoms, run
from PIL import Image
from scenes import draw
from torch import nn

from palette_audit.models.networks import to_onnx

SIZE = (48, 48)
CLASSES = ("healthy", "inflamed")


def write_pictures(folder, subjects, seed, drawn=lambda celsius: draw(celsius, "inferno"), suffix="png"):
    """In class folders, and each of another shape."""
    rng, paths = np.random.default_rng(seed), []
    for each in plain_phantoms(subjects, seed):
        paths.append(path := folder / each.label / f"{each.subject}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        drawn(each.celsius[rng.integers(6) :, rng.integers(9) :]).save(path)
    return paths


def stretched(path):
    image = Image.open(path).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR)
    return torch.tensor(np.array(image)).permute(2, 0, 1) / 255


class Owner:
    """`load` is their code from a file to the network's input."""

    def __init__(self, folder, paths, load=stretched, seed=0, outputs=2):
        torch.manual_seed(seed)
        body = [nn.Conv2d(3, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
        self.network = nn.Sequential(*body, nn.Flatten(), last := nn.Linear(16, outputs)).requires_grad_(
            False
        )
        self.folder, self.load, self.paths, self.reference = folder, load, paths, paths[0].parents[1]
        # Its logits are spread about the threshold, as a trained model's are.
        logits = self.network(torch.stack([load(path) for path in paths]))
        last.bias -= logits.mean(0)
        for weights in last.parameters():
            weights /= logits.std(0).mean()
        self.model = folder / f"theirs_{seed}.onnx"
        self.model.write_bytes(to_onnx(self.network, SIZE))

    def probability(self, path):
        logits = self.network(self.load(path)[None])[0]
        return float(logits.softmax(0)[1] if len(logits) == 2 else logits.sigmoid())

    def expected(self, written="{:.6f}".format, listed=12):
        rows = (
            f"{p.relative_to(self.reference)},{written(self.probability(p))}\n" for p in self.paths[-listed:]
        )
        (file := self.folder / "expected.csv").write_text("path,probability\n" + "".join(rows))
        return file

    def adopt(self, *options, command=run):
        """A later option overrides these."""
        (out := self.folder / "ours.onnx").unlink(missing_ok=True)
        usual = ("--palette", "inferno", "--classes", ",".join(CLASSES), "--reference", self.reference)
        return command("export", self.model, *usual, "--out", out, *options)
