"""Captions and classes from a few frames of each span.

The model is shown pixels and the class list alone: never a label, a time or a file's name.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Protocol

import numpy as np

from harlab.apps.labelling.assistant import Prompt, ask
from harlab.apps.labelling.server import ServerModel
from harlab.apps.labelling.translation import OTHER, as_sentence, spoken
from harlab.errors import HarlabError
from harlab.io.media import Player
from harlab.recording import Dataset, Interval, Span, Video, merge_intervals

log = logging.getLogger(__name__)

FRAMES, MAX_FRAMES = 3, 16
STRETCH_SECONDS, MIN_STRETCH_SECONDS = 5.0, 0.5
SIDE = 512
"""Pixels along a frame's longer side, at most."""

_CAPTION = Prompt(
    "These are frames of one video, in order. Say in one short sentence what the person is doing, "
    "and with which tool or object, if any.",
    "The person is",
)
_POOR = (
    "Labels from a vision-language model were measured to be poor: the OpenMarcie paper found "
    "them nearly useless for training, and harlab's default model is at chance on five arm "
    "actions. Check a sample before you use them."
)


class Viewer(Protocol):
    name: str
    identity: str

    def look(self, prompt: Prompt, frames: Sequence[np.ndarray]) -> str: ...


@dataclass(frozen=True)
class Clip:
    recording: str
    row: int | None
    """Of `span` among the recording's spans. None for a new stretch."""
    span: Span
    video: Video
    times: tuple[float, ...]
    """Of the frames that the model is shown."""
    key: str
    """Changes whenever those frames may."""


def stretches(start: float, end: float, seconds: float) -> list[Interval]:
    """End to end. A rest of under half a stretch joins the last one."""
    count = max(1, int((end - start) / seconds + 0.5))
    return list(pairwise([*(start + seconds * number for number in range(count)), end]))


def clips_to_label(
    dataset: Dataset,
    spans_by_recording: Mapping[str, Sequence[Span]],
    stream: str,
    column: str,
    seconds: float,
    frames: int,
) -> list[Clip]:
    """The filmed spans that lack `column`, or stretches where a recording has no span at all."""
    if not 1 <= frames <= MAX_FRAMES:
        raise HarlabError(f"--frames takes 1 to {MAX_FRAMES}.")
    if seconds < MIN_STRETCH_SECONDS:
        raise HarlabError(f"--seconds takes {MIN_STRETCH_SECONDS} or more.")
    clips, not_filmed = [], 0
    for recording in dataset.recordings:
        if stream not in recording.streams:
            continue
        spans = spans_by_recording[str(recording)]
        waiting: list[tuple[int | None, Span]] = [*_without_value(spans, column)]
        if spans and not waiting:
            continue
        video = recording.streams[stream].load()
        assert isinstance(video, Video)
        if not spans:
            waiting = [
                (None, Span(*part, {})) for part in stretches(video.start, video.end, seconds)
            ]
        for row, span in waiting:
            start, end = max(span.start, video.start), min(span.end, video.end)
            if end - start < (span.end - span.start) / 2:
                not_filmed += 1
                continue
            times = tuple(
                round(start + (end - start) * (n + 0.5) / frames, 6) for n in range(frames)
            )
            key = repr((recording.streams[stream].key, times, SIDE))
            clips.append(Clip(str(recording), row, span, video, times, key))
    if not clips and not_filmed:
        raise HarlabError(
            f"No span that lacks its {column} lies within the video {stream}. Check the clocks "
            "with `harlab inspect`."
        )
    if not clips:
        raise HarlabError(
            f"Every span of {stream} has its {column} already, and that is never replaced. Name a "
            "new column with --column."
        )
    if not_filmed:
        log.warning("%d spans lie mostly outside %s, and stay as they are.", not_filmed, stream)
    return clips


def _without_value(spans: Sequence[Span], column: str) -> list[tuple[int, Span]]:
    """With their rows. A value on an overlapping span would compete with the user's."""
    taken = merge_intervals((span.start, span.end) for span in spans if column in span.values)
    starts, ends = np.reshape(taken, (-1, 2)).T
    return [
        (row, span)
        for row, span in enumerate(spans)
        if column not in span.values and not ((starts < span.end) & (ends > span.start)).any()
    ]


def watch(viewer: Viewer, clips: Sequence[Clip], classes: Mapping[str, str]) -> list[str]:
    """For each clip, one of `classes` (name: description) or, without any, a caption.

    The answer is empty where the model gives none.
    """

    @cache
    def warn_once() -> None:
        if isinstance(viewer, ServerModel):
            log.warning(
                "Frames will be sent to %s: up to %d, with any faces in them.",
                viewer.address,
                sum(len(clip.times) for clip in clips),
            )
        log.warning(_POOR)

    names = {spoken(name): name for name in classes}
    # Offered `other`, the default local model gives it to clips of any class.
    prompt = (
        _choosing(classes, may_decline=isinstance(viewer, ServerModel)) if classes else _CAPTION
    )
    answers = ask(_ClipModel(viewer, clips, warn_once), prompt, (clip.key for clip in clips))
    warn_once()
    replies = (answers[clip.key] for clip in clips)
    return [names.get(reply, "") if classes else as_sentence(reply) for reply in replies]


def _choosing(classes: Mapping[str, str], may_decline: bool) -> Prompt:
    choices = tuple(dict.fromkeys([*map(spoken, classes), *[OTHER] * may_decline]))
    meanings = [f"{spoken(name)}: {text}" for name, text in classes.items() if text != name]
    question = f"What is the person doing? Choose from: {', '.join(choices)}."
    lines = ["These are frames of one video, in order.", *meanings, question]
    return Prompt("\n".join(lines), "Activity", choices)


class _ClipModel:
    """A viewer as `ask` takes it. A question is a clip's key, so a cached clip is not decoded."""

    at_once = 1

    def __init__(self, viewer: Viewer, clips: Sequence[Clip], warn: Callable[[], None]) -> None:
        self.name, self.identity = viewer.name, viewer.identity
        self._viewer, self._clips, self._warn = viewer, {clip.key: clip for clip in clips}, warn

    def answer(self, prompt: Prompt, questions: Sequence[str]) -> list[str]:
        self._warn()
        return [self._viewer.look(prompt, _frames_of(self._clips[key])) for key in questions]


def _frames_of(clip: Clip) -> list[np.ndarray]:
    pictures = map(Player(clip.video.pictures, clip.video.source).picture_at, clip.times)
    return [picture.upright(*picture.upright_size(SIDE)) for picture in pictures]
