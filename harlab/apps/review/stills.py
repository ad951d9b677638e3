"""Single frames of a video, which the page shows until the video's conversion is done."""

import io
import threading
from functools import lru_cache

from harlab.datasets.footage import Footage
from harlab.io.media import Player
from harlab.io.media.video import DecodedPicture
from harlab.report.playable import upright_size

_SEEK_SECONDS = 2
"""Short, since a person waits for each frame."""


@lru_cache(maxsize=4)
def _player_of(video: Footage) -> tuple[Player[DecodedPicture], threading.Lock]:
    return Player(video.pictures, video.extent.path, _SEEK_SECONDS), threading.Lock()


def jpeg_at(video: Footage, second: float) -> bytes:
    """The frame that is on show at that second of the files' own time."""
    player, in_use = _player_of(video)
    with in_use:
        picture = player.picture_at(min(max(second, video.start), video.end - 1e-3))
    width, height = upright_size(video, picture)
    size = (height, width) if picture.quarter_turns % 2 else (width, height)
    image = picture.frame.to_image(width=size[0], height=size[1])
    image.rotate(90 * picture.quarter_turns, expand=True).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()
