"""What networks see in a video: people, and the streams that are computed from it."""
