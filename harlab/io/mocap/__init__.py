"""Motion capture as streams: a skeleton, and its other views such as `suit.quat`."""

from functools import partial
from pathlib import Path

from harlab.io import archives
from harlab.io.mocap import bvh, excel, mvnx, trc
from harlab.io.sources import LabelSource, SensorSource

SUFFIXES = (".mvnx", ".bvh", ".trc")
# Each has `views(path)`, and `read(path, view, settings, timezone)`.
_READERS = {".mvnx": mvnx, ".bvh": bvh, ".trc": trc, ".xlsx": excel}


def is_capture(path: Path) -> bool:
    suffix = archives.suffix_of(path)
    return suffix in SUFFIXES or (suffix == ".xlsx" and bool(excel.views(path)))


def sources(path: Path, name: str) -> tuple[dict[str, SensorSource], list[LabelSource]]:
    """The stream `name` is the skeleton or, in a workbook without one, its first view."""
    reader = _READERS[archives.suffix_of(path)]
    first, *extra_views = reader.views(path)
    streams = {name: SensorSource((path,), partial(reader.read, path, first), part=first)}
    for view in extra_views:
        streams[f"{name}.{view}"] = SensorSource(
            (path,), partial(reader.read, path, view), extra=True
        )
    if reader is excel and excel.has_markers(path):
        return streams, [LabelSource((path,), partial(excel.read_markers, path), name)]
    return streams, []
