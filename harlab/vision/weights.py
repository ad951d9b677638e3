"""BlazePose's weights (Apache-2.0): from the folder HARLAB_WEIGHTS, or from their publisher."""

import hashlib
import logging
import os
import zipfile
import zlib
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import httpx

from harlab.data.cache import cache_folder
from harlab.errors import HarlabError
from harlab.files import local, replacing

log = logging.getLogger(__name__)

FILE_NAME = "pose_landmarker_full.task"
ADDRESS = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full/"
    f"float16/1/{FILE_NAME}"
)
MAX_BYTES = 64 * 2**20
_NETWORKS = ("pose_detector.tflite", "pose_landmarks_detector.tflite")


class Weights(NamedTuple):
    path: Path
    detector: bytes
    landmarks: bytes
    sha256: str


def unusable(cause: object) -> HarlabError:
    given = os.environ.get("HARLAB_WEIGHTS")
    return HarlabError(
        f"The weights of the pose network cannot be had ({cause}). Download {ADDRESS} into a "
        "folder, and set HARLAB_WEIGHTS to that folder." + f" It is {given} now." * bool(given)
    )


def require_runtime() -> None:
    if not find_spec("ai_edge_litert"):
        raise HarlabError("Pose from video needs the extra `pose`: pip install ai-edge-litert")


def pose_weights() -> Weights:
    path = local(FILE_NAME) or cache_folder() / "weights" / FILE_NAME
    if not path.exists():
        require_runtime()  # a download would be of no use without it
        _download(path)
    return _read(path, path.stat().st_mtime_ns)


def _download(path: Path) -> None:
    log.info("Downloading the pose network (9 MB) from %s", ADDRESS)
    try:
        with (
            replacing(path) as scratch,
            httpx.stream("GET", ADDRESS, follow_redirects=True, timeout=20) as response,
        ):
            if response.is_error:
                raise unusable(f"their publisher answers {response.status_code}")
            with scratch.open("wb") as file:
                for block in response.iter_bytes():
                    if file.write(block) and file.tell() > MAX_BYTES:
                        raise unusable("the download is too large to be them")
            _networks_in(scratch, "the download")
    except httpx.HTTPError as error:
        raise unusable(f"the download failed: {error}") from None


@lru_cache(maxsize=1)
def _read(path: Path, version: int) -> Weights:
    detector, landmarks = _networks_in(path, str(path))
    return Weights(path, detector, landmarks, hashlib.sha256(detector + landmarks).hexdigest())


def _networks_in(path: Path, called: str) -> list[bytes]:
    """Reading checks each network against the archive's checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            if all(archive.getinfo(name).file_size <= MAX_BYTES for name in _NETWORKS):
                return [archive.read(name) for name in _NETWORKS]
    except (zipfile.BadZipFile, zlib.error, KeyError, IsADirectoryError):
        pass
    raise unusable(f"{called} is no intact zip of {' and '.join(_NETWORKS)}")
