"""Temperatures and colours: palettes, the recipe, readers, labelled sets and the repair of pictures."""
