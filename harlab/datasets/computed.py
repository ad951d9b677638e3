"""Streams that a network computes from a video, such as `chest.pose`.

They are costly, so a recording answers to their names but does not list them.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from harlab.datasets.footage import Footage
from harlab.io.description import FILE_NAME, OBJECTS, POSE, Description, StreamDescription
from harlab.object_search import SettledSearch
from harlab.recording import Dataset, Recording, Signal, Stream, Video

MODULES = {POSE: "harlab.vision.pose", OBJECTS: "harlab.vision.objects"}
"""By the ending of the stream's name. Reading needs no network, so each is imported on first use.

A module has `compute(paths, settings)`, which returns a `Signal` in the files' own time, and
`version(settings)`, which returns whatever that depends on besides the files.
"""


def settings_of(
    dataset: Dataset, video: str, ending: str, recording: Recording
) -> StreamDescription:
    description = Description.parse(dataset.description, FILE_NAME)
    return description.of_video(str(recording), video, ending)


def on_clock_of(video: Stream) -> Callable[[np.ndarray], np.ndarray]:
    """From the files' own time to the recording's, with the video's offset and drift."""
    in_files, corrected = Footage(video.files, "video"), video.load()
    assert isinstance(corrected, Video)
    stretch = (corrected.end - corrected.start) / (in_files.end - in_files.start)
    return lambda times: corrected.start + (times - in_files.start) * stretch


def computed_stream(video: Stream, ending: str, settings: StreamDescription) -> Stream:
    module = import_module(MODULES[ending])

    def load() -> Signal:
        signal = module.compute(video.files, settings)
        return replace(signal, times=on_clock_of(video)(signal.times))

    key = hashlib.sha256(repr((video.key, ending, module.version(settings))).encode()).hexdigest()
    stream = Stream(video.name + ending, key, load, files=video.files, video=video)
    if ending != OBJECTS:
        return stream

    def searching(search: SettledSearch) -> Stream:
        return computed_stream(video, ending, settings.model_copy(update={"objects": search}))

    return replace(stream, search=partial(module.settled, settings), searching=searching)
