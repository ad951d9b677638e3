"""Physical quantities from channel names, and conversion between units."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Quantity = Literal["acceleration", "rotation", "direction", "position"]

_QUANTITIES: dict[Quantity, re.Pattern[str]] = {
    "acceleration": re.compile(r"(user|free|lin|linear|total|body)?(acc|accel\w*)\d*|l?a"),
    "rotation": re.compile(r"(body)?gyro?(scope)?\d*|rotationrate|ang(ular)?vel\w*|omega|g|w"),
    "direction": re.compile(r"mag(n\w*)?\d*|grav(ity)?|compass|m"),
}
_QUALIFIERS = {"linear", "lin", "free", "user", "raw", "field", "uncalibrated", "axis", "ln", "wr"}

# From a unit's spelling to its canonical name, its dimension, and its size in SI units.
_UNITS = {
    spelling: (spellings[0], dimension, size)
    for dimension, size, spellings in [
        ("acceleration", 1.0, ("m/s^2", "m/s2", "m/s²", "m/(s^2)", "m/s/s", "ms-2")),
        ("acceleration", 9.80665, ("g",)),
        ("acceleration", 0.00980665, ("mg",)),
        ("rotation", 1.0, ("rad/s", "rad/sec")),
        ("rotation", math.pi / 180, ("deg/s", "°/s", "dps", "deg/sec")),
        ("length", 1.0, ("m",)),
        ("length", 0.01, ("cm",)),
        ("length", 0.001, ("mm",)),
        ("pressure", 1.0, ("pa",)),
        ("pressure", 100.0, ("hpa", "mbar")),
        ("pressure", 1000.0, ("kpa",)),
        ("field", 1e-6, ("ut", "μt")),
        ("field", 1e-4, ("gauss",)),
    ]
    for spelling in spellings
}


@dataclass(frozen=True)
class Vector:
    """Three channels that turn with the sensor. Vectors of one `sensor` turn together."""

    sensor: str
    quantity: Quantity
    columns: tuple[int, int, int]


def triples(channels: Sequence[str]) -> dict[str, tuple[int, int, int]]:
    """The x, y, z columns under each common name. Quaternions are left out."""
    axes: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(channels):
        prefixed = re.fullmatch(r"(?P<axis>[wxyz])_(?P<name>.*)", name)
        if match := prefixed or re.fullmatch(r"(?P<name>.*?)_?(?P<axis>[wxyz])", name):
            axes[match["name"]][match["axis"]] = column
    return {
        name: (columns["x"], columns["y"], columns["z"])
        for name, columns in axes.items()
        if set(columns) == set("xyz")
    }


def _quantity(word: str) -> Quantity | None:
    return next((name for name, pattern in _QUANTITIES.items() if pattern.fullmatch(word)), None)


def vectors(stream: str, channels: Sequence[str]) -> list[Vector]:
    """Find motion vectors by name, in the channels (`acc_x`) or the stream (`gyroscope`: `x`)."""
    stream_words = re.findall(r"[^\W_]+", stream.casefold())
    recognised = []
    for name, columns in triples(channels).items():
        words = [word for word in name.split("_") if word and word not in _QUALIFIERS]
        # A single letter names a quantity only on its own: `ax`, but not `sensor_a_x`.
        candidates = [word for word in words if len(word) > 2 or len(words) == 1]
        candidates = candidates if words else [word for word in stream_words if len(word) > 2]
        quantity = next(filter(None, map(_quantity, candidates)), None)
        if quantity is None and words:
            continue
        sensor_words = [
            word
            for word in stream_words + words
            if word not in _QUALIFIERS
            and not (_quantity(word) and (len(word) > 2 or word in candidates))
        ]
        numbers = re.findall(r"\d+", "".join(word for word in candidates if _quantity(word)))
        sensor = "_".join(sensor_words + numbers)
        recognised.append(Vector(sensor, quantity or "direction", columns))
    return recognised


def canonical_unit(unit: str) -> str:
    spelling = unit.casefold().replace(" ", "")
    return _UNITS[spelling][0] if spelling in _UNITS else spelling


def conversion(source: str | None, target: str | None) -> float | None:
    """The factor between two units: 1 where either is not known, None where none exists."""
    if source is None or target is None or source == target:
        return 1.0
    if source in _UNITS and target in _UNITS and _UNITS[source][1] == _UNITS[target][1]:
        return _UNITS[source][2] / _UNITS[target][2]
    return None
