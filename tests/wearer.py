"""A simulated wrist whose acceleration and rotation agree, in g and rad/s."""

import numpy as np
import pandas as pd
from samples import IMU, write
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

RATE = 50
ACC, GYRO = IMU[:3], IMU[3:]


def worn(seconds=90, seed=0, sway=1.0):
    """`sway` is the typical angle, in radians, by which it turns about each axis."""
    random, count = np.random.default_rng(seed), round(seconds * RATE)

    def smooth(length):
        x = gaussian_filter1d(random.normal(size=(count + 1, 3)), length * RATE, axis=0)
        return x / x.std(0)

    pose = Rotation.random(rng=random) * Rotation.from_rotvec(
        sway * (smooth(1.5) + 0.03 * smooth(0.15))
    )
    acc = pose.inv().apply([0, 0, 1] + 0.02 * sway * smooth(0.1))[:-1]
    gyro = (pose[:-1].inv() * pose[1:]).as_rotvec() * RATE
    values = np.hstack([acc, gyro]) + random.normal(0, 0.003, (count, 6))
    return pd.DataFrame(values, columns=IMU).assign(time=np.arange(count) / RATE)


def on_a_table(table, start=0, end=np.inf, noise=0.003, seed=0):
    random, table = np.random.default_rng(seed), table.copy()
    rows = table.time.between(start, end, "left")
    table.loc[rows, IMU] = random.normal([0.6, 0, -0.8, 0, 0, 0], noise, (rows.sum(), 6))
    return table


def with_units(table, acc="g", gyro="rad/s"):
    units = {**dict.fromkeys(ACC, acc), **dict.fromkeys(GYRO, gyro)}
    return table.rename(columns={name: f"{name} ({unit})" for name, unit in units.items() if unit})


def write_wearer(folder, table):
    write(folder / "wrist.csv", table.to_csv(index=False, float_format="%.5f"))
    middle = table.time.max() / 2
    write(folder / "labels.csv", f"start,end,label\n0,{middle},lift\n{middle},{2 * middle},carry\n")
    return folder


def write_wearers(root, **tables):
    """Four people; `tables` replace theirs."""
    for number in range(1, 5):
        table = tables.get(f"p{number}", with_units(worn(seed=number)))
        write_wearer(root / f"p{number}/day", table)
    return root


def turned(table, turn):
    """As if the sensor were worn another way. A mirror reverses the sense of rotation."""
    table = table.copy()
    for name, sign in (("acc", 1), ("gyro", round(np.linalg.det(turn)))):
        columns = [column for column in table if column.startswith(name)]
        table[columns] = sign * table[columns].to_numpy() @ turn.T
    return table
