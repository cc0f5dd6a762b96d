"""Sets of files: their folders, labels, subjects and marked regions."""
