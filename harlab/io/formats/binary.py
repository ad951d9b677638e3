"""The binary files of ActiGraph, Axivity and GENEActiv."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harlab.io import archives
from harlab.io.actigraphy import cwa, geneactiv, gt3x
from harlab.io.formats.base import FileReader, Format, Preview, Sources, read_joined
from harlab.io.sources import SensorSource


def _sources(read: FileReader, files: Sequence[Preview], name: str) -> Sources:
    paths = tuple(file.path for file in files)
    return Sources({name: SensorSource(paths, partial(read_joined, read, paths))})


def _format(maker: str, suffix: str, read: FileReader, stock_name: str) -> Format:
    sources = partial(_sources, read)
    return Format(maker, "signal", (suffix,), sources=sources, exported=True, stock_name=stock_name)


FORMATS = (
    _format("ActiGraph", ".gt3x", gt3x.read, r"(?P<serial>[a-z]{3}\d[a-z]\d{8})(?:[ _(].*)?"),
    _format("Axivity", ".cwa", cwa.read, r"(?P<serial>\d{5,7})_\d{10}|cwa-data"),
    replace(
        _format(
            "GENEActiv",
            ".bin",
            geneactiv.read,
            r"[^_]*_(?P<place>[a-z ]*)_(?P<serial>\d{6})_\d{4}-\d\d-\d\d.*",
        ),
        recognises=lambda file: archives.head_of(file.path).startswith("Device Identity"),
    ),
)
