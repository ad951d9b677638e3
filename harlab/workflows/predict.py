"""A timeline, and its page, for recordings that need no labels."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.files import write_text
from harlab.readers import open_dataset
from harlab.tasks.predictor import load
from harlab.workflows.results import Results, everything_in
from harlab.workflows.run_folder import as_csv


def predict(
    model: str | Path,
    data: str | Path,
    streams: Sequence[str] = (),
    *,
    dataset: str | Path | None = None,
    out: Path | None = None,
    report: Path | None = None,
    trust: bool = False,
) -> pd.DataFrame:
    for path in filter(None, (out, report)):
        if path.is_dir():
            raise HarlabError(f"{path} is a folder; name a file, such as {path / 'timeline.csv'}.")
    if out and out.is_file() and out.stat().st_size and not _is_timeline(out):
        raise HarlabError(f"{out} exists and is not a timeline. Choose another --out.")
    found = open_dataset(data, dataset)
    predictor = load(model, trust)
    tracks = predictor.read(found.recordings, streams)
    results = Results(predictor, found, tracks, everything_in(range(len(tracks))))
    if report:
        write_text(report, results.page({"Checkpoint": Path(model).name}, results.notes()))
    if out:
        write_text(out, as_csv(results.timeline))
    return results.timeline


def _is_timeline(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100).startswith(b"subject,recording,start,end,")
