"""What a data folder, a recording, a file or a checkpoint holds."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harlab.dsp.timing import covered, measured_rate
from harlab.progress import with_progress
from harlab.readers import open_dataset
from harlab.recording import Interval, Recording, Signal, Stream, label_key, merge_intervals


def inspect(path: str | Path, dataset: str | Path | None = None) -> dict[str, Any]:
    """Plain values: of a model, of one recording, or with `recordings` for several."""
    if Path(path).suffix == ".ckpt" or (Path(path) / "model.ckpt").is_file():
        return _model(path)
    found = open_dataset(path, dataset)
    recordings = [_recording(recording) for recording in with_progress(found.recordings, "Reading")]
    if len(recordings) == 1:
        return recordings[0]
    return {
        "subjects": found.subjects,
        "streams": [
            _over_recordings([s for r in recordings for s in r["streams"] if s["name"] == name])
            for name in found.streams
        ],
        "spans": sum(recording["spans"] for recording in recordings),
        **_labels(
            [pair for recording in recordings for pair in recording["labels"].items()],
            sum(recording["duration"] for recording in recordings),
            sum(recording["duration"] * recording["label_coverage"] for recording in recordings),
        ),
        "recordings": recordings,
    }


def _model(path: str | Path) -> dict[str, Any]:
    from harlab.data.spec import Spec
    from harlab.tasks import checkpoint  # only a checkpoint is worth the wait for torch

    contents = checkpoint.read(path)
    settings = dict(contents["hyper_parameters"])
    if "spec" not in settings:  # a generator
        return {**contents["harlab"], **settings}
    spec = Spec.parse(settings.pop("spec", {}), path).plain()
    spec["trained_on"] = list(spec["trained_on"])
    return {**contents["harlab"], "streams": spec.pop("inputs"), **spec, "model": settings}


def _stream(stream: Stream) -> tuple[dict[str, Any], list[Interval]]:
    signal = stream.load()
    facts = {"name": stream.name, "kind": signal.kind, "channels": list(signal.channels)}
    if not isinstance(signal, Signal):
        stretches = [(signal.start, signal.end)]
        return {
            **facts,
            "units": [None] * len(signal.channels),
            **_timing(signal.samples, signal.rate, stretches),
            "retimed_or_dropped": 0,
            "constant_channels": [],
            "empty_cells": {},
        }, stretches
    stretches = covered(signal.times)
    if signal.events:
        stretches = [(stretches[0][0], signal.times[-1] + 1)]
    flat = np.nanmin(signal.values, axis=0) == np.nanmax(signal.values, axis=0)
    flat &= not signal.events
    empty = np.isnan(signal.values).sum(axis=0)
    return {
        **facts,
        "units": list(signal.units),
        **_timing(len(signal.times), measured_rate(signal.times), stretches),
        "retimed_or_dropped": signal.mended,
        "constant_channels": [name for name, own in zip(signal.channels, flat, strict=True) if own],
        "empty_cells": {name: int(n) for name, n in zip(signal.channels, empty, strict=True) if n},
    }, stretches


def _timing(samples: int, rate: float, stretches: list[Interval]) -> dict[str, Any]:
    return {
        "samples": samples,
        "rate": round(rate, 4),
        "start": round(stretches[0][0], 6),
        "duration": round(stretches[-1][1] - stretches[0][0], 6),
        "gaps": [[round(a[1], 3), round(b[0], 3)] for a, b in pairwise(stretches)],
    }


def _recording(recording: Recording) -> dict[str, Any]:
    streams, stretches = zip(*map(_stream, recording.streams.values()), strict=True)
    spans = recording.spans()
    signal = merge_intervals(stretch for own in stretches for stretch in own)
    labelled = merge_intervals((span.start, span.end) for span in spans)
    both = _length(signal) + _length(labelled) - _length(merge_intervals(signal + labelled))
    named = [
        (span.values["label"], span.end - span.start) for span in spans if "label" in span.values
    ]
    return {
        "subject": recording.subject,
        "recording": recording.name,
        "streams": list(streams),
        "spans": len(spans),
        **_labels(named, _length(signal), both),
    }


def _length(intervals: list[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def _labels(named: list[tuple[str, float]], duration: float, labelled: float) -> dict[str, Any]:
    spelling: dict[str, str] = {}
    seconds: dict[str, float] = defaultdict(float)
    for label, length in named:
        seconds[spelling.setdefault(label_key(label), label)] += length
    return {
        "duration": round(duration, 6),
        "label_coverage": round(labelled / duration, 4),
        "labels": {label: round(seconds[label], 3) for label in sorted(seconds, key=label_key)},
    }


def _over_recordings(streams: list[dict[str, Any]]) -> dict[str, Any]:
    rates = [stream["rate"] for stream in streams]
    return {
        **{key: streams[0][key] for key in ("name", "kind", "channels", "units")},
        "recordings": len(streams),
        "rate": float(np.median(rates)),
        "rate_range": [min(rates), max(rates)],
        **{
            key: sum(s[key] for s in streams)
            for key in ("samples", "duration", "retimed_or_dropped")
        },
        "gaps": [gap for stream in streams for gap in stream["gaps"]],
        "constant_channels": sorted({name for s in streams for name in s["constant_channels"]}),
    }
