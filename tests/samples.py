"""Tiny data folders whose contents a test can state in closed form."""

from fractions import Fraction

import av
import numpy as np
import pandas as pd

from harlab.datasets import open_dataset

IMU = ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = pd.DataFrame(content).to_csv(index=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def recording_of(root, files, description=None):
    for name, content in files.items():
        write(root / "p1" / "r1" / name, content)
    if description:
        write(root / "dataset.yaml", description)
    return open_dataset(root).recordings[0]


def write_ramps(root, people=4, seconds=60, recordings=1):
    """Stream `clock` reads the time and 1000 times the person; labels alternate every 5 s."""
    time = np.arange(seconds * 50) / 50
    starts = np.arange(0, seconds, 5)
    for person in range(1, people + 1):
        for index in range(recordings):
            folder = root / f"p{person}" / f"r{index}"
            write(folder / "clock.csv", {"time": time, "now": time, "who": 1000 * person})
            labels = ["ab"[(i + index) % 2] for i in range(len(starts))]
            ends = np.minimum(starts + 5, seconds)
            write(folder / "labels.csv", {"start": starts, "end": ends, "label": labels})
    return root


def write_video(path, times, brightness, clicks=None, codec="mpeg4", codec_options=None, **options):
    """Plain frames at any `times`; `clicks` are a sound track's first second and its samples."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        video = container.add_stream(codec, 10, codec_options, width=32, height=32)
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        audio = clicks and container.add_stream("aac", 22_050, layout="mono")
        for time, value in zip(times, brightness, strict=True):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), value, np.uint8), "rgb24")
            frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if clicks:
            frame = av.AudioFrame.from_ndarray(np.float32(clicks[1])[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 22_050, round(clicks[0] * 22_050)
            frame.time_base = Fraction(1, 22_050)
            container.mux(audio.encode(frame) + audio.encode())
    return path


def write_waves(root):
    """Three people, whose wrist swings about one axis after another."""
    time = np.arange(1500) / 50
    for person in (1, 2, 3):
        swings = [np.sin((5 + person) * time) * (time // 10 == axis) for axis in range(3)]
        channels = dict(zip(IMU, [swings[0], swings[1], 1 + swings[2], *swings], strict=True))
        write(root / f"p{person}/r/wrist.csv", {"time": time, **channels})
        labels = "start,end,label,text\n0,10,saw,sawing\n10,20,sand,sanding\n20,30,tap,tapping\n"
        write(root / f"p{person}/r/labels.csv", labels)
    return root


def swings(people=4, each=12, seconds=1.0, rate=50, classes=3):
    """`X, y, groups`: in class `n`, axis `n % 3` swings; everyone has a pace of their own."""
    random, time = np.random.default_rng(0), np.arange(round(seconds * rate)) / rate
    y, person = np.tile(np.arange(each) % classes, people), np.repeat(np.arange(people), each)
    X = random.normal(0, 0.05, (len(y), len(time), 6)) + [0, 0, 1, 0, 0, 0]
    for example, label, who in zip(X, y, person, strict=True):
        wave = (1 + label // 3) * np.sin((12 + who) * time + random.uniform(0, 7))
        example[:, label % 3 :: 3] += wave[:, None]
    return X, y, np.array([f"p{who + 1}" for who in person])
