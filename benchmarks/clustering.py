"""Clustering under imbalance, the paper's study, and clock synchronisation.

HARLAB_DATA=DIR python benchmarks/clustering.py PART... --mixtures mixtures.py --scorer score.py
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import PROTOCOLS
from common import DATA, Options, harlab, in_scratch, main, named, scored_by

from harlab import cluster, open_dataset
from harlab import sync as synchronise
from harlab.apps.sync.matching import match
from harlab.dsp.motion_energy import motion_energy

SHARES = {"dsads-office": (0.33, 0.5, 0.7, 0.9), "hapt": (0.33, 0.5, 0.7)}
# The method was chosen on the other people, with other seeds.
HELD_OUT = {"dsads-office": "p5 p6 p7 p8", "hapt": PROTOCOLS["hapt"].folds[0]}


@in_scratch
def mixtures(scratch: Path, options: Options) -> None:
    for name, share in ((name, share) for name, shares in SHARES.items() for share in shares):
        scores = []
        for seed in options.seeds:
            folder = scratch / f"{name}-{share}-{seed}"
            words = [sys.executable, options.mixtures, DATA, name, share, folder, "--seed", seed]
            subprocess.run(list(map(str, words)), check=True)
            scores.append([])
            for count, people in (
                (3, ()),
                (3, ("--subjects", *HELD_OUT[name].split())),
                (None, ()),
            ):
                if not (run := folder / str(count)).exists():
                    cluster(folder / "data", count, out=run)
                files = folder / "truth.csv", run / "timeline.csv"
                scores[-1].append(scored_by(options.scorer, *files, *people)["ari"])
        everyone, held_out, proposed = np.mean(scores, 0)
        print(
            f"{name}, {share:.0%}: ARI {everyone:.3f} "
            f"({' '.join(f'{row[0]:.3f}' for row in scores)}); "
            f"held-out people {held_out:.3f}; with a proposed number {proposed:.3f}",
            flush=True,
        )


@in_scratch
def hands(scratch: Path, options: Options) -> None:
    """One wrist of OpenPack, in as many clusters as there are operations."""
    for model in (None, "motion"):
        run = cluster(DATA / "openpack", 10, ["atr01"], model=model, out=scratch / str(model))
        scores = scored_by(options.scorer, DATA / "truth/openpack.csv", run.folder / "timeline.csv")
        print(f"OpenPack, {model or 'features'}: ARI {scores['ari']:.3f}", flush=True)


def study(options: Options) -> None:
    for name in SHARES:
        harlab(
            "cluster",
            DATA / name,
            "--study",
            "imbalance",
            "--out",
            options.out / f"{name}-imbalance",
            "--overwrite",
        )


@in_scratch
def day(scratch: Path, options: Options) -> None:
    """One person's three recordings, repeated for eight hours and brought to 100 Hz."""
    files = sorted((DATA / "dsads-office" / "p1").glob("*/torso.csv"))
    rows = pd.concat(pd.read_csv(files[n]).drop(columns="time") for n in (0, 0, 0, 0, 1, 2))
    time = np.arange(8 * 3600 * 100) / 100
    (folder := scratch / "p1" / "day").mkdir(parents=True)
    with (folder / "imu.csv").open("w") as file:
        for hour, times in enumerate(np.split(time, 8)):
            table = {
                name: np.interp(times * 25 % len(rows), np.arange(len(rows)), x)
                for name, x in rows.items()
            }
            pd.DataFrame({"time": times.round(2), **table}).round(5).to_csv(
                file, index=False, header=not hour
            )
    cost = harlab("cluster", scratch / "p1", "--out", scratch / "run")
    print(
        f"Eight hours of 9 channels at 100 Hz: {cost['seconds']:.0f} s and "
        f"{cost['gigabytes']:.2f} GB"
    )


@in_scratch
def clocks(scratch: Path, options: Options) -> None:
    """A known shift of atr04 is written to a file, and corrected with the printed lines."""
    for recording in open_dataset(DATA / "openpack").recordings:
        signals, worst = {name: recording.streams[name].load() for name in ("atr02", "atr04")}, 0.0
        for number, (shift, ppm) in enumerate(
            [(60, 100), (-60, -100), (-60, 100), (13.37, -40), (2, 0)]
        ):
            (folder := scratch / f"{recording.subject}-{number}" / "p" / "r").mkdir(parents=True)
            for name, signal in signals.items():
                times = signal.times * (1 + ppm * 1e-6) + shift if name == "atr04" else signal.times
                table = pd.DataFrame(signal.values, columns=signal.channels)
                table.assign(time=times + 1.7e9).to_csv(folder / f"{name}.csv", index=False)
            root = folder.parent.parent
            (root / "dataset.yaml").write_text(
                synchronise(root, "atr02", out=root / "page.html").yaml()
            )
            after = {
                name: stream.load().times
                for name, stream in open_dataset(root).recordings[0].streams.items()
            }
            errors = (
                after["atr04"]
                - after["atr02"][0]
                - (signals["atr04"].times - signals["atr02"].times[0])
            )
            worst = max(worst, np.abs(errors).max())
        print(f"{recording.subject}: at most {1000 * worst:.0f} ms off")
    random = np.random.default_rng(options.seeds[0] + 100)
    people = [
        recording.streams["imu"].load() for recording in open_dataset(DATA / "hapt").recordings[::3]
    ]

    def piece(person: int, seconds: int) -> object:
        signal, length = people[person], 50 * seconds
        values = signal.values[random.integers(len(signal.times) - length) :][:length]
        return motion_energy("imu", replace(signal, times=signal.times[:length], values=values))

    for seconds in (15, 60, 180):
        pairs = (random.choice(len(people), 2, replace=False) for _ in range(200))
        matched = sum(bool(match(piece(a, seconds), piece(b, seconds), 120)) for a, b in pairs)
        print(f"Unrelated pieces of {seconds} s: {matched} of 200 get a number")


if __name__ == "__main__":
    main(__doc__, named(mixtures, hands, study, day, clocks))
