"""Coarse optical flow: where a picture moves and which way, which single frames cannot show."""

import numpy as np

SIDE = 48
"""Frames are compared as grey squares of this size."""
CELLS = 12
DIRECTIONS = 4
FEATURES = DIRECTIONS * CELLS**2
FRAME_RATE = 15
"""Faster video is thinned to about this, so that the features do not depend on the camera."""


def displacement(frames: np.ndarray) -> np.ndarray:
    """Pixels moved right, left, down and up in each cell, summed over `[frame, SIDE, SIDE]`.

    This is the normal flow: the change in brightness over its gradient.
    """
    grey = frames.astype(np.float32)
    down, right = np.gradient((grey[1:] + grey[:-1]) / 2, axis=(1, 2))
    speed = (grey[:-1] - grey[1:]) / (right**2 + down**2 + 25)
    flow = np.stack([right, -right, down, -down]) * speed
    cells = flow.clip(min=0).sum(1).reshape(DIRECTIONS, CELLS, SIDE // CELLS, CELLS, SIDE // CELLS)
    return cells.mean((2, 4)).ravel()
