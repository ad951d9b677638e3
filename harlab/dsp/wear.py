"""When an accelerometer is off the body.

Someone who sits or lies still breathes and drifts, so the means of whole seconds vary by more than
the sensor's noise explains. On a table, there is the noise alone.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from harlab.dsp.seconds import SLICES, Seconds, joined
from harlab.recording import Interval, merge_intervals

WINDOW = 30
"""Seconds. It is also the shortest recording that can be off the body from end to end."""
LOUDEST_NOISE = 0.045
"""In g, over the three axes."""
LEAST_SECONDS = 60
"""For a stretch that is steady noise from end to end."""
LEAST_SECONDS_WITH_DRIFT = 600
"""A third of it will do for a whole recording."""
LEAST_SECONDS_WITHOUT_NOISE = 3600
"""A sensor too coarse to show its own noise does not show breathing either."""
_MOST_SLOW_VARIANCE = 2.5
"""In a window, as a multiple of what the noise explains."""
_MOST_UNSTEADINESS = 1.35
_EDGE = 2


def unworn_stretches(acceleration: Seconds, longest_worn: float = 0.0) -> list[Interval]:
    """`acceleration` is in g. Stillness of up to `longest_worn` seconds is a person's."""
    seconds, stretches = _unbroken(acceleration), []
    for run in _still_runs(seconds):
        still = seconds.rows(run)
        is_whole = len(still.start) == len(seconds.start)
        if not _shows_noise(still):
            least = LEAST_SECONDS_WITHOUT_NOISE
        elif _is_steady_noise(still.rows(slice(_EDGE, -_EDGE))):
            least = 0 if is_whole else LEAST_SECONDS
        else:
            least = LEAST_SECONDS_WITH_DRIFT // (3 if is_whole else 1)
        if len(still.start) >= max(least, longest_worn):
            stretches.append(seconds.stretch(run))
    if not stretches:
        return []
    # The seconds in which it was put down and picked up belong to it, as do a file's broken ends.
    first, last = seconds.stretch(slice(0, len(seconds.start)))
    return merge_intervals(
        (-np.inf if start == first else start - 1, np.inf if end == last else end + 1)
        for start, end in stretches
    )


def unworn_clips(clips: Sequence[Seconds], longest_worn: float = 0.0) -> list[bool]:
    """Recordings that are too short by themselves are judged end to end."""
    ends = np.cumsum([len(clip.start) for clip in clips])
    chained = joined(clips)._replace(start=np.arange(ends[-1]))
    is_unworn = chained.during(unworn_stretches(chained, longest_worn))
    return [bool(len(flags) and flags.all()) for flags in np.split(is_unworn, ends[:-1])]


def still_seconds(acceleration: Seconds) -> list[int]:
    """The length of each stretch that a table could have given, however short."""
    return [run.stop - run.start for run in _still_runs(_unbroken(acceleration))]


def _unbroken(seconds: Seconds) -> Seconds:
    """Without the seconds that lost many samples. A gap does not end a stretch."""
    if not len(samples := seconds.samples.min(1)):
        return seconds
    is_whole = samples >= 0.7 * np.quantile(samples, 0.75)
    return seconds.rows(is_whole & np.isfinite(seconds.slice_variance).all(1))


def _noise_of_means(seconds: Seconds) -> np.ndarray:
    """The variance that white noise gives the mean of a second."""
    return seconds.slice_variance / np.minimum(seconds.samples, SLICES)


def _still_runs(seconds: Seconds) -> list[slice]:
    """Chains of overlapping windows, in each of which the slow band is no more than noise."""
    if (window := min(WINDOW, len(seconds.start))) < WINDOW - 2:
        return []

    def over_windows(x: np.ndarray, filter1d: Callable = uniform_filter1d) -> np.ndarray:
        return filter1d(x.astype(float), window, 0)[window // 2 :][: len(x) - window + 1]

    loudest = over_windows(seconds.movement, maximum_filter1d)
    if not (is_quiet := loudest < LOUDEST_NOISE).any():
        return []
    slow = over_windows(seconds.mean.astype(float) ** 2) - over_windows(seconds.mean) ** 2
    is_noise = slow <= _MOST_SLOW_VARIANCE * over_windows(_noise_of_means(seconds)) + 1e-10
    is_even = loudest <= 2.5 * over_windows(seconds.movement) + 1e-6
    is_even |= over_windows((seconds.changes / seconds.samples).mean(1)) < 0.1  # a flickering bit
    firsts = np.flatnonzero(is_quiet & is_noise.all(1) & is_even)
    chains = np.split(firsts, np.flatnonzero(np.diff(firsts) >= window) + 1)
    return [slice(int(chain[0]), int(chain[-1]) + window) for chain in chains if len(chain)]


def _shows_noise(still: Seconds) -> bool:
    return bool(still.changes.sum() > 0.15 * still.samples.sum())


def _is_steady_noise(still: Seconds) -> bool:
    """Whether it is equally loud throughout, and has no slow part but a straight thermal drift."""
    count, noise = len(still.start), _noise_of_means(still).mean(0)
    time = np.linspace(-1, 1, count)
    means = still.mean - still.mean.mean(0, dtype=float)
    drift = np.outer(time, time @ means / (time @ time)) * (count > LEAST_SECONDS)
    slow = (means - drift).var(0, ddof=1)
    if (slow > (1.15 + 4 * np.sqrt(2 / count)) * noise + 1e-10).any():
        return False
    # A sensor's own low-pass filter leaves fewer independent samples in a second.
    power = still.deviation.astype(float) ** 2
    independent = np.minimum(still.samples.mean(0) - 1, power.mean(0) / noise.clip(min=1e-20))
    expected = (2 * power.mean(0) ** 2 / independent.clip(min=1)).sum()
    return bool(power.sum(1).std() <= (_MOST_UNSTEADINESS + 2 / count**0.5) * np.sqrt(expected))
