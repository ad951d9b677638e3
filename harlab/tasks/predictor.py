"""Recordings to timelines: the one inference path. It never sees labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from harlab.data import corpus
from harlab.data.augment import Physics
from harlab.data.signals import Part, Runs, Signals, Tracks, covered_by
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError, listing
from harlab.progress import with_progress
from harlab.readers import open_dataset
from harlab.recording import Dataset, Recording
from harlab.tasks import checkpoint, decoding
from harlab.tasks.classifier import Classifier

log = logging.getLogger(__name__)

COLUMNS = ["subject", "recording", "start", "end", "label", "confidence"]
_SAMPLES_AT_ONCE = 25_000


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
        names = corpus.match_streams(streams, self.spec.streams) or self.spec.streams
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
        rates = {s.name: s.rate for s in self.spec.inputs if s.name in names}
        return corpus.read_tracks(recordings, rates)

    def timeline(self, recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> pd.DataFrame:
        rows = [
            (recording.subject, recording.name, start, end, self.spec.classes[index], confidence)
            for recording, own in with_progress(
                list(zip(recordings, tracks, strict=True)), "Predicting"
            )
            if own
            for start, end, index, confidence in self._rows(recording, own)
        ]
        return pd.DataFrame(rows, columns=COLUMNS).round({"start": 6, "end": 6, "confidence": 4})

    def _rows(self, recording: Recording, tracks: Tracks) -> list[tuple[float, float, int, float]]:
        spec, settings = self.spec, self.model.settings
        signals = Signals([recording], [tracks], spec.inputs, spec.window)
        covered = covered_by(tracks)
        steps = np.unique(
            np.concatenate([grid_range(*stretch, 1 / spec.hop) for stretch in covered])
        )
        centres = (steps + 0.5) * spec.hop
        logits = np.mean([self._logits(signals, centres, pace) for pace in settings.paces], axis=0)
        cost = settings.switch_cost / spec.hop
        if settings.adapt:
            logits = decoding.adapt(logits, cost, spec.hop)
        edges = np.append(steps, steps[-1] + 1) * spec.hop
        return decoding.rows_of(logits, decoding.best_path(logits, cost), edges, covered)

    @torch.inference_mode()
    def _logits(self, signals: Signals, centres: np.ndarray, pace: float) -> np.ndarray:
        """Slide runs over the recording played at `pace`, and blend them where they overlap."""
        spec, step = self.spec, self.spec.hop * pace
        part = Part(0, *signals.extents[0])
        grid = grid_range(part.start, part.end, 1 / step)
        spare = len(grid) - spec.run
        firsts = (
            np.append(np.arange(0, spare, max(1, spec.run // 2)), spare)
            if spare > 0
            else [spare // 2]
        )
        index = grid.start + np.array(firsts)[:, None] + np.arange(spec.run)
        starts = (index + 0.5) * step - spec.window * pace / 2
        taper = np.hanning(spec.run + 2)[1:-1]

        lowest = index.min()
        totals = np.zeros((index.max() - lowest + 1, len(spec.classes)))
        weights = np.zeros(len(totals))
        samples = spec.run * max(stream.samples(spec.window) for stream in spec.inputs)
        size, device = max(1, _SAMPLES_AT_ONCE // samples), self.model.device
        self.model.eval()
        for first in range(0, len(index), size):
            own = slice(first, first + size)
            runs = Runs.inside(np.array(part), starts[own], np.full((len(starts[own]), 1), pace))
            seen = torch.stack(list(signals.presence(runs).values())).any(0).numpy()
            if not seen.any():
                continue
            inputs, present = signals.cut(runs)
            logits = self.model(
                {
                    name: x.to(device)
                    for name, x in self._physics.at_pace(inputs, runs.pace).items()
                },
                {name: mask.to(device) for name, mask in present.items()},
            )
            np.add.at(weights, index[own] - lowest, seen * taper)
            np.add.at(totals, index[own] - lowest, logits.cpu().numpy() * (seen * taper)[..., None])
        known = np.flatnonzero(weights)
        times, means = (known + lowest + 0.5) * step, totals[known] / weights[known, None]
        return np.column_stack([np.interp(centres, times, column) for column in means.T])
