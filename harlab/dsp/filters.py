"""The median, low-pass and gravity filters of the office clustering paper (section 3.3.3)."""

import logging
from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.ndimage import median_filter
from scipy.signal import butter, fftconvolve, sosfilt, sosfiltfilt

from harlab.dsp.channels import VOCABULARY, vectors
from harlab.dsp.timing import covered, measured_rate
from harlab.errors import HarlabError
from harlab.recording import Signal
from harlab.settings import Settings

log = logging.getLogger(__name__)

ORDER = 3
_SETTLING_PERIODS = 3
"""A filter has settled after this many periods of its cut-off frequency."""


class Filters(Settings):
    """Applied in this order. `median` is a length in seconds, and the others are cut-offs in Hz."""

    median: float | None = Field(default=None, gt=0, le=10)
    low_pass: float | None = Field(default=None, ge=0.05)
    gravity: float | None = Field(default=None, ge=0.05)

    def past(self, rate: float) -> int:
        """How many earlier rows `causally` reads."""
        settling = sum(_settling_samples(cutoff, rate) for cutoff in (self.low_pass, self.gravity))
        return self._median_width(rate) - 1 + settling

    def _median_width(self, rate: float) -> int:
        return round((self.median or 0) * rate) // 2 * 2 + 1

    def check(self, stream: str, rate: float) -> None:
        if self.gravity and self.gravity >= rate / 2:
            raise HarlabError(
                f"The gravity filter at {self.gravity:g} Hz is above the Nyquist rate of {stream}, "
                f"{rate / 2:.3g} Hz, and would leave nothing. Lower data.filters.gravity."
            )

    def zero_phase(self, rows: np.ndarray, rate: float, accelerations: list[int]) -> np.ndarray:
        """Zero-phase filtering of evenly spaced `[sample, channel]`.

        Gravity is removed from the columns `accelerations`.
        """

        def low_pass(x: np.ndarray, cutoff: float) -> np.ndarray:
            padding = min(len(x) - 1, _settling_samples(cutoff, rate))
            return sosfiltfilt(_butter(cutoff, rate), x, axis=0, padtype="even", padlen=padding)

        rows = median_filter(rows, (self._median_width(rate), 1), mode="nearest")
        if self.low_pass and _settling_samples(self.low_pass, rate):
            rows = low_pass(rows, self.low_pass)
        if self.gravity and accelerations:
            rows[:, accelerations] -= low_pass(rows[:, accelerations], self.gravity)
        return rows

    def causally(self, rows: np.ndarray, rate: float, accelerations: list[int]) -> np.ndarray:
        """Filters without looking ahead. The first `past(rate)` rows are history, and dropped."""

        def low_pass(x: np.ndarray, cutoff: float) -> np.ndarray:
            taps = sosfilt(_butter(cutoff, rate), np.eye(1, _settling_samples(cutoff, rate) + 1)[0])
            return fftconvolve(x, taps[:, None] / taps.sum(), "valid", axes=0)

        half = self._median_width(rate) // 2
        rows = median_filter(rows.astype(float), (2 * half + 1, 1))[half : len(rows) - half]
        if self.low_pass and _settling_samples(self.low_pass, rate):
            rows = low_pass(rows, self.low_pass)
        if self.gravity:
            gravity = low_pass(rows, self.gravity)
            rows = rows[_settling_samples(self.gravity, rate) :]
            rows[:, accelerations] -= gravity[:, accelerations]
        return rows.astype(np.float32)


PAPER = Filters(median=0.11, low_pass=20, gravity=0.3)


def _settling_samples(cutoff: float | None, rate: float) -> int:
    return round(_SETTLING_PERIODS * rate / cutoff) if cutoff and cutoff < rate / 2 else 0


def _butter(cutoff: float, rate: float) -> np.ndarray:
    return butter(ORDER, cutoff, fs=rate, output="sos")


def accelerations_in(
    stream: str, channels: tuple[str, ...], vocabulary: int = VOCABULARY
) -> list[int]:
    return [
        column
        for vector in vectors(stream, channels, vocabulary)
        if vector.quantity == "acceleration"
        for column in vector.columns
    ]


def filtered(stream: str, signal: Signal, filters: Filters, vocabulary: int = VOCABULARY) -> Signal:
    """Filters each channel at its measured rate, and each stretch between gaps separately."""
    values = signal.values.copy()
    accelerations = accelerations_in(stream, signal.channels, vocabulary)
    slowest = np.inf
    for column, filled in enumerate(~np.isnan(values).T):
        times, channel = signal.times[filled], values[filled, column, None]
        rate = measured_rate(times)
        slowest = min(slowest, rate)
        if column in accelerations:
            filters.check(stream, rate)
        with_gravity = [0] if column in accelerations else []
        starts = np.searchsorted(times, [start for start, _ in covered(times)[1:]])
        pieces = [filters.zero_phase(x, rate, with_gravity) for x in np.split(channel, starts)]
        values[filled, column] = np.concatenate(pieces)[:, 0]
    if filters.low_pass and filters.low_pass >= slowest / 2:
        log.warning(
            "%s holds nothing above its Nyquist rate of %.3g Hz, so the low-pass filter at %g Hz "
            "is left out.",
            stream,
            slowest / 2,
            filters.low_pass,
        )
    return replace(signal, values=values)
