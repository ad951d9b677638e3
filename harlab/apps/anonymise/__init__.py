"""A copy of a data folder to share: no faces, voices or places."""
