"""Recordings as they are read for a look at them, with no labels and no trained model."""

from collections.abc import Callable, Sequence

from harlab.data import corpus
from harlab.data.signals import Tracks
from harlab.data.spec import InputSpec
from harlab.data.streams import AudioSettings, VideoSettings, named_streams, preparation_for
from harlab.recording import Dataset

_WINDOW = 1.0


def read_unlabelled(
    dataset: Dataset,
    streams: Sequence[str],
    rate: float,
    video: VideoSettings,
    is_preferred: Callable[[InputSpec], object],
) -> tuple[tuple[InputSpec, ...], list[Tracks]]:
    """Without `streams`: the preferred tables if there are any, else all tables, else all media."""
    recordings = dataset.recordings
    media = {name: s.medium for r in recordings for name, s in r.streams.items() if not s.extra}
    tables = [name for name in dataset.default_streams or media if media.get(name) == "table"]
    preparations = {
        name: preparation_for(
            next(r.streams[name].medium for r in recordings if name in r.streams),
            *(rate, _WINDOW, video, AudioSettings()),
        )
        for name in named_streams(dataset, streams) or tables or media
    }
    all_tracks = corpus.read_tracks(recordings, preparations)
    inputs = [corpus.describe_input(*pair, all_tracks, ()) for pair in preparations.items()]
    inputs = inputs if streams else list(filter(is_preferred, inputs)) or inputs
    names = [stream.name for stream in inputs]
    return tuple(inputs), [
        {name: tracks[name] for name in names if name in tracks} for tracks in all_tracks
    ]
