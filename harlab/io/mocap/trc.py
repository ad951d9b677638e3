"""TRC: marker positions, as OpenSim, OpenCap, Pose2Sim and Cortex write them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.io.description import StreamDescription
from harlab.io.mocap.frames import MAX_JOINTS, POSITION, checked_rate, segment_samples
from harlab.io.number_rows import read_numbers
from harlab.io.tables.sensors import Samples, evenly_spaced
from harlab.io.tables.table import read_text
from harlab.io.tables.text import cells_of
from harlab.io.tables.times import NS, Instants
from harlab.kinematics.names import canonical
from harlab.kinematics.skeleton import LENGTH_UNITS

_HEADER = re.compile(
    r'(?im)^(?P<keys> *"?DataRate"? *(?P<separator>[\t,;]).*)\n(?:\W*\n)?(?P<values>.*)\n(?:\W*\n)?'
    r'(?P<markers> *"?Frame.*)\n(?:\W*\n)?\W*X.*$'
)
_TIME_ROUNDING = 0.0051
"""Seconds. Writers round the column `Time`, some to two decimals."""


def views(path: Path) -> list[str]:
    return [POSITION]


def _instants(path: Path, frames: np.ndarray, seconds: np.ndarray, rate: str) -> Instants:
    """The frame numbers at the stated rate, unless the column `Time` says otherwise."""
    if not (np.abs(seconds) < 1e8).all():
        raise HarlabError(f"{path} has a frame without a time. Correct or remove its row.")
    if re.fullmatch(r"[1-9]\d{0,4}([.,]\d*)?", rate):
        even = seconds[0] + (frames - frames[0]) / float(rate.replace(",", "."))
        seconds = even if (np.abs(even - seconds) < 2 * _TIME_ROUNDING).all() else seconds
    return Instants(np.round(seconds * NS).astype(np.int64), "elapsed")


def _up(markers: list[str], positions: np.ndarray) -> str:
    """The axis from the hips to the shoulders, or else the one along which the markers spread."""
    means = np.nanmean(positions, axis=0)
    names = canonical(markers)
    top, bottom = (
        means[[bool(re.search(pattern, name)) for name in names]]
        for pattern in ("sho|acrom|neck|head|c7", "hip|pelvis|asi|psi|sacr|knee|ank|heel")
    )
    rise = top.mean(0) - bottom.mean(0) if len(top) and len(bottom) else np.ptp(means, axis=0)
    return "xyz"[np.abs(rise).argmax()]


def read(path: Path, view: str, settings: StreamDescription, timezone: str | None) -> Samples:
    text = read_text(path, encoding=settings.encoding)
    if not (header := _HEADER.search(text[: 2**16])):
        raise HarlabError(f"{path} is not TRC: it lacks the lines DataRate, Frame# and X1 Y1 Z1.")
    separator = header["separator"]
    keys, values, names = (
        [cell.strip() for cell in cells_of(header[line], separator)]
        for line in ("keys", "values", "markers")
    )
    facts = {key.casefold(): value.casefold() for key, value in zip(keys, values, strict=False)}
    markers = [name for name in names[2:] if name]
    if not 0 < len(markers) <= MAX_JOINTS:
        raise HarlabError(f"{path} should name between 1 and {MAX_JOINTS} markers.")
    if not (scale := settings.scale or LENGTH_UNITS.get(facts.get("units", ""))):
        raise HarlabError(
            f"{path} states no unit among {listing(LENGTH_UNITS)}. State the metres in one unit "
            "in dataset.yaml, as in `streams: {NAME: {scale: 0.001}}`."
        )
    columns = ["Frame#", "Time", *(f"{a}{n + 1}" for n in range(len(markers)) for a in "XYZ")]
    rows = read_numbers(path, text, text.count("\n", 0, header.end()) + 1, separator, columns)
    positions = rows[:, 2:].reshape(len(rows), -1, 3) * scale
    positions[(positions == 0).all(2)] = np.nan  # as some systems write a hidden marker
    seen = np.isfinite(positions).any(0).all(1)
    if not seen.any():
        raise HarlabError(f"{path}: no marker has a position in any frame.")
    left_out = {
        f"marker {name}": "it has no position in any frame"
        for name, is_seen in zip(markers, seen, strict=True)
        if not is_seen
    }
    if (stated := facts.get("numframes", "")).isdecimal() and int(stated[:12]) > len(rows):
        left_out[f"{int(stated[:12]) - len(rows):,} frames"] = "the file ends before them"
    markers, positions = np.array(markers)[seen].tolist(), positions[:, seen]
    if settings.rate:
        instants = evenly_spaced(len(rows), checked_rate(path, settings.rate))
    else:
        instants = _instants(path, rows[:, 0], rows[:, 1], facts.get("datarate", ""))
    samples = segment_samples(path, view, instants, markers, positions)
    return replace(samples, up=settings.up or _up(markers, positions), left_out=left_out)
