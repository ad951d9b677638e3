"""Empatica E4: a file for each sensor, with its start in the first row and its rate in the second.

`IBI.csv` has no rate, but a time for each beat. `tags.csv` lists the presses of the button.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.description import StreamDescription
from harlab.io.formats.base import Format, Preview, Sources, read_joined, skipped
from harlab.io.number_rows import read_numbers
from harlab.io.sources import SensorSource
from harlab.io.tables.sensors import Samples, evenly_spaced
from harlab.io.tables.table import above_rows, read_text
from harlab.io.tables.times import NS, Instants

_SUFFIXES = (".csv", ".tsv", ".txt")
_COUNTS_PER_G = 64
_UNITS = {"eda": "microsiemens", "temp": "°C", "hr": "bpm", "bvp": None}
_SENSOR = re.compile(rf"(?<![a-z])({'|'.join(_UNITS)})(?![a-z])")
# Some published data sets have the start as a date in UTC.
_START = r"(?:1\d{9}(?:[.,]\d{1,9})?(?!\d)|20\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,9})?)"
_RATE = r"\d{1,3}(?:[.,]\d+)?"
_PAD = r'[" \xa0]{0,9}'
_NEXT = rf"{_PAD}(?P=separator){_PAD}"
_END = r'[",;\t \xa0]*$'
_NEXT_ROW = rf"{_END}\n(?:[,;\t ]*\n){{0,9}}{_PAD}"
_BEATS = rf"(?P<beats>IBI){_END}"
_THREE_AXES = rf"{_START}{_NEXT}{_START}{_NEXT_ROW}(?P<rates>{_RATE})(?:{_NEXT}{_RATE}){{2}}{_END}"
_ONE_COLUMN = rf"{_NEXT_ROW}(?P<rate>{_RATE}){_END}"
_HEADER = re.compile(
    rf"(?im)^{_PAD}(?P<start>{_START})"
    rf"(?:{_PAD}(?P<separator>[,;\t|]){_PAD}(?:{_BEATS}|{_THREE_AXES})|{_ONE_COLUMN})"
)
_TAG = re.compile(rf'(?m)^ *"?({_START})"?[,;\t ]*$')


def _header(text: str) -> re.Match[str] | None:
    """Only title lines may come before it."""
    match = _HEADER.search(above_rows(text[:2048]))
    return match if match and not re.search(r"(?m)^\W*\d", text[: match.start()]) else None


def _epoch_ns(path: Path, start: str) -> int:
    if "-" not in start:
        seconds, _, fraction = start.replace(",", ".").partition(".")
        return int(seconds) * NS + int(fraction.ljust(9, "0"))
    try:
        return pd.Timestamp(start).as_unit("ns").value
    except ValueError:
        raise HarlabError(f"{path}: {start!r} is not a time.") from None


def _read(path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    text = read_text(path, encoding=settings.encoding)
    if not (header := _header(text)):
        raise HarlabError(f"{path} should begin with an E4's start time. Export it again.")
    start, header_lines = _epoch_ns(path, header["start"]), text.count("\n", 0, header.end()) + 1
    numbers = partial(read_numbers, path, text, header_lines, header["separator"] or ";")
    if header["beats"]:
        seconds, intervals = numbers(["time", "ibi"]).T
        if not (np.abs(seconds) < 1e8).all():
            raise HarlabError(f"{path} has a beat without a time. Correct or remove its row.")
        instants = Instants(start + np.round(seconds * NS).astype(np.int64), "epoch")
        return Samples(instants, intervals[:, None].astype(np.float32), ("ibi",), ("s",))
    rate = settings.rate or float((header["rates"] or header["rate"]).replace(",", "."))
    if rate < 0.1:
        raise HarlabError(f"{path}: its second row should be the rate in Hz, and is {rate:g}.")
    unit: str | None
    if header["rates"]:
        channels, unit = ["acc_x", "acc_y", "acc_z"], "g"
        values = numbers(channels) / _COUNTS_PER_G
    else:
        sensor = _SENSOR.search(archives.stem_of(path))
        channels, unit = ([sensor[1]], _UNITS[sensor[1]]) if sensor else (["value"], None)
        values = numbers(channels)
    instants = Instants(start + evenly_spaced(len(values), rate).ns, "epoch")
    return Samples(instants, values.astype(np.float32), tuple(channels), (unit,) * len(channels))


def _read_tags(path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    presses = []
    for number, line in enumerate(read_text(path, encoding=settings.encoding).split("\n"), 1):
        if tag := _TAG.match(line):
            presses.append(_epoch_ns(path, tag[1]))
        elif line.strip(",;\t "):
            raise HarlabError(f"{path}, line {number}: {line[:60]!r} is not a time.")
    ones = np.ones((len(presses), 1), np.float32)
    return Samples(Instants(np.array(presses), "epoch"), ones, ("events",), (None,), events=True)


def _sources(files: Sequence[Preview], name: str) -> Sources:
    paths = tuple(file.path for file in files)
    return Sources({name: SensorSource(paths, partial(read_joined, _read, paths))})


def _tag_sources(files: Sequence[Preview], name: str) -> Sources:
    """Presses mark the steps of a protocol, so a model gets them only where they are named."""
    paths = tuple(file.path for file in files)
    return Sources({name: SensorSource(paths, partial(read_joined, _read_tags, paths), extra=True)})


def _follow_on(paths: Sequence[Path], name: str, settings: StreamDescription) -> bool:
    try:
        times = [_read(path, settings, None).instants.ns for path in paths]
    except HarlabError:  # it is reported when the file is read
        return False
    extents = sorted((ns.min(), ns.max()) for ns in times)
    return all(end < start for (_, end), (start, _) in pairwise(extents))


def _without_samples(file: Preview) -> str | None:
    header = _header(file.head)
    return None if header and file.head[header.end() :].strip() else "it has a header and no rows"


_SIGNAL = Format(
    "Empatica E4",
    "signal",
    _SUFFIXES,
    lambda file: _header(file.head),
    _sources,
    _without_samples,
    _follow_on,
    exported=True,
    named_by_sensor=True,
    stock_name=r"(?:1\d{9}_)?(?P<serial>a0[0-9a-f]{4})(?:_\d{6}-\d{6})?",
)
FORMATS = (
    _SIGNAL,
    replace(
        _SIGNAL,
        recognises=lambda file: file.stem.startswith("tags") and _TAG.match(file.head),
        sources=_tag_sources,
        skips=lambda file: None,
        follow_on=lambda paths, name, settings: True,
    ),
    skipped(
        (".txt",),
        "Empatica's description of its files",
        lambda file: file.stem == "info" and "IBI.csv" in file.head,
    ),
)
