"""The routes that take images: our own, and those of the Open Inference Protocol."""
