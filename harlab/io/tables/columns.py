"""Which columns of a sensor table are channels, and why the others are not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from harlab.dsp.channels import is_unit, triples
from harlab.errors import HarlabError
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.devices import Device
from harlab.io.tables.table import Table
from harlab.io.tables.text import NO_VALUE
from harlab.io.tables.time_names import time_column
from harlab.io.tables.times import UNIT_OF_WORD

ANNOTATIONS = {*LABEL_COLUMNS, "rating"}
SUBJECTS = ("subject", "subject_id", "participant", "participant_id", "user", "user_id", "worker")
RECORDINGS = ("recording", "session", "trial")
PERSON = "person"
"""Numbers the people in a table of skeletons."""
_COUNTERS = {
    *("index", "sample", "frame", "counter", "packet", "packetcounter", "packet_counter", "nseq"),
    *("id", "sampletimefine", "seq", "sequence", "sample_index", "sample_number", "frame_number"),
}
_LIKE_A_COUNTER = re.compile(
    r"(.*_)?(id|idx|seq)|.*counter|(device|sensor|subject|user|session)id|"
    r"(sample|frame|packet|row|sequence|seq)_?(index|number|num|no|nr|count|id)"
)
_PART_OF_A_TIME = re.compile(r"(.*stamp_)?(secs?|nsecs?|nanosec(ond)?s?|[mu]secs?)")
_DEVICE = re.compile(r"(device|sensor|imu|node|tag|unit)_?(id|name|type|no|number)?|mac|address")
_WITH_UNIT = r"^([-+]?[\d.,]*\d(?:[eE][-+]?\d+)?)\s*(\D.{0,11})?$"
_MOST_DEVICES = 64
_LARGEST = 1e19


@lru_cache(maxsize=4096)
def reason_by_name(name: str, as_written: bool = False) -> str | None:
    """Why a column of this name is no channel."""
    if name in ANNOTATIONS:
        return "it labels the rows"
    if name in SUBJECTS or name in RECORDINGS:
        return "it names the person or the recording"
    if name in _COUNTERS or (not as_written and _LIKE_A_COUNTER.fullmatch(name)):
        return "it is a counter or an id"
    is_part = not as_written and _PART_OF_A_TIME.fullmatch(name)
    return "it is a further time" if is_part or time_column([name]) else None


def with_units_from_cells(table: Table) -> Table:
    """Moves a unit that stands behind every number of a column, as in `0.98 g`, to its header."""
    cells, units = {}, {}
    for name in _text_columns(table):
        top = table.cells[name].head(100).dropna().astype("str").tolist()
        matches = (re.match(_WITH_UNIT, cell.strip()[:60]) for cell in top)
        unit = next((match[2] for match in matches if match and match[2]), "")
        if name in ANNOTATIONS or not (is_unit(unit) or unit in UNIT_OF_WORD):
            continue
        text = table.text(name)
        parts = text.str.extract(_WITH_UNIT)
        if (wrong := ~text.isin(NO_VALUE) & ~(parts[1].fillna(unit) == unit)).any():
            raise table.error(name, wrong, f"is not in {unit}, as the cells above it are.")
        cells[name], units[name] = parts[0].fillna(text), unit
    if not cells:
        return table
    return replace(table, cells=table.cells.assign(**cells), units=table.units | units)


def _text_columns(table: Table) -> list[str]:
    pairs = zip(table.cells.columns, table.cells.dtypes.to_numpy(), strict=True)
    return [name for name, dtype in pairs if dtype.kind in "OU"]


def read_channels(
    table: Table, names: Sequence[str], device: Device, chosen: bool
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The values of those of `names` that are channels, and why the others are not.

    Where the user has `chosen` them, counters stay.
    """
    channels, reasons = {}, {}
    axes = {names[column] for columns in triples(names).values() for column in columns}
    unexplained = {*names} - axes if axes and not chosen and not device.header else set()
    for name in names:
        if (numbers := table.numbers(name)) is None:
            if (filled := table.text(name) != "").any() and name in axes:
                raise table.error(name, filled, "is not a number. Leave only numbers there.")
            reasons[name] = "it holds text" if filled.any() else "it is empty"
            continue
        values = _measured(numbers, device.calibration.get(name))
        is_usual = len(values) and np.abs(values).max() <= _LARGEST  # and so has no NaN
        if not is_usual and (huge := np.isfinite(values) & (np.abs(values) > _LARGEST)).any():
            raise table.error(name, huge, "is too large to measure. Empty the cell.")
        if not is_usual and not np.isfinite(values).any():
            reasons[name] = "it is empty"
        elif name in unexplained and _counts_rows(numbers):
            reasons[name] = "it counts the rows"
        else:
            channels[name] = values
    for total, parts in device.sums.items():
        if not chosen and total not in channels and all(part in channels for part in parts):
            channels[total] = np.add(*(channels[part] for part in parts))
    return channels, reasons


@np.errstate(over="ignore")
def _measured(numbers: pd.Series, calibration: tuple[float, float] | None) -> np.ndarray:
    values = numbers.to_numpy(np.float32, na_value=np.nan)
    return (values - calibration[0]) / calibration[1] if calibration else values


def _counts_rows(numbers: pd.Series) -> bool:
    top = numbers.head(1000).to_numpy(np.float64, na_value=np.nan)
    with np.errstate(invalid="ignore"):
        return len(top) >= 20 and (np.diff(top) == 1).mean() > 0.7


def device_column(table: Table, names: Collection[str] = ()) -> str | None:
    """The column that says which of several devices a row is from: the one that holds `names`.

    Without them, it is called so, or it holds a few words that take turns from row to row.
    """
    text_columns = _text_columns(table)
    for column in table.cells:
        called_so = _DEVICE.fullmatch(column)
        if not called_so and (column not in text_columns or reason_by_name(column)):
            continue
        codes, values = pd.factorize(table.cells[column])
        if names and len(values) <= _MOST_DEVICES and {*table.text(column).unique()} & {*names}:
            return str(column)
        if names or not 1 < len(values) <= min(_MOST_DEVICES, len(codes) / 5):
            continue
        if called_so or ((np.diff(codes) != 0).mean() > 0.9 and table.numbers(column) is None):
            return str(column)
    return None


def refuse_mixed_devices(
    table: Table, ns: np.ndarray, channels: Sequence[str], template: str
) -> None:
    """Two devices that fill the same channels at the same time are two streams."""
    if not channels or (column := device_column(table)) is None:
        return
    names = table.text(column).to_numpy()
    rows = pd.DataFrame({"name": names, "ns": ns})[names != ""]
    extents = rows.groupby("name", sort=False)["ns"].agg(["min", "max"])
    overlap = (extents["max"] - extents["min"]).sum() > 1.2 * np.ptp(ns)
    fills = table.cells[[*channels]].notna().groupby(names).any()
    if overlap and (fills.sum() > 1).any():
        devices = ", ".join(f"d{n}: {name[:60]!r}" for n, name in enumerate(extents.index, 1))
        fix = template.format(f"devices: {{{devices}}}")
        raise HarlabError(
            f"{table.path} mixes the rows of {len(extents)} devices, by its column {column}. Make "
            f"each a stream in dataset.yaml: {fix}. For d1 and d2, say where they were worn."
        )
