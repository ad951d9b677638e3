"""Which streams a run uses, and how each is prepared."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field, model_validator

from harlab.data.spec import Preparation
from harlab.data.truth import spans_of
from harlab.errors import unknown
from harlab.nn.backbones import AUDIO_RATE, backbone
from harlab.nn.backbones.frozen import lasting_name
from harlab.recording import Dataset, Medium, Recording, label_key
from harlab.settings import Settings

log = logging.getLogger(__name__)


class VideoSettings(Settings):
    backbone: str | None = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
    frames: int = Field(default=3, ge=1, le=64)
    motion: bool = True

    @model_validator(mode="after")
    def _gives_features(self) -> "VideoSettings":
        if not self.backbone and not self.motion:
            raise ValueError("video needs a backbone, motion, or both")
        return self


class AudioSettings(Settings):
    backbone: str = "log-mel"


def named_streams(dataset: Dataset, wanted: Sequence[str]) -> list[str]:
    """Stream names are in lower case, however the files spell them."""
    for name in wanted:
        if not dataset.has_stream(name.casefold()):
            raise unknown("stream", name, dataset.streams)
    return list(dict.fromkeys(name.casefold() for name in wanted))


def default_streams(dataset: Dataset, training: Sequence[Recording], column: str) -> list[str]:
    """Every stream of the training people, but for one whose presence gives the class away."""
    training = [recording for recording in training if not recording.source_subjects]
    streams = (pair for recording in training for pair in recording.streams.items())
    names = sorted({name for name, stream in streams if not stream.extra})
    kept = []
    for name in [name for name in names if name in (dataset.default_streams or names)]:
        if _leaks_class(name, training, column):
            log.warning(
                "The stream %s was recorded for some classes only, so its presence would give the "
                "class away. It is left out; name it in --streams to use it.",
                name,
            )
        else:
            kept.append(name)
    return kept or names


def _leaks_class(stream: str, recordings: Sequence[Recording], column: str) -> bool:
    """Whether, among the stream's wearers, a class is in several recordings that all lack it."""
    if all(stream in recording.streams for recording in recordings):
        return False
    wearers = {recording.subject for recording in recordings if stream in recording.streams}
    has_stream = defaultdict(list)
    for recording in recordings:
        if recording.subject in wearers:
            spans = spans_of(recording)
            for label in {
                label_key(span.values[column]) for span in spans if column in span.values
            }:
                has_stream[label].append(stream in recording.streams)
    return any(len(flags) > 1 and not any(flags) for flags in has_stream.values())


def preparation_for(
    medium: Medium, rate: float, window: float, video: VideoSettings, audio: AudioSettings
) -> Preparation:
    if medium == "table":
        return Preparation(rate=rate)
    name = video.backbone if medium == "video" else audio.backbone
    name = name and lasting_name(name)
    return Preparation(
        medium=medium,
        rate=video.frames / window if medium == "video" else AUDIO_RATE,
        backbone=name,
        sha256=name and backbone(medium, name).sha256,
        motion=medium == "video" and video.motion,
    )
