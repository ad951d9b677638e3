"""One-table exports of fifty rows at 50 Hz, from a device that lies face up."""

from exports import lines

START = 1_709_546_400  # 2024-03-04 10:00:00 UTC
ROWS = range(50)


def clock(n, mark="."):
    return f"10:00:00{mark}{20 * n:03}"


def actigraph(stamped=False, named=True, date_format="M/d/yyyy"):
    date = "3/4/2024" if date_format.startswith("M") else "04/03/2024"
    title = (
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.4 Firmware v1.9.2 date "
        f"format {date_format} at 50 Hz  Filter Normal -----------\nSerial Number: MOS2E1\n"
        f"Start Time 10:00:00\nStart Date {date}\nEpoch Period (hh:mm:ss) 00:00:00\n"
        f"Download Time 12:00:00\nDownload Date {date}\nCurrent Memory Address: 0\n"
        f"Current Battery Voltage: 4.1     Mode = 12\n{'-' * 50}\n"
    )
    header = ["Timestamp"] * stamped + [f"Accelerometer {axis}" for axis in "XYZ"]
    rows = [[f"{date} {clock(n)}"] * stamped + [n / 1000, 0, 1] for n in ROWS]
    return title + lines([header] * named + rows)


def axivity(formatted=False, gyroscope=False):
    times = (f"2024-03-04 {clock(n)}" if formatted else f"{START + n / 50:.4f}" for n in ROWS)
    numbers = ([n / 1000, 0, 1] + [0, 0, 90] * gyroscope for n in ROWS)
    return lines([t, *(f"{x:.6f}" for x in row)] for t, row in zip(times, numbers, strict=True))


def geneactiv():
    facts = ["Device Type,GENEActiv  ", "Device Model,1.2", "Measurement Frequency,50.0 Hz"]
    facts += ["Start Time,2024-03-04 09:59:58:000", "Time Zone,GMT +01:00", "Subject Notes,\0\0"]
    rows = ((f"2024-03-04 {clock(n, ':')}", n / 1000, 0, 1, n, 0, 24.5) for n in ROWS)
    return "\n".join(facts + [""] * (101 - len(facts))) + lines(rows)


def polar(phone=False):
    """With the phone's times, which come in packets of five, the sensor's clock is not set."""
    if not phone:
        rows = (((START - 946_684_800) * 10**9 + n * 20_000_000, n, 0, 1000) for n in ROWS)
        return lines([("timestamp", "x", "y", "z"), *rows], ";")
    header = ("Phone timestamp", "sensor timestamp [ns]", "X [mg]", "Y [mg]", "Z [mg]")
    rows = (
        (f"2024-03-04T{clock(n // 5 * 5)}", 599_616 * 10**12 + n * 20_000_000, n, 0, 1000)
        for n in ROWS
    )
    return lines([header, *rows], ";")


def sensorlog(*sensors):
    """Apple's sign: -1 g on z."""
    values = {
        "accelerometerAcceleration": lambda n: (-n / 1000, 0, -1),
        "motionUserAcceleration": lambda n: (-n / 1000, 0, 0),
        "motionGravity": lambda n: (0, 0, -1),
    }
    header = ["loggingTime(txt)", "loggingSample(N)", "locationTimestamp_since1970(s)"]
    header += [f"{sensor}{axis}(G)" for sensor in sensors for axis in "XYZ"]
    rows = (
        [f"2024-03-04 {clock(n)} +0000", n + 1, START - 9]
        + [value for sensor in sensors for value in values[sensor](n)]
        for n in ROWS
    )
    return lines([header, *rows])


def physics_toolbox():
    header = ["time", *(name + axis for name in ("gF", "a", "w") for axis in "xyz"), ""]
    return "\n" + lines([header, *((n / 50, n / 1000, 0, 1, *[0.1] * 6, "") for n in ROWS)])


def witmotion(*devices):
    header = ["Time", "Device name", "Chip Time()", *(f"Acceleration {a}(g)" for a in "XYZ")]
    header += [f"Angular velocity {axis}(°/s)" for axis in "XYZ"]
    rows = (
        (f" {clock(n // 2 * 2)}", name, f" 2024-3-4 {clock(n, ':')}", n / 1000, k, 1, 0, 0, 9)
        for n in ROWS
        for k, name in enumerate(devices)
    )
    return lines([header, *rows])


def witmotion_app():
    header = ["time", "DeviceName", "ChipTime()", *(f"Acc{axis}(g)" for axis in "XYZ")]
    header += [f"As{axis}(°/s)" for axis in "XYZ"]
    rows = ((f"2024-03-04T{clock(n)}", "WT9(0C)", "null", n / 1000, 0, 1, 0, 0, 9) for n in ROWS)
    return lines([header, *rows], "\t")


def edge_impulse():
    header = ("timestamp", "accX", "accY", "accZ")
    return lines([header, *((20 * n, n * 0.00980665, 0, 9.80665) for n in ROWS)])


def ros():
    fields = ["header.seq", "header.stamp", "header.frame_id", "orientation_covariance0"]
    fields += [f"{v}.{a}" for v in ("angular_velocity", "linear_acceleration") for a in "xyz"]
    stamps = (START * 10**9 + n * 20_000_000 for n in ROWS)
    rows = (
        (t + (1 + n % 3) * 10**6, n, t, "imu", -1, 0, 0, 1, n * 0.00980665, 0, 9.80665)
        for n, t in enumerate(stamps)
    )
    return lines([["%time", *(f"field.{name}" for name in fields)], *rows])


def nilspod():
    header = ("timestamp", "acc_x", "acc_y", "acc_z")
    return lines([("samplingrate", 50.0), header, *((n, n, 0, 2048) for n in ROWS)])


# Each file, and whether it is dated.
EXPORTS = {
    "actigraph.csv": (actigraph(), True),
    "actigraph_bare.csv": (actigraph(named=False), True),
    "actigraph_stamped.csv": (actigraph(stamped=True, date_format="dd/MM/yyyy"), True),
    "axivity.csv": (axivity(), True),
    "axivity_six.csv": (axivity(formatted=True, gyroscope=True), True),
    "geneactiv.csv": (geneactiv(), True),
    "polar_acc.csv": (polar(), True),
    "Polar_H10_ACC.txt": (polar(phone=True), True),
    "sensorlog.csv": (sensorlog("accelerometerAcceleration"), True),
    "sensorlog_split.csv": (sensorlog("motionUserAcceleration", "motionGravity"), True),
    "toolbox.csv": (physics_toolbox(), False),
    "witmotion.csv": (witmotion("a"), True),
    "witmotion_app.txt": (witmotion_app(), True),
    "edge.csv": (edge_impulse(), False),
    "ros.csv": (ros(), True),
}
