"""The description of a device's table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harlab.io.description import DateOrder, TimeUnit


@dataclass(frozen=True)
class Device:
    """Patterns are regular expressions. Column names are tidy, as `split_header` returns them."""

    name: str
    signature: str = ""
    """Matches near the start of its files, ignoring case. The first match in `DEVICES` wins."""
    known_by_rows: bool = False
    """`signature` looks at the first rows of numbers too, and not just at the lines above."""
    time: str | None = None
    """The one column that is its time."""
    clocks: tuple[str, ...] = ()
    """Time columns to try before any other, where its files differ in which they fill."""
    dated_by: str | None = None
    """The receiver's time: uneven, but set right, which `clocks` may not be."""
    time_unit: TimeUnit | None = None
    epoch: int = 0
    """The Unix second from which its time counts."""
    date_order: DateOrder | None = None
    start: str | None = None
    """The date of the first row, where the file states it apart from the rows."""
    start_in_name: str = "$^"
    """Captures that date's year, month, day, hour, minute and second in a file's name."""
    stated_rate: float | None = None
    """In Hz, as a title states it. It counts where no column gives the time."""
    rate: float | None = None
    """In Hz, where the `time` column counts samples."""
    uptime: bool = False
    """`time` has no meaningful zero, but the sensors of one session share it."""
    wraps: int | None = None
    """The count at which the `time` column wraps around to zero."""
    header: tuple[str, ...] | None = None
    """The column names of a file that has none of its own."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Patterns in column names, and what replaces them. A column left without a name is dropped."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Patterns in `stream/channel`, each with the unit of the channels that it matches."""
    calibration: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For each channel of raw counts: the count at zero, and the counts per unit."""
    sums: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Channels that are the sum of two others, for files that hold only the parts."""
    converts: bool = False
    """`renamed` drops or changes channels that `Stream.as_written` must keep."""
    stream: str = "(.*)"
    """Captures the part of a file's name that stays the same between recordings."""
    serial: str = "$^"
    """Captures the part of a file's name that tells two such devices apart."""
    not_signal: str = "$^"
    """Matches the names of the exported files to skip."""
    adapt: Callable[["Device", str], "Device"] | None = None
    """Completes the description from the start of one file."""

    def rename(self, column: str) -> str:
        for pattern, replacement in self.renamed.items():
            column = re.sub(pattern, replacement, column)
        return column

    def unit_of(self, stream: str, channel: str) -> str | None:
        for pattern, unit in self.units.items():
            if re.search(pattern, f"{stream}/{channel}"):
                return unit
        return None


GENERIC = Device("")
"""Stands for any table that no known device wrote."""
