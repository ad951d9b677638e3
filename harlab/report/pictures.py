"""Video frames inside a page."""

import base64
import io

import numpy as np
from PIL import Image

from harlab.io.media import Player
from harlab.recording import Video

SIDE = 112


def thumbnail(video: Video, seconds: float) -> str | None:
    """The frame on show at that time, as a data URL. None outside the video."""
    if not video.start <= seconds < video.end:
        return None
    picture = Player(video.pictures, video.source).picture_at(seconds)
    return data_url(picture.square(SIDE, colour=True))


def data_url(image: np.ndarray) -> str:
    """A JPEG of the pixels alone, with none of the video's metadata."""
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG")
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
