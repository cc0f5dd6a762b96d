"""Colour tables, and the registry of those that we know by name."""

PAPER_PALETTES = ("white_hot", "ironbow", "rainbow", "arctic", "inferno")
