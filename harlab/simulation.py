"""A simulated workshop, written as ordinary files. No real person was recorded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

RATE = 200
"""Movement is simulated at this rate, and each device samples it on its own."""
SHIFT_START_MS = 1_772_438_400_000


@dataclass(frozen=True)
class Activity:
    name: str
    seconds: float
    tilt: tuple[float, float]
    """The forearm's pitch and roll, in degrees."""
    beat: float
    """Strokes a second."""
    axis: int
    """Of the forearm, about which it swings."""
    swing: float
    """Degrees."""
    stoop: float = 0.0
    """Of the trunk, in degrees."""
    walking: bool = False


CYCLE = (
    Activity("fetch parts", 7, (-70, 0), 0.9, 1, 22, walking=True),
    Activity("saw", 9, (-15, 70), 1.5, 2, 12, stoop=20),
    Activity("sand", 10, (-20, 5), 2.4, 2, 7, stoop=25),
    Activity("drive screws", 8, (-25, 50), 1.3, 0, 35, stoop=15),
    Activity("hammer", 6, (5, 75), 1.9, 2, 25, stoop=10),
)
PAUSE = Activity("null", 5, (-60, 10), 0.3, 0, 2)


def write_workshop(
    folder: Path, workers: int = 6, seconds: float = 180, seed: int = 0
) -> list[str]:
    """Each worker has an own pace, strength and sensor mounting. Returns their names."""
    names = [f"p{number:02}" for number in range(1, workers + 1)]
    for number, name in enumerate(names):
        (recording := folder / name / "monday").mkdir(parents=True, exist_ok=True)
        _write_recording(recording, seconds, np.random.default_rng([seed, number]))
    (folder / "dataset.yaml").write_text("version: 1\nsimulated: true\nunlabelled: as-null\n")
    return names


def _schedule(
    seconds: float, pace: float, random: np.random.Generator
) -> list[tuple[float, float, Activity]]:
    steps, now = [], 0.0
    while now < seconds:
        for activity in CYCLE:
            for step in (activity, PAUSE) if random.random() < 0.3 else (activity,):
                end = min(seconds, now + step.seconds / pace * random.uniform(0.7, 1.3))
                if end > now:
                    steps.append((now, end, step))
                now = end
    return steps


def _write_recording(folder: Path, seconds: float, random: np.random.Generator) -> None:
    pace, strength = random.uniform(0.8, 1.25), random.uniform(0.7, 1.4)
    steps = _schedule(seconds, pace, random)
    time = np.arange(round(seconds * RATE)) / RATE
    step = np.searchsorted([start for start, _, _ in steps], time, side="right") - 1

    def along(values: object) -> np.ndarray:
        """One value per step, to a curve that eases from each to the next."""
        return uniform_filter1d(np.asarray(values, float)[step], RATE // 2, axis=0)

    activities = [activity for _, _, activity in steps]
    beat = along([a.beat * pace * random.uniform(0.9, 1.1) for a in activities])
    stroke = np.sin(2 * np.pi * np.cumsum(beat) / RATE)[:, None]
    swing = along([np.eye(3)[a.axis] * a.swing * strength for a in activities]) * stroke
    tilt = along([(a.tilt[1], -a.tilt[0], 0) + random.normal(0, 8, 3) for a in activities])
    forearm = Rotation.from_euler("xyz", tilt, degrees=True) * Rotation.from_rotvec(
        swing, degrees=True
    )
    lean = along([(0, a.stoop + random.normal(0, 4), 0) for a in activities])
    sway = along([(4 * a.walking, 0, 0.1 * a.swing * strength) for a in activities]) * stroke
    trunk = Rotation.from_euler("xyz", lean + sway, degrees=True)

    for name, pose, reach, rate in (
        ("wrist", forearm, (0.25, 0, 0), 50),
        ("waist", trunk, (0.1, 0, 0.1), 30),
    ):
        motion = _imu(pose, np.array(reach), random)
        sampled = np.arange(0.0 if name == "wrist" else random.uniform(0.1, 0.4), seconds, 1 / rate)
        sampled[1:] += random.normal(0, 0.001, len(sampled) - 1)
        if name == "waist":  # its radio drops out once
            lost = random.uniform(0.2, 0.8) * seconds
            sampled = sampled[(sampled < lost) | (sampled > lost + 2)]
        table = pd.DataFrame(
            {channel: np.interp(sampled, time, x) for channel, x in motion.items()}
        )
        table.insert(0, "timestamp", SHIFT_START_MS + np.round(sampled * 1000).astype(np.int64))
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.4f")
    labels = [
        (start, end, activity.name) for start, end, activity in steps if activity is not PAUSE
    ]
    pd.DataFrame(labels, columns=["start", "end", "label"]).round(2).to_csv(
        folder / "labels.csv", index=False
    )


def _imu(pose: Rotation, reach: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    """What a sensor reads at `reach` metres from the joint that `pose` turns about."""
    sensor = pose * Rotation.from_rotvec(random.normal(0, 10, 3), degrees=True)
    acceleration = np.gradient(np.gradient(pose.apply(reach), axis=0), axis=0) * RATE**2
    felt = sensor.inv().apply(uniform_filter1d(acceleration, 9, axis=0) / 9.81 + (0, 0, 1))
    turning = (sensor[:-1].inv() * sensor[1:]).as_rotvec(degrees=True) * RATE
    readings = {
        "acc_{} (g)": felt + random.normal(0, 0.02, felt.shape),
        "gyro_{} (deg/s)": np.vstack([turning, turning[-1]]) + random.normal(0, 1.5, felt.shape),
    }
    return {
        name.format(axis): values[:, column]
        for name, values in readings.items()
        for column, axis in enumerate("xyz")
    }
