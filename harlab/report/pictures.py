"""Video frames inside a page."""

import base64
import io

import numpy as np
from PIL import Image

from harlab.recording import Video

SIDE = 112


def thumbnail(video: Video, seconds: float) -> str | None:
    """The first frame from that time on, as a data URL. None outside the video."""
    frames = video.pictures(seconds) if video.start <= seconds < video.end else ()
    for time, frame in frames:
        if time >= seconds - 1 / video.rate:
            return data_url(frame.square(SIDE, colour=True))
    return None


def data_url(image: np.ndarray) -> str:
    """A JPEG of the pixels alone, with none of the video's metadata."""
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG")
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
