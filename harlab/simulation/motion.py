"""Wrist and waist IMUs of a simulated worker."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from harlab.simulation.work import Step

RATE = 200
"""Movement is simulated at this rate, and each device samples it on its own."""
SHIFT_START_MS = 1_772_438_400_000


def write_imus(folder: Path, steps: list[Step], pace: float, rng: np.random.Generator) -> None:
    seconds, strength = steps[-1][1], rng.uniform(0.7, 1.4)
    time = np.arange(round(seconds * RATE)) / RATE
    step = np.searchsorted([start for start, _, _ in steps], time, side="right") - 1

    def smooth_curve(values: object) -> np.ndarray:
        """One value per step, to a curve that eases from each to the next."""
        return uniform_filter1d(np.asarray(values, float)[step], RATE // 2, axis=0)

    activities = [activity for _, _, activity in steps]
    stroke_rate = smooth_curve([a.stroke_rate * pace * rng.uniform(0.9, 1.1) for a in activities])
    stroke = np.sin(2 * np.pi * np.cumsum(stroke_rate) / RATE)[:, None]
    swing = smooth_curve([np.eye(3)[a.axis] * a.swing * strength for a in activities]) * stroke
    tilt = smooth_curve([(a.tilt[1], -a.tilt[0], 0) + rng.normal(0, 8, 3) for a in activities])
    forearm = Rotation.from_euler("xyz", tilt, degrees=True) * Rotation.from_rotvec(
        swing, degrees=True
    )
    lean = smooth_curve([(0, a.stoop + rng.normal(0, 4), 0) for a in activities])
    sway = smooth_curve([(4 * a.walking, 0, 0.1 * a.swing * strength) for a in activities]) * stroke
    trunk = Rotation.from_euler("xyz", lean + sway, degrees=True)

    for name, pose, reach, rate in (
        ("wrist", forearm, (0.25, 0, 0), 50),
        ("waist", trunk, (0.1, 0, 0.1), 30),
    ):
        motion = _imu(pose, np.array(reach), rng)
        sampled = np.arange(0.0 if name == "wrist" else rng.uniform(0.1, 0.4), seconds, 1 / rate)
        sampled[1:] += rng.normal(0, 0.001, len(sampled) - 1)
        if name == "waist":  # its radio drops out once
            dropout = rng.uniform(0.2, 0.8) * seconds
            sampled = sampled[(sampled < dropout) | (sampled > dropout + 2)]
        table = pd.DataFrame(
            {channel: np.interp(sampled, time, values) for channel, values in motion.items()}
        )
        table.insert(0, "timestamp", SHIFT_START_MS + np.round(sampled * 1000).astype(np.int64))
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.4f")


def _imu(pose: Rotation, reach: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """What a sensor reads at `reach` metres from the joint that `pose` turns about."""
    sensor = pose * Rotation.from_rotvec(rng.normal(0, 10, 3), degrees=True)
    acceleration = np.gradient(np.gradient(pose.apply(reach), axis=0), axis=0) * RATE**2
    acc = sensor.inv().apply(uniform_filter1d(acceleration, 9, axis=0) / 9.81 + (0, 0, 1))
    gyro = (sensor[:-1].inv() * sensor[1:]).as_rotvec(degrees=True) * RATE
    readings = {
        "acc_{} (g)": acc + rng.normal(0, 0.02, acc.shape),
        "gyro_{} (deg/s)": np.vstack([gyro, gyro[-1]]) + rng.normal(0, 1.5, acc.shape),
    }
    return {
        name.format(axis): values[:, column]
        for name, values in readings.items()
        for column, axis in enumerate("xyz")
    }
