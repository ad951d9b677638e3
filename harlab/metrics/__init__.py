"""Scores of a timeline against the truth."""
