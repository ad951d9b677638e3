"""Rows in and a decision per window out, equal to `predict` on the same rows."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harlab.data.signals import TOLERANCE
from harlab.decoding.labels import OnlineLabels
from harlab.decoding.unknown import OnlineUnknown
from harlab.decoding.unknown import confidence as unknown_confidence
from harlab.dsp.faults import within
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, grid_range
from harlab.errors import HarlabError
from harlab.inference.live_buffers import HISTORY, SensorBuffer, buffers_for
from harlab.inference.live_checks import check
from harlab.inference.live_mounting import LiveMounting
from harlab.inference.predictor import spec_with_statistics
from harlab.io.description import StreamDescription, read_description
from harlab.models.catalogue import load_model
from harlab.models.classifier import Classifier
from harlab.nn.network import Encoding
from harlab.recording import NOT_WORN, UNKNOWN, Interval

MOST_ROWS = 200_000
LONGEST_DOUBT = 30.0
"""Seconds for which the checks may fail before a stream is refused."""


@contextmanager
def one_thread() -> Iterator[None]:
    """One window is too little work for several of torch's threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def causal_classifier(model: str | Path | Classifier, trust: bool) -> Classifier:
    loaded = load_model(model, trust) if isinstance(model, str | Path) else model
    if not isinstance(loaded, Classifier) or loaded.reach is None:
        name = model if isinstance(model, str | Path) else "The model"
        raise HarlabError(f"{name} is not a causal classifier. Train one with --config live.")
    return loaded.eval()


class Live:
    """Labels sensor rows as they arrive, with a model trained by the recipe `live`.

    Args:
        columns: The names of a row's values, as in a table's header: `wrist.acc_x (g)`. The
            stream's name may be left out if the model has one stream, or `streams` names one.
        in_order: Promises that no row comes late, so that a decision need not wait for one.
        up: A skeleton's vertical axis, by stream. `dataset` can state it too.
    """

    def __init__(
        self,
        model: str | Path | Classifier,
        columns: Sequence[str],
        streams: Sequence[str] = (),
        dataset: str | Path | None = None,
        trust: bool = False,
        in_order: bool = False,
        up: Mapping[str, str] | None = None,
    ) -> None:
        self._model = loaded = causal_classifier(model, trust)
        assert loaded.reach is not None
        spec = self._spec = spec_with_statistics(loaded)
        described = read_description(Path(), dataset).streams if dataset else {}
        for name, axis in (up or {}).items():
            described[name] = described.get(name, StreamDescription()).model_copy(
                update={"up": axis}
            )
        self._buffers = buffers_for(spec, columns, [name.casefold() for name in streams], described)
        self._sensors = [buffer for buffer in self._buffers if isinstance(buffer, SensorBuffer)]
        self._in_order = in_order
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

    def push(self, time: float, values: Sequence[float] | np.ndarray) -> list[dict[str, Any]]:
        """Takes the row at `time`, in seconds, with NaN for a missing value.

        Returns the decisions that this row completes, each with `start`, `end`, `label` and
        `confidence`.
        """
        row = np.array(values, np.float32)
        if not math.isfinite(time) or row.shape != (self._width,):
            raise HarlabError(f"A row needs a time and {self._width} values.")
        if time < self._newest - HISTORY:
            raise HarlabError(f"The time went back from {self._newest:g} to {time:g} s.")
        row[np.isinf(row)] = np.nan
        for buffer in self._buffers:
            if not np.isnan(sample := row[buffer.columns]).all():
                buffer.arrived.append((time, sample))
                buffer.latest = time
                self._first, self._newest = min(self._first, time), max(self._newest, time)
                if len(buffer.arrived) + len(buffer.rows) > MOST_ROWS:
                    raise HarlabError(f"The time stands at {time:g} s for {MOST_ROWS:,} rows.")
        known_until = self._newest - LONGEST_BRIDGED_GAP
        if self._in_order:
            known_until = max(known_until, min(buffer.latest for buffer in self._buffers))
        return self._decide(known_until + LONGEST_BRIDGED_GAP - self.delay)

    def close(self) -> list[dict[str, Any]]:
        """Ends the input, and returns the decisions that were waiting for more rows."""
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
        signals = [(buffer.checked, buffer.signal()) for buffer in self._sensors if buffer.covered]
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
        first = min(buffer.first for buffer in self._buffers)
        for buffer in self._buffers:
            if buffer.overlaps(start, start + spec.window):
                instants = start + np.arange(buffer.spec.samples(spec.window)) / buffer.spec.rate
                instants = instants.clip(round(first, 6), self._last - TOLERANCE)
                rows = self._mounting.turned(buffer.spec, buffer.window(instants))
                inputs[buffer.spec.name][0, 0] = torch.from_numpy(
                    np.where(np.isnan(rows), buffer.learnt.neutral, rows)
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
            unworn = [s for b in self._sensors for s in within(b.checked.unworn, b.covered)]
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
