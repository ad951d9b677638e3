"""How much of each head `harlab anonymise` covers, and how much speech it leaves.

Heads are measured in the decoded copy, at places that neither of its networks gave.
"""

import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from common import DATA, Options, in_scratch, main
from PIL import Image, ImageDraw
from scipy.io import wavfile
from scipy.signal import fftconvolve

from harlab.apps.anonymise.folder import Treated
from harlab.apps.anonymise.footage import FootageCopier
from harlab.apps.anonymise.writers import GREY
from harlab.apps.labelling.speech import RATE, Whisper
from harlab.io import media
from harlab.nn.backbones import frozen

COVERED = 0.98
"""The share of a head's ellipse that must be the cover's grey."""
CLIPS = os.environ.get("CLIPS", "*")
"""A pattern for the recordings of UTD-MHAD."""
EVERY = int(os.environ.get("EVERY", 1))
"""Whisper hears every so many clips."""
SHEETS = os.environ.get("SHEETS")
"""A folder for each video's worst frame, before and after, with the witness's heads drawn in."""

KINECT_FOCAL_LENGTH, HEAD_RADII = 262.5, np.array([0.09, 0.12])
"""Pixels of a 320 x 240 picture, and metres."""
# In each first frame: x, y, width and height, in pixels of a 270 x 480 picture. Model-labelled.
FIRST_HEADS = {
    "one/cam01": [(121, 101, 26, 38), (18, 84, 15, 22)],
    "one/cam02": [(135, 115, 20, 33), (199, 130, 13, 18)],
    "one/cam03": [(152, 124, 28, 40)],
    "one/cam04": [(64, 138, 28, 37)],
    "two/cam01": [(120, 100, 26, 38), (20, 84, 15, 22), (216, 218, 38, 44)],
    "two/cam02": [(134, 115, 20, 33), (198, 130, 13, 18), (41, 174, 27, 33)],
}
SENTENCES = (
    "Please bring the heavy wrench over to the second bench",
    "Her daughter starts school in the village next autumn",
    "I told the foreman that my shoulder still hurts",
    "Nobody checked the pressure valve last night",
    "Careful",
    "His phone number ends with seven four two",
    "We are meeting at the harbour after work",
    "Not yet",
)
VOICES = ("en-us+f4", "en-gb-x-rp", "en-us+m7", "en-029+f1", "en-gb+m2")
TUNED_ON = ("D", "J", "K")


def _frames(path: Path, size: tuple[int, int]) -> Iterator[np.ndarray]:
    return (picture.upright(*size) for _, picture in media.pictures(path, 0))


def _is_grey(pixels: np.ndarray) -> np.ndarray:
    return (np.abs(pixels - (GREY - 16) * 255 / 219) < 8).all(2)


def _measured(
    video: Path, heads: np.ndarray, size: tuple[int, int], copier: FootageCopier, folder: Path
) -> tuple[np.ndarray, float]:
    """Whether each head `[frame, head]` is covered, and the share of the picture that is."""
    copier.copy(video, copy := folder / "copy.mp4", (), Treated("", ""))
    rows, columns = np.mgrid[: size[1], : size[0]] + 0.5
    shares, areas, worst = [], [], (2.0, 0, None)
    frames = zip(_frames(video, size), _frames(copy, size), heads, strict=True)
    for number, (original, pixels, ellipses) in enumerate(frames):
        is_grey = _is_grey(pixels)
        inside = [np.hypot((columns - x) / w, (rows - y) / h) <= 0.5 for x, y, w, h in ellipses]
        shares.append([is_grey[mask].mean() for mask in inside])
        areas.append(is_grey[~_is_grey(original)].mean())  # a grey wall is no cover
        if min(shares[-1]) < worst[0]:
            worst = min(shares[-1]), number, np.hstack([original, pixels])
    if SHEETS:
        sheet = Image.fromarray(worst[2])
        for x, y, w, h in heads[worst[1]]:
            for left in (x - w / 2, x - w / 2 + size[0]):
                ImageDraw.Draw(sheet).ellipse((left, y - h / 2, left + w, y + h / 2), None, "red")
        sheet.save(Path(SHEETS, f"{worst[0]:.2f}-{'-'.join(video.parts[-3:])}.png"))
    return np.array(shares) >= COVERED, float(np.mean(areas))


def utd(folder: Path, options: Options) -> None:
    """The witness is the Kinect's head joint, which comes from its depth camera.

    The colour camera's centre is 4 pixels lower, as the uncovered frames show.
    """
    copier, covered, areas = FootageCopier(), {}, []
    for video in sorted(DATA.glob(f"utd-mhad/*/{CLIPS}/rgb.mp4")):
        skeleton = pd.read_csv(video.with_name("skeleton.csv"))
        times = [seconds for seconds, _ in media.pictures(video, 0)]
        x, y, z = (np.interp(times, skeleton.time, skeleton[f"head_{axis}"]) for axis in "xyz")
        scale = KINECT_FOCAL_LENGTH / z
        heads = np.column_stack([160 + x * scale, 124 - y * scale, 2 * HEAD_RADII * scale[:, None]])
        is_covered, area = _measured(video, heads[:, None], (320, 240), copier, folder)
        covered.setdefault(video.parts[-3], []).extend(is_covered[:, 0])
        areas.append(area)
    for name, subjects in (("everyone", covered), ("test people", ("s2", "s4", "s6", "s8"))):
        frames = np.concatenate([covered[subject] for subject in subjects])
        print(f"UTD-MHAD, {name}: {frames.sum()} of {len(frames)} frames", flush=True)
    print(f"{len(areas)} clips, {np.mean(areas):.1%} of the picture covered", flush=True)


def _followed(video: Path, first_heads: list[tuple[int, int, int, int]]) -> np.ndarray:
    """Each head through the video, as the patch that differs least from its recent look."""
    heads, looks, track, reach = np.array(first_heads), {}, [], 6
    for pixels in _frames(video, (270, 480)):
        padded = np.pad(pixels.astype(float), ((64, 64), (64, 64), (0, 0)), "edge")
        for number, (x, y, w, h) in enumerate(heads):
            w, h = w * 2 // 3, h * 2 // 3  # without the background
            top, left = 64 + y - h // 2 - reach, 64 + x - w // 2 - reach
            region = padded[top : top + h + 2 * reach, left : left + w + 2 * reach]
            look = looks.setdefault(number, region[reach:-reach, reach:-reach])
            errors = fftconvolve(region**2, np.ones_like(look), "valid") - 2 * fftconvolve(
                region, look[::-1, ::-1, ::-1], "valid"
            )
            down, right, _ = np.unravel_index(errors.argmin(), errors.shape)
            heads[number, :2] += right - reach, down - reach
            looks[number] = 0.8 * look + 0.2 * region[down : down + h, right : right + w]
        track.append(heads.copy())
    return np.array(track)


def _by_cap(video: Path, first_heads: list[tuple[int, int, int, int]]) -> np.ndarray:
    """For the view in which the patch slips onto an arm: the head moves as its turquoise cap."""
    centres = []
    for pixels in _frames(video, (270, 480)):
        red, green, blue = pixels[:200].astype(int).transpose(2, 0, 1)
        rows, columns = np.nonzero((green > red + 45) & (abs(green - blue) < 25))
        centres.append([np.median(columns), np.median(rows), 0, 0])
    return np.array(first_heads) + (np.array(centres) - centres[0])[:, None]


def scenes(folder: Path, options: Options) -> None:
    """The witness follows patches of the original, bystanders included."""
    copier = FootageCopier()
    for name, first_heads in FIRST_HEADS.items():
        video, started = DATA / f"people-on-video/{name}.mp4", time.process_time()
        heads = (_by_cap if name == "one/cam04" else _followed)(video, first_heads)
        is_covered, area = _measured(video, heads, (270, 480), copier, folder)
        print(
            f"{name}: each head in {is_covered.sum(0)} of {len(heads)} frames, {area:.1%} of the "
            f"picture covered, {time.process_time() - started:.0f} s of CPU",
            flush=True,
        )


def _sound(path: Path) -> np.ndarray:
    return np.concatenate(list(media.sound(path, 0, RATE)))[: 5 * RATE]


def _words(text: str) -> Counter[str]:
    return Counter(re.findall("[a-z]+", text.casefold()))


def _clips() -> list[Path]:
    return sorted(DATA.glob("kitchen/*/*/sound.ogg"))


def noise(folder: Path, options: Options) -> None:
    copier, kept = FootageCopier(), {False: [], True: []}
    for clip in _clips():
        copier.copy(clip, folder / "copy.ogg", (), treated := Treated("", ""))
        share = 1 - treated.silenced_seconds / treated.sound_seconds
        kept[clip.parts[-3] not in TUNED_ON].append(share)
    print(
        f"{np.mean(kept[True] + kept[False]):.1%} of the time is kept, and "
        f"{np.mean(kept[True]):.1%} in the {len(kept[True])} clips of the other homes"
    )


def speech(folder: Path, options: Options) -> None:
    """A sentence in each clip of the homes not tuned on, at the clip's own RMS level."""
    copier, random = FootageCopier(), np.random.default_rng(0)
    whisper, silent, words = frozen.load(Whisper, "openai/whisper-tiny"), [], Counter()
    whisper.model.generation_config.max_length = 48  # on noise, it can repeat itself for long
    for number, clip in enumerate(_clips()):
        if clip.parts[-3] in TUNED_ON:
            continue
        sentence, voice = SENTENCES[number % len(SENTENCES)], VOICES[number % len(VOICES)]
        subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", folder / "said.wav", sentence])
        rate, said = wavfile.read(folder / "said.wav")
        first, last = np.flatnonzero(np.abs(said) > 100)[[0, -1]]
        said, mix = soxr.resample(said[first:last].astype("f4"), rate, RATE), _sound(clip)
        at = random.integers(len(mix) - len(said))
        mix[at : at + len(said)] += said * mix.std() / said.std()
        wavfile.write(folder / "mix.wav", RATE, mix)
        copier.copy(folder / "mix.wav", folder / "copy.wav", (), Treated("", ""))
        copy = _sound(folder / "copy.wav")
        silent.append(np.mean(copy[at : at + len(said)] == 0))
        if number % EVERY == 0:
            words.update(clips=1, said=_words(sentence).total())
            for name, sound in (("in the copies", copy), ("in the originals", mix)):
                heard = " ".join(text for *_, text in whisper.hear(sound, "en"))
                words[name] += (_words(heard) & _words(sentence)).total()
    print(f"{np.mean(silent):.1%} of the speech is zeros, and in the worst clip {min(silent):.1%}")
    print(f"Words: {dict(words)}", flush=True)


if __name__ == "__main__":
    main(__doc__, {part.__name__: in_scratch(part) for part in (utd, scenes, noise, speech)})
