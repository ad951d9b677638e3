"""Label tables that harlab made, in a folder of their own. The user's files stay as they are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import yaml

from harlab.datasets.assembly import table_in
from harlab.errors import HarlabError
from harlab.files import as_csv, write_text
from harlab.io.description import FILE_NAME, Description
from harlab.recording import MODEL_LABELLED, Dataset, Span, label_key
from harlab.training import run_folder

MARKER_FILE = "written-by-harlab-labels"
REVIEW_FILE = "review.json"
"""Marks a folder in which a person labels with `harlab review`. No command replaces it."""


def check_apart(out: str | Path, data: str | Path) -> None:
    if Path(data).resolve() in Path(out).resolve().parents:
        raise HarlabError(f"{out} is inside {data}, which harlab only reads.")
    if Path(out).is_file():
        raise HarlabError(f"{out} is a file; --out takes a folder.")


def check_free(out: str | Path | None, data: str | Path, overwrite: bool) -> None:
    if out is not None:
        check_apart(out, data)
        _check_replaceable(Path(out), overwrite)


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if not run_folder.contents(folder):
        return
    if (folder / REVIEW_FILE).exists():
        raise HarlabError(
            f"{folder} holds labels from `harlab review`, which are never replaced. Choose "
            "another --out."
        )
    if not (folder / MARKER_FILE).exists():
        raise HarlabError(f"{folder} is not empty. Model-made labels need a folder of their own.")
    if not overwrite:
        raise HarlabError(
            f"{folder} already holds labels. Choose another --out, or pass --overwrite."
        )


@contextmanager
def writing(out: str | Path | None, name: str, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """Yields the label folder, by default a new one called `name`, and the folder to write into."""
    with run_folder.locked(folder := run_folder.new_folder(name) if out is None else Path(out)):
        _check_replaceable(folder, overwrite)
        with run_folder.staged(folder, obsolete=["metrics.json"]) as staging:
            notice = "The values that a model made are marked as model-labelled.\n"
            write_text(staging / MARKER_FILE, notice)
            yield folder, staging


def write(
    folder: Path, dataset: Dataset, spans: Mapping[str, Sequence[Span]], names: Sequence[str] = ()
) -> None:
    """`spans` are by `subject/recording`. `names` are placeholder labels for the user to rename."""
    for name in spans:
        ordered = sorted(spans[name], key=lambda span: span.start)
        write_text(table_in(folder, *name.split("/", 1)), spans_as_csv(ordered))
    description = {**dataset.description, "label_folder": "."}
    # These tables have the new names already, but other recordings' labels still need theirs.
    written = {label_key(span.values.get("label", "")) for name in spans for span in spans[name]}
    renamed = Description.parse(dataset.description, FILE_NAME).rename
    kept = {old: new for old, new in renamed.items() if label_key(old) not in written}
    description.pop("rename", None)
    if names:
        description.pop("unlabelled", None)  # or what stays unnamed would become the class null
    text = yaml.safe_dump(description, allow_unicode=True)
    if names:
        text += "# Put an activity in the place of each null. What stays null is not trained on.\n"
    if rename := dict.fromkeys(names) | kept:
        text += yaml.safe_dump({"rename": rename}, allow_unicode=True, sort_keys=False)
    write_text(folder / FILE_NAME, text)


def spans_as_csv(spans: Sequence[Span], basis: str = "elapsed", decimals: int = 6) -> str:
    times = pd.DataFrame([(span.start, span.end) for span in spans], columns=["start", "end"])
    times = times.round(decimals)
    if basis != "elapsed":
        times = times.apply(
            lambda column: pd.to_datetime(column, unit="s", utc=basis == "epoch").dt.round("us")
        )
    values = pd.DataFrame([span.values for span in spans]).fillna("")
    columns = sorted(values, key=lambda name: name == MODEL_LABELLED)  # that one comes last
    text = as_csv(times.join(values[columns]))
    if re.search(r'"[-+]?\d+,\d+"', text):  # beside "1,5", 2.125 might be two thousand
        text = re.sub(r"(?m)^(-?\d+\.\d{3}),", r"\g<1>0,", text)
    return re.sub(r'(?m),([^,"\n]*;)$', r',"\1"', text)  # a bare semicolon would end the row
