"""Start-up, prediction, skill, video features and the demo. Run it on an otherwise idle machine.

HARLAB_DATA=DIR python benchmarks/speed.py PART... [--release CHECKOUT]
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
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


def time_predict(
    scratch: Path,
    options: Options,
    name: str,
    data: Path,
    trained_on: str,
    beside_release: bool = True,
) -> None:
    """The whole command, with an empty cache. Each checkout trains its own model, once."""
    for version, checkout in checkouts(options).items():
        if version == "release" and not beside_release:
            continue
        model, out = (
            options.out.absolute() / f"speed-{version}-{trained_on}",
            scratch / "timeline.csv",
        )
        if not (model / "model.ckpt").exists():
            briefly = "--streams", "imu", "--trainer.max_epochs", 2, "--out", model
            run_harlab("fit", (DATA / trained_on).absolute(), *briefly, checkout=checkout)
        with scratch_folder():
            cost = run_harlab("predict", model, data.absolute(), "--out", out, checkout=checkout)
        timeline = pd.read_csv(out)
        speed = (timeline.end - timeline.start).sum() / cost["seconds"]
        print(
            f"predict, {name}, {version}: {cost['seconds']:.1f} s ({cost['cpu_seconds']:.1f} s of "
            f"CPU), {speed:,.0f} times real time, {cost['gigabytes']:.2f} GB",
            flush=True,
        )


def clips(scratch: Path, options: Options) -> None:
    """One clip shows what the command takes to start."""
    time_predict(scratch, options, "one clip", DATA / "utd-mhad/s1/a01_t1", "utd-mhad")
    time_predict(scratch, options, "UTD-MHAD", DATA / "utd-mhad", "utd-mhad")


def day(scratch: Path, options: Options) -> None:
    apart(write_days, scratch / "day/p/r/imu.csv", 1)
    time_predict(scratch, options, "one day", scratch / "day", "hapt")


def week(scratch: Path, options: Options) -> None:
    """It takes 7 GB of disk. Release 0.2.0 would hold the whole table in memory."""
    apart(write_days, scratch / "week/p/r/imu.csv", 7)
    time_predict(scratch, options, "seven days", scratch / "week", "hapt", beside_release=False)


def skill(scratch: Path, options: Options) -> None:
    for version, checkout in checkouts(options).items():
        with scratch_folder() as folder:
            data = (DATA / "ui-prmd").absolute()
            cost = run_harlab("skill", data, "--out", folder / "run", checkout=checkout)
        print(
            f"skill, UI-PRMD, {version}: {cost['seconds']:.1f} s ({cost['cpu_seconds']:.1f} s of "
            f"CPU), {cost['gigabytes']:.2f} GB in its largest process",
            flush=True,
        )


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
