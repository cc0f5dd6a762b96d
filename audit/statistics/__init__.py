"""Estimates, intervals and tests that treat the subject as the unit."""
