"""A timeline and a report for recordings without labels, person by person."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.apps.clustering import space, states
from harlab.apps.clustering.filmed import with_common_joints
from harlab.apps.clustering.page import ClusterReport
from harlab.apps.clustering.space import HOP, RATE, WINDOW, Space, Summary
from harlab.data import corrections
from harlab.data.signals import Signals, Tracks, WindowSequences, covered_by
from harlab.data.spec import InputSpec, Spec
from harlab.data.streams import VideoSettings
from harlab.data.unlabelled import read_unlabelled
from harlab.datasets import open_dataset
from harlab.decoding.calibration import Calibration
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import Decoder, TimelineRow
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import Embedder
from harlab.io.description import POSE
from harlab.progress import with_progress
from harlab.recording import MODEL_LABELLED, Dataset, Interval, Recording, Span
from harlab.training import label_folder, run_folder
from harlab.training.results import RunResult
from harlab.training.run_folder import SIMULATED

log = logging.getLogger(__name__)

MAX_CLUSTERS = 100
_SHARPNESS = 10
"""Logits per unit of squared distance, which turns distances into a confidence."""
_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class _Person:
    """The lists are by recording. `space` has a point for each of their windows, in order."""

    recordings: list[Recording]
    tracks: list[Tracks]
    windows: list[Outputs]
    space: Space


def cluster(
    data: str | Path,
    clusters: int | None = None,
    streams: Sequence[str] = (),
    *,
    model: str | Path | None = None,
    seed: int = 0,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
) -> RunResult:
    """Groups each person's time into activities without reading labels, as `harlab cluster` does.

    Args:
        clusters: How many activities to find. By default, a number is proposed for each person.
        model: Clusters this model's embeddings in place of harlab's features. `motion` is the
            shipped encoder.

    Returns:
        The run's `folder`, `metrics` and `timeline`.
    """
    if clusters is not None and not 1 <= clusters <= MAX_CLUSTERS:
        raise HarlabError(f"--clusters is between 1 and {MAX_CLUSTERS}.")
    label_folder.check_free(out, data, overwrite)
    opened, notes = open_dataset(data, dataset), list[str]()
    if model:
        used, people = _embedded(opened, Embedder.of(model, trust), streams)
    else:
        used, people = _featured(opened, streams, notes)
    report, rows = ClusterReport(len(opened.subjects), len(opened.recordings)), []
    for person in people:
        subject, hop = person.recordings[0].subject, person.windows[0].hop
        if clusters and clusters > len(person.space.points):
            raise HarlabError(
                f"{subject} has {len(person.space.points)} windows, too few for {clusters} "
                "clusters. Lower --clusters."
            )
        breaks = np.cumsum([len(windows.steps) for windows in person.windows])[:-1].tolist()
        scores = states.cluster(person.space, breaks, hop, clusters, seed)
        names = [f"{subject} cluster {number + 1}" for number in range(scores.shape[1])]
        decoder = Decoder(names, Calibration.uniform(len(names), _SHARPNESS * states.SWITCH_COST))
        logits = _with_values(person.windows, _SHARPNESS * scores, breaks)
        decoded = _largest_first(decoder.decode(logits), names)
        if (count := len({row.name for row in chain(*decoded)})) < (clusters or 0):
            notes.append(f"{subject} has only {count} of the {clusters} clusters: no other lasts.")
        points = _with_values(person.windows, person.space.points, breaks)
        report.add(person.recordings, person.tracks, points, decoded)
        for recording, bouts in zip(person.recordings, decoded, strict=True):
            rows += [(recording.subject, recording.name, *bout) for bout in bouts]
    if not rows:
        raise HarlabError(f"There is nothing to cluster. {' '.join(notes)}")

    columns = ["subject", "recording", "start", "end", "label", "confidence"]
    timeline = pd.DataFrame(rows, columns=columns).round({"start": 6, "end": 6, "confidence": 4})
    if opened.simulated:
        notes.insert(0, SIMULATED)
    if not clusters:
        notes.append("harlab proposed the number of clusters; --clusters sets it.")
    facts = {
        "Streams": ", ".join(used),
        "From": f"the embeddings of {Path(model).name}" if model else "features",
    }
    metrics = {"task": "cluster", "clusters": report.summary, "notes": notes}
    page = report.page(f"Clusters: {opened.name}", facts, notes)
    spans: dict[str, list[Span]] = {str(recording): [] for recording in opened.recordings}
    for row in timeline.itertuples():
        values = {"label": row.label, MODEL_LABELLED: "label by clustering"}
        spans[f"{row.subject}/{row.recording}"].append(Span(row.start, row.end, values))
    with label_folder.writing(out, f"{opened.name}-clusters", overwrite) as (folder, staging):
        label_folder.write(staging, opened, spans, [row["cluster"] for row in report.summary])
        run_folder.write_results(staging, timeline, page, metrics)
    return RunResult(folder, metrics, timeline)


def _with_values(windows: list[Outputs], values: np.ndarray, breaks: list[int]) -> list[Outputs]:
    """Gives each recording's windows their part of a person's `values`."""
    parts = zip(windows, np.split(values, breaks), strict=True)
    return [outputs._replace(values=part) for outputs, part in parts]


def _largest_first(
    decoded: list[list[TimelineRow]], names: Sequence[str]
) -> list[list[TimelineRow]]:
    seconds: dict[str, float] = defaultdict(float)
    for row in chain(*decoded):
        seconds[row.name] += row.end - row.start
    new = dict(zip(sorted(seconds, key=lambda name: -seconds[name]), names, strict=False))
    return [[row._replace(name=new[row.name]) for row in rows] for rows in decoded]


def _by_subject(
    dataset: Dataset, tracks: Sequence[Tracks]
) -> Iterator[tuple[list[Recording], list[Tracks]]]:
    """Ids of one person are clustered apart, as their sensors were put on anew."""
    for subject in with_progress(dataset.subjects, "Clustering"):
        indices = [
            i for i, r in enumerate(dataset.recordings) if r.subject == subject and tracks[i]
        ]
        if indices:
            yield [dataset.recordings[i] for i in indices], [tracks[i] for i in indices]


def _embedded(
    dataset: Dataset, embedder: Embedder, streams: Sequence[str]
) -> tuple[list[str], Iterator[_Person]]:
    def person(recordings: list[Recording], tracks: list[Tracks]) -> _Person:
        windows = embedder.embeddings(recordings, tracks)
        embeddings = np.vstack([outputs.values for outputs in windows])
        return _Person(recordings, tracks, windows, space.of_features(embeddings))

    names = embedder.streams_for(dataset.recordings, streams)
    people = _by_subject(dataset, embedder.read(dataset.recordings, names))
    return names or embedder.spec.streams, starmap(person, people)


def _inputs(dataset: Dataset, streams: Sequence[str]) -> tuple[Sequence[InputSpec], list[Tracks]]:
    inputs, all_tracks = read_unlabelled(
        dataset, streams, RATE, VideoSettings(backbone=None), space.accelerometers
    )
    others = tuple(stream for stream in inputs if not stream.name.endswith(POSE))
    spec = Spec(inputs=others, window=WINDOW, hop=HOP, run=1, classes=())
    all_tracks = corrections.corrected(dataset.recordings, all_tracks, spec)  # masks lost joints
    read = []
    for stream in inputs:
        if stream not in others:
            stream, all_tracks = with_common_joints(stream, all_tracks)
        read.append(stream)
    return read, all_tracks


def _featured(
    dataset: Dataset, streams: Sequence[str], notes: list[str]
) -> tuple[list[str], Iterator[_Person]]:
    inputs, all_tracks = _inputs(dataset, streams)
    for index, tracks in enumerate(all_tracks):
        if sum(end - start for start, end in covered_by(tracks)) < WINDOW - 1e-6:
            reason = (
                f"is shorter than a window of {WINDOW:g} s" if tracks else "has none of the streams"
            )
            notes.append(f"{dataset.recordings[index]} {reason}, and is left out.")
            all_tracks[index] = {}

    def people() -> Iterator[_Person]:
        for recordings, tracks in _by_subject(dataset, all_tracks):
            signals = Signals(recordings, tracks, inputs, WINDOW, mapped=False)
            windows = list(map(_windows, map(covered_by, tracks)))
            summaries = _summaries(signals, windows, inputs)
            if flat := [name for name, summary in summaries.items() if _is_flat(summary)]:
                subject = recordings[0].subject
                notes.append(f"{subject}: {listing(flat)} is flat or absent, and is left out.")
            if kept := [stream for stream in inputs if stream.name not in flat]:
                points = space.space_of(kept, [summaries[stream.name] for stream in kept])
                yield _Person(recordings, tracks, windows, points)

    return [stream.name for stream in inputs], people()


def _is_flat(summary: Summary) -> bool:
    level = summary.level[~np.isnan(summary.spread).any(1)]
    noise = 1e-5 * np.abs(level).max(initial=0)
    return not len(level) or max(np.ptp(level, axis=0).max(), np.nanmax(summary.spread)) <= noise


def _windows(covered: list[Interval]) -> Outputs:
    steps = np.unique(np.concatenate([grid_range(start, end, 1 / HOP) for start, end in covered]))
    return Outputs(steps, np.empty((len(steps), 0)), HOP, covered)


def _summaries(
    signals: Signals, windows: Sequence[Outputs], inputs: Sequence[InputSpec]
) -> Mapping[str, Summary]:
    parts: dict[str, list[Summary]] = {stream.name: [] for stream in inputs}
    size = _VALUES_AT_ONCE // max(s.samples(WINDOW) * len(s.channels) for s in inputs) + 1
    for index, outputs in enumerate(windows):
        part = np.array([index, *signals.extents[index]])
        for first in range(0, len(outputs.steps), size):
            starts = outputs.centres[None, first : first + size] - WINDOW / 2
            values, present = signals.cut(WindowSequences.inside(part, starts, np.ones((1, 1))))
            for stream in inputs:
                summary = space.summarise(stream, values[stream.name][0].numpy())
                summary.spread[~present[stream.name][0].numpy()] = np.nan
                parts[stream.name].append(summary)
    return {name: Summary(*map(np.concatenate, zip(*parts[name], strict=True))) for name in parts}
