"""Learn a palette that we lack from pictures in it: a curve through RGB, on which neighbours lie close."""
