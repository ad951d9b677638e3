"""Writes the rows of a track, for each kind of stream, and returns their facts."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np

from harlab.data import features, raw_seconds
from harlab.data.cache import Entry, Facts, write_rows
from harlab.data.long_signal import LongSignal
from harlab.data.spec import Preparation
from harlab.dsp import causal
from harlab.dsp.filters import accelerations_in, filtered
from harlab.dsp.resample import resampled_blocks
from harlab.dsp.timing import covered, grid_range, sample_position
from harlab.errors import HarlabError
from harlab.kinematics.centred import body_centred
from harlab.kinematics.lost import emptied_where_lost, empty_joints, without_unseen_joints
from harlab.kinematics.online import OnlineCentring, lost_stretches
from harlab.progress import with_progress
from harlab.recording import (
    Audio,
    Interval,
    Signal,
    Stream,
    Video,
    merge_intervals,
)

OVERSAMPLING = 2
"""Sensor tracks hold twice the model's rate, so that a window cut between rows is not blurred."""
SKELETON_RATE = 24.0
"""The highest rate at which a model reads a skeleton, as joints have little motion above 10 Hz."""
EVENT_SECONDS = 0.25
GAP_MARGIN_SECONDS, GAP_MARGIN_ROWS = 5, 256
"""A track goes on for at least this far into each end of a gap."""
LONGEST_PAUSE_OF_EVENTS = 3600
"""Seconds. A shorter pause is signal, and counts in the statistics of the stream."""
CHUNK_SECONDS = 120
"""Features of a long file are saved this often, so that an interrupted run goes on from there."""


def write_skeleton(file: BinaryIO, signal: Signal, preparation: Preparation, name: str) -> Facts:
    # A model of release 0.2.0 has learnt every joint that is always zero as it stands.
    signal = emptied_where_lost(signal, keeps_constant_zeros=preparation.vocabulary == 1)
    if preparation.filters and not np.isnan(signal.values).all():
        signal = without_unseen_joints(signal)
        signal = filtered(name, signal, preparation.filters, preparation.vocabulary)
    signal, model_rate = body_centred(signal), min(preparation.rate, SKELETON_RATE)
    rate, stretches = model_rate * OVERSAMPLING, covered(signal.times)
    pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
    values = np.where(np.isnan(signal.values).all(0), 0, signal.values)
    for block in resampled_blocks(signal.times, values, pieces, rate, model_rate / 2):
        write_rows(file, block)
    return _facts(signal, model_rate, pieces, stretches) | {"lost": empty_joints(signal)}


def write_signal(file: BinaryIO, signal: Signal, model_rate: float) -> Facts:
    rate = model_rate * OVERSAMPLING
    if signal.events:
        stretches = [(signal.times[0], signal.times[-1] + EVENT_SECONDS)]
        grid = grid_range(*stretches[0], rate)
        steps = np.floor(sample_position(signal.times, rate)).astype(int)
        pulse = np.ones(len(grid_range(0, EVENT_SECONDS, rate)))
        pulses = [(time, time + EVENT_SECONDS) for time in signal.times]
        pieces = _pieces(grid, pulses, rate, margin=round(LONGEST_PAUSE_OF_EVENTS / 2 * rate))
        for piece in pieces:
            inside = steps[slice(*steps.searchsorted([piece.start, piece.stop]))] - piece.start
            write_rows(
                file, np.convolve(np.bincount(inside, minlength=len(piece)), pulse)[: len(piece)]
            )
    else:
        # Channels of one table may have their own rates, and so their own gaps.
        patterns = {filled.tobytes(): filled for filled in ~np.isnan(signal.values).T}.values()
        stretches = merge_intervals(
            stretch for filled in patterns for stretch in covered(signal.times[filled])
        )
        pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
        for block in resampled_blocks(signal.times, signal.values, pieces, rate, model_rate / 2):
            write_rows(file, block)
    return _facts(signal, model_rate, pieces, stretches)


def write_long_signal(
    file: BinaryIO, stream: Stream, signal: LongSignal, model_rate: float
) -> Facts:
    raw_seconds.entry_of(stream, signal)
    rate, stretches = model_rate * OVERSAMPLING, signal.covered
    pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
    for block in signal.resampled_blocks(pieces, rate, model_rate / 2):
        write_rows(file, block)
    return _facts(signal.head, model_rate, pieces, stretches)


def _pieces(grid: range, stretches: list[Interval], rate: float, margin: int = 0) -> list[range]:
    """The steps of `grid` that are near `stretches`."""
    margin += max(GAP_MARGIN_ROWS, round(GAP_MARGIN_SECONDS * rate))
    starts, ends = sample_position(np.array(stretches), rate).astype(np.int64).T
    before_gap = np.flatnonzero(starts[1:] - ends[:-1] > 2 * margin)
    firsts = [grid.start, *(starts[before_gap + 1] - margin).tolist()]
    return list(map(range, firsts, [*(ends[before_gap] + margin).tolist(), grid.stop]))


def write_causally(file: BinaryIO, signal: Signal, preparation: Preparation, name: str) -> Facts:
    model_rate, filters = preparation.rate, preparation.filters
    if signal.kind not in ("sensor", "skeleton") or signal.events:
        raise HarlabError(
            f"A causal model reads sampled sensors and skeletons. Leave {name} out of --streams."
        )
    before, lost = signal.values[0], {}
    if signal.kind == "skeleton":
        signal, model_rate = _centred_online(signal, name), min(model_rate, SKELETON_RATE)
        before = np.zeros(len(signal.channels), np.float32)
        lost = lost_stretches(signal.times, signal.values, signal.channels)
    times, values = causal.completed(signal.times, signal.values, before)
    rate, stretches = model_rate * OVERSAMPLING, causal.covered(times, 1 / model_rate)
    # The rows go on until the filter has settled, as they would if more samples were to come.
    inner = grid_range(times[0], stretches[-1][1], rate)
    margin = causal.margin(rate, model_rate / 2) + 1
    grid = range(inner.start - margin, inner.stop + margin)
    accelerations = accelerations_in(name, signal.channels, preparation.vocabulary)
    if filters:
        filters.check(name, rate)
    pieces = _pieces(grid, stretches, rate, margin)
    for block in (
        piece[row : row + 2**16] for piece in pieces for row in range(0, len(piece), 2**16)
    ):
        write_rows(
            file,
            causal.resample(times, values, block, rate, model_rate / 2, filters, accelerations),
        )
    return _facts(signal, model_rate, pieces, stretches) | {"lost": lost}


def _centred_online(signal: Signal, name: str) -> Signal:
    centring, size = OnlineCentring(name, signal.channels, signal.up), 2**14
    blocks = [
        centring.feed(signal.times[first : first + size], signal.values[first : first + size])
        for first in range(0, len(signal.times), size)
    ]
    times, values = map(np.concatenate, zip(*blocks, strict=True))
    if not len(times):
        raise HarlabError(f"Stream {name}: no frame has both the hips and the shoulders.")
    return Signal(times, values, centring.channels, (None,) * len(centring.channels), "skeleton")


def _facts(
    signal: Signal, model_rate: float, pieces: list[range], stretches: list[Interval]
) -> Facts:
    return {
        "kind": signal.kind,
        "channels": signal.channels,
        "units": signal.units,
        "rate": model_rate * OVERSAMPLING,
        "model_rate": model_rate,
        "pieces": [(piece.start, piece.stop) for piece in pieces],
        "covered": stretches,
    }


def write_features(
    file: BinaryIO, media: Video | Audio, preparation: Preparation, key: object
) -> Facts:
    grid = grid_range(media.start, media.end, preparation.rate)
    size = len(grid_range(0, CHUNK_SECONDS, preparation.rate))
    rows: Iterator[np.ndarray] = iter(())
    position = None

    def write_chunk(first: int, chunk: BinaryIO) -> Facts:
        nonlocal rows, position
        if position != first:  # decoding starts at the first chunk that is missing
            rows = features.rows_of(media, preparation, range(first, grid.stop))
        for row in islice(rows, size):
            write_rows(chunk, row)
        position = first + size
        return {"width": len(row)}

    *earlier, last = grid[::size]
    chunks = []
    for first in with_progress(earlier, media.source.name):
        chunks.append(Entry((key, first, size), partial(write_chunk, first)))
        write_rows(file, chunks[-1].rows(1))
    width = write_chunk(last, file)["width"]
    for chunk in chunks:
        chunk.path.unlink(missing_ok=True)
    return {
        "kind": media.kind,
        "channels": features.channel_names(media.kind, preparation, width),
        "rate": preparation.rate,
        "model_rate": preparation.rate,
        "pieces": [(grid.start, grid.stop)],
        "covered": [(media.start, media.end)],
    }
