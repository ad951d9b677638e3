"""Physical quantities from channel names, and conversion between units."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Literal

Quantity = Literal["acceleration", "rotation", "direction", "position"]

VOCABULARY = 2
"""Rises when more names are known as vectors. A model's features depend on which are, so it
keeps the vocabulary that it was trained with."""
_SOURCE = "(motion|raw|imu|watch)?"
# Each vocabulary adds its names to those before it.
_NAMES: list[dict[Quantity, str]] = [
    {
        "acceleration": r"(user|free|lin|linear|total|body)?(acc|accel\w*)\d*|l?a",
        "rotation": r"(body)?gyro?(scope)?\d*|rotationrate|ang(ular)?vel\w*|omega|g|w",
        "direction": r"mag(n\w*)?\d*|grav(ity)?|compass|m",
    },
    {
        "acceleration": rf"{_SOURCE}(user|lin|linear)?(acc[el]?|acl|accel\w*)\d*|gf|gforce",
        "rotation": rf"{_SOURCE}(gyro\w*|gyr\d*|(rot(ation)?|ang(ular)?)(rate|speed))|as",
        "direction": rf"{_SOURCE}(mag(n\w*)?|gravity)\d*|b|h",
    },
]
_QUALIFIERS = [
    {"linear", "lin", "free", "user", "raw", "field", "uncalibrated", "axis", "ln", "wr"},
    {"motion", "calibrated", "cal", "data", "value"},
]
_TWO_WORDS = re.compile(r"(?<![^_])(ang(?:ular)?|rot(?:ation)?|g)_(vel(?:ocity)?|rate|speed|force)")
_OTHER_UNITS = {"%", "°", "deg", "rad", "°c", "℃", "bpm", "lux", "v", "mv", "uv", "n", "kg", "m/s"}

# From a unit's spelling to its canonical name, its dimension, and its size in SI units.
_UNITS = {
    spelling: (spellings[0], dimension, size)
    for dimension, size, spellings in [
        (
            "acceleration",
            1.0,
            ("m/s^2", "m/s2", "m/s²", "m/(s^2)", "m/s/s", "ms-2", "m/sec^2", "m/sec2"),
        ),
        ("acceleration", 9.80665, ("g",)),
        ("acceleration", 0.00980665, ("mg",)),
        ("rotation", 1.0, ("rad/s", "rad/sec")),
        ("rotation", math.pi / 180, ("deg/s", "°/s", "dps", "deg/sec", "d/s", "º/s", "degrees/s")),
        ("rotation", 0.001, ("mrad/s",)),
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
    named: bool = True
    """False for a bare x, y, z, which may be anything."""


def triples(channels: Sequence[str]) -> dict[str, tuple[int, int, int]]:
    """The x, y, z columns under each common name. Quaternions are left out."""
    return dict(_triples(tuple(channels)))


@lru_cache(maxsize=256)
def _triples(channels: tuple[str, ...]) -> dict[str, tuple[int, int, int]]:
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


@cache
def _quantity(word: str, vocabulary: int) -> Quantity | None:
    patterns = (pair for names in _NAMES[:vocabulary] for pair in names.items())
    return next((quantity for quantity, pattern in patterns if re.fullmatch(pattern, word)), None)


def vectors(stream: str, channels: Sequence[str], vocabulary: int = VOCABULARY) -> list[Vector]:
    """Find motion vectors by name, in the channels (`acc_x`) or the stream (`gyroscope`: `x`)."""
    return list(_vectors(stream, tuple(channels), vocabulary))


@lru_cache(maxsize=256)
def _vectors(stream: str, channels: tuple[str, ...], vocabulary: int) -> list[Vector]:
    quantity_of = partial(_quantity, vocabulary=vocabulary)
    qualifiers = set().union(*_QUALIFIERS[:vocabulary])

    def words_of(name: str) -> list[str]:
        name = "_".join(re.findall(r"[^\W_]+", name.casefold()))
        name = _TWO_WORDS.sub(r"\1\2", name) if vocabulary > 1 else name
        return list(filter(None, name.split("_")))

    stream_words, recognised = words_of(stream), []
    for name, columns in triples(channels).items():
        words = [word for word in words_of(name) if word not in qualifiers]
        # A single letter names a quantity only on its own: `ax`, but not `sensor_a_x`.
        candidates = [word for word in words if len(word) > 2 or len(words) == 1]
        candidates = candidates if words else [word for word in stream_words if len(word) > 2]
        quantity = next(filter(None, map(quantity_of, candidates)), None)
        if quantity is None and words:
            continue
        sensor_words = [
            word
            for word in stream_words + words
            if word not in qualifiers
            and not (quantity_of(word) and (len(word) > 2 or word in candidates))
        ]
        numbers = re.findall(r"\d+", "".join(filter(quantity_of, candidates)))
        sensor = "_".join(sensor_words + numbers)
        recognised.append(Vector(sensor, quantity or "direction", columns, quantity is not None))
    return recognised


def is_unit(text: str) -> bool:
    return canonical_unit(text) in _UNITS.keys() | _OTHER_UNITS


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
