"""Accuracy per clip on real kitchen sounds, with each home held out in turn.

    HARLAB_DATA=DIR python benchmarks/sound.py [PART...] [--seeds N...] [--scorer score.py]

`default` is the protocol. `adapter` is the same with the encoder that reads the bands as they are.
`conditions` plays the held-out homes to the models of `default` through simulated microphones.
Finished runs are kept, so the same command goes on after an interruption. With `--scorer`, an
independent script scores the timelines of all homes together, and harlab's score must agree.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from common import DATA, Options, harlab, main, named, report, scored_by
from scipy import signal
from scipy.io import wavfile

from harlab import load, open_dataset
from harlab.recording import Audio

HOMES = ("D", "J", "Jaz", "K", "L", "M")
TRUTH = DATA / "truth" / "kitchen.csv"
CLIP = ["subject", "recording"]
RATE = 16_000


def with_rumble(sound: np.ndarray) -> np.ndarray:
    noise = signal.lfilter([1], [1, -0.95], np.random.default_rng(0).standard_normal(len(sound)))
    return sound + noise * sound.std() / noise.std() * 10 ** (-10 / 20)


CONDITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "30 dB quieter": lambda sound: sound * 10 ** (-30 / 20),
    "20 dB louder": lambda sound: sound * 10,
    "200 Hz to 5 kHz": lambda sound: signal.lfilter(
        *signal.butter(2, [200, 5000], "bandpass", fs=RATE), sound
    ),
    "sampled at 8 kHz": lambda sound: soxr.resample(soxr.resample(sound, RATE, 8000), 8000, RATE),
    "noise 10 dB below": with_rumble,
}


def clip_accuracy(timeline: pd.DataFrame) -> float:
    """A clip has one true class, and counts as the label that covers most of it."""
    seconds = (timeline.end - timeline.start).groupby([timeline[key] for key in [*CLIP, "label"]])
    longest = seconds.sum().sort_values().reset_index().groupby(CLIP).label.last()
    truth = pd.read_csv(TRUTH).set_index(CLIP).label
    return float((longest.reindex(truth.index) == truth).mean())


def trained(case: str, words: str, home: str, seed: int, options: Options) -> Path:
    run = options.out / f"kitchen-{case}-{home}-{seed}"
    if not (record := run / "benchmark.json").exists():
        common = f"--streams sound --test {home} --seed {seed} --overwrite {words}"
        record.write_text(
            json.dumps(harlab("fit", DATA / "kitchen", "--out", run, *common.split()))
        )
    return run


def protocol(case: str, words: str, options: Options) -> None:
    scores, seconds = [], []
    for seed in options.seeds:
        runs = [trained(case, words, home, seed, options) for home in HOMES]
        seconds += [json.loads((run / "benchmark.json").read_text())["seconds"] for run in runs]
        timeline = pd.concat([pd.read_csv(run / "timeline.csv") for run in runs], ignore_index=True)
        scores.append(clip_accuracy(timeline))
        if options.scorer:
            timeline.to_csv(joined := options.out / f"kitchen-{case}-{seed}.csv", index=False)
            other = scored_by(options.scorer, TRUTH, joined, "--per", "span")["accuracy"]
            if abs(other - scores[-1]) > 1e-3:
                raise SystemExit(f"{joined} scores {scores[-1]}, but {other} by {options.scorer}")
    report(f"kitchen, {case}, at most {max(seconds):.0f} s a fit", scores)


def default(options: Options) -> None:
    protocol("default", "", options)


def adapter(options: Options) -> None:
    protocol("adapter", "--model.media_encoder adapter", options)


def write_changed(change: Callable[[np.ndarray], np.ndarray], folder: Path) -> None:
    for recording in open_dataset(DATA / "kitchen").recordings:
        audio = recording.streams["sound"].load()
        assert isinstance(audio, Audio)
        sound = np.concatenate(list(audio.sound(0, RATE)))
        (copy := folder / str(recording)).mkdir(parents=True)
        wavfile.write(copy / "sound.wav", RATE, change(sound).astype(np.float32))


def conditions(options: Options) -> None:
    models = [
        {home: load(trained("default", "", home, seed, options)) for home in HOMES}
        for seed in options.seeds
    ]
    for name, change in CONDITIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            write_changed(change, Path(folder))
            scores = []
            for by_home in models:
                timelines = [by_home[home].predict(Path(folder) / home) for home in HOMES]
                scores.append(clip_accuracy(pd.concat(timelines, ignore_index=True)))
        report("kitchen, " + name, scores)


if __name__ == "__main__":
    main(__doc__, named(default, adapter, conditions))
