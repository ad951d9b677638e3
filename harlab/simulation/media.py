"""A chest camera and a room microphone for a simulated worker."""

from pathlib import Path

import av
import numpy as np
from scipy.io import wavfile
from scipy.signal import butter, sosfilt

from harlab.simulation.work import Step

FRAME_RATE = 10
HEIGHT, WIDTH = 96, 128
SOUND_RATE = 16_000
# What the worker carries: its colour, and its half height and half width in pixels.
_LOADS = {"crate": ((200, 140, 60), 20, 30), "tool": ((60, 90, 220), 34, 6)}


def write_video(path: Path, steps: list[Step], rng: np.random.Generator) -> None:
    """A floor or a bench in the worker's own light, and whatever they carry."""
    light = rng.uniform(0.8, 1.1)
    texture = rng.normal(0, 8, (HEIGHT // 8, WIDTH // 8, 1)).repeat(8, 0).repeat(8, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", FRAME_RATE, width=WIDTH, height=HEIGHT)
        for start, end, activity in steps:
            for index in range(round(start * FRAME_RATE), round(end * FRAME_RATE)):
                picture = np.roll(texture, 2 * index * activity.walking, 0) + (120, 120, 110)
                if activity.carries:
                    colour, half_height, half_width = _LOADS[activity.carries]
                    y, x = (HEIGHT // 2, WIDTH // 2) + rng.integers(-3, 4, 2)
                    picture[y - half_height : y + half_height, x - half_width : x + half_width] = (
                        colour
                    )
                pixels = (picture * light).clip(0, 255).astype(np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def write_sound(path: Path, steps: list[Step], rng: np.random.Generator) -> None:
    """The hall's noise, and a band of noise while a machine runs."""
    sound = rng.normal(0, rng.uniform(0.005, 0.02), round(steps[-1][1] * SOUND_RATE))
    for start, end, activity in steps:
        if activity.noise_pitch:
            pitch = activity.noise_pitch * rng.uniform(0.9, 1.1)
            band = butter(2, [0.8 * pitch, 1.25 * pitch], "bandpass", fs=SOUND_RATE, output="sos")
            segment = sound[round(start * SOUND_RATE) : round(end * SOUND_RATE)]
            segment += sosfilt(band, rng.normal(0, rng.uniform(0.1, 0.3), len(segment) + 1))[1:]
    wavfile.write(path, SOUND_RATE, (sound.clip(-1, 1) * 32767).astype(np.int16))
