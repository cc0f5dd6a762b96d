"""Detect, repair and gate colour-palette mismatch for CNNs on thermal images."""
