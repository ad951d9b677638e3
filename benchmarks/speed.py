"""Start-up, prediction, video features and the demo. Run it on an otherwise idle machine.

HARLAB_DATA=DIR python benchmarks/speed.py PART...
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from common import DATA, Options, in_scratch, main, named
from common import harlab as run_harlab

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


def predict(scratch: Path, options: Options) -> None:
    """From raw files with an empty cache. Speed does not depend on how well a model is trained."""
    data = DATA
    for name, names in (("hapt", ["imu"]), ("openpack", ["atr01", "atr02"]), ("utd-mhad", ["imu"])):
        module = harlab.WindowDataModule(data / name, streams=names)
        model = harlab.Classifier()
        model.build_for(module)
        os.environ["HARLAB_CACHE"] = str(scratch / f"empty-{name}")
        started = time.perf_counter()
        timeline = harlab.Predictor(model).predict(data / name)
        speed = (timeline.end - timeline.start).sum() / (time.perf_counter() - started)
        print(f"predict, {name}: {speed:,.0f} times real time")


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
    preparation = streams.preparation_for("video", 48, 1, VIDEO, streams.AudioSettings())
    vision = backbone("video", VIDEO.backbone)
    frames = np.zeros((FRAMES_AT_ONCE[vision.device.type], vision.size, vision.size, 3), np.uint8)
    vision.features(frames)
    bare = len(frames) / statistics.median(timed(lambda: vision.features(frames)) for _ in range(7))
    print(f"bare backbone: {bare:.1f} frames a second")
    write_video(scratch / "720p/p/r/depth.mp4", 40, 720, 1280, 30)
    clips = harlab.open_dataset(DATA / "utd-mhad" / "s1").recordings[:20]
    for name, recordings in (
        ("UTD-MHAD clips", clips),
        ("720p at 30 Hz", harlab.open_dataset(scratch / "720p").recordings),
    ):
        for attempt in ("first", "second"):
            started = time.perf_counter()
            tracks = corpus.read_tracks(recordings, {"depth": preparation})
            speed = sum(streams["depth"].length for streams in tracks) / (
                time.perf_counter() - started
            )
            print(
                f"{name}, {attempt} run: {speed:,.1f} frames a second, {speed / bare:.0%} of bare"
            )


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
    main(__doc__, named(*map(in_scratch, (help_, predict, features, memory, demo))))
