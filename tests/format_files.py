"""Small files in the formats that are more than one plain table, with contents in closed form."""

import json
import struct
from functools import reduce
from operator import xor

import numpy as np
from exports import zipped

START = 1_709_546_400  # 2024-03-04 10:00:00
JOINTS = {"Neck": (0, 1500, 0), "RShoulder": (0, 1450, 200), "LShoulder": (0, 1450, -200)}
JOINTS |= {"RHip": (0, 950, 100), "LHip": (0, 950, -100)}


def e4(rate, *columns, start=START):
    rows = [[start] * len(columns), [rate] * len(columns)]
    header = "".join(", ".join(f"{value:.6f}" for value in row) + "\n" for row in rows)
    return header + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def sensor_logger(z, rate=100, seconds=1):
    times = (START * 10**9 + n * 10**9 // rate for n in range(rate * seconds))
    rows = (f"{ns},{n / rate},{z},0,0\n" for n, ns in enumerate(times))
    return "time,seconds_elapsed,z,y,x\n" + "".join(rows)


def sensor_logger_export(platform, standardised="false"):
    """A phone that lies face up, and is lifted at 0.5 m/s^2."""
    sign = -1 if (platform, standardised) == ("ios", "false") else 1
    return {
        "Accelerometer.csv": sensor_logger(0.5 * sign),
        "Gravity.csv": sensor_logger(9.8 * sign, rate=50),
        "AccelerometerUncalibrated.csv": sensor_logger(-10.3 / 9.80665 if sign < 0 else 10.3),
        "Gyroscope.csv": sensor_logger(0.25),
        "Metadata.csv": "version,device name,platform,standardisation\n"
        f"3,a,{platform},{standardised}\n",
    }


def trc(frames=30):
    """Y is up, and the body moves 1 mm a frame along x. `Time` has two decimals."""
    lines = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"60.00\t60.00\t{frames}\t6\tmm",
        "Frame#\tTime\t" + "\t\t\t".join([*JOINTS, "Hidden"]),
        "\t\t" + "\t".join(f"{axis}{n}" for n in range(1, 7) for axis in "XYZ"),
        "",
    ]
    for n in range(frames):
        cells = (f"{x + n + 0.5}\t{y}\t{z}" for x, y, z in JOINTS.values())
        lines.append("\t".join([str(n + 1), f"{n / 60:.2f}", *cells, "\t\t"]))
    return "\n".join(lines) + "\n"


def via(*rows, header="flags,temporal_coordinates,spatial_coordinates"):
    options = {"aname": "Step", "type": 3, "desc": "", "options": {"0": "saw", "1": "sand"}}
    lines = ["# Exported using VGG Image Annotator", f"# ATTRIBUTE = {json.dumps({'1': options})}"]
    lines.append(f"# CSV_HEADER = metadata_id,file_list,{header},metadata")
    for times, option in rows:
        lines.append(f'"1_a","[""cam.mp4""]",{times},"{{""1"":""{option}""}}"')
    return "\n".join(lines) + "\n"


def label_studio(*values):
    return json.dumps([{"annotations": [{"result": [{"value": value} for value in values]}]}])


VIA = via(('0,"[0.1,0.5]","[]"', 0), ('0,"[0.5,0.9]","[]"', 1), ('0,"[0.3]","[2,1,1,5,5]"', 0))
TIMELINE = label_studio(
    {"ranges": [{"start": 2, "end": 5}], "timelinelabels": ["saw"]},
    {"ranges": [{"start": 6, "end": 9}], "timelinelabels": ["sand"]},
    {"choices": ["good"]},
)
TIER_COLUMNS = (
    "Begin Time - hh:mm:ss.ms\tBegin Time - msec\tEnd Time - hh:mm:ss.ms\tEnd Time - msec\twork\n"
    "00:00:00.100\t100\t00:00:00.500\t500\tsaw\n00:00:00.500\t500\t00:00:00.900\t900\tsand\n"
)


def cwa(blocks=5, first_number=0):
    """An AX3 at 100 Hz that lies face up, with x in 1/256 g counting its blocks of 80 samples."""
    header = bytearray(b"MD" + struct.pack("<H", 1020) + bytes(1020))
    header[36] = 0x4A
    for n in range(blocks):
        second = -(-n * 80 // 100)
        stamp = (24 << 26) | (3 << 22) | (4 << 17) | (10 << 12) | second
        fields = (508, 0, 0, first_number + n, stamp, 0, 250, 0, 0, 0x4A, 0x32)
        block = b"AX" + struct.pack("<HHIIIHHBBBBhH", *fields, 100 * second - 80 * n, 80)
        block += struct.pack("<hhh", n, 0, 256) * 80
        header += block + struct.pack("<H", -int(np.frombuffer(block, "<u2").sum()) % 2**16)
    return bytes(header)


def geneactiv(pages=3):
    """100 Hz, face up; 256 counts are 1 g."""
    lines = ["Device Identity", "Measurement Frequency:100 Hz", "Calibration Data"]
    lines += [f"{axis} {fact}" for axis in "xyz" for fact in ("gain:25600", "offset:0")]
    lines += ["Volts:300", "Lux:800", f"Number of Pages:{pages}"]
    for n in range(pages):
        lines += ["Recorded Data", "Device Unique Serial Code:012345", f"Sequence Number:{n + 7}"]
        lines += [f"Page Time:2024-03-04 10:00:{3 * n:02}:000", "Unassigned:", "Temperature:21.5"]
        lines += ["Battery voltage:4.1", "Device Status:Recording", "Measurement Frequency:100.0"]
        lines.append("F80000100000" * 300)
    return "\r\n".join([*lines, ""]).encode()


def gt3x(seconds=3, scale="Acceleration Scale: 256.0"):
    """30 Hz, face up."""
    log = b""
    for second in range(seconds):
        payload = struct.pack("<hhh", -128, 0, 256) * 30
        record = struct.pack("<BBIH", 0x1E, 0x1A, START + second, len(payload)) + payload
        log += record + bytes([~reduce(xor, record) & 0xFF])
    info = f"Serial Number: MOS2E12345678\nSample Rate: 30\n{scale}\n"
    return zipped({"info.txt": info, "log.bin": log})
