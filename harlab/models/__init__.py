"""The LightningModules: three tasks, the papers' named models and the forest; checkpoints."""
