"""Recordings to timelines: the predictor, decoding, live use and export."""
