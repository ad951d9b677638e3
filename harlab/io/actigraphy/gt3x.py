"""ActiGraph's `.gt3x`, through pygt3x."""

import zipfile
from pathlib import Path

import numpy as np

from harlab.io import archives
from harlab.io.actigraphy.base import damaged, library, motion_samples, scratch_copy
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples

# Older firmware states no scale. The first letters of the serial number then tell it.
_COUNTS_PER_G = {"NEO": 341.0, "CLE": 341.0, "MOS": 256.0}


def read(path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    """While the device sleeps, its last sample repeats, as in ActiLife's export."""
    pygt3x = library("pygt3x.reader", path)
    with scratch_copy(path, archives.blocks(path), ".gt3x") as copy:
        with zipfile.ZipFile(copy) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > archives.unpacked_limit(path):
                raise archives.too_large(path)
        with pygt3x.FileReader(str(copy)) as reader:
            info = reader.info
            scale = info.acceleration_scale or _COUNTS_PER_G.get(str(info.serial_number)[:3])
            if not scale and not reader.nhanes:
                raise damaged(path, "it states no acceleration scale")
            info.acceleration_scale = scale
            frame = reader.to_pandas()
    acceleration = frame[["X", "Y", "Z"]].to_numpy(np.float32)
    measured, left_out = acceleration.any(axis=1), {}
    if not measured.all():
        left_out[f"{(~measured).sum():,} samples"] = "all zero, as the device was not measuring"
    if len(reader.temperature):
        left_out["temperature"] = "only motion is read"
    seconds = frame.index.to_numpy(np.float64)[measured]
    return motion_samples(path, seconds, {"acc": acceleration[measured]}, timezone, left_out)
