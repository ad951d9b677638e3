"""A model's outputs for each window to the rows of a timeline, and what that learns from people."""
