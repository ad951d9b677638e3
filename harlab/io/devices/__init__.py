"""What each device's table cannot say for itself. One reader, in `sensors`, serves them all."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.description import TimeUnit
from harlab.io.tables.table import above_rows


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


def _with_update_rate(device: Device, head: str) -> Device:
    found = re.search(r"(?:Update|Sample) Rate:\s*(\d+(?:[.,]\d+)?)", head, re.IGNORECASE)
    return replace(device, rate=float(found[1].replace(",", ".")) if found else 0.0)


# PLUX's names for three-axis sensors, and the nominal counts in one g.
_PLUX_VECTORS = {"xyz": "acc", "gacc": "acc", "pmag": "mag"}
_PLUX_COUNTS = {"xyz": (33_000, 5000), "gacc": (2**15, 2**12), "pmag": (2**15, 1)}


def _from_opensignals_header(device: Device, head: str) -> Device:
    """The second line describes each device of the file, whose columns follow one another."""
    lines = head.split("\n")
    parts = list(json.loads(lines[1].lstrip("# ")).values())
    first = next(line for line in lines if line[:1].isdigit()).split("\t")
    in_seconds, android = "." in first[0], parts[0].get("device", "").startswith("android")
    header: list[str] = []
    counts, units = {}, dict[str, str]()
    for number, part in enumerate(parts):
        names, sensors = [own.casefold() for own in part["column"]], part.get("sensor", [])
        for place, sensor in enumerate(sensors, len(names) - len(sensors)):
            if sensor.casefold() in _PLUX_VECTORS and sensors.count(sensor) == 3:
                names[place] = sensor.casefold()
        mark, seen = str(number + 1) * bool(number), Counter[str]()
        for name in names:
            seen[name] += 1
            own = re.sub(r"[\W_]+", "_", name.replace("gemg", "emg")) + mark
            own += f"_{seen[name]}" * (names.count(name) > 1)
            if name in _PLUX_VECTORS and names.count(name) == 3:
                own = f"{_PLUX_VECTORS[name]}{mark}_{'xyz'[seen[name] - 1]}"
                if first[len(header)].strip().isdigit():
                    counts[own] = _PLUX_COUNTS[name]
                    units |= {f"/{own}": "g"} if own.startswith("acc") else {}
            elif part.get("device", "").startswith("android") and re.match("[xyz]...", name):
                own = f"{name[1:].replace('gyr', 'gyro')}{mark}_{name[0]}"
                if unit := device.unit_of("", own):
                    units[f"/{own}"] = unit
            header.append("" if re.fullmatch(r"d[io]|[io]\d", name) or own[:5] == "nseq2" else own)
    return replace(
        device,
        header=tuple(header),
        time_unit="s" if in_seconds else "ns" if android else None,
        rate=None if in_seconds or android else float(parts[0]["sampling rate"]),
        uptime=android and not in_seconds,
        renamed={r"^nseq\d+$": ""},
        units=units,
        counts=counts,
    )


DEVICES = (
    Device(
        "OpenSignals",
        r"\A# ?OpenSignals",
        time="nseq",
        units={"/(acc|grav)": "m/s^2", "/gyro": "rad/s", "/mag": "uT"},
        stream="(?:opensignals_)?(.*)",
        adapt=_from_opensignals_header,
    ),
    Device(
        "Xsens MTw",
        r"\A\W*//(?s:.*)Packet.?Counter",
        time="packetcounter",
        uptime=True,
        wraps=2**16,
        renamed={"^(sampletime|status|utc_).*|^(year|month|day|second)$": ""},
        units={"/(free)?acc": "m/s^2", "/gyr": "rad/s"},
        stream=r"(?:.*[-_])?([0-9a-f]{8})",
        adapt=_with_update_rate,
    ),
    Device(
        "Movella DOT",
        "SampleTimeFine",
        time="sampletimefine",
        time_unit="us",
        uptime=True,
        wraps=2**32,
        renamed={"^status.*": ""},
        units={"/(free)?acc": "m/s^2", "/gyr": "deg/s"},
    ),
    Device(
        "Shimmer",
        r"[_ ]Timestamp[\w ]*[_ ]CAL\b",
        renamed={r"^shimmer_[^_]+_": "", "_cal$": ""},
        stream=r"(?:.*_)?(shimmer_[0-9a-f]{4})_calibrated.*",
    ),
    Device("phyphox", r'\A"Time \(s\)"[,;\t]'),
    Device(
        "Sensor Logger",
        r"\btime\W+seconds_elapsed|seconds_elapsed\W+time\b|\A\W*version\W+device name",
        time="time",
        units={
            "(accelerometer|acceleration|gravity)/[xyz]$": "m/s^2",
            "gyroscope(uncalibrated)?/[xyz]$": "rad/s",
            "magnetometer(uncalibrated)?/[xyz]$": "uT",
        },
        not_signal="metadata|annotation|activity|battery.*|bluetooth.*|network|wifi|tags",
    ),
    Device(
        "MetaMotion",
        r"\Aepoch? \(ms\)\W+time",
        renamed={"^epoc$": "epoch"},
        stream=r"(?:.*[0-9a-f]{12}_)([a-z][a-z ]+)(?:_[\d.]+hz.*|_[\d.]+)?",
        serial="(.*[0-9a-f]{12})_",
    ),
)
ANY = Device("")


def device_in(head: str) -> Device:
    head = above_rows(head[:4096])
    return next((own for own in DEVICES if re.search(own.mark, head, re.IGNORECASE)), ANY)


def described(path: Path, head: str) -> Device:
    device = device_in(head)
    try:
        return device.adapt(device, head) if device.adapt else device
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        raise HarlabError(
            f"{path} starts as an {device.name} file, but its header is damaged or it has no "
            "samples. Export it again."
        ) from None
