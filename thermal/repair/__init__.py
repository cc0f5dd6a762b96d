"""From a picture back to levels: identify its palette, invert it, and clean it."""
