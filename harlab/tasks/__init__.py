"""LightningModules, the checkpoint format, and inference from recording to timeline."""
