"""Bring a picture to a network's size exactly as other people's libraries do."""
