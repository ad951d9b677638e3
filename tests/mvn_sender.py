"""A simulated suit: a worker's poses, and the datagrams in which MVN would send them."""

import struct

import exports
import numpy as np

RATE = 60
SEGMENTS = ["pelvis", "l5", "l3", "t12", "t8", "neck", "head"]
SEGMENTS += [
    f"{s}_{j}" for s in ("right", "left") for j in ("collar", "shoulder", "elbow", "wrist")
]
SEGMENTS += [f"{s}_{j}" for s in ("right", "left") for j in ("hip", "knee", "ankle", "toe")]


def poses_of(frames, **angles):
    """`[frame, segment, 7]`: position in metres, and quaternion."""
    orientations = exports.posed(frames, **angles)
    positions = exports.RIG.positions(orientations)
    return np.stack([np.hstack([positions[n] + [0, 0, 1], orientations[n]]) for n in SEGMENTS], 1)


def working(plan, seed=0, reach=110, rate=RATE):
    """The poses and the spans of `plan`, a list of `(label, seconds)`, with a suit's noise.

    `lift` raises the right arm to `reach` degrees every 2 s, and `bow` bends every 3 s.
    """
    random, spans, arm, trunk = np.random.default_rng(seed), [], [], []
    for label, seconds in plan:
        start, times = len(arm) / rate, np.arange(round(seconds * rate)) / rate
        spans.append((start, start + seconds, label))
        size = random.uniform(0.95, 1.05)
        arm += [*(-size * reach * np.sin(np.pi * times / 2) ** 2 * (label == "lift"))]
        trunk += [*(size * 45 * np.sin(np.pi * times / 3) ** 2 * (label == "bow"))]
    poses = poses_of(len(arm), right_shoulder=("y", np.array(arm)), l5=("y", np.array(trunk)))
    poses[..., :3] += random.normal(0, 0.0005, poses[..., :3].shape)
    return poses, spans


def table_of(poses, rate=RATE):
    columns = {
        f"{name}_{axis}": poses[:, segment, place].round(5)
        for segment, name in enumerate(SEGMENTS)
        for place, axis in enumerate("xyz")
    }
    return {"time": (np.arange(len(poses)) / rate).round(6), **columns}


def datagrams(pose, counter, milliseconds=None, character=0, parts=1, scale=1, kind=b"02"):
    """One sample. It has a prop too, whose id is 25."""
    items = [
        struct.pack(">i7f", number, *(scale * values[:3]), *values[3:])
        for number, values in [*enumerate(pose, 1), (25, pose[0])]
    ]
    milliseconds = round(counter * 1000 / RATE) if milliseconds is None else milliseconds
    made = []
    for part, places in enumerate(np.array_split(np.arange(len(items)), parts)):
        last_flag, payload = 0x80 * (part == parts - 1), b"".join(items[i] for i in places)
        counters = struct.pack(
            ">IBBI", counter % 2**32, part | last_flag, len(places), milliseconds % 2**32
        )
        sizes = struct.pack(">4B2xH", character, 23, 1, 0, len(payload))
        made.append(b"MXTP" + kind + counters + sizes + payload)
    return made
