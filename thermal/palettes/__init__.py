"""Colour tables, and the registry of those that we know by name."""
