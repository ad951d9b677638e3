"""Plain networks: input stages, encoders, fusion, context."""
