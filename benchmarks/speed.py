"""Start-up, prediction, skill, video features and the demo. Run it on an otherwise idle machine.

HARLAB_DATA=DIR python benchmarks/speed.py PART... [--release CHECKOUT]
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pyarrow.csv
from common import DATA, Options, in_scratch, main, named, scratch_folder
from common import harlab as run_harlab
from scipy.signal import resample_poly

import harlab
from harlab.data import corpus, streams
from harlab.data.features import FRAMES_AT_ONCE
from harlab.nn.backbones import backbone

VIDEO = streams.VideoSettings()
Cost = dict[str, float]


def timed(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def help_(scratch: Path, options: Options) -> None:
    command = [sys.executable, "-m", "harlab", "--help"]
    seconds = statistics.median(timed(lambda: subprocess.check_output(command)) for _ in range(5))
    print(f"harlab --help: {seconds:.2f} s")


def apart(job: Callable[..., object], *arguments: object) -> None:
    """In a process of its own, since a command inherits the peak memory of its caller."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(job, *arguments).result()


def write_days(path: Path, days: int) -> None:
    """HAPT's recordings, end to end and over again, as a CSV of six channels at 100 Hz."""
    signals = [r.streams["imu"].load() for r in harlab.open_dataset(DATA / "hapt").recordings]
    values = resample_poly(np.vstack([s.values for s in signals], dtype=float), 2, 1).round(4)
    names = ["time", *signals[0].channels]
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.write(f"{','.join(names)}\n".encode())
        for hour in range(24 * days):
            rows = np.arange(360_000) + 360_000 * hour
            table = pyarrow.table([rows / 100, *values[rows % len(values)].T], names)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def checkouts(options: Options) -> dict[str, Path]:
    release = {"release": options.release} if options.release else {}
    return {"current": Path(__file__).parents[1], **release}


def take_turns(name: str, commands: dict[str, Callable[[Path], Cost]], rounds: int) -> None:
    """Each version's whole command, given a scratch folder with an empty cache."""
    costs = []
    for _, (version, command) in product(range(rounds), commands.items()):
        os.sync()  # or the command waits for the disk to take what was written before it
        with scratch_folder() as folder:
            costs.append({"version": version, **command(folder)})
    for version, runs in pd.DataFrame(costs).groupby("version"):
        each = " ".join(f"{seconds:.1f}" for seconds in runs.seconds)
        print(
            f"{name}, {version}: {runs.seconds.median():.1f} s ({each}), "
            f"{runs.cpu_seconds.median():.1f} s of CPU, {runs.gigabytes.max():.2f} GB",
            flush=True,
        )


def predictions(data: Path, trained_on: str, options: Options) -> dict[str, Callable[[Path], Cost]]:
    """Each checkout trains its own model, once."""

    def predict(model: Path, checkout: Path, folder: Path) -> Cost:
        words = model, data.absolute(), "--out", folder / "timeline.csv"
        return run_harlab("predict", *words, checkout=checkout)

    commands = {}
    for version, checkout in checkouts(options).items():
        model = options.out.absolute() / f"speed-{version}-{trained_on}"
        if not (model / "model.ckpt").exists():
            briefly = "--streams", "imu", "--trainer.max_epochs", 2, "--out", model
            run_harlab("fit", (DATA / trained_on).absolute(), *briefly, checkout=checkout)
        commands[version] = partial(predict, model, checkout)
    return commands


def clips(scratch: Path, options: Options) -> None:
    """One clip shows what the command takes to start."""
    for name, data in (("one clip", "utd-mhad/s1/a01_t1"), ("UTD-MHAD", "utd-mhad")):
        take_turns(name, predictions(DATA / data, "utd-mhad", options), options.rounds)


def day(scratch: Path, options: Options) -> None:
    apart(write_days, scratch / "day/p/r/imu.csv", 1)
    take_turns("one day", predictions(scratch / "day", "hapt", options), options.rounds)


def week(scratch: Path, options: Options) -> None:
    """It takes 7 GB of disk. Release 0.2.0 would hold the whole table in memory."""
    apart(write_days, scratch / "week/p/r/imu.csv", 7)
    current = predictions(scratch / "week", "hapt", options)["current"]
    take_turns("seven days", {"current": current}, rounds=1)


def skill(scratch: Path, options: Options) -> None:
    """The memory is that of the largest process."""

    def assess(checkout: Path, folder: Path) -> Cost:
        data = (DATA / "ui-prmd").absolute()
        return run_harlab("skill", data, "--out", folder / "run", checkout=checkout)

    commands = {name: partial(assess, checkout) for name, checkout in checkouts(options).items()}
    take_turns("skill on UI-PRMD", commands, options.rounds)


def write_video(path: Path, seconds: int, height: int, width: int, rate: int) -> None:
    path.parent.mkdir(parents=True)
    texture = np.random.default_rng(0).integers(
        255, size=(height // 8, width // 8, 3), dtype=np.uint8
    )
    texture = texture.repeat(8, 0).repeat(8, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", rate, {"preset": "ultrafast"}, width=width, height=height
        )
        for index in range(seconds * rate):
            frame = av.VideoFrame.from_ndarray(np.roll(texture, 2 * index, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def features(scratch: Path, options: Options) -> None:
    """It takes turns with the bare backbone, and starts each time with an empty cache."""
    preparation = streams.preparation_for("video", 48, 1, VIDEO, streams.AudioSettings())
    vision = backbone("video", VIDEO.backbone)
    frames = np.zeros((FRAMES_AT_ONCE[vision.device.type], vision.size, vision.size, 3), np.uint8)
    write_video(scratch / "720p/p/r/depth.mp4", 40, 720, 1280, 30)
    videos = harlab.open_dataset(DATA / "utd-mhad" / "s1").recordings[:20]
    for name, recordings in (
        ("UTD-MHAD clips", videos),
        ("720p at 30 Hz", harlab.open_dataset(scratch / "720p").recordings),
    ):
        bare, speeds = [], []
        for _ in range(options.rounds):
            seconds = statistics.median(timed(lambda: vision.features(frames)) for _ in range(7))
            bare.append(len(frames) / seconds)
            with scratch_folder():
                started = time.perf_counter()
                tracks = corpus.read_tracks(recordings, {"depth": preparation})
                seconds = time.perf_counter() - started
            speeds.append(sum(streams["depth"].length for streams in tracks) / seconds)
        speed, of_bare = statistics.median(speeds), statistics.median(np.divide(speeds, bare))
        print(f"{name}: {speed:.1f} frames a second, {of_bare:.0%} of the bare backbone's")


def memory(scratch: Path, options: Options) -> None:
    """Peak memory of extraction. An hour has 10,800 frames, so timm's smallest ViT stands in."""
    code = (
        "import resource, sys, timm, torch, harlab; from harlab.data import corpus, streams as s\n"
        "weights = sys.argv[1] + '/test_vit.pth'\n"
        "torch.save(timm.create_model('test_vit').state_dict(), weights)\n"
        "video = s.VideoSettings(backbone=weights)\n"
        "how = s.preparation_for('video', 48, 1, video, s.AudioSettings())\n"
        "corpus.read_tracks(harlab.open_dataset(sys.argv[1]).recordings, {'video': how})\n"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)"
    )
    for minutes in (6, 60):
        write_video(scratch / f"{minutes}/p/r/video.mp4", 60 * minutes, 120, 160, 6)
        peak = float(subprocess.check_output([sys.executable, "-c", code, scratch / str(minutes)]))
        print(f"{minutes} minutes of video: {peak:,.0f} MB")


def demo(scratch: Path, options: Options) -> None:
    cost = run_harlab("demo", "--out", scratch / "demo")
    print(f"harlab demo: {cost['seconds']:.0f} s and {cost['gigabytes']:.2f} GB")


if __name__ == "__main__":
    main(__doc__, named(*map(in_scratch, (help_, clips, day, week, skill, features, memory, demo))))
