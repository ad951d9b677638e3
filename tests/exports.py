"""Small files in the formats of devices, annotation tools and motion capture."""

import io
import json
import zipfile

import numpy as np
from openpyxl import Workbook
from scipy.spatial.transform import Rotation

from harlab.kinematics.forward import Rig


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(content := io.BytesIO())
    return content.getvalue()


def opensignals(device, columns, rate, rows):
    sensors = [name for name in columns if name not in ("nSeq", "DI")]
    header = {"a": {"device": device, "column": columns, "sensor": sensors, "sampling rate": rate}}
    body = lines(([*row, ""] for row in rows), "\t")
    return f"# OpenSignals Text File Format\n# {json.dumps(header)}\n# EndOfHeader\n{body}"


def android(sensor, first, count=50):
    rows = [(first + n * 20_000_000, n, 0, 9.8) for n in range(count)]
    return opensignals(
        "android", ["nSeq", *(axis + sensor for axis in "xyz")], 100, [rows[0], *rows]
    )


def movella(first):
    rows = ((n, (first + n * 20_000) % 2**32, n, 0, 0, 0) for n in range(50))
    header = "PacketCounter, SampleTimeFine, FreeAcc_X, FreeAcc_Y, FreeAcc_Z, Status"
    return (
        f"sep=,\nOutputRate:,50Hz\nStartTime: ,2021-08-20_20:21:13\n\n{header}\n{lines(rows, ', ')}"
    )


def xsens(first):
    rows = (((first + n) % 2**16, n, 0, 9.8) for n in range(50))
    return (
        "// Start Time: Unknown\n// Update Rate: 50.0Hz\nPacketCounter;Acc_X;Acc_Y;Acc_Z\n"
        + lines(rows, ";")
    )


def shimmer():
    names = (
        f"Shimmer_9A2D_{channel}_CAL"
        for channel in ("Timestamp_Unix", "Gyro_X", "Gyro_Y", "Gyro_Z")
    )
    rows = ((f"{1.7e12 + 20 * n:.12E}", n, 0, 0, "") for n in range(50))
    return '"sep=,"\n' + lines([[*names, ""], ["ms", "deg/s", "deg/s", "deg/s", ""], *rows])


def phyphox(separator=",", point="."):
    header = ['"Time (s)"', *(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz")]
    rows = (
        [f"{number:.4E}".replace(".", point) for number in (n / 50, n, 0, 9.8)] for n in range(50)
    )
    return lines([header, *rows], separator)


def sensor_logger():
    rows = ((1_700_000_000_123_456_789 + n * 20_000_000, 0.3 + n / 50, 0, 0, n) for n in range(50))
    return "time,seconds_elapsed,z,y,x\n" + lines(rows)


def metamotion(first, unit):
    header = ["epoch (ms)", "time (01:00)", "elapsed (s)", *(f"{a}-axis ({unit})" for a in "xyz")]
    rows = ((first + 20 * n, "2023-11-14T23:13:20.000", n / 50, n, 0, 1) for n in range(50))
    return lines([header, *rows])


def eaf(tiers='<TIER TIER_ID="work">{}</TIER>'):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}"' + (f' TIME_VALUE="{ms}"' if ms else "") + "/>"
        for n, ms in enumerate([100, None, 900])
    )
    notes = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{n}" '
        f'TIME_SLOT_REF2="t{n + 1}"><ANNOTATION_VALUE>{name}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, name in enumerate(["saw", "sand"])
    )
    body = f"<TIME_ORDER>{slots}</TIME_ORDER>{tiers.format(notes)}"
    return f"<ANNOTATION_DOCUMENT>{body}</ANNOTATION_DOCUMENT>"


def label_studio(times=(0.1, 0.5, 0.9)):
    spans = zip(times, times[1:], ["saw", "sand"], strict=False)
    results = [
        {"value": {"start": a, "end": b, "timeserieslabels": [name]}} for a, b, name in spans
    ]
    return json.dumps([{"id": 1, "annotations": [{"result": results}]}])


# Each holds `saw` from 0.1 to 0.5 s and `sand` until 0.9 s.
LABELS = {
    "Label Track.txt": "0.100000\t0.500000\tsaw\n\\\t10.0\t20.0\n0.500000\t0.900000\tsand\n",
    "take.eaf": eaf(),
    "elan.txt": "work\t\t100\t500\t400\tsaw\nwork\t\t500\t900\t400\tsand\n",
    "project-1.json": label_studio(),
    "events.csv": "Observation id,one,,\n,,,\nTime,Subject,Behavior,Status\n"
    "0.1,a,saw,START\n0.5,a,sand,START\n0.5,a,saw,STOP\n0.9,a,sand,STOP\n",
    "aggregated.tsv": "Observation id\tBehavior\tBehavior type\tStart (s)\tStop (s)\tComment\n"
    "one\tsaw\tSTATE\t0.1\t0.5\t\none\tsand\tSTATE\t0.5\t0.9\t\n",
    "steps.csv": "Line 3\n\n Start ; STOP ;Activity\nms;ms;\n100;500;saw\n;;\n500;900; sand\n",
}

RIG = Rig.of_body(1.75)
_SEGMENTS = {"collar": "Shoulder", "shoulder": "UpperArm", "elbow": "ForeArm", "wrist": "Hand"}
_SEGMENTS |= {"hip": "UpperLeg", "knee": "LowerLeg", "ankle": "Foot", "toe": "Toe"}


def segment(joint):
    side, _, part = joint.partition("_")
    return side.capitalize() + _SEGMENTS.get(part, "")


def posed(count, **angles):
    """Each segment's orientation. `right_shoulder=("y", -90)` turns it from hanging, in degrees."""
    rotations = {}
    for name, (parent, _) in RIG.joints.items():
        axes, degrees = angles.get(name, ("x", 0))
        per_frame = np.transpose([degrees]).reshape(-1, len(axes))
        per_frame = np.broadcast_to(per_frame, (count, len(axes)))
        turn = Rotation.from_euler(axes, per_frame, degrees=True)
        rotations[name] = rotations[parent] * turn if parent else turn
    for name in rotations:
        if name.endswith(("shoulder", "elbow", "wrist")):
            rotations[name] *= Rotation.from_euler(
                "x", 90 if "right" in name else -90, degrees=True
            )
    return {name: rotation.as_quat(scalar_first=True) for name, rotation in rotations.items()}


def skeleton_table(orientations, rate=30, names=None):
    joints = RIG.positions(orientations)
    columns = {
        f"{n}_{axis}": joints[n][:, i].round(4)
        for n in names or joints
        for i, axis in enumerate("xyz")
    }
    return {"time": np.arange(len(joints["pelvis"])) / rate, **columns}


def mvnx(orientations, positions=True):
    def numbers(by_joint, frame):
        return " ".join(f"{x:.6f}" for vectors in by_joint.values() for x in vectors[frame])

    points, links = dict.fromkeys(RIG.joints, ""), ""
    for name, (parent, offset) in RIG.joints.items():
        if parent:
            points[parent] += (
                f'<point label="{name}"><pos_b>{numbers({0: [offset]}, 0)}</pos_b></point>'
            )
            links += f"<joint><connector1>{segment(parent)}/{name}</connector1>"
            links += f"<connector2>{segment(name)}/{name}</connector2></joint>"
    joints = RIG.positions(orientations)
    frames = '<frame type="tpose"><position>0</position></frame>'
    for frame in range(len(joints["pelvis"])):
        frames += f'\n<frame index="{frame}" type="normal">'
        frames += f"<orientation>{numbers(orientations, frame)}</orientation>"
        if positions:
            frames += f"<position>{numbers(joints, frame)}</position>"
        frames += "</frame>"
    segments = "".join(
        f'<segment label="{segment(name)}">{xml}</segment>' for name, xml in points.items()
    )
    return (
        f'<mvnx><subject frameRate="30">{segments}{links}<frames>{frames}</frames></subject></mvnx>'
    )


def bvh(orientations, order="ZXY"):
    """In centimetres, with y up and z forwards."""
    turns = {
        n: Rotation.from_quat(q[:, [0, 2, 3, 1]], scalar_first=True)
        for n, q in orientations.items()
    }
    columns = []

    def joint(name):
        parent, offset = RIG.joints[name]
        columns.append(
            (turns[parent].inv() * turns[name] if parent else turns[name]).as_euler(
                order, degrees=True
            )
        )
        children = [child for child in RIG.joints if RIG.joints[child][0] == name]
        return (
            f"{'JOINT' if parent else 'ROOT'} "
            f"{segment(name)}\n{{\nOFFSET {lines([100 * offset[[1, 2, 0]]], ' ')}"
            f"CHANNELS 3 {' '.join(axis + 'rotation' for axis in order)}\n"
            + ("".join(map(joint, children)) or "End Site\n{\nOFFSET 0 0 1\n}\n")
            + "}\n"
        )

    hierarchy = joint("pelvis")
    rows = np.hstack(columns).round(4)
    motion = f"MOTION\nFrames: {len(rows)}\nFrame Time: 0.033333\n{lines(rows, ' ')}"
    return f"HIERARCHY\n{hierarchy}{motion}"


def mvn_workbook(orientations, markers):
    def sheet(by_joint, axes):
        header = ["Frame", *(f"{segment(n)} {axis}" for n in by_joint for axis in axes)]
        return [
            header,
            *([n, *row] for n, row in enumerate(np.hstack([*by_joint.values()]).tolist())),
        ]

    return workbook(
        {
            "General Information": [["MVN version", "2024"], ["Frame Rate", 30]],
            "Markers": [["Frame", "Label"], *markers],
            "Segment Position": sheet(RIG.positions(orientations), "xyz"),
            "Segment Orientation - Quat": sheet(orientations, ["q0", "q1", "q2", "q3"]),
        }
    )
