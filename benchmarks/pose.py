"""Pose from video: against UTD-MHAD's Kinect, between four cameras, and as a stream to train on."""

import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import pandas as pd
from common import DATA, Options, in_scratch, main, named, report

import harlab
from harlab.datasets import open_dataset
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.forward import unit
from harlab.kinematics.names import SIDES
from harlab.kinematics.skeleton import Skeleton
from harlab.movement import rula
from harlab.vision.people import people_in

TUNING, TEST = ["s1", "s3", "s5", "s7"], ["s2", "s4", "s6", "s8"]
VIDEO_LAG = 5
"""Frames at 30 Hz by which the data set's video trails its skeleton, on the tuning people."""


def _videos(subjects: list[str]) -> list[Path]:
    return [path for name in subjects for path in sorted(DATA.glob(f"utd-mhad/{name}/*/rgb.mp4"))]


def _skeleton(path: Path, stream: str) -> Skeleton:
    return Skeleton.of(open_dataset(path).recordings[0].streams[stream].load())


def _between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos((unit(one) * unit(other)).sum(1).clip(-1, 1)))


def _arm_angles(skeleton: Skeleton) -> np.ndarray:
    """`[frame, side, 2]`: the upper arm against the trunk, and the elbow's bend."""
    hips = skeleton.middle("hip")
    pelvis = skeleton.joints["pelvis"]
    down = (pelvis if hips is None else np.where(np.isnan(hips), pelvis, hips)) - skeleton.middle(
        "shoulder"
    )
    sides = []
    for side in SIDES:
        shoulder, elbow, wrist = (
            skeleton.joints.get(f"{side}_{name}", np.full_like(down, np.nan))
            for name in ("shoulder", "elbow", "wrist")
        )
        upper = elbow - shoulder
        sides.append(np.column_stack([_between(upper, down), _between(upper, wrist - elbow)]))
    return np.stack(sides, 1)


def _errors(video: Path, estimate: Skeleton, lag: int = 0) -> np.ndarray:
    """The video is mirrored against the Kinect's names."""
    truth = _skeleton(video.parent, "skeleton").mirrored()
    frames = np.array(estimate.grid) - truth.grid.start - lag
    is_shared = (frames >= 0) & (frames < len(truth.grid))
    return _arm_angles(estimate)[is_shared] - _arm_angles(truth)[frames[is_shared]]


def _print_errors(name: str, errors: list[np.ndarray]) -> None:
    pooled = np.concatenate(errors)
    shoulder, elbow = np.nanmean(np.abs(pooled), (0, 1))
    print(
        f"{name}: shoulder {shoulder:.2f}, elbow {elbow:.2f}; {np.isfinite(pooled).mean():.1%} seen"
    )


def kinect(options: Options) -> None:
    poses = {video: _skeleton(video, "rgb.pose") for video in _videos(TUNING + TEST)}
    for lag in (0, VIDEO_LAG):
        errors = {video: _errors(video, pose, lag) for video, pose in poses.items()}
        for name, subjects in {"tuning": TUNING, "test": TEST, "all": TUNING + TEST}.items():
            _print_errors(f"{name}, lag {lag}", [errors[video] for video in _videos(subjects)])


def lag(options: Options) -> None:
    poses = {video: _skeleton(video, "rgb.pose") for video in _videos(TUNING)}
    for frames in range(9):
        _print_errors(f"lag {frames}", [_errors(*pair, frames) for pair in poses.items()])
    truths = [_skeleton(video.parent, "skeleton").mirrored() for video in poses]
    errors = [angles[VIDEO_LAG:] - angles[:-VIDEO_LAG] for angles in map(_arm_angles, truths)]
    _print_errors(f"the Kinect against itself, {VIDEO_LAG} frames later", errors)


@in_scratch
def speed(folder: Path, options: Options) -> None:
    """In CPU time, with decoding, the loading of the networks and smoothing."""
    full_hd = [DATA / "people-on-video/one/cam04.mp4"]
    for name, videos in {"320 x 240": _videos(TEST)[::4], "1088 x 1920": full_hd}.items():
        started = time.process_time()
        for video in videos:
            open_dataset(video).recordings[0].streams[f"{video.stem}.pose"].load()
        seconds = time.process_time() - started
        frames = sum(people_in([video]).frames for video in videos)
        print(f"{name}: {frames / seconds:.0f} frames a second, over {frames} frames")


def views(options: Options) -> None:
    """The mean difference over all pairs of cameras, in the frames where both see the joint."""
    curves = []
    for video in sorted(DATA.glob("people-on-video/one/*.mp4")):
        skeleton = _skeleton(video, f"{video.stem}.pose")
        angles, arms = joint_angles(skeleton), _arm_angles(skeleton)
        scores = rula.rula(skeleton, angles, rula.Assumptions()).scores
        for column, side in enumerate(SIDES):
            angles[f"{side}_shoulder_elevation"] = arms[:, column, 0]
        curves.append(pd.DataFrame(angles).assign(rula=np.where(scores > 0, scores, np.nan)))
        print(f"{video.stem}: mean RULA {curves[-1].rula.mean():.1f}")
    differences = pd.concat([(one - other).abs() for one, other in combinations(curves, 2)])
    sides = differences.melt().replace({"variable": {"^(left|right)_": ""}}, regex=True)
    print(sides.groupby("variable").value.mean().round(1).to_string())
    levels = differences.rula.dropna()
    print(f"RULA equal: {(levels == 0).mean():.0%}; within one: {(levels <= 1).mean():.0%}")


@in_scratch
def bench(folder: Path, options: Options) -> None:
    """The lower body is painted over, or cut out of the picture. One take of each test clip."""
    for name in ("whole", "painted over", "cut off"):
        errors, trunks, legs = [], [], []
        for number, video in enumerate(_videos(TEST)[::4]):
            _hide_legs(video, copy := folder / name / str(number) / "rgb.mp4", name)
            pose = _skeleton(copy, "rgb.pose")
            errors.append(_errors(video, pose))
            trunks.append(np.nanmedian(joint_angles(pose)["trunk_flexion"]))
            legs.append(np.isfinite(pose.joints.get("left_ankle", np.nan)).mean())
        _print_errors(name, errors)
        print(f"  trunk flexion {np.mean(trunks):.1f}; ankle called seen {np.mean(legs):.0%}")


def _hide_legs(video: Path, copy: Path, how: str) -> None:
    top = int(np.median(people_in([video]).sightings["pixels"][:, 23:25, 1])) // 2 * 2 - 6
    copy.parent.mkdir(parents=True)
    with av.open(video) as source, av.open(copy, "w") as container:
        stream = container.add_stream(
            "libx264", source.streams.video[0].average_rate, {"crf": "16"}
        )
        stream.width, stream.height = 320, top if how == "cut off" else 240
        for frame in source.decode(video=0):
            pixels = frame.to_ndarray(format="rgb24")[: stream.height]
            pixels[top if how == "painted over" else 240 :] = (140, 105, 70)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def actions(options: Options) -> None:
    """Accuracy per clip on the five actions that have video, with the default recipe."""
    whole = open_dataset(DATA / "utd-mhad")
    filmed = replace(whole, recordings=tuple(r for r in whole.recordings if "rgb" in r.streams))
    truth = {(r.subject, r.name): r.spans()[0].values["label"] for r in filmed.recordings}
    for stream in ("rgb.pose", "rgb"):
        accuracies = []
        for seed in options.seeds:
            settings = {"data.streams": [stream], "data.test": TEST, "data.seed": seed}
            out = options.out / f"five-actions-{stream}-{seed}"
            harlab.fit(filmed, "default", settings, out=out, overwrite=True)
            rows = pd.read_csv(out / "timeline.csv").eval("seconds = end - start")
            seconds = rows.groupby(["subject", "recording", "label"]).seconds.sum()
            answers = seconds.groupby(["subject", "recording"]).idxmax()
            is_right = [label == truth[subject, name] for subject, name, label in answers]
            accuracies.append(sum(is_right) / len(_videos(TEST)))
        report(stream, accuracies)


if __name__ == "__main__":
    main(__doc__, named(kinect, lag, speed, views, bench, actions))
