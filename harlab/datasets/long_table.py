"""One table with everyone in it: a subject column, and perhaps a recording and a label column."""

from functools import partial

import numpy as np
import pandas as pd

from harlab.datasets.contents import Contents, has_column
from harlab.datasets.naming import without_timestamp
from harlab.io.annotations.labels import Labels, labels_of_rows
from harlab.io.description import Description, StreamDescription
from harlab.io.sources import LabelSource, RecordingSources, SensorSource
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS, SensorTable
from harlab.io.tables.table import split_header
from harlab.io.tables.times import NS
from harlab.recording import label_key

_LONGEST_PAUSE = 3600 * NS


def recordings_in(
    contents: Contents, description: Description, fewest_people: int
) -> list[RecordingSources]:
    """Empty unless `contents` is one table with a subject column, and that many people."""
    files = [file for file in contents.streams if file.path not in contents.passed_over]
    if len(files) > 1 or files[0].role != "table":
        return []
    file, stream = files[0], without_timestamp(files[0].name) or "log"
    settings = description.of_stream(stream)
    names = {split_header(name)[0] for name in settings.names or ()}
    if not (names & {*SUBJECTS} or has_column(file, SUBJECTS)):
        return []
    whole = SensorTable.read(file.path, stream, settings)
    table, recordings = whole.table, []
    columns = []  # the first subject column, and the first recording column
    for candidates in (SUBJECTS, RECORDINGS):
        columns += [name for name in candidates if name in table.cells][:1]
    keys = pd.DataFrame({name: _one_spelling(table.text(name)) for name in columns})
    if not columns or columns[0] not in SUBJECTS or keys[columns[0]].nunique() < fewest_people:
        return []
    if (single_row := ~keys[columns[0]].duplicated(keep=False)).any():
        raise table.error(columns[0], single_row, "is a person with one row. Correct or remove it.")
    for name in columns:  # these become the names of folders
        if (wrong := table.text(name).str.contains(r"^\.*$|[/\\:\x00-\x1f]|.{100}")).any():
            raise table.error(name, wrong, "cannot be a name. Use letters and digits.")
    for key, rows in sorted(keys.groupby(columns).indices.items()):
        subject, *recording_key = key if isinstance(key, tuple) else (key,)
        instants = whole.rows(rows).instants(stream, settings, description.timezone)
        sessions = _sessions(rows, instants.ns)
        if len(sessions) > 1:
            for stray in (session for session in sessions if len(session) == 1):
                place = file.path.with_name(f"{file.path.name}, line {table.cells.index[stray[0]]}")
                contents.passed_over[place] = "its time is far from those of its neighbours"
            sessions = [session for session in sessions if len(session) > 1]
        for number, session_rows in enumerate(sessions, 1):
            numbered = len(sessions) > 1 or not recording_key
            name = "-".join([*recording_key, str(number)] if numbered else recording_key)
            session = whole.rows(session_rows)
            source = SensorSource(
                (file.path,), partial(session.samples, stream), part=f"{subject}/{name}"
            )
            label_column = LabelSource((file.path,), partial(_labels, session, stream), stream)
            recordings.append(RecordingSources(subject, name, {stream: source}, label_column))
    return recordings


def _one_spelling(names: pd.Series) -> np.ndarray:
    """`Ann` and `ann` are one person, or that person could be on both sides of a split."""
    commonest = {label_key(name): name for name in names.value_counts().index[::-1]}
    return names.map({name: commonest[label_key(name)] for name in names.unique()}).to_numpy()


def _sessions(rows: np.ndarray, ns: np.ndarray) -> list[np.ndarray]:
    """Splits `rows` where the time restarts, and after each long pause."""
    steps = np.diff(ns)
    if len(steps) and (steps < -NS).mean() > 0.05:  # the rows are in no order of time
        order = np.argsort(ns, kind="stable")
        rows, steps = rows[order], np.diff(ns[order])
    return np.split(rows, np.flatnonzero((steps < -NS) | (steps > _LONGEST_PAUSE)) + 1)


def _labels(
    rows: SensorTable, stream: str, settings: StreamDescription, timezone: str | None
) -> Labels:
    return labels_of_rows(*rows.settled(stream, settings, timezone))
