"""The description of a device's table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harlab.io.description import TimeUnit


@dataclass(frozen=True)
class Device:
    """Columns and streams go by their tidy names, and patterns are regular expressions."""

    name: str
    mark: str = ""
    """Found near the start of its files in any letter case, and of none that come later here."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    rate: float | None = None
    """Set where `time` counts samples."""
    uptime: bool = False
    """`time` has no meaningful zero, but the sensors of one session share it."""
    wraps: int | None = None
    header: tuple[str, ...] | None = None
    """For a file whose rows follow `#` lines and have no header."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Patterns in column names, and what replaces them. A column left without a name is dropped."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By a pattern in `stream/channel`."""
    counts: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By channel of raw counts: the count at zero, and the counts in a unit."""
    stream: str = "(.*)"
    """Its group is the part of a file's name that stays the same between recordings."""
    serial: str = "$^"
    """Its group, in a file's name, tells two such devices apart."""
    not_signal: str = "$^"
    """The names of the files in its export that are passed over."""
    adapt: Callable[["Device", str], "Device"] | None = None
    """Completes the description from the start of one file."""

    def rename(self, column: str) -> str:
        for pattern, replacement in self.renamed.items():
            column = re.sub(pattern, replacement, column)
        return column

    def unit_of(self, stream: str, channel: str) -> str | None:
        found = (unit for own, unit in self.units.items() if re.search(own, f"{stream}/{channel}"))
        return next(found, None)


ANY = Device("")
