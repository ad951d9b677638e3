import gzip

import exports
import numpy as np
import pytest
from samples import recording_of, write

from harlab.datasets import open_dataset

ACC = ("acc_x", "acc_y", "acc_z")
META = "Bench_2023-11-14T23.13.20.000_C42732BE255C_{}_50.000Hz_1.4.4.csv"
# Fifty rows at 50 Hz each, whose x counts from 0: the file, and its stream, channels and unit.
CASES = {
    "opensignals_ANDROID_ACCELEROMETER_2020-07-28_19-01-34.txt": (
        exports.android("Acc", 2 * 10**15),
        "android_accelerometer",
        ACC,
        "m/s^2",
    ),
    "Thigh_20210820_202113_831.csv": (
        exports.movella(2**32 - 300_000),
        "thigh",
        tuple(f"free{n}" for n in ACC),
        "m/s^2",
    ),
    "MT_0120_000-00B45C23.txt": (exports.xsens(65_520), "00b45c23", ACC, "m/s^2"),
    "arm.csv": (exports.shimmer(), "arm", ("gyro_x", "gyro_y", "gyro_z"), "deg/s"),
    "Accelerometer.csv": (
        exports.phyphox(";", ","),
        "accelerometer",
        tuple(f"acceleration_{a}" for a in "xyz"),
        "m/s^2",
    ),
    "Gyroscope.csv": (exports.sensor_logger(), "gyroscope", ("z", "y", "x"), "rad/s"),
    META.format("Accelerometer"): (
        exports.metamotion(17 * 10**11, "g"),
        "accelerometer",
        ("x_axis", "y_axis", "z_axis"),
        "g",
    ),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_an_export_has_its_clock_channels_and_units(tmp_path, name, packed):
    text, expected_name, channels, unit = CASES[name]
    files = {f"{name}.gz": gzip.compress(text.encode())} if packed else {name: text}
    [(stream_name, stream)] = recording_of(tmp_path, files).streams.items()
    signal = stream.load()
    assert (stream_name, signal.channels, signal.units) == (expected_name, channels, (unit,) * 3)
    np.testing.assert_allclose(signal.times, np.arange(50) / 50, atol=1e-6)
    assert signal.values[:, channels.index(min(channels))].tolist() == list(range(50))


@pytest.mark.parametrize(
    ("early", "late", "delay"),
    [
        (exports.android("Gyr", 10**15), exports.android("Acc", 10**15 + 4 * 10**7), 0.04),
        (exports.android("Gyr", 10**15), exports.android("Acc", 9 * 10**15), 0),  # another phone
        (exports.movella(2**32 - 20_000), exports.movella(20_000), 0.04),
        (exports.xsens(65_535), exports.xsens(1), 0.04),
        (exports.metamotion(17 * 10**11, "g"), exports.metamotion(17 * 10**11 + 40, "g"), 0.04),
    ],
    ids=range(5),
)
def test_the_sensors_of_one_session_share_a_zero(tmp_path, early, late, delay):
    streams = recording_of(tmp_path, {"a.csv": late, "b.csv": early}).streams
    assert [streams[name].load().times[0] for name in "ab"] == pytest.approx([delay, 0])


def test_a_muscleban_counter_wraps_and_keeps_its_lost_packets(tmp_path):
    counts = np.delete(np.arange(32_000, 34_000), slice(700, 1400))
    rows = [(n % 32_768, 0, 40_000, 32_768, 32_768, 36_864, 1, 2, 3) for n in counts]
    columns = ["nSeq", "DI", "gEMG", *["gACC"] * 3, *["pMAG"] * 3]
    files = {"left.txt": exports.opensignals("musclebanplux", columns, 1000, rows)}
    signal = recording_of(tmp_path, files).streams["left"].load()
    assert signal.channels == ("emg", *ACC, "mag_x", "mag_y", "mag_z")
    assert (signal.values[0, 1:4].tolist(), signal.units[1]) == ([0, 0, 1], "g")
    np.testing.assert_allclose(signal.times, (counts - 32_000) / 1000)


LOGGER = {
    "Gyroscope.csv": exports.sensor_logger(),
    "Annotation.csv": "",
    "Metadata.csv": "version,device name,recording epoch time\n3,phone,1699999998000\n",
}
PHYPHOX = {"Accelerometer.csv": exports.phyphox(), "Linear Acceleration.csv": exports.phyphox()}
PHYPHOX |= {
    "meta/device.csv": '"property","value"\n',
    "meta/time.csv": '"event","system time"\nSTART,1\n',
}


@pytest.mark.parametrize("start", ["", "p1", "p1/r1"])
@pytest.mark.parametrize(
    ("files", "streams"),
    [
        (LOGGER, ["gyroscope"]),
        ({"2023-11-14_22-13-20.zip": exports.zipped(LOGGER)}, ["gyroscope"]),
        ({f"watch/{name}": text for name, text in LOGGER.items()}, ["watch.gyroscope"]),
        (PHYPHOX, ["accelerometer", "linear acceleration"]),
        (
            {"phone.zip": exports.zipped(PHYPHOX)},
            ["phone.accelerometer", "phone.linear acceleration"],
        ),
        (
            {f"Walk 2024-03-01 10-22-33/{name}": text for name, text in PHYPHOX.items()},
            ["accelerometer", "linear acceleration"],
        ),
        ({"wrist.zip": exports.zipped({"data/log.csv": "time,a\n0,1\n1,2\n"})}, ["wrist"]),
    ],
    ids=range(7),
)
def test_an_apps_folder_or_zip_is_part_of_its_recording(tmp_path, files, streams, start):
    recording_of(tmp_path, {**files, "labels.csv": "start,end,label\n0,1,saw\n"})
    [recording] = open_dataset(tmp_path / start).recordings
    assert (str(recording), list(recording.streams), len(recording.spans())) == (
        "p1/r1",
        streams,
        1,
    )


@pytest.mark.parametrize(
    ("file", "content", "stream"),
    [
        ("{}-2023-11-14_22-13-20.zip", exports.zipped(LOGGER), "{}.gyroscope"),
        (
            META.format("Gyroscope").replace("Bench", "{}"),
            exports.metamotion(17 * 10**11, "deg/s"),
            "{}_c42732be255c.gyroscope",
        ),
    ],
    ids=range(2),
)
def test_a_device_keeps_its_name_where_the_other_is_missing(tmp_path, file, content, stream):
    worn = [["hip", "wrist"], ["hip"], ["wrist"]]
    for number, sites in enumerate(worn):
        for site in sites:
            write(tmp_path / f"p/r{number}" / file.format(site), content)
    names = [list(recording.streams) for recording in open_dataset(tmp_path).recordings]
    assert names == [list(map(stream.format, sites)) for sites in worn]
    assert stream.format("hip") in open_dataset(tmp_path / "p/r1").recordings[0].streams


@pytest.mark.parametrize(
    ("folder", "stream", "count", "rate", "channels"),
    [
        ("opensignals/phone", "android_magnetic_field", 3, 49.6, 3),
        ("opensignals/activities", "walking", 3, 100, 15),
        ("opensignals/two-devices", "sync_acc_2", 2, 1000, 3),
        ("movella-dot", "pelvis", 5, 60, 7),
        ("xsens-mtw", "00b45c2d", 17, 60, 13),
        ("shimmer", "triaxcal_calibrated", 1, 73.1, 13),
    ],
)
@pytest.mark.slow
def test_real_exports(real_data, folder, stream, count, rate, channels):
    streams = open_dataset(real_data / "formats" / folder).recordings[0].streams
    signal = streams[stream].load()
    assert (len(streams), len(signal.channels), signal.times[0] < 0.05) == (count, channels, True)
    assert len(signal.times) / np.ptp(signal.times) == pytest.approx(rate, rel=0.01)
