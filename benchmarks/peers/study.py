"""The peer of study.py: the study as a researcher would write it, with none of the product's code.

    python -m benchmarks.peers.study TIMM_NAME LABELS OUT [FOLDS EPOCHS]

It cross-validates, tests on the five palettes, takes Grad-CAM out of fold, refits and saves. Without
EPOCHS it is frozen, and computes features once. It writes no report. It prints the mean AUROC.
"""

import copy
import csv
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from scenes import FEET, colormap
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PALETTES = ("white_hot", "ironbow", "rainbow", "arctic", "inferno")
BATCH = 32

name, labels, out, *tuning = sys.argv[1:]
with Path(labels).open() as file:
    rows = list(csv.DictReader(file))
truth = np.array([row["label"] == "diabetic" for row in rows]).astype(int)
subjects = np.array([row["subject"] for row in rows])
frames = [np.loadtxt(FEET / row["path"], delimiter=",") for row in rows]
torch.manual_seed(0)
start = timm.create_model(name, pretrained=True, num_classes=2).eval()
config = start.pretrained_cfg


def render(frame, palette):
    foot = frame[frame > 0]
    rgb = colormap(palette)(((frame - foot.min()) / np.ptp(foot)).clip(0, 1), bytes=True)[..., :3]
    small = np.asarray(Image.fromarray(rgb).resize(config["input_size"][1:], Image.Resampling.BILINEAR))
    return ((small / 255 - config["mean"]) / config["std"]).astype(np.float32).transpose(2, 0, 1)


images = {p: torch.tensor(np.stack([render(frame, p) for frame in frames])).contiguous() for p in PALETTES}


def folds(count):
    def splits(parts, among):
        return StratifiedGroupKFold(parts, shuffle=True, random_state=0).split(
            among, truth[among], subjects[among]
        )

    for training, test in splits(count, np.arange(len(truth))):
        parts = min(5, len(set(subjects[training][truth[training] == 0])))
        yield [(training[fit], training[validation]) for fit, validation in splits(parts, training)], test


@torch.no_grad()
def outputs(model, inputs):
    return torch.cat([model.eval()(batch) for batch in inputs.split(BATCH)])


def attention(model, inputs):
    last = list(model.children())[[n for n, _ in model.named_children()].index("global_pool") - 1]
    with GradCAM(model, [last]) as cam:
        return np.concatenate([cam(b, [ClassifierOutputTarget(1)] * len(b)) for b in inputs.split(BATCH)])


def frozen():
    backbone, aurocs = copy.deepcopy(start), {}
    backbone.reset_classifier(0)
    features = {palette: outputs(backbone, images[palette]).numpy() for palette in PALETTES}

    def head(x, among, strength):
        regression = LogisticRegression(alpha=1 / strength, max_iter=2000)
        return make_pipeline(StandardScaler(), regression).fit(x[among], truth[among])

    for palette, x in features.items():
        chosen, maps = [], []
        for inner, test in folds(5):
            losses = {
                c: sum(log_loss(truth[held], head(x, fit, c).predict_proba(x[held])) for fit, held in inner)
                for c in np.array([2, 6, 20, 60, 200]) / x.shape[1]
            }
            chosen.append(min(losses, key=losses.get))
            fitted = head(x, np.concatenate(inner[0]), chosen[-1])
            for other in PALETTES:
                score = roc_auc_score(truth[test], fitted.decision_function(features[other][test]))
                aurocs.setdefault((palette, other), []).append(score)
            start.get_classifier().weight.data[1] = torch.tensor(fitted[1].coef_[0] / fitted[0].scale_)
            maps.append(attention(start, images[palette][test]))
        refit = head(x, np.arange(len(truth)), np.median(chosen))
        torch.save([start.state_dict(), refit, maps], Path(out, f"{palette}.pt"))
    return np.mean([aurocs[palette, palette] for palette in PALETTES])


def fine_tuned(count, epochs):
    x, y = images["ironbow"], torch.tensor(truth)

    def trained(among, epochs):
        model = copy.deepcopy(start)
        optimiser = torch.optim.Adam(model.parameters(), 1e-3)
        loader = torch.utils.data.DataLoader(
            torch.utils.data.TensorDataset(x[among], y[among]), BATCH, shuffle=True
        )
        for _ in range(epochs):
            for batch, answers in loader:
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(model.train()(batch), answers).backward()
                optimiser.step()
            yield model

    def auroc(model, palette, among):
        return roc_auc_score(truth[among], outputs(model, images[palette][among]).softmax(1)[:, 1])

    aurocs, chosen, maps = [], [], []
    for [(fit, validation), *_], test in folds(count):
        best = (-1, 0, None)
        for epoch, model in enumerate(trained(fit, epochs), 1):
            if (score := auroc(model, "ironbow", validation)) >= best[0]:
                best = (score, epoch, copy.deepcopy(model))
        chosen.append(best[1])
        aurocs.append({palette: auroc(best[2], palette, test) for palette in PALETTES})
        maps.append(attention(best[2], x[test]))
    *_, refit = trained(np.arange(len(truth)), sorted(chosen)[len(chosen) // 2])
    torch.save([refit.state_dict(), maps], Path(out, "tuned.pt"))
    return np.mean([fold["ironbow"] for fold in aurocs])


print(fine_tuned(*map(int, tuning)) if tuning else frozen())
