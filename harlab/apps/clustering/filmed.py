"""Skeletons from video, in which each recording hides other joints."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from harlab.data import lost_joints
from harlab.data.signals import Tracks
from harlab.data.spec import InputSpec


def with_common_joints(
    stream: InputSpec, all_tracks: Sequence[Tracks]
) -> tuple[InputSpec, list[Tracks]]:
    """Only the joints that every recording shows, or the clusters would follow what is in view.

    A joint that is hidden for a while takes its mean place.
    """
    tracks = [by_stream[stream.name] for by_stream in all_tracks if stream.name in by_stream]
    learnt = lost_joints.fitted(stream, ((track, track.covered) for track in tracks), often=0)
    is_common = [all(name in track.channels for track in tracks) for name in stream.channels]
    mended = [dict(by_stream) for by_stream in all_tracks]
    for by_stream in mended:
        if track := by_stream.get(stream.name):
            track = lost_joints.masked(track, stream, learnt)
            by_stream[stream.name] = replace(track, fill=tuple(compress(track.fill, is_common)))
    common = {
        key: tuple(compress(getattr(stream, key), is_common)) for key in ("channels", "units")
    }
    return stream.model_copy(update=common), list(mended)
