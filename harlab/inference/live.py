"""Sensor rows in and a decision per window out, equal to `predict` on the same rows."""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harlab.data.signals import TOLERANCE
from harlab.data.spec import InputSpec
from harlab.data.tracks import OVERSAMPLING
from harlab.dsp import causal
from harlab.dsp.channels import canonical_unit, conversion
from harlab.dsp.filters import accelerations_in
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, grid_range, sample_position, tidy
from harlab.errors import HarlabError, listing, unknown
from harlab.inference.decoding import OnlineViterbi
from harlab.io.description import StreamDescription, read_description
from harlab.io.tables.sensors import Samples
from harlab.io.tables.table import split_header
from harlab.io.tables.times import Instants
from harlab.io.tables.units import resolve_units
from harlab.models.catalogue import load_model
from harlab.models.classifier import Classifier
from harlab.nn.network import Encoding
from harlab.recording import Interval

HISTORY = 4.0
"""Seconds of rows kept behind a window, from which bursts and units are recognised."""
MOST_ROWS = 200_000


class _Buffer:
    """The latest rows of one stream."""

    def __init__(
        self,
        spec: InputSpec,
        columns: list[int],
        units: list[str | None],
        description: StreamDescription,
    ) -> None:
        self.spec, self.columns, self._units = spec, columns, tuple(units)
        self._description = description
        self.rate = spec.rate * OVERSAMPLING
        self.margin = causal.margin(self.rate, spec.rate / 2) / self.rate + 2 / self.rate
        self._accelerations = accelerations_in(spec.name, spec.channels, spec.vocabulary)
        self.history = HISTORY + (spec.filters.past(self.rate) / self.rate if spec.filters else 0)
        self.raw: deque[tuple[float, np.ndarray]] = deque()
        self._carried = np.full(len(columns), np.nan, np.float32)
        self.covered: list[Interval] = []

    def advance(self, until: float) -> None:
        """Drops the rows before `until` but the last, then sorts the rest and fills their gaps."""
        while len(self.raw) > 1 and self.raw[1][0] < until:
            row = self.raw.popleft()[1]
            self._carried = np.where(np.isnan(row), self._carried, row)
        if self.raw:
            rows = tidy(*map(np.array, zip(*self.raw, strict=True)))
            self._times, self._values = causal.completed(*rows, self._carried)
            self.covered = (
                causal.covered(self._times, 1 / self.spec.rate) if len(self._times) else []
            )

    def overlaps(self, start: float, end: float) -> bool:
        return any(a < end - TOLERANCE / 2 and b >= start + TOLERANCE / 2 for a, b in self.covered)

    def _unit_factors(self) -> np.ndarray:
        if None in self._units or self._description.units:
            # The first window may be all there is to tell gravity from, so its rows are repeated.
            rows = np.tile(self._values, (1 + 32 // len(self._values), 1))
            samples = Samples(
                Instants(self._times, "elapsed"), rows, self.spec.channels, self._units
            )
            self._units = resolve_units(self.spec.name, samples, self._description)
        factors = list(map(conversion, self._units, self.spec.units))
        if None in factors:
            raise HarlabError(
                f"Stream {self.spec.name} is in {listing(self._units)}, which does not convert to "
                f"the model's {listing(self.spec.units)}."
            )
        return np.array(factors, np.float32)

    def window(self, instants: np.ndarray) -> np.ndarray:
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
        below = np.floor(position).astype(int) - grid.start
        weight = (position % 1)[:, None].astype(np.float32)
        return (rows[below] + weight * (rows[below + 1] - rows[below])) * self._unit_factors()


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
        self._model, spec = loaded, loaded.spec
        described = read_description(Path(), dataset).streams if dataset else {}
        self._buffers = self._buffers_for(columns, [name.casefold() for name in streams], described)
        self._width, self._past = len(columns), deque[Encoding](maxlen=loaded.reach + 1)
        cost = self._model.settings.switch_cost / spec.hop
        self._viterbi = OnlineViterbi(len(spec.classes), cost, spec.concurrent)
        self._margin = max(buffer.margin for buffer in self._buffers)
        self.delay = (spec.window - spec.hop) / 2 + self._margin + LONGEST_BRIDGED_GAP
        """Seconds of signal after a decision's `end` until it is given."""
        self._step: int | None = None
        self._first, self._newest, self._last = math.inf, -math.inf, math.inf

    def _buffers_for(
        self, columns: Sequence[str], chosen: list[str], described: dict[str, StreamDescription]
    ) -> list[_Buffer]:
        spec, buffers = self._model.spec, []
        for name in set(chosen) - set(spec.streams):
            raise unknown("stream of this model", name, spec.streams)
        names, units = zip(*map(split_header, columns), strict=True)
        inputs = [stream for stream in spec.inputs if stream.name in (chosen or spec.streams)]
        for stream in inputs:
            wanted = [f"{split_header(stream.name)[0]}_{channel}" for channel in stream.channels]
            if len(inputs) == 1 and not set(wanted) & set(names):
                wanted = list(stream.channels)
            missing = [
                c for c, name in zip(stream.channels, wanted, strict=True) if names.count(name) != 1
            ]
            if not missing:
                indices = [names.index(name) for name in wanted]
                description = described.get(stream.name, StreamDescription())
                stated = [units[i] and canonical_unit(units[i]) for i in indices]
                buffers.append(_Buffer(stream, indices, stated, description))
            elif chosen or len(missing) < len(wanted):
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
        return self._decide(self._last + self._model.spec.hop)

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
            self._past.append(self._encode(start))
            decisions += self._decision(self._step)
            self._step += 1
            if not any(encoding.present.any() for encoding in self._past):  # skip a long gap
                later = [a for buffer in self._buffers for a, b in buffer.covered if b > start]
                self._step = max(
                    self._step, math.floor((min(later, default=until) - spec.window) / spec.hop)
                )
        return decisions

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
                inputs[buffer.spec.name][0, 0] = torch.from_numpy(buffer.window(instants))
                present[buffer.spec.name][0, 0] = True
        return self._model.network(inputs, present)

    @torch.inference_mode()
    def _decision(self, step: int) -> list[dict[str, Any]]:
        spec = self._model.spec
        stretches = [stretch for buffer in self._buffers for stretch in buffer.covered]
        if not (inside := [ends for ends in stretches if step in grid_range(*ends, 1 / spec.hop)]):
            return []
        tokens, present = zip(*self._past, strict=True)
        joined = Encoding(
            [torch.cat(branch, 1) for branch in zip(*tokens, strict=True)], torch.cat(present, 1)
        )
        active, probabilities = self._viterbi.step(self._model.output_of(joined)[0, -1].numpy())
        best = int(np.argmax(active * probabilities))
        decision = {
            "start": round(max(step * spec.hop, min(a for a, _ in inside)), 6),
            "end": round(min((step + 1) * spec.hop, max(b for _, b in inside)), 6),
            "label": spec.classes[best],
            "confidence": round(float(probabilities[best]), 4),
        }
        names = [spec.classes[index] for index in np.flatnonzero(active)]
        return [decision | {"labels": names} if spec.concurrent else decision]
