"""PLUX's OpenSignals, for its wearables and for Android phones."""

import json
import re
from collections import Counter
from dataclasses import replace

from harlab.io.devices.base import Device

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


OPENSIGNALS = Device(
    "OpenSignals",
    r"\A# ?OpenSignals",
    time="nseq",
    units={"/(acc|grav)": "m/s^2", "/gyro": "rad/s", "/mag": "uT"},
    stream="(?:opensignals_)?(.*)",
    adapt=_from_opensignals_header,
)
