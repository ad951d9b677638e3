"""Rows in a scratch file, for the embeddings of a recording that lasts days."""

import weakref
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np


class DiskRows:
    """Float32 rows that are appended, and then read by slices. The file ends with the object."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._length = self._width = 0
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        self._file.write(rows.astype(np.float32).tobytes())
        self._length, self._width = self._length + len(rows), rows.shape[1]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, stop, step = rows.indices(self._length)
        self._file.seek(4 * first * self._width)
        values = np.fromfile(self._file, np.float32, (stop - first) * self._width)
        return values.reshape(-1, self._width)[::step].copy()
