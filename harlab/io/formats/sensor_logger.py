"""Sensor Logger's export, with Android's convention: face up, z reads +9.8 m/s^2.

The app writes acceleration without gravity, and gravity into a file of its own. On iOS both have
the opposite sign, unless `Metadata.csv` says that the app standardised them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io import archives, media
from harlab.io.description import StreamDescription
from harlab.io.devices.sensor_logger import SENSOR_LOGGER
from harlab.io.formats import footage
from harlab.io.formats.base import Preview, Sources, read_joined
from harlab.io.formats.tables import DEVICE_TABLE
from harlab.io.sources import SOUND_TRACK, SensorSource
from harlab.io.tables import table, workbooks
from harlab.io.tables.sensors import Samples, read_sensor_table
from harlab.io.tables.times import NS
from harlab.io.tables.units import STANDARD_GRAVITY

_SIGNED = re.compile(r"(?<![a-z])(accelerometer(?:uncalibrated)?|gravity)(?![a-z])")
_MAX_GRAVITY_AGE = NS // 2
_AXES = {"x", "y", "z"}


def _sensor(path: Path) -> str | None:
    """Which of the sensors that differ between the platforms it is."""
    match = _SIGNED.search(archives.stem_of(path))
    return match[1] if match else None


def _beside(path: Path, sensor: str) -> Path | None:
    """The file of another sensor in the same export."""
    if workbooks.is_sheet(path):
        names = workbooks.sheet_names(path.parent)
        others = [workbooks.sheet_path(path.parent, name) for name in names]
    else:
        others = archives.siblings(path)
    stem = _SIGNED.sub(sensor, archives.stem_of(path), count=1)
    tables = (other for other in others if archives.suffix_of(other) in table.SUFFIXES)
    named = (other for other in tables if archives.stem_of(other) == stem)
    return next((other for other in named if len(table.head_of(other).split()) > 1), None)


def _is_flipped(metadata: Path) -> bool:
    expected = "column `platform`, which says whether an iPhone recorded it."
    facts = table.read_table(metadata, lambda names: "platform" in names, expected, as_text=True)
    row = {name: "".join(facts.text(name).head(1)).casefold() for name in facts.cells}
    if row["platform"] not in ("ios", "android"):
        raise HarlabError(f"{metadata}: its platform should be ios or android.")
    return row["platform"] == "ios" and row.get("standardisation") not in ("true", "1")


def _at_times_of(samples: Samples, other: Samples, path: Path) -> np.ndarray:
    """`other`'s values in the rows and columns of `samples`; NaN where it has none nearby."""
    if not {*samples.channels} & _AXES <= {*other.channels}:
        raise HarlabError(f"{path} should have the columns x, y and z.")
    order = np.argsort(other.instants.ns, kind="stable")
    known, wanted = (ns - other.instants.ns[0] for ns in (other.instants.ns, samples.instants.ns))
    known = known[order]
    values = np.zeros_like(samples.values)
    for column, axis in enumerate(samples.channels):
        if axis in _AXES:
            component = other.values[order, other.channels.index(axis)]
            values[:, column] = np.interp(wanted, known, component)
    after = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    age = np.minimum(abs(known[after] - wanted), abs(known[(after - 1).clip(0)] - wanted))
    if (age > _MAX_GRAVITY_AGE).all():
        raise HarlabError(f"{path} is of another time than the accelerometer's file beside it.")
    values[age > _MAX_GRAVITY_AGE] = np.nan
    return values


def _read(name: str, path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    samples = read_sensor_table(path, name, settings, timezone)
    values, left_out, sensor = samples.values, dict(samples.left_out), _sensor(path)
    android_total, has_gravity = _beside(path, "totalacceleration"), True
    if sensor == "accelerometer":
        other_settings = settings.model_copy(update={"columns": None})
        if gravity := _beside(path, "gravity"):
            gravity_samples = read_sensor_table(gravity, "gravity", other_settings, timezone)
            values = values + _at_times_of(samples, gravity_samples, gravity)
        elif android_total:
            total = read_sensor_table(android_total, name, other_settings, timezone)
            values = _at_times_of(samples, total, android_total)
        else:
            has_gravity = False
            left_out["gravity"] = "the export has neither Gravity.csv nor TotalAcceleration.csv"
        if lost := int((np.isnan(values).all(1) & ~np.isnan(samples.values).all(1)).sum()):
            left_out[f"{lost} rows"] = "gravity was not recorded at their time"
    metadata = _beside(path, "metadata")
    if metadata and "platform" in table.head_of(metadata).casefold():
        if _is_flipped(metadata):
            size = STANDARD_GRAVITY if sensor == "accelerometeruncalibrated" else 1
            factors = [-size if channel in _AXES else 1 for channel in samples.channels]
            values = values * np.array(factors, np.float32)
    elif has_gravity and not android_total:
        raise HarlabError(
            f"{path} has the opposite sign on an iPhone, and no Metadata.csv beside it states the "
            "platform. Put the export's own back, or write one with the two lines `platform` and "
            "`android`. Write `ios` instead for an iPhone without standardised units and frames."
        )
    elif not android_total:
        left_out["an iPhone's change of sign"] = "no Metadata.csv beside it states the platform"
    stated = zip(samples.channels, samples.units, strict=True)
    units = tuple(unit or ("m/s^2" if channel in _AXES else None) for channel, unit in stated)
    # Under other names, it is never mixed with acceleration that includes gravity.
    prefix = "" if has_gravity else "free_acc_"
    channels = tuple(prefix * (channel in _AXES) + channel for channel in samples.channels)
    return replace(samples, values=values, channels=channels, units=units, left_out=left_out)


def _sources(files: Sequence[Preview], name: str) -> Sources:
    plain = DEVICE_TABLE.sources(files, name)
    source, paths = plain.streams[name], [file.path for file in files]
    if not all(map(_sensor, paths)):
        return plain
    assert isinstance(source, SensorSource)
    sensors = ("gravity", "totalacceleration", "metadata")
    others = filter(None, (_beside(path, sensor) for path in paths for sensor in sensors))
    read = partial(read_joined, partial(_read, name), paths)
    converted = SensorSource((*paths, *others), read, as_written=source.read)
    return Sources({name: converted}, plain.labels)


def _is_of_export(file: Preview) -> bool:
    """By its header or, where someone has edited that, by the export's metadata."""
    if file.device is SENSOR_LOGGER:
        return True
    metadata = _sensor(file.path) and _beside(file.path, "metadata")
    return isinstance(metadata, Path) and Preview(metadata).device is SENSOR_LOGGER


def _is_microphone(file: Preview) -> bool:
    """Sound in a video's container, under the name of the table of its loudness."""
    return file.stem in ("microphone", "watchmicrophone") and any(
        archives.stem_of(other) == file.stem and archives.suffix_of(other) in table.SUFFIXES
        for other in archives.siblings(file.path)
    )


TABLE = replace(
    DEVICE_TABLE,
    name=SENSOR_LOGGER.name,
    recognises=_is_of_export,
    sources=_sources,
    named_by_sensor=True,
)
SOUND = replace(
    footage.SOUND,
    suffixes=(".mp4", *media.AUDIO_SUFFIXES),
    recognises=_is_microphone,
    name_suffix=SOUND_TRACK,
)
