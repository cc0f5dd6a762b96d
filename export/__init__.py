"""From a checkpoint, or from someone else's model, to a verified and calibrated model file."""

MAX_CHANGED = 0.02
"""The default budget: the share of a condition's images that may be answered differently."""
