"""Training's defaults, which are the paper's. This imports nothing slow, so that `--help` can show them."""

from ..thermal.palettes import PAPER_PALETTES

ARCHS = ("resnet50", "mobilenetv2", "inceptionv3")
PALETTES = PAPER_PALETTES
FOLDS = 5
EPOCHS = 100
PATIENCE = 20
BATCH_SIZE = 32
LEARNING_RATE = 1e-3
WEIGHTS = "imagenet"
