"""Shifts of simulated lifting, for the tests of `skill`."""

import exports
import numpy as np
from samples import write

LIFT = "<b>lift</b>"


def write_shift(folder, lifts, side="right", seed=0, ratings=None):
    """Each 4 s: an arm is raised by that many degrees, there is a rest, and a knife is steeled."""
    random, time = np.random.default_rng(seed), np.arange(120) / 30
    once = np.sin(np.pi * time.clip(max=2) / 2) ** 2
    raised = np.concatenate([(degrees + random.normal(0, 2)) * once for degrees in lifts])
    pose = {
        f"{side}_shoulder": ("y", -raised),
        f"{side}_elbow": ("y", -30 - random.normal(0, 0.5, len(raised))),
    }
    write(folder / "skeleton.csv", exports.skeleton_table(exports.posed(len(raised), **pose)))
    rows = [
        (4 * n + start, 4 * n + end, label, ratings[n] if ratings and not start else "")
        for n in range(len(lifts))
        for start, end, label in ((0, 2, LIFT), (2, 3, "Idle"), (3, 3.4, "steeling"))
    ]
    write(folder / "labels.csv", exports.lines([("start", "end", "label", "rating"), *rows]))
