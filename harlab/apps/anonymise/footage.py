"""The copy of one video or sound file."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import numpy as np

from harlab.apps.anonymise import faces, voices
from harlab.apps.anonymise.covers import Cover, Covers
from harlab.apps.anonymise.folder import Treated
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.writers import ENCODINGS, LOSSY, SoundWriter, VideoWriter
from harlab.errors import HarlabError
from harlab.io import media
from harlab.io.media.container import open_track
from harlab.io.media.timing import Timing
from harlab.nn.backbones.silero import load_silero
from harlab.recording import Interval, merge_intervals
from harlab.vision import people

DOUBTS_PER_VIDEO = 6
_DOUBT_SPACING = 1.0
"""Seconds. Neighbouring frames would show the same thing."""
_WHOLE_FRAME = Cover(np.array([[0.0, 0, 1, 1]]), 0.0, "--blank covers it")
_LEEWAY = 0.002
"""Seconds by which a track's ends may differ in the copy. Matroska counts milliseconds."""
_LEEWAY_OF_LOSSY_SOUND = 0.2
"""Its last packet is filled up. The samples themselves stay in place."""


def require_packages(*modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        packages = ", ".join(missing).replace("_", "-")
        raise HarlabError(
            f"This data needs {packages}. In harlab's checkout, run: pip install '.[anonymise]'"
        )


def tracks_of(path: Path) -> tuple[dict[media.TrackType, Timing], list[str]]:
    """The tracks that harlab reads, which are the first of each kind, and the others."""
    medium: media.TrackType = "audio" if media.has_sound(path) else "video"
    with open_track(path, medium) as (container, _):
        kept: dict[media.TrackType, int] = (
            {"audio": container.streams.audio[0].index} if medium == "audio" else {}
        )
        for video in container.streams.video[: path.suffix.casefold() in media.VIDEO_SUFFIXES]:
            if not video.disposition & av.stream.Disposition.attached_pic:
                kept["video"] = video.index
        dropped = [
            f"{stream.type} track {stream.index + 1}"
            for stream in container.streams
            if stream.index not in kept.values()
        ]
    if not kept:
        raise Untreatable("it has no video or sound track that can be decoded")
    return {medium: media.timing_of(path, medium) for medium in kept}, dropped


def _keep_if_doubtful(doubts: list[tuple[float, float, str]], time: float, cover: Cover) -> None:
    near = [doubt for doubt in doubts if abs(doubt[1] - time) < _DOUBT_SPACING]
    if cover is not _WHOLE_FRAME and all(cover.doubt > doubt[0] for doubt in near):
        others = [doubt for doubt in doubts if doubt not in near]
        doubts[:] = sorted([*others, (cover.doubt, time, cover.reason)])[-DOUBTS_PER_VIDEO:]


def _check_times(copy: Path, medium: media.TrackType, original: Timing, leeway: float) -> None:
    timing = media.timing_of(copy, medium)
    starts_alike = medium == "audio" or abs(timing.start - original.start) <= leeway
    has_all_frames = medium == "audio" or timing.samples == original.samples
    if not (starts_alike and has_all_frames and abs(timing.end - original.end) <= leeway):
        raise Untreatable(
            f"its {medium} runs from {original.start:.3f} to {original.end:.3f} s in "
            f"{original.samples} samples, but the copy's would run from {timing.start:.3f} to "
            f"{timing.end:.3f} s in {timing.samples}; re-encode it as MP4 with ffmpeg"
        )


class FootageCopier:
    """Holds the networks, each of which loads when it is first needed."""

    @cached_property
    def _silero(self) -> Any:
        return load_silero()

    @cached_property
    def _face_network(self) -> faces.CenterFace:
        return faces.CenterFace()

    def check_ready(self, suffixes: set[str]) -> None:
        """Refuses at once where a package or weights are missing. No network is ever skipped."""
        if suffixes & {*media.VIDEO_SUFFIXES}:
            require_packages("deface", "onnx", "onnxruntime", "ai_edge_litert", "silero_vad")
            people.network()
        elif suffixes & {*media.AUDIO_SUFFIXES}:
            require_packages("silero_vad")

    def _frames(
        self, path: Path, aspect: float, treated: Treated
    ) -> Iterator[tuple[float, Any, Cover]]:
        pose_heads = people.people_in([path]).heads
        covers = Covers(faces.faces_in(self._face_network, path), pose_heads, aspect)
        for time, picture in media.pictures(path, 0):
            is_blank = any(start <= time <= end for start, end in treated.blanks)
            # Both networks begin at zero, so they have not seen an earlier frame.
            cover = _WHOLE_FRAME if is_blank or time < 0 else covers.at(time)
            treated.frames += 1
            treated.blanked_frames += cover is _WHOLE_FRAME
            treated.frames_with_heads += cover is not _WHOLE_FRAME and bool(len(cover.boxes))
            _keep_if_doubtful(treated.doubts, time, cover)
            yield time, picture, cover

    def _write(
        self,
        container: Any,
        path: Path,
        timings: dict[media.TrackType, Timing],
        silences: Sequence[Interval],
        treated: Treated,
    ) -> None:
        """Frames and sound in turn, so that the muxer holds neither back."""
        encoding, video, sound = ENCODINGS[path.suffix.casefold()], None, None
        if "video" in timings:
            video = VideoWriter(container, encoding.video, path, timings["video"])
        if "audio" in timings:
            sound = SoundWriter(container, encoding, path, timings["audio"], silences)
        if video:
            for time, picture, cover in self._frames(path, video.aspect, treated):
                video.write(picture, cover.boxes)
                if sound:
                    sound.write_until(time)
            video.finish()
        if sound:
            sound.finish()

    def copy(
        self,
        path: Path,
        copy: Path,
        blanks: Sequence[Interval],
        treated: Treated,
        mute: bool = False,
    ) -> None:
        """Fills `treated` in. `blanks` are covered whole, and silenced."""
        encoding, (timings, treated.removed) = ENCODINGS[path.suffix.casefold()], tracks_of(path)
        treated.blanks = list(blanks)
        silences: list[Interval] = []
        if timing := timings.get("audio"):
            speech = (
                [(-math.inf, math.inf)]
                if mute
                else voices.speech_in(self._silero, path, int(timing.rate))
            )
            silences = merge_intervals([*speech, *blanks])
            treated.sound_seconds = timing.end - timing.start
            lengths = (min(end, timing.end) - max(start, timing.start) for start, end in silences)
            treated.silenced_seconds = sum(max(0, length) for length in lengths)
        try:
            with (
                copy.open("wb") as file,
                av.open(file, "w", encoding.container, _options(path, timings)) as container,
            ):
                self._write(container, path, timings, silences, treated)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, OSError):
                raise
            raise Untreatable(
                f"it cannot be encoded again ({error}); convert it to MP4 or WAV"
            ) from None
        for medium, timing in timings.items():
            is_lossy = medium == "audio" and encoding.sound in LOSSY
            _check_times(copy, medium, timing, _LEEWAY_OF_LOSSY_SOUND if is_lossy else _LEEWAY)


def _options(path: Path, timings: dict[media.TrackType, Timing]) -> dict[str, str]:
    options = {"fflags": "+bitexact"}  # without the encoder's version
    container = ENCODINGS[path.suffix.casefold()].container
    if container in ("mp4", "mov"):
        ticks = [int(timings["audio"].rate)] if "audio" in timings else []
        if "video" in timings:
            with open_track(path, "video") as (_, stream):
                ticks.append(stream.time_base.denominator)
        # A late start is stated in the movie's ticks, so these must divide those of both tracks.
        common = math.lcm(*ticks)
        options["movie_timescale"] = str(common if common < 2**28 else max(ticks))
    return options | ({"rf64": "auto"} if container == "wav" else {})  # for more than 4 GiB
