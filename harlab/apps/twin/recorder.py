"""Writes the rows to a recording folder as they come, so that a kill loses only the last few."""

import csv
import io
import logging
import os
import threading
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from harlab.apps.twin.source import Block, Rows, joined
from harlab.errors import HarlabError
from harlab.recording import Signal

log = logging.getLogger(__name__)

_EVERY = 0.25
"""Seconds between writes."""
_MOST_WAITING = 4096


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HarlabError(
            f"{folder} is not empty, and a recording is never replaced. Name a new one."
        )


class Recorder:
    """A table for each stream, made with its first rows. `failure` says why writing has stopped."""

    def __init__(self, folder: Path) -> None:
        check_free(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.failure = folder, ""
        self.streams: Mapping[str, Signal] = {}
        self._files: dict[str, io.FileIO] = {}
        self._waiting = deque[Block]()
        self._closing, self._writing = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._thread.start()

    def add(self, block: Block) -> None:
        if not self._closing.is_set():
            self._waiting.append(block)
        if len(self._waiting) >= _MOST_WAITING:  # a fast source waits for the disk
            self._write()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for file in self._files.values():
            file.close()

    def _keep_writing(self) -> None:
        while not self._closing.wait(_EVERY):
            self._write()
        self._write()

    def _write(self) -> None:
        with self._writing:
            blocks = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                for name in () if self.failure else self.streams:
                    if pieces := [block[name] for block in blocks if name in block]:
                        self._append(name, joined(pieces))
            except OSError as error:
                self.failure = f"The recording in {self.folder} has stopped: {error.strerror}."
                log.warning("%s", self.failure)

    def _append(self, name: str, rows: Rows) -> None:
        """Whole lines in one write, so that the table can be read at any moment."""
        signal, (times, values), text = self.streams[name], rows, io.StringIO()
        units = signal.units
        if signal.scale:
            values, units = values * np.float32(signal.scale), ("m",) * len(units)
        if name not in self._files:
            self._files[name] = io.FileIO(self.folder / f"{name}.csv", "x")
            pairs = zip(("time", *signal.channels), ("s", *units), strict=True)
            header = (f"{column} ({unit})" if unit else column for column, unit in pairs)
            csv.writer(text, lineterminator="\n").writerow(header)
        line = "%.6f" + ",%.7g" * len(units) + "\n"
        for time, row in zip(times.tolist(), values.tolist(), strict=True):
            text.write((line % (time, *row)).replace("nan", ""))
        file, unwritten = self._files[name], text.getvalue().encode()
        whole_lines = file.tell()
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
        except OSError:
            file.truncate(whole_lines)
            raise
        os.fsync(file.fileno())
