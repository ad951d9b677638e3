"""pandas DataFrames as recordings in memory. They are read as the same table in a file would be."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from harlab.datasets.assembly import assemble
from harlab.errors import HarlabError, listing
from harlab.io.description import Description, StreamDescription, read_description
from harlab.io.devices.base import GENERIC
from harlab.io.sources import RecordingSources, SensorSource
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS, SensorTable, time_column
from harlab.io.tables.table import Table, split_header, with_index_as_column
from harlab.recording import Dataset

Frames: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""One stream's table, a table with columns such as `wrist.acc_x`, or a table for each stream."""


def dataset_of_frames(
    frames: Frames, streams: Sequence[str], dataset: str | Path | None = None
) -> Dataset:
    """`streams` are the names that a single table may stand for.

    Columns such as `subject` and `recording` split the rows into recordings.
    """
    description = read_description(Path(), dataset) if dataset else Description()
    sources: dict[tuple[str, str], dict[str, SensorSource]] = defaultdict(dict)
    for stream, frame in _by_stream(frames, streams).items():
        table = _sensor_table(stream, frame, description.of_stream(stream))
        for key, rows in _recordings(table):
            read = partial(rows.samples, stream)
            sources[key][stream] = SensorSource((table.table.path,), read, in_memory=True)
    recordings = [RecordingSources(*key, tables) for key, tables in sources.items()]
    return Dataset("DataFrame", tuple(assemble(source, description) for source in recordings))


def _by_stream(frames: Frames, streams: Sequence[str]) -> dict[str, pd.DataFrame]:
    if not isinstance(frames, pd.DataFrame):
        return {name.casefold(): frame for name, frame in frames.items()}
    owners = {
        column: name
        for column in frames
        for name in streams
        if str(column).casefold().startswith(f"{name}.")
    }
    if owners:
        return {
            name: frames[[column for column in frames if owners.get(column, name) == name]].rename(
                columns={column: column[len(owner) + 1 :] for column, owner in owners.items()}
            )
            for name in dict.fromkeys(owners.values())
        }
    if len(streams) > 1:
        raise HarlabError(
            f"The model reads {listing(streams)}. Say which the DataFrame holds, as in "
            f"predict({{{streams[0]!r}: table}})."
        )
    return {streams[0]: frames}


def _sensor_table(stream: str, frame: pd.DataFrame, settings: StreamDescription) -> SensorTable:
    cells = with_index_as_column(frame)
    table = Table.of(Path(f"The DataFrame of {stream}"), list(map(str, cells.columns)), cells)
    time = split_header(settings.time)[0] if settings.time else time_column(table.cells)
    if time not in table.cells and (time or not settings.rate):
        raise HarlabError(
            f"{table.path} has no time column. Add one, as in "
            "table.assign(time=np.arange(len(table)) / rate)."
        )
    if table.cells.empty:
        raise HarlabError(f"{table.path} has no rows.")
    return SensorTable.of(table, stream, settings, GENERIC)


def _recordings(whole: SensorTable) -> Iterator[tuple[tuple[str, str], SensorTable]]:
    table = whole.table
    keys = pd.DataFrame(index=table.cells.index)
    for role, names in (("subject", SUBJECTS), ("recording", RECORDINGS)):
        column = next((name for name in names if name in table.cells), None)
        keys[role] = table.text(column) if column else role
    for key, rows in keys.groupby(["subject", "recording"]).indices.items():
        yield key, whole.rows(rows)
