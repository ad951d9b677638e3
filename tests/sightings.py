"""People as the pose network would report them, from closed forms and without the network."""

import numpy as np
from scipy.spatial.transform import Rotation

from harlab.kinematics.names import BLAZEPOSE
from harlab.vision.people import People
from harlab.vision.sightings import SIGHTING

RED, BLUE = (0.7, 0.2, 0.2), (0.2, 0.2, 0.7)
LEGS = [n for n, name in enumerate(BLAZEPOSE) if n >= BLAZEPOSE.index("left_hip")]


def body(raised=0.0, stoop=0.0):
    """Metres from the hips: right, down and away. It faces the camera, the left arm `raised`."""
    arm = np.array([np.sin(np.radians(raised)), np.cos(np.radians(raised)), 0])
    places = dict.fromkeys(BLAZEPOSE, (0, -0.7, 0))
    for side, sign, direction in (("left", 1, arm), ("right", -1, np.array([0, 1, 0]))):
        shoulder = np.array([0.18 * sign, -0.5, 0])
        reaches = {"shoulder": 0, "elbow": 0.28, "wrist": 0.53, "index": 0.6, "pinky": 0.6}
        places |= {f"{side}_{name}": shoulder + far * direction for name, far in reaches.items()}
        drops = {"hip": 0, "knee": 0.4, "ankle": 0.8, "heel": 0.85, "foot_index": 0.85}
        for name, drop in drops.items():
            places[f"{side}_{name}"] = (0.1 * sign, drop, -0.15 * (name == "foot_index"))
    points = np.array(list(places.values()), float)
    points[: LEGS[0]] = Rotation.from_euler("x", stoop, degrees=True).apply(points[: LEGS[0]])
    return points


def seen(times, bodies=None, x=300.0, size=200, track=0, colour=RED, hidden=(), rate=30):
    """`x` and `track` may vary with time. `size` is pixels to a metre."""
    rows = np.zeros(len(times), SIGHTING)
    rows["time"], rows["frame"], rows["track"] = times, np.round(times * rate), track
    rows["metres"], rows["score"], rows["colours"] = body() if bodies is None else bodies, 1, colour
    rows["pixels"] = size * rows["metres"] + (0, 300, 0)
    rows["pixels"][..., 0] += np.reshape(x, (-1, 1))
    rows["visibility"] = ~np.isin(range(len(BLAZEPOSE)), hidden)
    return rows


def people_of(*sightings, source="phone.mp4"):
    rows = np.concatenate(sightings)
    rows = rows[np.lexsort([rows["track"], rows["frame"]])]
    return People(source, lambda: rows, (800, 600), int(rows["frame"].max(initial=0)) + 1)


def show(monkeypatch, people):
    """Every video now shows these people. Returns the list of the videos that were looked at."""
    looked_at = []

    def people_in(paths):
        looked_at.append(paths[0].name)
        return people

    monkeypatch.setattr("harlab.vision.people.people_in", people_in)
    monkeypatch.setattr("harlab.apps.pose.run.people_in", people_in)
    monkeypatch.setattr("harlab.vision.people.version", lambda: "stand-in")
    monkeypatch.setattr("harlab.vision.people.network", lambda: None)
    return looked_at
