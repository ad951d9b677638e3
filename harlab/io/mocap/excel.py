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


def _instants(path: Path, frames: np.ndarray, given: StreamDescription) -> Instants:
    rate, sheet = given.rate, _sheets(path).get("general_information")
    for row in workbooks.rows_of(path, sheet) if sheet and not rate else ():
        key, *values = (workbooks.as_text(cell) for cell in row)
        if split_header(key)[0] == "frame_rate" and (
            found := re.match(r"\d+\.?\d*", "".join(values))
        ):
            rate = float(found[0])
    return Instants((frames / checked_rate(path, rate) * NS).round().astype(np.int64), "elapsed")


def _numbers(path: Path, view: str) -> tuple[list[str], np.ndarray]:
    """The tidy header and the rows, both starting with the frame number."""
    sheet = _sheets(path)[_SHEETS[view]]
    header, found = list[str](), []
    for line, row in enumerate(workbooks.rows_of(path, sheet), 1):
        if not header:
            names = [split_header(str(cell))[0] for cell in row]
            header = names if names[0] == "frame" else []
        elif row[0] != "":
            try:
                cells = [np.nan if cell == "" else cell for cell in row] if "" in row else row
                found.append(np.array(cells, np.float64).clip(-1e9, 1e9).astype(np.float32))
            except (ValueError, TypeError):
                raise HarlabError(f"{path}, {sheet}, row {line}: a cell is not a number.") from None
    if not found or len(header) < 2:
        raise HarlabError(f"{path}, {sheet}: there is no header that starts with Frame, or no row.")
    return header, np.stack(found)


def read(path: Path, view: str, given: StreamDescription, timezone: str | None) -> Samples:
    header, rows = _numbers(path, view)
    instants = _instants(path, rows[:, 0].astype(float), given)
    columns = {name: place for place, name in enumerate(header) if place and name}
    if view not in VIEWS:
        kept = {name: place for name, place in columns.items() if np.isfinite(rows[:, place]).any()}
        unit = "deg" if view == "angles" else None
        return Samples(instants, rows[:, [*kept.values()]], tuple(kept), (unit,) * len(kept))
    axes = ("q0", "q1", "q2", "q3") if view == ORIENTATION else ("x", "y", "z")
    segments = list(dict.fromkeys(name.rpartition("_")[0] for name in columns))
    if missing := {f"{own}_{axis}" for own in segments for axis in axes} - columns.keys():
        raise HarlabError(f"{path}: its sheet of {_SHEETS[view]} lacks the column {min(missing)}.")
    values = rows[:, [[columns[f"{own}_{axis}"] for axis in axes] for own in segments]]
    return segment_samples(path, view, instants, segments, values)


def read_markers(path: Path, given: StreamDescription, timezone: str | None) -> Labels:
    """A range includes its last frame. A single frame's label holds until the next marker."""
    marks: list[tuple[int, int | None, str]] = []
    has_ends = False
    for line, row in enumerate(workbooks.rows_of(path, _sheets(path)["markers"]), 1):
        cells = [text for cell in row if (text := workbooks.as_text(cell).strip())]
        if len(cells) < 2 or (not marks and not cells[0][0].isdigit()):
            has_ends |= len(cells) > 2 and bool(_END.match(cells[1]))
            continue
        if len(cells) > 2 and cells[1].isdigit():
            if not has_ends:
                raise HarlabError(
                    f"{path}, Markers, row {line}: {cells[1][:40]} may be a label or a last frame. "
                    "Give the sheet the header Start, End, Label, or remove that column."
                )
            cells = [f"{cells[0]}-{cells[1]}", cells[2]]
        if not (found := _FRAMES.fullmatch(cells[0])) or int(found[2] or found[1]) < int(found[1]):
            raise HarlabError(
                f"{path}, Markers, row {line}: {cells[0][:40]!r} is not a frame or a range of them."
            )
        label = re.sub(r"^\d+\s*[-\N{EN DASH}.:]\s*(?=\S)", "", cells[1])
        marks.append(
            (int(found[1]), int(found[2]) + 1 if found[2] else None, " ".join(label.split()))
        )
    if not marks:
        return NO_LABELS
    marks.sort(key=lambda mark: mark[0])
    last = marks[-1][1] or max(marks[-1][0], _numbers(path, views(path)[0])[1][:, 0].max() + 1)
    following = [*(first for first, *_ in marks[1:]), last]
    starts = np.array([first for first, *_ in marks], float)
    ends = np.array(
        [end or later for (_, end, _), later in zip(marks, following, strict=True)], float
    )
    values = [{"label": label} for *_, label in marks]
    return Labels(_instants(path, starts, given), _instants(path, ends, given), values)
