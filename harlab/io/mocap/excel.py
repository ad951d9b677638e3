"""Xsens MVN's Excel export: a sheet for each view, and `Markers` that were typed by hand."""

import re
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.annotations.labels import NO_LABELS, Labels
from harlab.io.description import StreamDescription
from harlab.io.mocap.frames import ORIENTATION, POSITION, VIEWS, checked_rate, segment_samples
from harlab.io.tables import workbooks
from harlab.io.tables.sensors import Samples
from harlab.io.tables.table import split_header
from harlab.io.tables.times import NS, Instants

_SHEETS = {
    POSITION: "segment_position",
    ORIENTATION: "segment_orientation_quat",
    "acc": "segment_acceleration",
    "velocity": "segment_velocity",
    "angles": "joint_angles_zxy",
    "com": "center_of_mass",
}
_END = re.compile(r"(end|stop|last|to)\b", re.IGNORECASE)
_FRAMES = re.compile(r"(\d{1,9})(?:\s*(?:[-\N{EN DASH}:]|to)\s*(\d{1,9}))?")


def _sheets(path: Path) -> dict[str, str]:
    return {split_header(name)[0]: name for name in workbooks.sheet_names(path)}


def views(path: Path) -> list[str]:
    sheets = _sheets(path)
    return [view for view, sheet in _SHEETS.items() if sheet in sheets]


def has_markers(path: Path) -> bool:
    return "markers" in _sheets(path)


def _instants(path: Path, frames: np.ndarray, settings: StreamDescription) -> Instants:
    rate, sheet = settings.rate, _sheets(path).get("general_information")
    for row in workbooks.rows_of(path, sheet) if sheet and not rate else ():
        key, *values = (workbooks.as_text(cell) for cell in row)
        number = re.match(r"\d+\.?\d*", "".join(values))
        if number and split_header(key)[0] == "frame_rate":
            rate = float(number[0])
    return Instants((frames / checked_rate(path, rate) * NS).round().astype(np.int64), "elapsed")


def _numbers(path: Path, view: str) -> tuple[list[str], np.ndarray]:
    """The tidy header and the rows, both starting with the frame number."""
    sheet = _sheets(path)[_SHEETS[view]]
    header, rows = list[str](), []
    for line, row in enumerate(workbooks.rows_of(path, sheet), 1):
        if not header:
            names = [split_header(str(cell))[0] for cell in row]
            header = names if names[0] == "frame" else []
        elif row[0] != "":
            try:
                cells = [np.nan if cell == "" else cell for cell in row] if "" in row else row
                rows.append(np.array(cells, np.float64).clip(-1e9, 1e9).astype(np.float32))
            except (ValueError, TypeError):
                raise HarlabError(f"{path}, {sheet}, row {line}: a cell is not a number.") from None
    if not rows or len(header) < 2:
        raise HarlabError(f"{path}, {sheet}: there is no header that starts with Frame, or no row.")
    return header, np.stack(rows)


def read(path: Path, view: str, settings: StreamDescription, timezone: str | None) -> Samples:
    header, rows = _numbers(path, view)
    instants = _instants(path, rows[:, 0].astype(float), settings)
    columns = {name: index for index, name in enumerate(header) if index and name}
    if view not in VIEWS:
        kept = {name: index for name, index in columns.items() if np.isfinite(rows[:, index]).any()}
        unit = "deg" if view == "angles" else None
        return Samples(instants, rows[:, [*kept.values()]], tuple(kept), (unit,) * len(kept))
    axes = ("q0", "q1", "q2", "q3") if view == ORIENTATION else ("x", "y", "z")
    segments = list(dict.fromkeys(name.rpartition("_")[0] for name in columns))
    if missing := {f"{segment}_{axis}" for segment in segments for axis in axes} - columns.keys():
        raise HarlabError(f"{path}: its sheet of {_SHEETS[view]} lacks the column {min(missing)}.")
    values = rows[:, [[columns[f"{segment}_{axis}"] for axis in axes] for segment in segments]]
    return segment_samples(path, view, instants, segments, values)


def read_markers(path: Path, settings: StreamDescription, timezone: str | None) -> Labels:
    """A range includes its last frame. A single frame's label holds until the next marker."""
    markers: list[tuple[int, int | None, str]] = []
    has_ends = False
    for line, row in enumerate(workbooks.rows_of(path, _sheets(path)["markers"]), 1):
        cells = [text for cell in row if (text := workbooks.as_text(cell).strip())]
        if len(cells) < 2 or (not markers and not cells[0][0].isdigit()):
            has_ends |= len(cells) > 2 and bool(_END.match(cells[1]))
            continue
        if len(cells) > 2 and cells[1].isdigit():
            if not has_ends:
                raise HarlabError(
                    f"{path}, Markers, row {line}: {cells[1][:40]} may be a label or a last frame. "
                    "Give the sheet the header Start, End, Label, or remove that column."
                )
            cells = [f"{cells[0]}-{cells[1]}", cells[2]]
        if not (match := _FRAMES.fullmatch(cells[0])) or int(match[2] or match[1]) < int(match[1]):
            raise HarlabError(
                f"{path}, Markers, row {line}: {cells[0][:40]!r} is not a frame or a range of them."
            )
        label = re.sub(r"^\d+\s*[-\N{EN DASH}.:]\s*(?=\S)", "", cells[1])
        markers.append(
            (int(match[1]), int(match[2]) + 1 if match[2] else None, " ".join(label.split()))
        )
    if not markers:
        return NO_LABELS
    markers.sort(key=lambda marker: marker[0])
    last = markers[-1][1] or max(markers[-1][0], _numbers(path, views(path)[0])[1][:, 0].max() + 1)
    following = [*(first for first, *_ in markers[1:]), last]
    starts = np.array([first for first, *_ in markers], float)
    ends = np.array(
        [end or next_start for (_, end, _), next_start in zip(markers, following, strict=True)],
        float,
    )
    values = [{"label": label} for *_, label in markers]
    return Labels(_instants(path, starts, settings), _instants(path, ends, settings), values)
