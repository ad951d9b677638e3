"""Tables with a header and a time column: a known device's, or anyone's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harlab.io.annotations import tools
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.devices import GENERIC
from harlab.io.formats.base import Format, Preview, Sources
from harlab.io.sources import LabelSource, SensorSource
from harlab.io.tables import chunks, pieces, table
from harlab.io.tables.sensors import time_column


def has_time_column(file: Preview) -> bool:
    return file.device is not GENERIC or any(
        len(names) > 1 and time_column(names) for names in table.headers_in(file.head)
    )


def has_column(file: Preview, names: tuple[str, ...]) -> bool:
    likely = re.search(
        "|".join(name.split("_")[0] for name in names), table.above_rows(file.head), re.IGNORECASE
    )
    return bool(likely) and any({*names} & {*header} for header in table.headers_in(file.head))


def _sources(files: Sequence[Preview], name: str) -> Sources:
    paths = tuple(file.path for file in files)
    in_pieces = partial(pieces.read_pieces, paths[0], name) if len(paths) == 1 else None
    streams = {
        name: SensorSource(paths, partial(chunks.read_chunks, paths, name), pieces=in_pieces)
    }
    if not has_column(files[0], LABEL_COLUMNS):
        return Sources(streams)
    return Sources(
        streams, [LabelSource(paths, partial(chunks.read_label_column, paths, name), name)]
    )


def _not_signal(file: Preview) -> str | None:
    if re.fullmatch(file.device.not_signal, file.stem):
        return f"not a signal of {file.device.name}"
    return "it has a header and no rows" if len(file.head.split()) < 2 else None


TABLE = Format(
    "a sensor table", "table", table.SUFFIXES, sources=_sources, follow_on=chunks.are_consecutive
)
DEVICE_TABLE = replace(
    TABLE,
    name="a device's table",
    suffixes=tools.SUFFIXES,
    recognises=lambda file: file.device is not GENERIC,
    skips=_not_signal,
    exported=True,
)
