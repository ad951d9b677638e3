"""A timeline, and its page, for recordings that need no labels."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from harlab.data.captions import Sentences
from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.files import as_csv, check_replaceable, write_text
from harlab.inference.predictor import load
from harlab.recording import Dataset
from harlab.report import page
from harlab.report.subtitles import webvtt
from harlab.training.results import Results, everything_in
from harlab.training.run_folder import TIMELINE_PREFIX


def predict(
    model: str | Path,
    data: str | Path,
    streams: Sequence[str] = (),
    *,
    dataset: str | Path | None = None,
    out: Path | None = None,
    report: Path | None = None,
    subtitles: Path | None = None,
    sentences: Sentences | None = None,
    trust: bool = False,
) -> pd.DataFrame:
    check_replaceable(out, TIMELINE_PREFIX, "a timeline")
    check_replaceable(report, page.HTML_PREFIX, "a report")
    predictor, opened = load(model, trust), open_dataset(data, dataset)
    subtitle_files = _subtitle_files(opened, subtitles) if subtitles else {}
    choices = predictor.choices(sentences)
    tracks = predictor.read(opened.recordings, predictor.streams_for(opened.recordings, streams))
    parts = everything_in(range(len(tracks)))
    results = Results(predictor, opened, tracks, parts, scored=False, choices=choices)
    if report:
        write_text(report, results.page({"Checkpoint": Path(model).name}, results.notes()))
    if out:
        write_text(out, as_csv(results.timeline))
    for key, rows in results.timeline.groupby(["subject", "recording"]) if subtitles else ():
        write_text(subtitle_files[key], webvtt(rows.iloc[:, 2:5].itertuples(index=False)))
    return results.timeline


def _subtitle_files(opened: Dataset, place: Path) -> dict[tuple[str, str], Path]:
    """`place` is a `.vtt` file for one recording, or a folder for `subject/recording.vtt`."""
    single = place.suffix.casefold() == ".vtt"
    if single and len(opened.recordings) > 1:
        raise HarlabError(
            f"{place} can hold one recording, not {len(opened.recordings)}. Name a folder."
        )
    files = {
        (subject, name): place if single else place / subject / f"{name}.vtt"
        for subject, name in ((r.subject, r.name) for r in opened.recordings)
    }
    for path in files.values():
        check_replaceable(path, b"WEBVTT", "WebVTT")
    return files
