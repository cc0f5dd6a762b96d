"""What a model's training scenes have in common, and the tests of a new scene against that."""
