"""PLUX's OpenSignals, for its wearables and for Android phones."""

import json
import re
from collections import Counter
from dataclasses import replace

from harlab.io.devices.base import Device

# PLUX's names for three-axis sensors, and their nominal zero and counts per unit (g, for acc).
_VECTORS = {"xyz": "acc", "gacc": "acc", "pmag": "mag"}
_CALIBRATION = {"xyz": (33_000, 5000), "gacc": (2**15, 2**12), "pmag": (2**15, 1)}


def _from_header(device: Device, head: str) -> Device:
    """The second line describes each device of the file, whose columns follow one another."""
    lines = head.split("\n")
    entries = list(json.loads(lines[1].lstrip("# ")).values())
    first_row = next(line for line in lines if line[:1].isdigit()).split("\t")
    in_seconds, android = "." in first_row[0], entries[0].get("device", "").startswith("android")
    header: list[str] = []
    calibration, units = {}, dict[str, str]()
    for number, entry in enumerate(entries):
        names, sensors = [name.casefold() for name in entry["column"]], entry.get("sensor", [])
        for column, sensor in enumerate(sensors, len(names) - len(sensors)):
            if sensor.casefold() in _VECTORS and sensors.count(sensor) == 3:
                names[column] = sensor.casefold()
        suffix, seen = str(number + 1) if number else "", Counter[str]()
        for name in names:
            seen[name] += 1
            channel = re.sub(r"[\W_]+", "_", name.replace("gemg", "emg")) + suffix
            if names.count(name) > 1:
                channel += f"_{seen[name]}"
            if name in _VECTORS and names.count(name) == 3:
                channel = f"{_VECTORS[name]}{suffix}_{'xyz'[seen[name] - 1]}"
                if first_row[len(header)].strip().isdigit():
                    calibration[channel] = _CALIBRATION[name]
                    if channel.startswith("acc"):
                        units[f"/{channel}"] = "g"
            elif entry.get("device", "").startswith("android") and re.match("[xyz]...", name):
                channel = f"{name[1:].replace('gyr', 'gyro')}{suffix}_{name[0]}"
                if unit := device.unit_of("", channel):
                    units[f"/{channel}"] = unit
            not_signal = re.fullmatch(r"d[io]|[io]\d", name) or channel.startswith("nseq2")
            header.append("" if not_signal else channel)
    return replace(
        device,
        header=tuple(header),
        time_unit="s" if in_seconds else "ns" if android else None,
        rate=None if in_seconds or android else float(entries[0]["sampling rate"]),
        uptime=android and not in_seconds,
        renamed={r"^nseq\d+$": ""},
        units=units,
        calibration=calibration,
    )


OPENSIGNALS = Device(
    "OpenSignals",
    r"\A# ?OpenSignals",
    time="nseq",
    units={"/(acc|grav)": "m/s^2", "/gyro": "rad/s", "/mag": "uT"},
    stream="(?:opensignals_)?(.*)",
    adapt=_from_header,
)
