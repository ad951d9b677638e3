"""Computes the embeddings of a data set. It is the one part of them that needs torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from lightning.pytorch.utilities import move_data_to_device

from harlab.apps.review.features import FixedFeatures
from harlab.data import corpus, corrections, sensor_statistics
from harlab.data.batches import tile
from harlab.data.cache import Facts, write_rows
from harlab.data.mounting import aligned
from harlab.data.signals import Part, Signals, Tracks, WindowSequences, covered_by, unworn_in
from harlab.data.spec import InputSpec, Spec
from harlab.data.streams import VideoSettings
from harlab.data.training_frame import motion_of
from harlab.data.unlabelled import read_unlabelled
from harlab.data.worn_sensors import sensors_of
from harlab.dsp.faults import within
from harlab.errors import HarlabError
from harlab.models.sliding import slide
from harlab.nn import hardware
from harlab.nn.motion_encoder import RATE
from harlab.recording import Dataset, Interval

_RUN = 48
_SAMPLED_WINDOWS, _WINDOWS_AT_ONCE = 6144, 768
_SECONDS_AT_ONCE = 1800


def _moves_with_the_body(stream: InputSpec) -> bool:
    return stream.kind == "skeleton" or bool(sensors_of([stream]))


def _corrected(dataset: Dataset, streams: Sequence[str]) -> tuple[Spec, list[Tracks]]:
    """As `fit` does: faults are masked, and everyone's sensors are turned into one frame."""
    recordings = dataset.recordings
    inputs, tracks = read_unlabelled(dataset, streams, RATE, VideoSettings(), _moves_with_the_body)
    spec = Spec(inputs=inputs, window=1, hop=1, run=_RUN, classes=())
    parts = [part for part in corpus.whole_parts(tracks) if tracks[part.recording]]
    statistics = sensor_statistics.fitted(recordings, tracks, parts, spec, False)
    spec = spec.model_copy(update={"statistics": statistics})
    tracks = corrections.corrected(recordings, tracks, spec)
    spec = spec.model_copy(update={"motion": motion_of(recordings, tracks, parts, spec, None)})
    return spec, aligned(recordings, tracks, spec, paced=False)


def _unreadable(dataset: Dataset, streams: Sequence[str]) -> dict[str, str]:
    reasons = {}
    for recording in dataset.recordings:
        named = [name for name in streams if name.casefold() in recording.streams]
        try:
            if named or not streams:
                alone = replace(dataset, recordings=(recording,))
                read_unlabelled(alone, named, RATE, VideoSettings(), _moves_with_the_body)
        except HarlabError as error:
            reasons[str(recording)] = str(error)
    return reasons


def write_points(
    file: BinaryIO, dataset: Dataset, streams: Sequence[str], report: Callable[[float], None]
) -> Facts:
    """A row is a window's start, and its point."""
    try:
        left_out, (spec, tracks) = {}, _corrected(dataset, streams)
    except HarlabError:
        left_out = _unreadable(dataset, streams)
        if len(left_out) in (0, len(dataset.recordings)):
            raise
        recordings = (
            replace(r, streams={}) if str(r) in left_out else r for r in dataset.recordings
        )
        dataset = replace(dataset, recordings=tuple(recordings))
        spec, tracks = _corrected(dataset, streams)
    covered = list(map(covered_by, tracks))
    parts = [part for part in corpus.whole_parts(tracks) if covered[part.recording]]
    if not parts:
        raise HarlabError(f"{dataset.name}: no sensor was worn at any time.")
    lengths = [part.end - part.start for part in parts]
    spec = spec.model_copy(update={"run": int(min(_RUN, np.quantile(lengths, 0.95) + 1))})
    signals = Signals(dataset.recordings, tracks, spec.inputs, spec.window)
    model = FixedFeatures(spec, {name: signals.moments(name, parts) for name in spec.streams})
    model.to(hardware.current_device())
    model.fit_projection(move_data_to_device(_sample(signals, spec, parts), model.device))

    pieces = [piece for part in parts for piece in _pieces(part, covered[part.recording])]
    ends = np.cumsum([piece.end - piece.start for piece in pieces])
    windows = [0] * len(tracks)
    for group in np.split(
        np.arange(len(pieces)), np.flatnonzero(np.diff(ends // _SECONDS_AT_ONCE)) + 1
    ):
        chosen = [pieces[index] for index in group]
        for piece, outputs in zip(chosen, slide(model, signals, tracks, chosen), strict=True):
            lengths_of_points = np.linalg.norm(outputs.values, axis=1, keepdims=True)
            points = outputs.values / lengths_of_points.clip(min=1e-9)
            write_rows(file, np.column_stack([outputs.steps, points]))
            windows[piece.recording] += len(points)
        report(float(ends[group[-1]] / ends[-1]))
    by_recording = {"windows": windows, "covered": covered, "unworn": [*map(unworn_in, tracks)]}
    return {**by_recording, "streams": spec.streams, "left_out": left_out}


def _pieces(part: Part, covered: Sequence[Interval]) -> list[Part]:
    """Cut at whole seconds, so that memory does not grow with a recording's length."""
    cuts = np.arange(np.floor(part.start) + _SECONDS_AT_ONCE, part.end - _RUN, _SECONDS_AT_ONCE)
    edges = [part.start, *cuts.tolist(), part.end]
    pieces = (Part(part.recording, *ends) for ends in pairwise(edges))
    return [piece for piece in pieces if within(covered, [piece[1:]])]


def _sample(signals: Signals, spec: Spec, parts: Sequence[Part]) -> list[tuple[Mapping, Mapping]]:
    """Batches of runs from all over the recordings."""
    owners, starts = tile(parts, spec, spec.run)
    runs = WindowSequences.inside(owners, starts, np.ones((len(starts), 1)))
    with_signal = np.flatnonzero(signals.any_present(runs).any(1))
    count = _SAMPLED_WINDOWS // spec.run
    chosen = np.random.default_rng(0).permutation(with_signal)[:count]
    batches = np.array_split(chosen, len(chosen) * spec.run // _WINDOWS_AT_ONCE + 1)
    return [signals.cut(runs.take(batch)) for batch in batches]
