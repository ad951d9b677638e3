"""Tables that follow one another in time, as one stream."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.annotations.labels import NO_LABELS, Labels, labels_of_rows
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples, SensorTable
from harlab.io.tables.times import DAY, Instants


def are_consecutive(paths: Sequence[Path], stream: str, settings: StreamDescription) -> bool:
    """Whether no two overlap in time, as the files of two sensors would."""
    extents: list[tuple[int, int]] = []
    columns = set()
    for path in paths:
        try:
            is_text = archives.suffix_of(path) not in (".parquet", ".xlsx")
            ends = archives.both_ends(path) if is_text else None
            table = SensorTable.read(path, stream, settings, ends)
            ns = table.instants(stream, settings, None).ns
        except HarlabError:  # it is reported when the file is read
            return False
        columns.add(frozenset(table.table.cells))
        first, last = int(ns.min()), int(ns.max())
        slack = (last - first) // 20  # loggers repeat a few rows
        overlaps = (min(last, end) - max(first, start) for start, end in extents)
        if len(columns) > 1 or any(overlap >= slack and overlap > 0 for overlap in overlaps):
            return False
        extents.append((first, last))
    return len({first for first, _ in extents}) == len(extents)


def _shift(earlier: list[Instants], chunk: Instants) -> int:
    """Nanoseconds to add to a chunk whose elapsed time restarts, so that it follows the last."""
    if not earlier or chunk.basis != "elapsed" or chunk.ns.min() > earlier[0].ns.min():
        return 0
    if chunk.time_of_day and earlier[-1].ns.max() - chunk.ns.min() > DAY // 2:
        return DAY * round((earlier[-1].ns.max() - chunk.ns.min()) / DAY)
    if chunk.ns.max() <= earlier[0].ns.min():
        return 0
    before = np.sort(earlier[-1].ns)
    period = int(np.median(np.diff(before))) if len(before) > 1 else 0
    return int(before[-1] + period - chunk.ns.min())


def _schema(samples: Samples) -> tuple[dict[str, str | None], str]:
    return dict(zip(samples.channels, samples.units, strict=True)), samples.instants.basis


def read_chunks(
    paths: Sequence[Path], stream: str, settings: StreamDescription, timezone: str | None
) -> Samples:
    parts = [
        SensorTable.read(path, stream, settings).samples(stream, settings, timezone)
        for path in paths
    ]
    if len(parts) == 1:
        return parts[0]
    first, instants, values = parts[0], list[Instants](), []
    for path, part in zip(paths, parts, strict=True):
        if _schema(part) != _schema(first):
            raise HarlabError(
                f"{path} goes on from {paths[0].name}, but has other channels, units or times "
                f"({listing(part.channels, 6)})."
            )
        instants.append(
            replace(part.instants, ns=part.instants.ns + _shift(instants, part.instants))
        )
        values.append(part.values[:, [part.channels.index(name) for name in first.channels]])
    ns = np.concatenate([chunk.ns for chunk in instants])
    left_out = {
        what if what.startswith("column") else f"{what} of {path.name}": reason
        for path, part in zip(paths, parts, strict=True)
        for what, reason in part.left_out.items()
    }
    joined = replace(first.instants, ns=ns)
    return replace(first, instants=joined, values=np.concatenate(values), left_out=left_out)


def read_label_column(
    paths: Sequence[Path], stream: str, settings: StreamDescription, timezone: str | None
) -> Labels:
    instants, parts = list[Instants](), []
    for path in paths:
        table, chunk = SensorTable.read(path, stream, settings).settled(stream, settings, timezone)
        instants.append(replace(chunk, ns=chunk.ns + _shift(instants, chunk)))
        parts.append(labels_of_rows(table, instants[-1]))
    if not (values := [row for labels in parts for row in labels.values]):
        return NO_LABELS
    starts = replace(instants[0], ns=np.concatenate([labels.starts.ns for labels in parts]))
    ends = replace(instants[0], ns=np.concatenate([labels.ends.ns for labels in parts]))
    return Labels(starts, ends, values)
