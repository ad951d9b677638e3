"""What a data folder, a recording, a file or a checkpoint holds."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harlab.apps.inspect import quality as flaws
from harlab.apps.inspect.page import InspectPage
from harlab.datasets import open_dataset
from harlab.dsp.timing import covered, measured_rate
from harlab.errors import HarlabError
from harlab.files import check_replaceable, write_text
from harlab.progress import with_progress
from harlab.recording import (
    Dataset,
    Interval,
    Recording,
    Signal,
    Stream,
    label_key,
    merge_intervals,
)
from harlab.report import page


def inspect(
    path: str | Path, dataset: str | Path | None = None, out: Path | None = None
) -> dict[str, Any]:
    """Plain values: of a model, of one recording, or with `recordings` for several.

    `out` is a page to write.
    """
    if Path(path).suffix == ".ckpt" or (Path(path) / "model.ckpt").is_file():
        if out:
            raise HarlabError("--out draws recordings, and a model has none.")
        return _model(path)
    check_replaceable(out, page.BEGINNING, "a report")
    found = open_dataset(path, dataset)
    most_streams = max(len(own.streams) for own in found.recordings)
    drawn = InspectPage(len(found.recordings), most_streams) if out else None
    recordings = [_recording(own, drawn) for own in with_progress(found.recordings, "Reading")]
    facts = recordings[0] if len(recordings) == 1 else _together(found, recordings)
    facts |= {"flaws": flaws.flaws_in(recordings, found), "passed_over": dict(found.passed_over)}
    if out and drawn:
        write_text(out, drawn.render(f"Contents: {found.name}", facts))
    return facts


def _together(found: Dataset, recordings: list[dict[str, Any]]) -> dict[str, Any]:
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
    from harlab.models import checkpoint  # only a checkpoint is worth the wait for torch

    contents = checkpoint.read(path)
    settings = dict(contents["hyper_parameters"])
    if "spec" not in settings:  # a generator
        return {**contents["harlab"], **settings}
    spec = Spec.parse(settings.pop("spec", {}), path).plain()
    spec["trained_on"] = list(spec["trained_on"])
    return {**contents["harlab"], "streams": spec.pop("inputs"), **spec, "model": settings}


def _stream(stream: Stream, drawn: InspectPage | None) -> tuple[dict[str, Any], list[Interval]]:
    signal = stream.load()
    if drawn and not stream.extra:
        drawn.add_stream(stream.name, signal)
    facts: dict[str, Any] = {
        "name": stream.name,
        "kind": signal.kind,
        "channels": list(signal.channels),
    }
    if not isinstance(signal, Signal):
        stretches = [(signal.start, signal.end)]
        facts |= {"units": [None] * len(signal.channels)}
        return facts | _timing(signal.samples, signal.rate, stretches) | flaws.of_media(
            signal
        ), stretches
    stretches = covered(signal.times)
    if signal.events:
        stretches = [(stretches[0][0], signal.times[-1] + 1)]
    timing = _timing(len(signal.times), measured_rate(signal.times), stretches)
    return facts | {"units": list(signal.units)} | timing | flaws.of_signal(
        stream.name, signal
    ), stretches


def _timing(samples: int, rate: float, stretches: list[Interval]) -> dict[str, Any]:
    return {
        "samples": samples,
        "rate": round(rate, 4),
        "start": round(stretches[0][0], 6),
        "duration": round(stretches[-1][1] - stretches[0][0], 6),
        "gaps": [[round(a[1], 3), round(b[0], 3)] for a, b in pairwise(stretches)],
    }


def _recording(recording: Recording, drawn: InspectPage | None) -> dict[str, Any]:
    streams, stretches = zip(
        *(_stream(own, drawn) for own in recording.streams.values()), strict=True
    )
    spans = recording.spans()
    if drawn:
        drawn.end_recording(str(recording), spans)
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
        "label_columns": sorted({name for span in spans for name in span.values}),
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
