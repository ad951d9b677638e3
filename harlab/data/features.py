"""Video and sound to rows of frozen features. Row `i` describes step `i` of the grid."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from harlab.data.spec import Preparation
from harlab.dsp import flow
from harlab.io.media import Player
from harlab.nn.backbones import AUDIO_RATE, AudioBackbone, Backbone, VideoBackbone, backbone
from harlab.nn.hardware import side_by_side
from harlab.parallel import in_threads
from harlab.recording import Audio, Picture, Video

FRAMES_AT_ONCE = {"cpu": 16, "cuda": 128}
AUDIO_STEPS_AT_ONCE = 10 * AUDIO_RATE


def _backbone(kind: str, preparation: Preparation) -> Backbone | None:
    name = preparation.backbone
    return backbone(kind, name, preparation.sha256) if name else None


def channel_names(kind: str, preparation: Preparation, width: int) -> list[str]:
    """Zero-padded, so that sorting the names keeps the order of the columns."""
    frozen = _backbone(kind, preparation)
    motion_width = flow.FEATURES if preparation.motion else 0
    names = [f"{frozen.prefix}_{i:04}" for i in range(width - motion_width)] if frozen else []
    return names + [f"motion_{i:04}" for i in range(motion_width)]


def rows_of(media: Video | Audio, preparation: Preparation, steps: range) -> Iterator[np.ndarray]:
    """One row per step. The file is decoded once, and only a batch of it is in memory."""
    frozen = _backbone(media.kind, preparation)
    if isinstance(media, Audio):
        assert isinstance(frozen, AudioBackbone)
        return _audio_rows(media, frozen, steps)
    assert frozen is None or isinstance(frozen, VideoBackbone)
    return _video_rows(media, frozen, preparation, steps)


def _video_rows(
    video: Video, vision: VideoBackbone | None, preparation: Preparation, steps: range
) -> Iterator[np.ndarray]:
    def image_and_motion(frame: Picture, greys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        image = frame.square(vision.size, colour=True) if vision else np.empty(0)
        if not preparation.motion:
            return image, np.empty(0)
        return image, np.log1p(flow.displacement(np.stack(greys)) * preparation.rate)

    inputs = (image_and_motion(*step) for step in _video_steps(video, preparation, steps))

    def rows(batch: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        images, motion = map(np.stack, zip(*batch, strict=True))
        return np.hstack([vision.features(images) if vision else images, motion])

    # The next batch is decoded while the network works.
    device = vision.device.type if vision else "cpu"
    batches = iter(lambda: list(islice(inputs, FRAMES_AT_ONCE[device])), [])
    if device == "cpu" and len(steps) > FRAMES_AT_ONCE[device]:
        return chain.from_iterable(side_by_side(rows, batches))
    return chain.from_iterable(in_threads(rows, batches, threads=1))


def _video_steps(
    video: Video, preparation: Preparation, steps: range
) -> Iterator[tuple[Picture, list[np.ndarray]]]:
    """For each step, the frame at its middle, and small grey frames across it for optical flow."""
    rate = preparation.rate
    substeps = max(1, round(flow.FRAME_RATE / rate))
    frame_at = Player(video.pictures, video.source).picture_at
    greys = [frame_at(steps.start / rate).square(flow.SIDE, colour=False)]
    for step in steps:
        greys, middle = greys[-1:], None
        for substep in range(1, substeps + 1):
            if middle is None and substep / substeps >= 0.5:
                middle = frame_at((step + 0.5) / rate)
            if preparation.motion:
                frame = frame_at((step + substep / substeps) / rate)
                greys.append(frame.square(flow.SIDE, colour=False))
        assert middle
        yield middle, greys


def _audio_rows(audio: Audio, audio_backbone: AudioBackbone, steps: range) -> Iterator[np.ndarray]:
    size, context = audio_backbone.rate // AUDIO_RATE, audio_backbone.context
    blocks = audio.sound((steps.start - context) / AUDIO_RATE, audio_backbone.rate)
    buffer = np.empty(0, np.float32)
    for first in steps[::AUDIO_STEPS_AT_ONCE]:
        count = min(AUDIO_STEPS_AT_ONCE, steps.stop - first)
        needed = (count + 2 * context) * size
        pieces, length = [buffer], len(buffer)
        while length < needed:
            pieces.append(next(blocks, np.zeros(size, np.float32)))
            length += len(pieces[-1])
        buffer = np.concatenate(pieces)
        yield from audio_backbone.features(buffer[:needed])[context : context + count]
        buffer = buffer[count * size :]
