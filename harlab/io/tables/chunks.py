"""Tables that follow one another in time, as one stream."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.io.annotations.labels import NO_LABELS, Labels, labels_of_rows
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples, SensorTable
from harlab.io.tables.times import Instants


def follow_on(paths: Sequence[Path], stream: str, given: StreamDescription) -> bool:
    """Whether no two overlap in time, as the files of two sensors would."""
    extents: list[tuple[int, int]] = []
    columns = set()
    for path in paths:
        try:
            table = SensorTable.read(path, stream, given, ends_only=True)
            ns = table.instants(stream, given, None).ns
        except HarlabError:  # it is reported when the file is read
            return False
        columns.add(frozenset(table.table.cells))
        first, last = int(ns.min()), int(ns.max())
        slack = (last - first) // 20  # loggers repeat a few rows
        shared = (min(last, b) - max(first, a) for a, b in extents)
        if len(columns) > 1 or any(own >= slack and own > 0 for own in shared):
            return False
        extents.append((first, last))
    return len({first for first, _ in extents}) == len(extents)


def _shift(earlier: list[Instants], own: Instants) -> int:
    """A chunk whose elapsed time starts again comes one period after the last."""
    if not earlier or own.basis != "elapsed" or own.ns.min() > earlier[0].ns.min():
        return 0
    if own.ns.max() <= earlier[0].ns.min():
        return 0
    before = np.sort(earlier[-1].ns)
    period = int(np.median(np.diff(before))) if len(before) > 1 else 0
    return int(before[-1] + period - own.ns.min())


def read_chunks(
    paths: Sequence[Path], stream: str, given: StreamDescription, timezone: str | None
) -> Samples:
    parts = [
        SensorTable.read(path, stream, given).samples(stream, given, timezone) for path in paths
    ]
    if len(parts) == 1:
        return parts[0]
    first, instants, values = parts[0], list[Instants](), []
    for path, part in zip(paths, parts, strict=True):
        kinds = [
            (dict(zip(own.channels, own.units, strict=True)), own.instants.basis)
            for own in (first, part)
        ]
        if kinds[0] != kinds[1]:
            raise HarlabError(
                f"{path} goes on from {paths[0].name}, but has other channels, units or times "
                f"({listing(part.channels, 6)})."
            )
        instants.append(
            replace(part.instants, ns=part.instants.ns + _shift(instants, part.instants))
        )
        values.append(part.values[:, [part.channels.index(name) for name in first.channels]])
    ns = np.concatenate([own.ns for own in instants])
    return replace(first, instants=replace(first.instants, ns=ns), values=np.concatenate(values))


def read_label_column(
    paths: Sequence[Path], stream: str, given: StreamDescription, timezone: str | None
) -> Labels:
    instants, found = list[Instants](), []
    for path in paths:
        table = SensorTable.read(path, stream, given)
        own = table.instants(stream, given, timezone)
        instants.append(replace(own, ns=own.ns + _shift(instants, own)))
        found.append(labels_of_rows(table.table, instants[-1]))
    if not (values := [row for own in found for row in own.values]):
        return NO_LABELS
    starts = replace(instants[0], ns=np.concatenate([own.starts.ns for own in found]))
    return Labels(
        starts, replace(starts, ns=np.concatenate([own.ends.ns for own in found])), values
    )
