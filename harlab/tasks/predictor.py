"""Recordings to timelines: the one inference path. It never sees labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from harlab.data import corpus
from harlab.data.augment import Physics
from harlab.data.signals import Part, Runs, Signals, Tracks, covered_by, extent_of
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError, listing, unknown
from harlab.progress import with_progress
from harlab.readers import open_dataset
from harlab.recording import Dataset, Interval, Recording
from harlab.tasks import checkpoint, decoding
from harlab.tasks.classifier import Classifier

log = logging.getLogger(__name__)

COLUMNS = ["subject", "recording", "start", "end", "label", "confidence"]
_SAMPLES_AT_ONCE = 25_000
_SECONDS_AT_ONCE = 600
"""Short recordings are joined up to this length, so that they share batches."""

_Curve = tuple[np.ndarray, np.ndarray]
"""The centres of windows, in seconds, and their logits."""


def load(path: str | Path, trust: bool = False, device: str | None = None) -> "Predictor":
    """Open a checkpoint or run folder. `trust` lets it import the user's encoder that it names."""
    contents = checkpoint.read(path)
    model = Classifier(**{**contents["hyper_parameters"], "trust": trust})
    try:
        model.load_state_dict(contents["state_dict"])
    except (RuntimeError, AttributeError) as error:
        raise HarlabError(f"{path}: its weights do not fit its spec. {error}"[:400]) from None
    return Predictor(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")))


class Predictor:
    def __init__(self, model: Classifier) -> None:
        self.model = model
        self.spec = model.spec
        self._physics = Physics(self.spec.inputs)

    def predict(
        self,
        data: str | Path | Dataset,
        streams: Sequence[str] = (),
        dataset: str | Path | None = None,
    ) -> pd.DataFrame:
        """The timeline of a data folder, subject or recording, from all or some of its streams."""
        recordings = (data if isinstance(data, Dataset) else open_dataset(data, dataset)).recordings
        return self.timeline(recordings, self.read(recordings, streams))

    def read(self, recordings: Sequence[Recording], streams: Sequence[str] = ()) -> list[Tracks]:
        names = [name.casefold() for name in streams] or self.spec.streams
        for name in set(names) - set(self.spec.streams):
            raise unknown("stream of this model", name, self.spec.streams)
        if not any(name in recording.streams for name in names for recording in recordings):
            found = sorted({name for recording in recordings for name in recording.streams})
            raise HarlabError(
                f"The model reads {listing(names)}, but {listing(recordings, 3)} "
                f"{'has' if len(recordings) == 1 else 'have'} only {listing(found)}. A stream is "
                "named by its file: rename the files to match."
            )
        for name in names:
            if lacking := [recording for recording in recordings if name not in recording.streams]:
                log.warning("The stream %s is missing from %s.", name, listing(lacking, 3))
        inputs = {stream.name: stream for stream in self.spec.inputs if stream.name in names}
        return corpus.read_tracks(recordings, inputs)

    def timeline(self, recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> pd.DataFrame:
        groups: list[list[int]] = []
        seconds = np.inf
        for index, own in enumerate(tracks):
            if own:
                if seconds >= _SECONDS_AT_ONCE:
                    groups, seconds = [*groups, []], 0
                groups[-1].append(index)
                seconds += np.ptp(extent_of(own))
        rows = []
        for group in with_progress(groups, "Predicting"):
            chosen, own_tracks = [recordings[i] for i in group], [tracks[i] for i in group]
            signals = Signals(chosen, own_tracks, self.spec.inputs, self.spec.window, mapped=False)
            by_pace = [self._logits(signals, pace) for pace in self.model.settings.paces]
            for recording, own, *curves in zip(chosen, own_tracks, *by_pace, strict=True):
                rows += [
                    (recording.subject, recording.name, start, end, self.spec.classes[index], sure)
                    for start, end, index, sure in self._decode(curves, covered_by(own))
                ]
        return pd.DataFrame(rows, columns=COLUMNS).round({"start": 6, "end": 6, "confidence": 4})

    def _decode(
        self, curves: Sequence[_Curve], covered: list[Interval]
    ) -> list[tuple[float, float, int, float]]:
        spec, settings = self.spec, self.model.settings
        steps = np.unique(np.concatenate([grid_range(*own, 1 / spec.hop) for own in covered]))
        centres = (steps + 0.5) * spec.hop
        logits = np.mean(
            [[np.interp(centres, times, column) for column in own.T] for times, own in curves],
            axis=0,
        ).T
        cost = settings.switch_cost / spec.hop
        if settings.adapt and not spec.concurrent:
            logits = decoding.adapt(logits, cost, spec.hop)
        choose = decoding.concurrently if spec.concurrent else decoding.one_at_a_time
        return decoding.rows_of(
            *choose(logits, cost), np.append(steps, steps[-1] + 1) * spec.hop, covered
        )

    def _logits(self, signals: Signals, pace: float) -> list[_Curve]:
        """Slide runs over each recording played at `pace`, and blend them where they overlap."""
        spec, step = self.spec, self.spec.hop * pace
        parts, firsts = [], []
        for recording, extent in enumerate(signals.extents):
            grid = grid_range(extent[0], extent[1], 1 / step)
            spare = len(grid) - spec.run
            own = [*range(0, spare, max(1, spec.run // 2)), spare] if spare > 0 else [spare // 2]
            parts += [Part(recording, *extent)] * len(own)
            firsts += [grid.start + first for first in own]
        owners, index = np.array(parts)[:, None], np.array(firsts)[:, None] + np.arange(spec.run)
        runs = Runs.inside(
            owners, (index + 0.5) * step - spec.window * pace / 2, np.full((len(index), 1), pace)
        )
        weights = signals.any_present(runs) * np.hanning(spec.run + 2)[1:-1]

        logits = np.zeros((*index.shape, len(spec.classes)), np.float32)
        samples = spec.run * max(stream.samples(spec.window) for stream in spec.inputs)
        useful = np.flatnonzero(weights.any(1))
        for batch in np.array_split(
            useful, min(len(useful), len(useful) * samples // _SAMPLES_AT_ONCE + 1)
        ):
            logits[batch] = self._forward(signals, runs.take(batch))

        curves = []
        for recording in range(len(signals.extents)):
            mine = (runs.recording == recording) & (weights > 0)
            windows, place = np.unique(index[mine], return_inverse=True)
            totals = np.zeros((len(windows), len(spec.classes)))
            np.add.at(totals, place, logits[mine] * weights[mine][:, None])
            curves.append(
                ((windows + 0.5) * step, totals / np.bincount(place, weights[mine])[:, None])
            )
        return curves

    @torch.inference_mode()
    def _forward(self, signals: Signals, runs: Runs) -> np.ndarray:
        inputs, present = signals.cut(runs)
        device = self.model.device
        logits = self.model.eval()(
            {name: x.to(device) for name, x in self._physics.at_pace(inputs, runs.pace).items()},
            {name: mask.to(device) for name, mask in present.items()},
        )
        return logits.cpu().numpy()
