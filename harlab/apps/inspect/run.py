"""What a data folder, a recording, a file or a checkpoint holds."""

from collections import defaultdict
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harlab.apps.inspect import findings, quality
from harlab.apps.inspect.page import InspectPage
from harlab.data.survey import survey_of
from harlab.data.truth import spans_of
from harlab.datasets import open_dataset
from harlab.datasets.flat_folders import NeedsLayout
from harlab.dsp.timing import covered, measured_rate, nominal_rate
from harlab.errors import HarlabError
from harlab.files import check_replaceable, write_text
from harlab.io.description import read_description
from harlab.progress import with_progress
from harlab.recording import (
    Dataset,
    Interval,
    Recording,
    Signal,
    Span,
    Stream,
    label_key,
    merge_intervals,
)
from harlab.report import page


def inspect(
    path: str | Path, dataset: str | Path | None = None, out: Path | None = None
) -> dict[str, Any]:
    """Describes a data folder or a model, as `harlab inspect --json` does.

    For several recordings, the result has totals and a list `recordings`. `findings` has the
    results of the quality checks by kind, and `flaws` the same as one list. `passed_over` names the
    files that are not used, and `left_out` such parts of files, each with the reason.
    With `out`, it also draws the recordings on that HTML page.
    """
    is_shipped = str(path) in ("everyday", "motion") and not Path(path).exists()
    if is_shipped or Path(path).suffix == ".ckpt" or (Path(path) / "model.ckpt").is_file():
        if out:
            raise HarlabError("--out draws recordings, and a model has none.")
        if dataset:
            raise HarlabError("--dataset describes recordings, and a model has none.")
        return _model(path)
    check_replaceable(out, page.HTML_PREFIX, "a report")
    opened, advice = _open(path, dataset)
    most_streams = max(len(recording.streams) for recording in opened.recordings)
    report = InspectPage(len(opened.recordings), most_streams) if out else None
    recordings = [
        _recording(recording, report) for recording in with_progress(opened.recordings, "Reading")
    ]
    facts = recordings[0] if len(recordings) == 1 else _totals(opened, recordings)
    by_kind = advice | findings.by_kind(recordings, opened)
    facts |= {
        "findings": by_kind,
        "flaws": list(chain(*by_kind.values())),
        "passed_over": dict(opened.passed_over),
        "left_out": _left_out(recordings),
    }
    if out and report:
        write_text(out, report.render(f"Contents: {opened.name}", facts))
    return facts


def _open(path: str | Path, dataset: str | Path | None) -> tuple[Dataset, dict[str, list[str]]]:
    """A flat folder is shown as the suggested layout reads it, so that the user can judge that."""
    try:
        return open_dataset(path, dataset), {}
    except NeedsLayout as refusal:
        stated = read_description(Path(path), dataset)
        try:
            opened = open_dataset(path, stated.model_copy(update={"layout": refusal.layout}))
        except HarlabError:
            raise refusal from None
        return opened, {"Layout": [f"{refusal} All else here is as the first line reads them"]}


def _left_out(recordings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each column, set of rows or of annotations once, with the recordings that it concerns."""
    places = defaultdict(list)
    for recording in recordings:
        parts = [(stream["name"], stream["left_out"]) for stream in recording["streams"]]
        for source, left_out in [*parts, ("labels", recording["labels_left_out"])]:
            for what, why in left_out.items():
                places[source, what, why].append(f"{recording['subject']}/{recording['recording']}")
    return [
        {"of": source, "what": what, "why": why, "recordings": names}
        for (source, what, why), names in places.items()
    ]


def _totals(dataset: Dataset, recordings: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "subjects": dataset.subjects,
        "streams": [
            _over_recordings([s for r in recordings for s in r["streams"] if s["name"] == name])
            for name in dataset.streams
        ],
        "spans": sum(recording["spans"] for recording in recordings),
        **_labels(
            [pair for recording in recordings for pair in recording["labels"].items()],
            sum(recording["duration"] for recording in recordings),
            sum(recording["duration"] * recording["label_coverage"] for recording in recordings),
        ),
        "recordings": recordings,
    }


_LEARNT = ("exemplars", "rehearsal", "trained_on")
"""Tensors and fingerprints, which tell a reader nothing."""


def _model(path: str | Path) -> dict[str, Any]:
    from harlab.data.spec import Spec
    from harlab.models import checkpoint  # only a checkpoint is worth the wait for torch

    contents = checkpoint.read(path)
    settings = dict(contents["hyper_parameters"])
    mark = {key: value for key, value in contents["harlab"].items() if key not in _LEARNT}
    if "spec" not in settings:  # a generator, or a motion encoder
        return {**mark, **{key: value for key, value in settings.items() if key != "class_sets"}}
    spec = Spec.parse(settings.pop("spec", {}), path).plain()
    spec["trained_on"] = list(spec["trained_on"])
    return {**mark, "streams": spec.pop("inputs"), **spec, "model": settings}


def _stream(
    stream: Stream, spans: list[Span], report: InspectPage | None
) -> tuple[dict[str, Any], list[Interval]]:
    signal = stream.load()
    if report and not stream.extra:
        report.add_stream(stream.name, signal)
    facts = {"name": stream.name, "kind": signal.kind, "channels": list(signal.channels)}
    if isinstance(signal, Signal):
        stretches = covered(signal.times)
        if signal.events:
            stretches = [(stretches[0][0], signal.times[-1] + 1)]
        times = signal.times
        rate, lost = (measured_rate(times), 0.0) if signal.events else nominal_rate(times)
        timing = _timing(len(times), rate, stretches, lost)
        units, checks = list(signal.units), quality.of_signal(stream.name, signal, spans)
    else:
        stretches = [(signal.start, signal.end)]
        timing = _timing(signal.samples, signal.rate, stretches)
        units, checks = [None] * len(signal.channels), quality.of_media()
    digest = survey_of(stream, signal).digest  # the checks of `findings` then read no file again
    return {**facts, "units": units, **timing, **checks, "digest": digest}, stretches


def _timing(
    samples: int, rate: float, stretches: list[Interval], lost: float = 0.0
) -> dict[str, Any]:
    return {
        "samples": samples,
        "rate": round(rate, 4),
        "share_lost": round(lost, 4),
        "start": round(stretches[0][0], 6),
        "duration": round(stretches[-1][1] - stretches[0][0], 6),
        "gaps": [[round(a[1], 3), round(b[0], 3)] for a, b in pairwise(stretches)],
    }


def _recording(recording: Recording, report: InspectPage | None) -> dict[str, Any]:
    spans = spans_of(recording)
    streams, stretches = zip(
        *(_stream(stream, spans, report) for stream in recording.streams.values()), strict=True
    )
    if report:
        report.end_recording(str(recording), spans)
    signal = merge_intervals(chain(*stretches))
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
        "labels_left_out": dict(recording.labels_left_out()),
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
    expected = sum(stream["samples"] / (1 - stream["share_lost"]) for stream in streams)
    rates = [stream["rate"] for stream in streams]
    return {
        **{key: streams[0][key] for key in ("name", "kind", "channels", "units")},
        "recordings": len(streams),
        "rate": float(np.median(rates)),
        "share_lost": round(1 - sum(s["samples"] for s in streams) / expected, 4),
        "rate_range": [min(rates), max(rates)],
        **{
            key: sum(s[key] for s in streams)
            for key in ("samples", "duration", "retimed_or_dropped")
        },
        "gaps": [gap for stream in streams for gap in stream["gaps"]],
        "constant_channels": sorted({name for s in streams for name in s["constant_channels"]}),
    }
