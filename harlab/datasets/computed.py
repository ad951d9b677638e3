"""Streams that a network computes from a video, such as `chest.pose`.

They are costly, so a recording answers to their names but does not list them.
"""

import hashlib
from dataclasses import replace
from functools import partial
from importlib import import_module

from harlab.io.description import ClockDescription, StreamDescription
from harlab.object_search import SettledSearch
from harlab.recording import Signal, Stream

POSE, OBJECTS = ".pose", ".objects"
MODULES = {POSE: "harlab.vision.pose", OBJECTS: "harlab.vision.objects"}
"""By the ending of the stream's name. Reading needs no network, so each is imported on first use.

A module has `compute(paths, settings)`, which returns a `Signal` in the files' own time, and
`version(settings)`, which returns whatever that depends on besides the files.
"""


def computed_stream(
    video: Stream, ending: str, settings: StreamDescription, clock: ClockDescription
) -> Stream:
    module = import_module(MODULES[ending])

    def load() -> Signal:
        signal, footage = module.compute(video.files, settings), video.load()
        assert not isinstance(footage, Signal)
        elapsed = signal.times - (footage.start - clock.offset)
        return replace(signal, times=footage.start + elapsed * (1 + clock.drift_ppm * 1e-6))

    key = hashlib.sha256(repr((video.key, ending, module.version(settings))).encode()).hexdigest()
    stream = Stream(video.name + ending, key, load, files=video.files, video=video)
    if ending != OBJECTS:
        return stream

    def searching(search: SettledSearch) -> Stream:
        return computed_stream(
            video, ending, settings.model_copy(update={"objects": search}), clock
        )

    return replace(stream, search=partial(module.settled, settings), searching=searching)
