"""Sensor rows in and a decision per window out, equal to `predict` on the same rows."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harlab.data.signals import TOLERANCE
from harlab.data.spec import InputSpec, Spec
from harlab.data.tracks import OVERSAMPLING
from harlab.decoding.labels import OnlineLabels
from harlab.decoding.unknown import OnlineUnknown
from harlab.decoding.unknown import confidence as unknown_confidence
from harlab.dsp import causal
from harlab.dsp.channels import canonical_unit, vectors
from harlab.dsp.faults import within, without
from harlab.dsp.filters import accelerations_in
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, grid_range, sample_position, tidy
from harlab.errors import HarlabError, listing, unknown
from harlab.inference.live_checks import CheckedRows, check
from harlab.inference.live_mounting import LiveMounting
from harlab.inference.predictor import spec_with_statistics
from harlab.io.description import StreamDescription, read_description
from harlab.io.tables.sensors import Samples
from harlab.io.tables.table import split_header
from harlab.io.tables.times import Instants
from harlab.io.tables.units import resolve_units
from harlab.models.catalogue import load_model
from harlab.models.classifier import Classifier
from harlab.nn.network import Encoding
from harlab.recording import NOT_WORN, UNKNOWN, Interval, Signal

HISTORY = 4.0
"""Seconds of rows kept behind a window, from which bursts and units are recognised."""
MOST_ROWS = 200_000
LONGEST_DOUBT = 30.0
"""Seconds for which the checks may fail before a stream is refused."""


class _Buffer:
    """The latest rows of one stream."""

    def __init__(
        self,
        checked: CheckedRows,
        columns: list[int],
        units: list[str | None],
        description: StreamDescription,
    ) -> None:
        self.checked, self.columns, self._description = checked, columns, description
        spec = self.spec = checked.spec
        checked.units = tuple(units)
        self.rate = spec.rate * OVERSAMPLING
        self.margin = causal.margin(self.rate, spec.rate / 2) / self.rate + 2 / self.rate
        self._accelerations = accelerations_in(spec.name, checked.channels, spec.vocabulary)
        self.history = HISTORY + (spec.filters.past(self.rate) / self.rate if spec.filters else 0)
        self.raw: deque[tuple[float, np.ndarray]] = deque()
        self._carried = np.full(len(columns), np.nan, np.float32)
        self._is_optional = np.isin(checked.channels, [*chain(*checked.learnt.optional)])
        self.covered: list[Interval] = []

    def advance(self, until: float) -> None:
        """Drops the rows before `until` but the last, then sorts the rest and fills their gaps."""
        dropped = []
        while len(self.raw) > 1 and self.raw[1][0] < until:
            dropped.append(self.raw.popleft())
            self._carried = np.where(np.isnan(row := dropped[-1][1]), self._carried, row)
        if dropped:
            self.checked.remember(*_arrays(dropped))
        if self.raw:
            times, values = tidy(*_arrays(self.raw))
            # The rows do not wait for a channel that never comes, if the model can do without it.
            is_absent = self._is_optional & np.isnan(self._carried) & np.isnan(values).all(0)
            self._carried[is_absent] = 0
            self._times, self._values = causal.completed(times, values, self._carried)
            self.covered = (
                causal.covered(self._times, 1 / self.spec.rate) if len(self._times) else []
            )

    def signal(self) -> Signal:
        checked = self.checked
        if (None in checked.units or self._description.units) and not checked.is_corrected:
            # The first window may be all there is to tell gravity from, so its rows are repeated.
            rows = np.tile(self._values, (1 + 32 // len(self._values), 1))
            samples = Samples(
                Instants(self._times, "elapsed"), rows, checked.channels, checked.units
            )
            checked.units = resolve_units(self.spec.name, samples, self._description)
        return checked.signal(*_arrays(self.raw))

    @property
    def usable(self) -> list[Interval]:
        return without(self.covered, self.checked.unusable)

    def overlaps(self, start: float, end: float) -> bool:
        return any(a < end - TOLERANCE / 2 and b >= start + TOLERANCE / 2 for a, b in self.usable)

    def window(self, instants: np.ndarray) -> np.ndarray:
        """In the model's channels and units, with NaN where a channel is masked."""
        position = sample_position(instants, self.rate)
        grid = range(math.floor(position[0]), math.floor(position[-1]) + 2)
        rows = causal.resample(
            self._times,
            self._values,
            grid,
            self.rate,
            self.spec.rate / 2,
            self.spec.filters,
            self._accelerations,
        )
        rows = self.checked.for_model(rows, np.array(grid) / self.rate)
        below = np.floor(position).astype(int) - grid.start
        weight = (position % 1)[:, None].astype(np.float32)
        return rows[below] + weight * (rows[below + 1] - rows[below])


def _arrays(rows: Iterable[tuple[float, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    times, values = zip(*rows, strict=True)
    return np.array(times), np.array(values)


def _dispensable(spec: Spec, stream: InputSpec, offered: Sequence[str]) -> set[str]:
    """The model's optional vectors that are not among the columns, under any name."""
    optional = set(chain(*spec.statistics[stream.name].optional))
    others = [name for name in offered if name not in stream.channels and "grav" not in name]
    renamed = {vector.quantity for vector in vectors(stream.name, others)}
    triples = (
        {stream.channels[column] for column in vector.columns}
        for vector in vectors(stream.name, stream.channels)
        if vector.quantity not in renamed
    )
    return set(chain(*(names for names in triples if names <= optional.difference(offered))))


def _gravity_among(stream: InputSpec, offered: Sequence[str]) -> list[str]:
    """The model does not read these columns, but they can restore an acceleration's gravity."""
    others = [name for name in offered if name not in stream.channels and "grav" in name]
    return [others[column] for vector in vectors(stream.name, others) for column in vector.columns]


class Live:
    """`columns` name the values of a row as a table's header would, such as `wrist.acc_x (g)`.

    The stream's name may be left out where the model has one stream, or `streams` names one.
    """

    def __init__(
        self,
        model: str | Path,
        columns: Sequence[str],
        streams: Sequence[str] = (),
        dataset: str | Path | None = None,
        trust: bool = False,
    ) -> None:
        loaded = load_model(model, trust).eval()
        if not isinstance(loaded, Classifier) or loaded.reach is None:
            raise HarlabError(f"{model} is not a causal classifier. Train one with --config live.")
        self._model = loaded
        spec = self._spec = spec_with_statistics(loaded)
        described = read_description(Path(), dataset).streams if dataset else {}
        self._buffers = self._buffers_for(columns, [name.casefold() for name in streams], described)
        self._width, self._past = len(columns), deque[Encoding](maxlen=loaded.reach + 1)
        calibration = self._calibration = loaded.decoder().calibration
        self._labels = OnlineLabels(calibration, spec.hop, spec.concurrent)
        self._unknown = None
        if loaded.exemplars and (familiarity := calibration.familiarity):
            self._unknown = OnlineUnknown(familiarity.limit, spec.hop)
        self._mounting = LiveMounting(spec, self._buffers)
        self._margin = max(buffer.margin for buffer in self._buffers)
        self.delay = (spec.window - spec.hop) / 2 + self._margin + LONGEST_BRIDGED_GAP
        """Seconds of signal after a decision's `end` until it is given."""
        self._step: int | None = None
        self._refusal: tuple[float, HarlabError] | None = None
        self._first, self._newest, self._last = math.inf, -math.inf, math.inf

    def _buffers_for(
        self, columns: Sequence[str], chosen: list[str], described: dict[str, StreamDescription]
    ) -> list[_Buffer]:
        spec, buffers = self._spec, []
        for name in set(chosen) - set(spec.streams):
            raise unknown("stream of this model", name, spec.streams)
        names, units = zip(*map(split_header, columns), strict=True)
        inputs = [stream for stream in spec.inputs if stream.name in (chosen or spec.streams)]
        for stream in inputs:
            prefix = f"{split_header(stream.name)[0]}_"
            if len(inputs) == 1 and not {prefix + name for name in stream.channels} & set(names):
                prefix = ""
            offered = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
            missing = [name for name in stream.channels if offered.count(name) != 1]
            channels = [name for name in stream.channels if name not in missing]
            if channels and set(missing) <= _dispensable(spec, stream, offered):
                channels += _gravity_among(stream, offered)
                indices = [names.index(prefix + name) for name in channels]
                description = described.get(stream.name, StreamDescription())
                stated = [units[i] and canonical_unit(units[i]) for i in indices]
                checked = CheckedRows(spec, stream, channels)
                buffers.append(_Buffer(checked, indices, stated, description))
            elif chosen or channels:
                raise HarlabError(
                    f"Stream {stream.name} needs one column each for {listing(missing)}."
                )
        if not buffers:
            first = spec.inputs[0]
            raise HarlabError(
                f"The columns ({listing(columns)}) hold none of {listing(spec.streams)}. Name "
                f"them as {first.name}.{first.channels[0]}, or name their one stream in --streams."
            )
        return buffers

    def push(self, time: float, values: Sequence[float]) -> list[dict[str, Any]]:
        """One row, with NaN where it has no value. Returns the decisions that it completes."""
        row = np.array(values, np.float32)
        if not math.isfinite(time) or row.shape != (self._width,):
            raise HarlabError(f"A row needs a time and {self._width} values.")
        if time < self._newest - HISTORY:
            raise HarlabError(f"The time went back from {self._newest:g} to {time:g} s.")
        row[np.isinf(row)] = np.nan
        for buffer in self._buffers:
            if not np.isnan(sample := row[buffer.columns]).all():
                buffer.raw.append((time, sample))
                self._first, self._newest = min(self._first, time), max(self._newest, time)
                if len(buffer.raw) > MOST_ROWS:
                    raise HarlabError(f"The time stands at {time:g} s for {MOST_ROWS:,} rows.")
        return self._decide(self._newest - self.delay)

    def close(self) -> list[dict[str, Any]]:
        """The decisions that were waiting for more rows."""
        for buffer in self._buffers:
            buffer.advance(-math.inf)
        self._last = max(
            (buffer.covered[-1][1] for buffer in self._buffers if buffer.covered), default=-math.inf
        )
        decisions = self._decide(self._last + self._model.spec.hop)
        if self._refusal:
            raise self._refusal[1]
        return decisions

    def _decide(self, until: float) -> list[dict[str, Any]]:
        spec, decisions = self._model.spec, []
        if not math.isfinite(until) or (self._step is None and until < self._first):
            return []
        if self._step is None:
            self._step = grid_range(self._first, self._first, 1 / spec.hop).start
            self._step -= math.ceil((spec.window - spec.hop) / 2 / spec.hop)
        while (self._step + 1) * spec.hop <= until:
            start = (self._step + 0.5) * spec.hop - spec.window / 2
            for buffer in self._buffers:
                buffer.advance(start - self._margin - buffer.history)
            self._check(start)
            self._mounting.follow(start)
            self._past.append(self._encode(start))
            decisions += self._decision(self._step)
            self._step += 1
            if not any(encoding.present.any() for encoding in self._past):  # skip a long gap
                later = [a for buffer in self._buffers for a, b in buffer.covered if b > start]
                self._step = max(
                    self._step, math.floor((min(later, default=until) - spec.window) / spec.hop)
                )
        return decisions

    def _check(self, now: float) -> None:
        """A unit that the first seconds do not show may show later. Until then there is a gap."""
        signals = [(buffer.checked, buffer.signal()) for buffer in self._buffers if buffer.covered]
        try:
            check(self._spec, signals)
            self._refusal = None
        except HarlabError as error:
            since = self._refusal[0] if self._refusal else now
            if now - since >= LONGEST_DOUBT:
                raise
            self._refusal = since, error
            for checked, _ in signals:
                checked.unusable, checked.unworn = [(-math.inf, math.inf)], []

    @torch.inference_mode()
    def _encode(self, start: float) -> Encoding:
        spec = self._model.spec
        inputs = {
            s.name: torch.zeros(1, 1, s.samples(spec.window), len(s.channels)) for s in spec.inputs
        }
        present = {name: torch.zeros(1, 1, dtype=torch.bool) for name in inputs}
        for buffer in self._buffers:
            if buffer.overlaps(start, start + spec.window):
                instants = start + np.arange(buffer.spec.samples(spec.window)) / buffer.spec.rate
                instants = instants.clip(round(self._first, 6), self._last - TOLERANCE)
                rows = self._mounting.turned(buffer.spec, buffer.window(instants))
                inputs[buffer.spec.name][0, 0] = torch.from_numpy(
                    np.where(np.isnan(rows), buffer.checked.learnt.neutral, rows)
                )
                present[buffer.spec.name][0, 0] = True
        return self._model.network(inputs, present)

    def _times_of(self, step: int, stretches: Sequence[Interval]) -> dict[str, Any]:
        """The part of the step that lies in `stretches`."""
        hop = self._spec.hop
        if not (inside := [ends for ends in stretches if step in grid_range(*ends, 1 / hop)]):
            return {}
        return {
            "start": round(max(step * hop, min(a for a, _ in inside)), 6),
            "end": round(min((step + 1) * hop, max(b for _, b in inside)), 6),
        }

    @torch.inference_mode()
    def _decision(self, step: int) -> list[dict[str, Any]]:
        spec = self._model.spec
        usable = [stretch for buffer in self._buffers for stretch in buffer.usable]
        if not (times := self._times_of(step, usable)):
            unworn = [s for b in self._buffers for s in within(b.checked.unworn, b.covered)]
            if not (times := self._times_of(step, unworn)):
                return []
            decision = {**times, "label": NOT_WORN, "confidence": 1.0}
            return [decision | {"labels": [NOT_WORN]} if spec.concurrent else decision]
        tokens, present = zip(*self._past, strict=True)
        joined = Encoding(
            [torch.cat(branch, 1) for branch in zip(*tokens, strict=True)], torch.cat(present, 1)
        )
        labels = self._labels.step(self._model.output_of(joined)[0, -1].numpy())
        names = [spec.classes[index] for index in np.flatnonzero(labels.active)]
        label = spec.classes[labels.likeliest]
        confidence = float(self._calibration.confidence(labels.log_odds)[labels.likeliest])
        if self._unknown and self._model.exemplars:
            distances = self._model.exemplars(self._model.views_of(self._past[-1]))[0, 0].numpy()
            if self._unknown.step(distance := distances[labels.active].min()):
                label, names = UNKNOWN, [UNKNOWN]
                confidence = float(unknown_confidence(distance, self._unknown.limit))
        decision = {**times, "label": label, "confidence": round(confidence, 4)}
        return [decision | {"labels": names} if spec.concurrent else decision]
