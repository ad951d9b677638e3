import gzip
import io
import zipfile

import exports
import numpy as np
import pytest
from samples import recording_of, write, write_video
from scipy.io import wavfile

from harlab.datasets import open_dataset
from harlab.errors import HarlabError


def chunk(first, count=20):
    return {"time": first + np.arange(count) / 10, "a": first + np.arange(count) / 10}


@pytest.mark.parametrize(
    "names",
    [
        ("imu_1", "imu_2", "imu_10"),
        ("imu_001", "imu_002", "imu_003"),
        ("imu", "imu (1)", "imu (2)"),
        tuple(f"imu_2024-03-01_{h}" for h in ("09", "10", "11")),
    ],
)
def test_tables_that_follow_on_are_one_stream(tmp_path, names):
    streams = recording_of(
        tmp_path, {f"{name}.csv": chunk(2 * n) for n, name in enumerate(names)}
    ).streams
    assert list(streams) == ["imu"]
    np.testing.assert_allclose(streams["imu"].load().values[:, 0], np.arange(60) / 10, atol=1e-6)


def test_numbered_tables_of_the_same_time_are_two_sensors_but_parts_are_not(tmp_path):
    names = ["imu_1.csv", "imu_2.csv", "log_part1.csv", "log_part2.csv", "mpu6050.csv"]
    streams = recording_of(tmp_path, dict.fromkeys(names, chunk(0))).streams
    assert list(streams) == ["imu_1", "imu_2", "log", "mpu6050"]
    np.testing.assert_allclose(streams["log"].load().times, np.arange(40) / 10)


def test_a_stream_answers_to_its_files_name_and_the_description_names_and_joins(tmp_path):
    files = {
        "wrist_2024-03-01.csv": chunk(0),
        "x_001.csv": chunk(0),
        "left.csv": chunk(0),
        "right.csv": chunk(2),
    }
    description = "streams: {x_001: {}, both: {files: '*t.csv'}}"
    streams = recording_of(tmp_path, files, description).streams
    assert list(streams) == ["both", "wrist", "x_001"]
    assert [len(streams[name].load().times) for name in ("both", "wrist_2024-03-01")] == [40, 20]


@pytest.mark.parametrize("names", [("GX010123", "GX020123"), ("chest_001", "chest_002")])
def test_camera_chapters_join_with_their_sound_in_step(tmp_path, names):
    click = np.arange(15_000) == 11_025  # half a second in, in sound that ends early
    for number, name in enumerate(names):
        write_video(
            tmp_path / f"{name}.mp4", np.arange(10) / 10, [200 * number] * 10, (0, click * number)
        )
    for camera in ("cam1", "cam2"):
        write_video(tmp_path / f"{camera}.mp4", [0, 0.1], [0, 0])
    streams = open_dataset(tmp_path).recordings[0].streams
    [name] = {name for name in streams if "." not in name} - {"cam1", "cam2"}
    frames = streams[name].load().pictures(0)
    assert [round(t, 2) for t, picture in frames if picture.square(8, False).mean() > 100] == [
        n / 10 for n in range(10, 20)
    ]
    sound = np.concatenate(list(streams[f"{name}.audio"].load().sound(0.25, 8000)))
    assert np.abs(sound).argmax() / 8000 == pytest.approx(1.25, abs=0.01)


def test_chapters_without_sound_are_silent(tmp_path):
    click = (0, np.arange(15_000) == 11_025)
    for number, sound in enumerate([None, click, None, click], 1):
        write_video(tmp_path / f"cam_00{number}.mp4", np.arange(10) / 10, [0] * 10, sound)
    audio = open_dataset(tmp_path).recordings[0].streams["cam.audio"].load()
    sound = np.abs(np.concatenate(list(audio.sound(audio.start, 8000))))
    clicks = audio.start + np.flatnonzero(sound > sound.max() / 2) / 8000
    assert set(clicks.round(1)) == {1.5, 3.5}


def test_stray_files_are_passed_over_and_listed(harlab_cli, tmp_path):
    strays = {
        ".DS_Store": b"\0\1",
        "~$a.xlsx": "x",
        "notes.txt": "Time to go: 10",
        "photo.jpg": "x",
        "notes.csv": "a,b\n",
        "old/a.csv": "x",
    }
    strays |= {"a.xlsx": exports.workbook({"a": [["time", "a"], [0, 5]]})}
    recording = recording_of(tmp_path, {"a.csv": chunk(0), **strays})
    wavfile.write(tmp_path / "p1/r1/room.wav", 8000, np.zeros(800, np.int16))
    out = harlab_cli("inspect", tmp_path)[1]
    assert list(recording.streams) == ["a"]
    assert all(f"p1/r1/{name.split('/')[0]}" in out for name in strays)


@pytest.mark.parametrize("text", ["0\t1\t2\n1\t1\t2\n", "0.5\t1.5\t2.5\n", "time\ta\n0\t1\tx\n"])
def test_a_table_of_numbers_is_not_taken_for_labels(tmp_path, text):
    assert recording_of(tmp_path, {"a.csv": chunk(0), "b.txt": text}).spans() == []


def test_streams_that_count_from_far_apart_are_refused_before_any_window_is_cut(
    harlab_cli, tmp_path
):
    recording_of(tmp_path, {"a.csv": chunk(0), "b.csv": chunk(9e7)})
    assert "b at 90000000 s, past the limit" in harlab_cli("cluster", tmp_path)[2]


def test_a_workbook_reads_like_csv(tmp_path):
    rows = [
        ["Line 3"],
        [],
        [None, "Time", "Acc X"],
        [None, "ms", "g"],
        [None, 0, "1,5"],
        [],
        [None, 500, "2,25"],
    ]
    signal = (
        recording_of(tmp_path, {"a.xlsx": exports.workbook({"Info": [], "Data": rows})})
        .streams["a"]
        .load()
    )
    assert (signal.times.tolist(), signal.values.tolist(), signal.units) == (
        [0, 0.5],
        [[1.5], [2.25]],
        ("g",),
    )


def far_corner():
    book = exports.workbook({"a": [["time", "a"], [0, 1]]})
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        files = {
            name: archive.read(name).replace(b'r="B2"', b'r="XFD1048576"')
            for name in archive.namelist()
        }
    return exports.zipped(files)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv.gz",
            lambda: gzip.compress(b"time,a\n" + b"0,0\n" * 17_000_000, 1),
            "200 times its packed size",
        ),
        ("a.xlsx", far_corner, "limit of 30,000,000 cells"),
        ("a.zip", lambda: exports.zipped({"../up.csv": "time,a\n0,1\n"}), "outside itself"),
        ("a.zip", lambda: exports.zipped({"a.csv": "time,a\n0,1\n"})[:40], "cannot be unpacked"),
        (
            "a.csv",
            lambda: "time,a\n0,1\n" + exports.lines((1.7e9 + n / 50, 1) for n in range(99)),
            "line 2, column time: '0.0' lies 472,222 hours",
        ),
        ("a.csv", lambda: "time (ns),a\n0,1\n20,1\n40,1\n", "limit of 100,000"),
        ("a.csv", lambda: "time,a\n0,1\n1,2\0\0\0" + "3\n", "a.csv"),
        ("a.csv", lambda: "time,a,subject\n0,1,ann\n0,2,bo\n", "several people"),
        ("a.mvnx", lambda: "<a>" * 100, "nested more than 50"),
    ],
    ids=range(9),
)
def test_a_file_past_a_limit_is_refused_by_name(tmp_path, name, content, message):
    write(tmp_path / "p/r" / name, content())
    with pytest.raises(HarlabError, match=message) as caught:
        open_dataset(tmp_path).recordings[0].streams["a"].load()
    assert name in str(caught.value)


def test_restarting_numbers_bring_a_warning_and_a_missing_part_is_refused(tmp_path, caplog):
    files = dict.fromkeys(["a_001.csv", "a_002.csv"], chunk(0))
    assert list(recording_of(tmp_path / "apart", files).streams) == ["a_001", "a_002"]
    joined = recording_of(tmp_path / "joined", files, caplog.messages[0].split("`")[1])
    assert len(joined.streams["a"].load().times) == 40
    with pytest.raises(HarlabError, match="a part is missing"):
        recording_of(tmp_path / "hole", dict.fromkeys(["a_part1.csv", "a_part3.csv"], chunk(0)))


@pytest.mark.parametrize(
    ("sensors", "streams"), [(["Wrist"], ["imu"]), (["Ankle", "Wrist"], ["imu.ankle", "imu.wrist"])]
)
def test_every_sheet_of_a_workbook_is_read(tmp_path, sensors, streams):
    sheets = {
        "Steps": [["start time", "end time", "label"], [0, 1, "saw"]],
        "Cover": [["Date", "2024-03-01"], ["By", "me"]],
    }
    sheets |= {name: [["time", "a"], [0, n], [1, n]] for n, name in enumerate(sensors)}
    recording = recording_of(tmp_path, {"imu.xlsx": exports.workbook(sheets)})
    values = {name: stream.load().values[0, 0] for name, stream in recording.streams.items()}
    assert values == {name: n for n, name in enumerate(streams)}
    assert [span.values["label"] for span in recording.spans()] == ["saw"]


def test_a_formula_without_a_value_is_not_taken_for_an_empty_cell(tmp_path):
    book = exports.workbook({"a": [["start", "end", "label"], [0, 1, "=rest"]]})
    with pytest.raises(HarlabError, match="C2 is a formula"):
        recording_of(tmp_path, {"a.csv": chunk(0), "labels.xlsx": book}).spans()


def test_zeros_in_a_skeleton_are_joints_that_were_lost(tmp_path):
    table = {"time": np.arange(4) / 30}
    for joint, coordinates in {
        "pelvis": [0, 0, 1, 1],
        "head": [1, 0, 0, 1],
        "root": [0] * 4,
    }.items():
        table |= {f"{joint}_{axis}": coordinates for axis in "xyz"}
    signal = recording_of(tmp_path, {"skeleton.csv": table}).streams["skeleton"].load()
    np.testing.assert_equal(signal.values[:, ::3], [[0, 1, 0], [1, np.nan, 0], [1, 1, 0]])
