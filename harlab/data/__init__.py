"""From recordings to batches: cache, splits, windows and augmentation."""
