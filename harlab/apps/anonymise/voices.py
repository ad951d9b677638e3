"""When someone speaks, on any channel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
from scipy.ndimage import label, uniform_filter1d
from scipy.signal import istft, stft

from harlab.io.media.audio import channels
from harlab.recording import Interval, merge_intervals

RATE, STEP = 16_000, 512
"""Silero gives a chance of speech for each `STEP` samples."""
SPEECH, STILL_SPEECH = 0.35, 0.15
"""Speech is a stretch above the second chance that reaches the first."""
SPEECH_UNDER_A_HUM = 0.7
"""The first chance, once the steady noise is taken out. What that leaves can sound like a voice."""
MARGIN = 0.4
"""Seconds that are silenced before and after it."""
_PIECE, _OVERLAP = 400 * STEP, 64 * STEP
_LEVEL = 0.05


def _pieces(path: Path, file_rate: int) -> Iterator[tuple[float, np.ndarray]]:
    """Start times, and overlapping pieces `[channel, sample]` at `RATE`."""
    blocks: list[np.ndarray] = []
    start, length = 0, 0
    piece, overlap = (round(samples * file_rate / RATE) for samples in (_PIECE, _OVERLAP))

    def resampled(sound: np.ndarray) -> np.ndarray:
        return soxr.resample(sound.T.clip(-1e6, 1e6), file_rate, RATE).T

    for block in channels(path, 0):
        blocks.append(block)
        length += block.shape[1]
        while length >= piece:
            sound = np.hstack(blocks)
            yield start / file_rate, resampled(sound[:, :piece])
            blocks = [sound[:, piece - overlap :]]
            start, length = start + piece - overlap, length - piece + overlap
    if length:
        yield start / file_rate, resampled(np.hstack(blocks))


def _chances(silero: Any, sound: np.ndarray) -> np.ndarray:
    """For each step, the mean of three hearings, on the channel where it is highest.

    They are the sound as it is, at an even level, and backwards. Speech is speech in all three,
    whereas clatter seldom passes in more than one.
    """
    sound = np.pad(sound, ((0, 0), (0, -sound.shape[1] % STEP or STEP)))
    centred = sound - sound.mean(1, keepdims=True)
    level = np.sqrt(uniform_filter1d(centred**2, RATE // 2, axis=1).clip(0))
    even = _LEVEL * centred / (level + 1e-5)
    backwards = _LEVEL * centred[:, ::-1] / (centred.std(1, keepdims=True) + 1e-5)
    hearings = torch.tensor(np.vstack([sound, even, backwards]), dtype=torch.float32)
    with torch.inference_mode():
        plain, levelled, reversed_ = np.split(silero.audio_forward(hearings, RATE).numpy(), 3)
    return ((plain + levelled + reversed_[:, ::-1]) / 3).max(0)


def _without_steady_noise(sound: np.ndarray) -> np.ndarray:
    """Each frequency loses twice its median power, which a hum sets and speech does not."""
    window, overlap = 2 * STEP, 3 * STEP // 2
    *_, spectra = stft(np.pad(sound, ((0, 0), (0, 2 * window))), nperseg=window, noverlap=overlap)
    power = np.abs(spectra) ** 2
    gains = np.sqrt((1 - 2 * np.median(power, -1, keepdims=True) / (power + 1e-20)).clip(0))
    return istft(spectra * gains, nperseg=window, noverlap=overlap)[1][:, : sound.shape[1]]


def speech_in(silero: Any, path: Path, file_rate: int) -> list[Interval]:
    """In the file's own seconds, with `MARGIN`."""
    speech = []
    for start, sound in _pieces(path, file_rate):
        for heard, least in ((sound, SPEECH), (_without_steady_noise(sound), SPEECH_UNDER_A_HUM)):
            chances = np.nan_to_num(_chances(silero, heard), nan=1)
            stretches, _ = label(chances >= STILL_SPEECH)
            for stretch in np.unique(stretches[chances >= least]):
                first, last = (np.flatnonzero(stretches == stretch)[[0, -1]] * STEP / RATE).tolist()
                speech.append((start + first - MARGIN, start + last + STEP / RATE + MARGIN))
    return merge_intervals(speech)
