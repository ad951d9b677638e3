"""A timeline and a report for recordings without labels, person by person."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.apps.clustering import space, states
from harlab.apps.clustering.page import ClusterReport
from harlab.apps.clustering.space import HOP, RATE, WINDOW, Space, Summary
from harlab.data import corpus
from harlab.data.signals import Signals, Tracks, WindowSequences, covered_by
from harlab.data.spec import InputSpec
from harlab.data.streams import AudioSettings, VideoSettings, named_streams, preparation_for
from harlab.datasets import open_dataset
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError, listing
from harlab.inference.decoding import Decoding, Outputs, TimelineRow, decode
from harlab.inference.predictor import Embedder, load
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
    """`windows` has the steps of each recording, whose points follow one another in `space`."""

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
    """Without `clusters`, a number is proposed for each person. Labels are never read.

    With `model`, its embeddings take the place of features.
    """
    if clusters is not None and not 1 <= clusters <= MAX_CLUSTERS:
        raise HarlabError(f"--clusters is between 1 and {MAX_CLUSTERS}.")
    label_folder.check_free(out, data, overwrite)
    found, notes = open_dataset(data, dataset), list[str]()
    embedder = Embedder(load(model, trust).model) if model else None
    used, people = (
        _embedded(found, embedder, streams) if embedder else _featured(found, streams, notes)
    )
    report, rows = ClusterReport(len(found.subjects), len(found.recordings)), []
    for person in people:
        subject, hop = person.recordings[0].subject, person.windows[0].hop
        if clusters and clusters > len(person.space.points):
            raise HarlabError(
                f"{subject} has {len(person.space.points)} windows, too few for {clusters} "
                "clusters. Lower --clusters."
            )
        breaks = np.cumsum([len(own.steps) for own in person.windows])[:-1].tolist()
        fits = states.cluster(person.space, breaks, hop, clusters, seed)
        names = [f"{subject} cluster {number + 1}" for number in range(fits.shape[1])]
        settings = Decoding(adapt=False, switch_cost=_SHARPNESS * states.SWITCH_COST)
        decoded = [
            decode(own._replace(values=_SHARPNESS * scores), names, settings)
            for own, scores in zip(person.windows, np.split(fits, breaks), strict=True)
        ]
        decoded = _largest_first(decoded, names)
        if (count := len({row.name for own in decoded for row in own})) < (clusters or 0):
            notes.append(f"{subject} has only {count} of the {clusters} clusters: no other lasts.")
        points = np.split(person.space.points, breaks)
        windows = [own._replace(values=x) for own, x in zip(person.windows, points, strict=True)]
        report.add(person.recordings, person.tracks, windows, decoded)
        for recording, own in zip(person.recordings, decoded, strict=True):
            rows += [(recording.subject, recording.name, *row) for row in own]
    if not rows:
        raise HarlabError(f"There is nothing to cluster. {' '.join(notes)}")

    columns = ["subject", "recording", "start", "end", "label", "confidence"]
    timeline = pd.DataFrame(rows, columns=columns).round({"start": 6, "end": 6, "confidence": 4})
    notes = [SIMULATED] * found.simulated + notes
    notes += ["harlab proposed the number of clusters; --clusters sets it."] * (not clusters)
    facts = {
        "Streams": ", ".join(used),
        "From": f"the embeddings of {Path(model).name}" if model else "features",
    }
    metrics = {"task": "cluster", "clusters": report.summary, "notes": notes}
    page = report.page(f"Clusters: {found.name}", facts, notes)
    folder = label_folder.create(out, f"{found.name}-clusters")
    spans: dict[str, list[Span]] = {str(own): [] for own in found.recordings}
    for row in timeline.itertuples():
        values = {"label": row.label, MODEL_LABELLED: "label by clustering"}
        spans[f"{row.subject}/{row.recording}"].append(Span(row.start, row.end, values))
    label_folder.write(folder, found, spans, [own["cluster"] for own in report.summary])
    run_folder.write_results(folder, timeline, page, metrics)
    return RunResult(folder, metrics, timeline)


def _largest_first(
    decoded: list[list[TimelineRow]], names: Sequence[str]
) -> list[list[TimelineRow]]:
    seconds: dict[str, float] = defaultdict(float)
    for row in chain(*decoded):
        seconds[row.name] += row.end - row.start
    new = dict(zip(sorted(seconds, key=lambda name: -seconds[name]), names, strict=False))
    return [[row._replace(name=new[row.name]) for row in own] for own in decoded]


def _by_subject(found: Dataset, tracks: Sequence[Tracks]) -> Iterator[list[int]]:
    """Ids of one person are clustered apart, as their sensors were put on anew."""
    for subject in with_progress(found.subjects, "Clustering"):
        if own := [i for i, r in enumerate(found.recordings) if r.subject == subject and tracks[i]]:
            yield own


def _embedded(
    found: Dataset, embedder: Embedder, streams: Sequence[str]
) -> tuple[list[str], Iterator[_Person]]:
    names = embedder.streams_for(found.recordings, streams)
    tracks = embedder.read(found.recordings, names)

    def person(indices: list[int]) -> _Person:
        recordings, own = [found.recordings[i] for i in indices], [tracks[i] for i in indices]
        windows = embedder.embeddings(recordings, own)
        return _Person(
            recordings, own, windows, space.of_features(np.vstack([w.values for w in windows]))
        )

    return names, map(person, _by_subject(found, tracks))


def _inputs(found: Dataset, streams: Sequence[str]) -> tuple[list[InputSpec], list[Tracks]]:
    """Accelerometers where there are any, else all tables, else all streams."""
    media = {n: s.medium for r in found.recordings for n, s in r.streams.items() if not s.extra}
    tables = [name for name in found.default_streams or media if media.get(name) == "table"]
    names = named_streams(found, streams) or tables or list(media)
    video, audio = VideoSettings(backbone=None), AudioSettings()
    preparations = {
        name: preparation_for(
            next(r.streams[name].medium for r in found.recordings if name in r.streams),
            *(RATE, WINDOW, video, audio),
        )
        for name in names
    }
    tracks = corpus.read_tracks(found.recordings, preparations)
    inputs = [corpus.describe_input(name, own, tracks, ()) for name, own in preparations.items()]
    inputs = inputs if streams else list(filter(space.accelerometers, inputs)) or inputs
    return inputs, [{s.name: own[s.name] for s in inputs if s.name in own} for own in tracks]


def _featured(
    found: Dataset, streams: Sequence[str], notes: list[str]
) -> tuple[list[str], Iterator[_Person]]:
    inputs, tracks = _inputs(found, streams)
    for index, own in enumerate(tracks):
        if sum(end - start for start, end in covered_by(own)) < WINDOW - 1e-6:
            reason = (
                f"is shorter than a window of {WINDOW:g} s" if own else "has none of the streams"
            )
            notes.append(f"{found.recordings[index]} {reason}, and is left out.")
            tracks[index] = {}

    def people() -> Iterator[_Person]:
        for indices in _by_subject(found, tracks):
            recordings, own = [found.recordings[i] for i in indices], [tracks[i] for i in indices]
            signals = Signals(recordings, own, inputs, WINDOW, mapped=False)
            windows = [_windows(covered_by(one)) for one in own]
            summaries = _summaries(signals, windows, inputs)
            flat = [s for s in inputs if _is_flat(summaries[s.name])]
            if flat:
                notes.append(
                    f"{recordings[0].subject}: {listing(s.name for s in flat)} is flat or "
                    "absent, and is left out."
                )
            if kept := [stream for stream in inputs if stream not in flat]:
                yield _Person(
                    recordings,
                    own,
                    windows,
                    space.space_of(kept, [summaries[s.name] for s in kept]),
                )

    return [stream.name for stream in inputs], people()


def _is_flat(summary: Summary) -> bool:
    level = summary.level[~np.isnan(summary.spread).any(1)]
    noise = 1e-5 * np.abs(level).max(initial=0)
    return not len(level) or max(np.ptp(level, axis=0).max(), np.nanmax(summary.spread)) <= noise


def _windows(covered: list[Interval]) -> Outputs:
    steps = np.unique(np.concatenate([grid_range(*own, 1 / HOP) for own in covered]))
    return Outputs(steps, np.empty((len(steps), 0)), HOP, covered)


def _summaries(
    signals: Signals, windows: Sequence[Outputs], inputs: Sequence[InputSpec]
) -> Mapping[str, Summary]:
    parts: dict[str, list[Summary]] = {stream.name: [] for stream in inputs}
    size = _VALUES_AT_ONCE // max(own.samples(WINDOW) * len(own.channels) for own in inputs) + 1
    for index, own in enumerate(windows):
        part = np.array([index, *signals.extents[index]])
        for first in range(0, len(own.steps), size):
            starts = own.centres[None, first : first + size] - WINDOW / 2
            values, present = signals.cut(WindowSequences.inside(part, starts, np.ones((1, 1))))
            for stream in inputs:
                summary = space.summarise(stream, values[stream.name][0].numpy())
                summary.spread[~present[stream.name][0].numpy()] = np.nan
                parts[stream.name].append(summary)
    return {
        name: Summary(*map(np.concatenate, zip(*own, strict=True))) for name, own in parts.items()
    }
