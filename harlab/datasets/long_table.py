"""One table with everyone in it: a subject column, and perhaps a recording and a label column."""

from functools import partial

import numpy as np
import pandas as pd

from harlab.datasets.naming import File, without_stamp
from harlab.io.annotations.labels import Labels, labels_of_rows
from harlab.io.description import Description, StreamDescription
from harlab.io.sources import FoundRecording, LabelSource, SensorSource
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS, SensorTable
from harlab.io.tables.times import NS
from harlab.recording import label_key

_LONGEST_PAUSE = 3600 * NS


def recordings_in(
    file: File, labels: LabelSource | None, description: Description
) -> list[FoundRecording]:
    """Empty where the table holds one person."""
    stream = without_stamp(file.name) or "log"
    given = description.streams.get(stream, StreamDescription())
    whole = SensorTable.read(file.path, stream, given)
    table, found = whole.table, []
    columns = [
        name for own in (SUBJECTS, RECORDINGS) for name in [n for n in own if n in table.cells][:1]
    ]
    keys = pd.DataFrame({name: _one_spelling(table.text(name)) for name in columns})
    if not columns or columns[0] not in SUBJECTS or keys[columns[0]].nunique() < 2:
        return []
    if (lone := ~keys[columns[0]].duplicated(keep=False)).any():
        raise table.error(columns[0], lone, "is a person with one row. Correct or remove it.")
    for name in columns:  # these become the names of folders
        if (wrong := table.text(name).str.contains(r"^\.*$|[/\\:\x00-\x1f]|.{100}")).any():
            raise table.error(name, wrong, "cannot be a name. Use letters and digits.")
    for key, rows in sorted(keys.groupby(columns).indices.items()):
        subject, *named = key if isinstance(key, tuple) else (key,)
        pieces = _sessions(rows, whole.rows(rows).instants(stream, given, description.timezone).ns)
        for number, piece in enumerate(pieces, 1):
            name = "-".join([*named, *[str(number)] * (len(pieces) > 1 or not named)])
            own = whole.rows(piece)
            source = SensorSource(
                (file.path,), partial(own.samples, stream), part=f"{subject}/{name}"
            )
            inside = LabelSource((file.path,), partial(_labels, own, stream), stream)
            found.append(
                FoundRecording(
                    subject, name, {stream: source}, labels or inside, shares_labels=True
                )
            )
    return found


def _one_spelling(names: pd.Series) -> np.ndarray:
    """`Ann` and `ann` are one person, or that person could be on both sides of a split."""
    usual = {label_key(name): name for name in names.value_counts().index[::-1]}
    return names.map({name: usual[label_key(name)] for name in names.unique()}).to_numpy()


def _sessions(rows: np.ndarray, ns: np.ndarray) -> list[np.ndarray]:
    """A new one begins where the time starts again, or after a long pause."""
    steps = np.diff(ns)
    if (steps < -NS).mean() > 0.05 if len(steps) else False:  # the rows are in no order of time
        order = np.argsort(ns, kind="stable")
        rows, steps = rows[order], np.diff(ns[order])
    return np.split(rows, np.flatnonzero((steps < -NS) | (steps > _LONGEST_PAUSE)) + 1)


def _labels(rows: SensorTable, stream: str, given: StreamDescription, zone: str | None) -> Labels:
    return labels_of_rows(rows.table, rows.instants(stream, given, zone))
