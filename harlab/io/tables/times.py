"""Time columns in any spelling, to integer nanoseconds."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from harlab.dsp.channels import is_unit
from harlab.errors import HarlabError
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table

NS = 10**9
DAY = 86400 * NS
UNIT_NS = {"s": NS, "ms": 10**6, "us": 10**3, "ns": 1, "min": 60 * NS, "h": 3600 * NS}
_UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us μs usec micros microseconds",
    "ns": "ns nanos nanoseconds",
    "min": "min minutes",
    "h": "h hours",
}
UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}
_EPOCH_SECONDS = (6e8, 4.2e9)  # the years 1989 to 2103
_LONGEST_ELAPSED = 1e8
_ZONE = r"\d:\d\d(?:[.,]\d+)?\s*(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)$"
_DATE_IN_DIGITS = re.compile(
    r"^(20\d\d[01]\d[0-3]\d)[-_ ]?([0-2]\d[0-5]\d[0-5]\d)(?:[-_.,]|(?=\d{3}$|$))(\d*)$"
)
"""As in `20240314_100000.020`. Without its separators it is no epoch time in any unit."""

Basis = Literal["elapsed", "epoch", "local"]


class Uptime(NamedTuple):
    """A device's own clock, whose zero means nothing."""

    device: str
    period: int | None
    """Nanoseconds after which it wraps around."""


@dataclass(frozen=True)
class Instants:
    """`local` times are dates whose zone nobody stated; they are counted as if in UTC."""

    ns: np.ndarray
    basis: Basis
    unit_assumed: bool = False
    uptime: Uptime | None = None
    time_of_day: bool = False
    """Written like `23:59:50`, so it may start again at midnight."""


def evenly_spaced(count: int, rate: float) -> Instants:
    if count / rate > 4e9:
        raise HarlabError(f"At a rate of {rate:g} Hz, {count} rows would last for centuries.")
    return Instants(np.round(np.arange(count) * (NS / rate)).astype(np.int64), "elapsed")


def parse_times(
    table: Table, column: str, settings: TimeDescription, timezone: str | None, template: str
) -> Instants:
    """`template` is the `dataset.yaml` entry that an error suggests, with `{}` for the setting."""
    cells = table.cells[column]
    if (empty := pd.isna(cells.array)).any():
        raise table.error(column, empty, "is no time. Fill the cell in or remove the row.")
    if pd.api.types.is_timedelta64_dtype(cells):
        return Instants(cells.dt.as_unit("ns").to_numpy().astype(np.int64), "elapsed")
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _from_dates(table, column, cells, timezone)
    if not settings.time_unit and _DATE_IN_DIGITS.fullmatch(str(cells.iloc[0]).strip()):
        text = table.text(column).str.replace(_DATE_IN_DIGITS, r"\1T\2.\g<3>0", regex=True)
        return _from_dates(table, column, _parse_dates(table, column, text, None, ""), timezone)
    if (numbers := table.numbers(column)) is not None:
        return _from_numbers(table, column, numbers, settings.time_unit, template)
    text = _with_decimal_seconds(table.text(column))
    if re.fullmatch(r"(?i)[\d:.,]+(\s?[ap]m)?", text.iloc[0]) and ":" in text.iloc[0]:
        return _from_stopwatch(table, column, text)
    dates = _parse_dates(table, column, text, settings.date_order, template)
    return _from_dates(table, column, dates, timezone)


def without_unit_row(table: Table, time: str) -> Table:
    """Takes the units from a first row that has one under `time`, or no time and a known one."""
    if table.cells.empty or re.search(r"\d", str(table.cells[time].iloc[0])):
        return table
    first = replace(table, cells=table.cells.iloc[:1])
    units = {name: first.text(name).iloc[0].strip("[] ") for name in table.cells}
    units = {name: re.sub(r"^\((.*)\)$|^-$", r"\1", unit) for name, unit in units.items()}
    if units[time] not in UNIT_OF_WORD and not any(map(is_unit, units.values())):
        return table
    stated = {name: unit or table.units[name] for name, unit in units.items()}
    return replace(table, cells=table.cells.iloc[1:], units=stated)


def without_unset_times(table: Table, time: str) -> Table:
    """Leaves out the rows at 0 of a clock that is otherwise far from it, as an epoch time is.

    A single one is a stray time, which is refused as any other would be.
    """
    if not pd.api.types.is_numeric_dtype(cells := table.cells[time]):
        return table
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    others = numbers[~(unset := numbers == 0)]
    if unset.sum() < 2 or len(others) < 3 or not np.isfinite(others).all():
        return table
    if others.min() < max(_LONGEST_ELAPSED, 1000 * np.median(np.abs(np.diff(others)))):
        return table
    what = f"{unset.sum()} rows from line {cells.index[unset.argmax()]}"
    left_out = {**table.left_out, what: "their time is 0, so the clock was not set"}
    return replace(table, cells=table.cells[~unset], left_out=left_out)


def from_counter(table: Table, column: str, tick: float, wraps: int | None) -> np.ndarray:
    """Nanoseconds of a counter that may wrap around, at `wraps` or else at a power of two."""
    numbers = table.numbers(column)
    floats = np.full(len(table.cells), np.nan)
    floats = floats if numbers is None else numbers.to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~(np.abs(floats) < 2**53) | (floats != floats.round())).any():
        raise table.error(column, wrong, "is not a count. Correct or remove the row.")
    counts = floats.astype(np.int64)
    wraps = wraps or 1 << int(counts.max()).bit_length()
    steps = (np.diff(counts) + wraps // 64) % wraps - wraps // 64  # a packet may come late
    ns = (counts[0] + np.append(0, np.cumsum(steps, dtype=np.float64))) * tick
    if not (np.abs(ns) < 4.6e18).all():
        raise table.error(column, ~(np.abs(ns) < 4.6e18), "is too large for a time.")
    return ns.round().astype(np.int64)


def _from_numbers(
    table: Table, column: str, numbers: pd.Series, unit: str | None, template: str
) -> Instants:
    floats = numbers.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(floats).all():
        raise table.error(column, ~np.isfinite(floats), "is no time. Correct or remove the row.")
    words = [*column.split("_"), (table.units[column] or "").casefold()]
    stated = unit
    unit = unit or next((UNIT_OF_WORD[word] for word in words if word in UNIT_OF_WORD), None)
    if unit is None and _is_time_of_day(floats):
        seconds = floats // 10**4 * 3600 + floats // 100 % 100 * 60 + floats % 100
        return Instants(np.round(seconds * NS).astype(np.int64), "elapsed", time_of_day=True)
    median = float(np.median(floats))
    low, high = _EPOCH_SECONDS
    epoch_units = [u for u in ("s", "ms", "us", "ns") if low < median * UNIT_NS[u] / NS < high]
    if unit is None and not epoch_units and abs(median) > _LONGEST_ELAPSED:
        step = np.median(np.abs(np.diff(floats))) if len(floats) > 1 else 0
        likeliest = next((u for u in ("ms", "us", "ns") if step * UNIT_NS[u] <= NS), "ns")
        fix = template.format(f"time_unit: {likeliest}")
        raise table.error(
            column,
            np.abs(floats) > _LONGEST_ELAPSED,
            f"is neither elapsed seconds nor an epoch time. State its unit in dataset.yaml: {fix}",
        )
    called_epoch = {"epoch", "unix"} & {*words}
    if called_epoch and epoch_units and unit and unit not in epoch_units and not stated:
        fix = template.format(f"time_unit: {epoch_units[0]}")
        raise table.error(
            column,
            np.ones(len(floats), bool),
            f"is no epoch time in {unit}. State its unit in dataset.yaml: {fix}",
        )
    # A phone that has been on for some weeks counts as many nanoseconds as the epoch has µs.
    assumed = unit is None and epoch_units in ([], ["us"])
    unit = unit or (epoch_units[0] if epoch_units else "s")
    scale = UNIT_NS[unit]
    if (huge := np.abs(floats) > 4.6e18 / scale).any():
        raise table.error(column, huge, "is too large for a time. Correct or remove the row.")
    if pd.api.types.is_integer_dtype(numbers):
        ns = numbers.to_numpy(np.int64) * scale
    else:
        whole = np.floor(floats)
        ns = whole.astype(np.int64) * scale + np.round((floats - whole) * scale).astype(np.int64)
    return Instants(ns, "epoch" if unit in epoch_units else "elapsed", assumed)


def _is_time_of_day(numbers: np.ndarray) -> bool:
    """Whether they are `HHMMSS`, so that 100059.98 is followed by 100100.00."""
    if numbers.min() < 0 or not 10**4 < numbers.max() < 24 * 10**4:
        return False
    if (numbers % 100 >= 60).any() or (numbers % 10**4 >= 6000).any():
        return False
    ends_minute = (numbers[:-1] % 100 >= 59) & (numbers[1:] % 100 < 1)
    # Seconds with a gap can end on 59 too, but they do not go on in the very next minute.
    next_minute = np.diff(numbers // 10**4 * 60 + numbers % 10**4 // 100) % (24 * 60) == 1
    return len(numbers) > 50 and bool((ends_minute & next_minute).any())


def _with_decimal_seconds(text: pd.Series) -> pd.Series:
    """`10:00:00:020` is `10:00:00.020`. With never three digits, they might be video frames."""
    clock = r"(\d:\d\d?:\d\d?):"
    if not re.search(clock, text.iloc[0]) or not text.str.contains(r":\d{3}").any():
        return text
    for zeros, digits in (("", r"\d{3}"), ("0", r"\d\d"), ("00", r"\d")):
        text = text.str.replace(rf"{clock}({digits})\b", rf"\1.{zeros}\2", regex=True)
    return text


def _from_stopwatch(table: Table, column: str, text: pd.Series) -> Instants:
    """`01:02.5` and `00:01:02.50` are elapsed time; `1:02 PM` counts from midnight."""
    text = text.str.replace(",", ".").str.upper()
    if text.iloc[0].endswith("M"):
        clock = text.str.extract(r"^(0?\d|1[0-2])(:\d\d)(:[\d.]+)?\s?([AP])M$")
        if clock[0].isna().any():
            raise table.error(column, clock[0].isna(), "is not a time like 1:02:03 PM.")
        hours = clock[0].astype(int) % 12 + 12 * (clock[3] == "P")
        text = hours.astype("str") + clock[1] + clock[2].fillna(":00")
    parts = text.str.extract(r"^(?:(\d{1,4}):)?(\d{1,5}):(\d\d?(?:\.\d*)?)$")
    if parts[2].isna().any():
        raise table.error(column, parts[2].isna(), "is not a time like 00:01:02.5.")
    seconds = parts.astype(float).fillna(0).to_numpy() @ [3600, 60, 1]
    return Instants(np.round(seconds * NS).astype(np.int64), "elapsed", time_of_day=True)


def _parse_dates(
    table: Table, column: str, text: pd.Series, order: str | None, template: str
) -> pd.Series:
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True).str.upper()
    zoned = text.str.contains(_ZONE)
    if zoned.any() and not zoned.all():
        raise table.error(column, ~zoned, "has no time zone, though other rows have.")
    text = text.str.replace(r"\s*(?:UTC|GMT)([-+])", r"\1", regex=True)
    day_and_month = r"^(\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d)\b"
    if re.match(day_and_month, text.iloc[0]):
        parts = text.str.extract(day_and_month)
        if parts[0].isna().any():
            raise table.error(column, parts[0].isna(), "is not a date like those above it.")
        first, second = parts[0].astype(int), parts[2].astype(int)
        if order is None and first.max() <= 12 and second.max() <= 12:
            if parts[1].iloc[0] != "." and (first != second).any():
                fix = template.format("date_order: day-first")
                raise table.error(
                    column,
                    first != second,
                    f"may have the day or the month first. Say which in dataset.yaml: {fix}",
                )
            order = "day-first"
        day_first = order == "day-first" if order else first.max() > 12
        day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
        year = parts[3].str.pad(3, fillchar="0").str.pad(4, fillchar="2")
        rest = text.str.replace(day_and_month + ",?", "", regex=True)
        text = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + rest
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if dates.isna().any():
        dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    has_year = text.str.contains(r"(?:^|[^.\d]|[^:]..\.)\d{4}")  # and not just decimals
    wrong = dates.isna() | ~has_year | ~dates.dt.year.between(1900, 2110)
    if wrong.any():
        raise table.error(column, wrong, "is not a time. Use seconds, epoch or ISO 8601 times.")
    return dates if zoned.all() else dates.dt.tz_localize(None)


def _from_dates(table: Table, column: str, dates: pd.Series, timezone: str | None) -> Instants:
    if dates.dt.tz is None and timezone:
        return Instants(_in_zone(table, column, dates, timezone), "epoch")
    return Instants(_nanoseconds(dates), "local" if dates.dt.tz is None else "epoch")


def _nanoseconds(dates: pd.Series) -> np.ndarray:
    return np.asarray(dates.dt.as_unit("ns").array.asi8)


def _in_zone(table: Table, column: str, dates: pd.Series, timezone: str) -> np.ndarray:
    """Epoch nanoseconds of local dates, which may pass through a change of daylight saving."""
    summer, winter = (
        dates.dt.tz_localize(timezone, ambiguous=np.full(len(dates), dst), nonexistent="NaT")
        for dst in (True, False)
    )
    if not (unclear := (summer != winter).to_numpy()).any():
        return _nanoseconds(summer)
    wall, pause = _nanoseconds(dates), 1200 * NS
    set_back = np.flatnonzero((np.diff(wall) < -pause) & unclear[1:])
    if len(set_back) == 1 and summer.notna().all():
        before = np.arange(len(wall)) <= set_back[0]
        return np.where(before, _nanoseconds(summer), _nanoseconds(winter))
    if not unclear[0] and np.abs(np.diff(wall)).max() < pause:  # a logger ignores the change
        return wall + (_nanoseconds(summer)[0] - wall[0])
    raise table.error(
        column,
        unclear,
        f"falls into a change of daylight saving in {timezone}. Write the times with their UTC "
        "offset, or state a zone with a fixed one: `timezone: Etc/GMT-2` is two hours ahead.",
    )
