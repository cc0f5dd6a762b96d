"""FLIR's radiometric files."""
