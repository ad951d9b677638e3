"""The moments of a set of recordings that best match a sentence, or another moment."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from harlab.data.cache import Entry, Facts, write_rows
from harlab.data.tracks import Track
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing, unknown
from harlab.inference.predictor import Predictor, load
from harlab.models.text import TextTask
from harlab.progress import with_progress
from harlab.recording import Dataset, Interval, Recording

_RECORDINGS_AT_ONCE = 32
_CORE, _FLANKS = 0.75, 0.5
"""Shares of a peak's height above the median score. A moment lasts while its score stays above the
first. The windows around it that stay above the second are suppressed."""


class Index:
    """Finds moments in recordings, with a trained aligner or captioner.

    It embeds every window of `data` once, keeps the result in the cache, and never reads labels.
    Time in which no sensor was worn has no windows, so it is never found.
    """

    def __init__(
        self,
        model: str | Path | Predictor,
        data: str | Path | Dataset,
        streams: Sequence[str] = (),
        dataset: str | Path | None = None,
        trust: bool = False,
    ) -> None:
        predictor = model if isinstance(model, Predictor) else load(model, trust)
        if not isinstance(predictor.model, TextTask):
            raise HarlabError("search needs an aligner or a captioner: train --config align.")
        self._model, self._hop = predictor.model, predictor.spec.hop
        recordings = (data if isinstance(data, Dataset) else open_dataset(data, dataset)).recordings
        names = predictor.streams_for(recordings, streams)
        self.recordings = [r for r in recordings if r.streams.keys() & names]
        self._covered: list[list[Interval]] = []
        points, steps = zip(*self._embedded(predictor, names), strict=True)
        self.points, self.steps = np.concatenate(points), np.concatenate(steps)
        if not len(self.steps):
            raise HarlabError(f"{listing(self.recordings, 3)}: no sensor was worn at any time.")
        self.owners = np.repeat(np.arange(len(steps)), list(map(len, steps)))

    def _embedded(
        self, predictor: Predictor, names: list[str]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        digest = hashlib.sha256(repr(self._model.hparams).encode())
        for tensor in self._model.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())

        def build(group: Sequence[Recording], ready: dict, place: int, file: BinaryIO) -> Facts:
            if place not in ready:  # short recordings share batches, so a miss embeds the rest
                tracks = [dict[str, Track]()] * place + predictor.read(group[place:], names)
                ready.update(predictor.outputs(group, tracks))
            outputs = ready.pop(place)
            points = self._model.points(outputs.values)
            write_rows(file, points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9))
            runs = np.split(outputs.steps, np.flatnonzero(np.diff(outputs.steps) > 1) + 1)
            spans = [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
            return {"width": points.shape[1], "steps": spans, "covered": outputs.covered}

        embedded = []
        for first in with_progress(range(0, len(self.recordings), _RECORDINGS_AT_ONCE), "Indexing"):
            group = self.recordings[first : first + _RECORDINGS_AT_ONCE]
            ready: dict = {}
            for place, recording in enumerate(group):
                streams = recording.streams
                keys = [(name, streams[name].key) for name in names if name in streams]
                entry = Entry(
                    ("worn points", digest.digest(), keys), partial(build, group, ready, place)
                )
                spans, width = entry.facts["steps"], entry.facts["width"]
                steps = np.concatenate([np.arange(*span) for span in spans or [(0, 0)]])
                points = np.array(entry.rows(width)) if spans else np.empty((0, width), np.float32)
                embedded.append((points, steps))
                self._covered.append(entry.facts["covered"])
        return embedded

    def search(self, sentence: str, top: int = 10) -> pd.DataFrame:
        """The moments that best match `sentence`, as `subject, recording, start, end, score`."""
        if not self._model.spec.text_encoder:
            raise HarlabError("This aligner was trained without text; search with --like instead.")
        if not sentence.strip():
            raise HarlabError("The sentence to search for is empty.")
        [query] = self._model.directions(self._model.embed([sentence]))
        return self._moments(self.points @ query, np.zeros(len(self.steps), bool), top)

    def like(self, recording: str, start: float, end: float, top: int = 10) -> pd.DataFrame:
        """The moments most like the seconds `start` to `end` of `recording`, such as `p01/monday`.

        That moment itself is left out.
        """
        names = list(map(str, self.recordings))
        if recording not in names:
            raise unknown("recording", recording, names)
        owner = names.index(recording)
        inside = (self.owners == owner) & (start < end)
        inside &= (self.steps * self._hop < end) & ((self.steps + 1) * self._hop > start)
        if not inside.any():
            stretches = [f"from {first:g} to {last:g} s" for first, last in self._covered[owner]]
            raise HarlabError(
                f"{recording} has no signal of a worn sensor from {start:g} to {end:g} s"
                + (f"; it runs {listing(stretches, 5)}." if stretches else ", nor at any time.")
            )
        query = self.points[inside].mean(0)
        return self._moments(self.points @ (query / np.linalg.norm(query)), inside, top)

    def _moments(self, scores: np.ndarray, excluded: np.ndarray, top: int) -> pd.DataFrame:
        median, rows = np.median(scores), list[tuple]()
        adjacent = (np.diff(self.owners) == 0) & (np.diff(self.steps) == 1)
        remaining = np.where(excluded, -np.inf, scores)

        def around(peak: int, share: float) -> slice:
            level, first, last = scores[peak] - (1 - share) * abs(scores[peak] - median), peak, peak
            while first and adjacent[first - 1] and remaining[first - 1] >= level:
                first -= 1
            while last < len(adjacent) and adjacent[last] and remaining[last + 1] >= level:
                last += 1
            return slice(first, last + 1)

        if excluded.any():
            remaining = scores.copy()
            remaining[around(int(np.where(excluded, scores, -np.inf).argmax()), _FLANKS)] = -np.inf
            remaining[excluded] = -np.inf
        while len(rows) < top and remaining[peak := int(remaining.argmax())] > -np.inf:
            steps, owner = self.steps[around(peak, _CORE)], self.owners[peak]
            first, last = self._covered[owner][0][0], self._covered[owner][-1][1]
            times = np.clip([steps[0] * self._hop, (steps[-1] + 1) * self._hop], first, last)
            recording = self.recordings[owner]
            rows.append((recording.subject, recording.name, *times, float(scores[peak])))
            remaining[around(peak, _FLANKS)] = -np.inf
        columns = ["subject", "recording", "start", "end", "score"]
        return pd.DataFrame(rows, columns=columns).round({"start": 6, "end": 6, "score": 4})
