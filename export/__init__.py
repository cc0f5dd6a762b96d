"""From a checkpoint, or from someone else's model, to a verified model file."""
