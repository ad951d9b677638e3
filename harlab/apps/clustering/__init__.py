"""Activities without labels."""
