"""Folds, fitting, and the study of architectures against palettes."""
