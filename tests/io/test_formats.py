import gzip
import json
import sys
from itertools import product

import format_files as files
import numpy as np
import pytest
from exports import zipped
from samples import recording_of, write, write_video
from scipy.io import wavfile

from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.kinematics.skeleton import Skeleton

SIGNAL = {"a.csv": "time,a\n0,1\n1,2\n"}
SPANS = [(0.1, 0.5, "saw"), (0.5, 0.9, "sand")]


def spans(recording, column="label"):
    return [(round(s.start, 6), round(s.end, 6), s.values[column]) for s in recording.spans()]


def loaded(recording):
    return {name: stream.load() for name, stream in recording.streams.items()}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("phone", [("ios", "false"), ("ios", "true"), ("android", "false")])
def test_a_phone_lying_face_up_reads_gravity_on_z(tmp_path, phone, packed):
    export = files.sensor_logger_export(*phone)
    export = {"2024-03-04_10-00-00.zip": zipped(export)} if packed else export
    signals = loaded(recording_of(tmp_path, export))
    assert {name: signal.values[:, 0].mean() for name, signal in signals.items()} == pytest.approx(
        {
            "accelerometer": 10.3,
            "accelerometeruncalibrated": 10.3,
            "gravity": 9.8,
            "gyroscope": 0.25,
        },
        rel=1e-4,
    )
    assert signals["accelerometer"].units == ("m/s^2",) * 3


def test_the_reading_of_earlier_models_stays_and_the_cache_follows_gravity(tmp_path):
    stream = recording_of(tmp_path, files.sensor_logger_export("ios")).streams["accelerometer"]
    assert stream.as_written.load().values[0, 0] == -0.5
    changed = recording_of(tmp_path, {"Gravity.csv": files.sensor_logger(-9.75)})
    assert changed.streams["accelerometer"].key != stream.key


def test_gravity_comes_from_the_total_acceleration_or_is_said_to_be_missing(tmp_path):
    export = {"Accelerometer.csv": files.sensor_logger(0.5)}
    free = loaded(recording_of(tmp_path, export))["accelerometer"]
    assert ("gravity" in free.left_out, {*free.channels}) == (
        True,
        {f"free_acc_{a}" for a in "xyz"},
    )
    total = {"TotalAcceleration.csv": files.sensor_logger(10.25)}
    signal = loaded(recording_of(tmp_path, total))["accelerometer"]
    assert (signal.values[0, 0], "gravity" in signal.left_out) == (10.25, False)


@pytest.mark.parametrize("platform", ["ios", "android"])
def test_an_export_without_its_metadata_is_refused_but_for_earlier_models(tmp_path, platform):
    export = files.sensor_logger_export(platform)
    export = {name: export[name] for name in ("Accelerometer.csv", "Gravity.csv")}
    stream = recording_of(tmp_path, export).streams["accelerometer"]
    assert abs(stream.as_written.load().values[0, 0]) == 0.5
    with pytest.raises(HarlabError, match="the two lines `platform` and"):
        stream.load()
    signals = loaded(recording_of(tmp_path, {"Metadata.csv": f"platform\n{platform}\n"}))
    assert signals["accelerometer"].values[0, 0] == pytest.approx(10.3)


def test_a_microphones_sound_and_its_loudness_are_two_streams(tmp_path):
    recording_of(tmp_path, {"Microphone.csv": files.sensor_logger(-50)})
    wavfile.write(tmp_path / "p1/r1/Microphone.wav", 8000, np.zeros(800, np.int16))
    streams = open_dataset(tmp_path).recordings[0].streams
    media = {name: stream.medium for name, stream in streams.items()}
    assert media == {"microphone": "table", "microphone.audio": "audio"}


E4 = {
    "ACC.csv": files.e4(32, [0] * 64, [-32] * 64, [64] * 64),
    "EDA.csv": files.e4(4, [0.5] * 8),
    "HR.csv": files.e4(1, [70, 71], start=files.START + 10),
    "IBI.csv": f"{files.START}.000000, IBI\n0.750000,0.750000\n1.500000,0.750000\n",
    "TEMP.csv": files.e4(4, []),
    "tags.csv": f"{files.START + 1}.25\n",
}


@pytest.mark.parametrize("folder", ["", "1709546400_A01B2C/", "zip"])
def test_an_e4s_files_share_one_clock(tmp_path, folder):
    export = {folder + name: text for name, text in E4.items()}
    export = {"1709546400_A01B2C.zip": zipped(E4)} if folder == "zip" else export
    recording = recording_of(tmp_path, export | {"labels.csv": "start,end,label\n0,1,a\n"})
    signals = loaded(recording)
    assert {name: signal.times[[0, -1]].tolist() for name, signal in signals.items()} == {
        "acc": [0, 63 / 32],
        "eda": [0, 1.75],
        "hr": [10, 11],
        "ibi": [0.75, 1.5],
        "tags": [1.25, 1.25],
    }
    assert (signals["acc"].values[0].tolist(), signals["acc"].units[0]) == ([0, -0.5, 1], "g")
    assert recording.origin() == files.START * 10**9
    assert recording.streams["tags"].extra


def test_e4s_worn_together_stay_apart_and_sessions_of_one_are_joined(tmp_path):
    def export(serial, start):
        return {f"{start}_{serial}.zip": zipped({"EDA.csv": files.e4(4, [1] * 8, start=start)})}

    both = export("A00001", files.START) | export("A00002", files.START)
    assert list(recording_of(tmp_path / "both", both).streams) == ["a00001.eda", "a00002.eda"]
    later = export("A00001", files.START) | export("A00001", files.START + 60)
    assert loaded(recording_of(tmp_path / "later", later))["eda"].times[-1] == 61.75


BINARIES = {
    "MOS2E12345678 (2024-03-04).gt3x": (files.gt3x(), "actigraph", 30, 90, -0.5),
    "old.gt3x": (files.gt3x(scale=""), "old", 30, 90, -0.5),
    "12345_0000000001.cwa": (files.cwa(first_number=10**6), "axivity", 100, 400, 0),
    "hip.cwa.gz": (gzip.compress(files.cwa()), "hip", 100, 400, 0),
    "p_left wrist_012345_2024-03-05 09-00-00.bin": (
        files.geneactiv(),
        "left wrist",
        100,
        900,
        -0.5,
    ),
}


@pytest.fixture
def libraries():
    pytest.importorskip("pygt3x")
    pytest.importorskip("skdh")


@pytest.mark.parametrize("name", BINARIES)
def test_a_binary_file_has_its_times_and_gravity(libraries, tmp_path, name):
    content, stream, rate, count, x = BINARIES[name]
    recording = recording_of(tmp_path, {name: content}, "timezone: Europe/Berlin")
    signal = loaded(recording)[stream]
    np.testing.assert_allclose(signal.times, np.arange(count) / rate, atol=1e-3)
    assert (signal.values[0].tolist(), signal.units) == ([x, 0, 1], ("g",) * 3)
    assert recording.origin() == (files.START - 3600) * 10**9


def test_damaged_blocks_and_pages_are_gaps_and_are_listed(libraries, tmp_path):
    cwa = bytearray(files.cwa(9))
    cwa[1024 + 3 * 512 + 100] ^= 1
    signals = loaded(
        recording_of(tmp_path, {"a.cwa": bytes(cwa), "b.bin": files.geneactiv()[:-99]})
    )
    blocks = (signals["a"].values[:, 0] * 256).astype(int)
    assert set(blocks) == {*range(9)} - {3}
    np.testing.assert_allclose(
        signals["a"].times, 0.8 * blocks + np.arange(640) % 80 / 100, atol=2e-3
    )
    assert "1 of its blocks" in signals["a"].left_out
    assert (len(signals["b"].times), "1 of 3 pages" in signals["b"].left_out) == (600, True)


def test_a_binary_file_asks_for_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skdh.io", None)
    with pytest.raises(HarlabError, match=r"a\.cwa needs the extra `actigraphy`"):
        loaded(recording_of(tmp_path, {"a.cwa": files.cwa()}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "start", "rate"),
    [
        ("actigraph-gt3x", "2019-09-17T18:40:00", 100),
        ("axivity-cwa", "2019-02-26T10:55:06", 100),
        ("geneactiv-bin", "2013-05-30T10:12:54.5", 85.7),
    ],
)
def test_real_binary_files(libraries, real_data, case, start, rate):
    if not (folder := real_data / "cases" / case / "data").exists():
        pytest.skip("the file is missing")
    [recording] = open_dataset(folder).recordings
    [signal] = loaded(recording).values()
    assert recording.origin() == np.datetime64(start, "ns").astype(int)
    assert 1 / np.median(np.diff(signal.times)) == pytest.approx(rate, rel=0.02)
    assert np.median(np.linalg.norm(signal.values, axis=1)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "text", [files.trc(), files.trc().replace("\t", ";").replace(".", ",")], ids=["tabs", "excel"]
)
def test_trc_is_a_skeleton_in_metres(tmp_path, text):
    signal = loaded(recording_of(tmp_path, {"walk.trc": text}))["walk"]
    np.testing.assert_allclose(signal.times, np.arange(30) / 60, atol=1e-6)
    np.testing.assert_allclose(signal.values[1, 3:6], [0.0015, 1.45, 0.2], rtol=1e-5)
    assert (signal.kind, signal.channels[3]) == ("skeleton", "right_shoulder_x")
    assert list(signal.left_out) == ["marker Hidden"]
    assert np.nanmedian(Skeleton.of(signal).joints["neck"][:, 2]) == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize("spelling", ["{part}{n}", "landmark_{n}_{part}", "{part}_{n}"])
def test_mediapipes_numbered_landmarks_are_named_joints(tmp_path, spelling):
    table = {"time": np.arange(5) / 30}
    for n, part in product(range(33), ("x", "y", "z", "visibility")):
        table[spelling.format(n=n, part=part)] = n + np.array([0.5, 0.1, 0.4, 0.2, 0.3])
    stream = recording_of(tmp_path, {"pose.csv": table}).streams["pose"]
    signal = stream.load()
    first = dict(zip(signal.channels, signal.values[0], strict=True))
    assert (signal.kind, len(first)) == ("skeleton", 99)
    assert (first["left_shoulder_x"], first["right_hip_z"]) == (11.5, 24.5)
    assert len(stream.as_written.load().channels) == 132


def test_a_named_joints_visibility_is_no_channel(tmp_path):
    joints = ("nose", "left_shoulder", "right_shoulder", "left_hip", "right_hip")
    table = {"time": [0, 0.1]} | {f"{j}_{part}": [0.5, 0.4] for j in joints for part in "xyzv"}
    signal = loaded(recording_of(tmp_path, {"pose.csv": table}))["pose"]
    assert (signal.kind, len(signal.channels)) == ("skeleton", 15)
    assert list(signal.left_out) == ["column nose_v and 4 more"]


def box(label, *key_frames):
    sequence = [{"time": time, "enabled": enabled} for time, enabled in key_frames]
    return {"labels": [label], "duration": 0.9, "sequence": sequence}


LABELS = {
    "via.csv": files.VIA,
    "segments.csv": files.via(
        ("0.1,0.5", 0), ("0.5,0.9", 1), header="temporal_segment_start,temporal_segment_end"
    ),
    "project.json": json.dumps(
        {
            "project": {"vid_list": ["1"]},
            "attribute": {"1": {"aname": "TEMPORAL-SEGMENTS"}},
            "metadata": {n: {"vid": "1", "z": [a, b], "av": {"1": n}} for a, b, n in SPANS},
        }
    ),
    "boxes.json": files.label_studio(
        box("saw", (0.1, True), (0.2, True), (0.5, False)), box("sand", (0.5, True))
    ),
    "min.json": json.dumps(
        [
            {
                "id": 1,
                "annotation_id": 1,
                "l": [{"start": a, "end": b, "labels": [n]} for a, b, n in SPANS],
            }
        ]
    ),
    "tiers.txt": files.TIER_COLUMNS,
}


@pytest.mark.parametrize("name", LABELS)
def test_a_label_tools_export_gives_its_spans(tmp_path, name):
    recording = recording_of(tmp_path, SIGNAL | {name: LABELS[name]})
    assert (list(recording.streams), spans(recording)) == (["a"], SPANS)


@pytest.mark.parametrize("participant", [[], [""], ["7"]])
@pytest.mark.parametrize("duration", [False, True])
@pytest.mark.parametrize("spellings", ["c", "s", "m", "cs", "cm", "sm", "csm"])
def test_every_form_of_elans_tab_export_reads_alike(tmp_path, participant, duration, spellings):
    def cells(ms):
        spelt = {"c": f"00:00:{ms / 1000:06.3f}", "s": str(ms / 1000), "m": str(ms)}
        return [spelt[spelling] for spelling in spellings]

    rows = (
        ["work", *participant, *cells(start), *cells(start + 400), *cells(400) * duration, label]
        for start, label in ((100, "saw"), (500, "sand"))
    )
    text = "".join("\t".join(row) + "\n" for row in rows)
    assert spans(recording_of(tmp_path, SIGNAL | {"take.txt": text})) == SPANS


def test_a_video_timeline_asks_for_its_frame_rate_and_lists_what_it_leaves_out(tmp_path):
    with pytest.raises(HarlabError, match="counts frames") as refusal:
        recording_of(tmp_path, SIGNAL | {"labels.json": files.TIMELINE}).spans()
    recording = recording_of(tmp_path, {}, str(refusal.value).split("`")[1].replace("25", "10"))
    assert (spans(recording), list(recording.labels_left_out())) == (SPANS, ["1 of its results"])


def test_a_tools_labels_are_decoded_as_dataset_yaml_says(tmp_path):
    export = SIGNAL | {"take.txt": "0.1\t0.5\tшлиф\n".encode("cp1251")}
    assert spans(recording_of(tmp_path, export, "encoding: windows-1251")) == [(0.1, 0.5, "шлиф")]


def test_a_span_may_pass_midnight(tmp_path):
    signal = {"time": ["23:59:50", "23:59:59", "00:00:08"], "a": [1, 3, 2]}
    export = {"a.csv": signal, "labels.csv": "start,end,label\n23:59:55,00:00:05,saw\n"}
    [span] = recording_of(tmp_path, export).spans()
    assert span.end - span.start == 10


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("b.npz", b"PK", "export it as CSV"),
        ("b.bin", b"\0\1", "no reader for this .bin file"),
        ("b.json", "{}", "no export of Label Studio or VIA"),
        ("b.csv.gz", gzip.compress(b"x,y\n1,2\n4,3\n", mtime=0), "no time column"),
        ("b.txt", "-0.5\t1\t2\t3\n0\t4\t5\t9\n", "no header"),
    ],
)
def test_a_file_that_is_left_out_is_named_with_its_reason(tmp_path, name, content, reason):
    write(tmp_path / "p1/r1" / name, content)
    with pytest.raises(HarlabError, match=f"{name}.*{reason}"):
        open_dataset(tmp_path)
    recording_of(tmp_path, SIGNAL)
    stated = open_dataset(tmp_path).passed_over[f"p1/r1/{name}"]
    assert reason in stated
    if "`" in stated:
        assert len(loaded(recording_of(tmp_path, {}, stated.split("`")[1]))["b"].times) == 2


def test_names_make_a_table_of_rows_that_look_like_labels(tmp_path):
    export = {"a.txt": "0.0\t0.25\twalk\n0.5\t0.75\twalk\n"}
    recording = recording_of(tmp_path, export, "streams: {a: {names: [time, level, label]}}")
    assert loaded(recording)["a"].values.tolist() == [[0.25], [0.75]]


def test_frames_begin_at_or_before_any_moment_of_a_variable_rate_video(tmp_path):
    times = np.cumsum([0, *[1 / 30] * 60, *[0.2] * 30, *[1 / 30] * 60]).round(3)
    codec = {"codec": "libx264", "codec_options": {"g": "12", "bf": "3", "b_strategy": "0"}}
    write_video(tmp_path / "cam.mp4", times, np.arange(len(times)), **codec)
    video = open_dataset(tmp_path).recordings[0].streams["cam"].load()
    for moment in np.arange(1, 10, 0.13):
        assert moment - 5 < next(video.pictures(moment))[0] <= moment


@pytest.mark.parametrize(
    "text",
    [
        '"1709546400.0"," 1709546400.0"," 1709546400.0"\n"32.0"," 32.0"," 32.0"\n0,0,32\n0,0,64\n',
        "1709546400,0; 1709546400.0; 1709546400.0\n32,0; 32.0; 32.0\n0;0;32\n;;\n0;0;64\n",
        "2024-03-04 10:00:00,2024-03-04 10:00:00,2024-03-04 10:00:00\n32,32,32\n0,0,32\n0,0,64",
    ],
    ids=["quoted", "excel", "dates"],
)
def test_an_e4s_file_may_have_been_saved_again(tmp_path, text):
    recording = recording_of(tmp_path, {"ACC.csv": text})
    assert loaded(recording)["acc"].values[:, 2].tolist() == [0.5, 1]
    assert recording.origin() == files.START * 10**9


def test_an_iphones_file_with_an_edited_header_keeps_the_convention(tmp_path):
    export = files.sensor_logger_export("ios")
    export["Gravity.csv"] = export["Gravity.csv"].replace("seconds_elapsed", "elapsed")
    assert loaded(recording_of(tmp_path, export))["gravity"].values[0, 0] == pytest.approx(9.8)


def test_elans_file_name_is_no_part_of_a_label_and_several_files_are_refused(tmp_path):
    text = "work\t0.1\t0.5\tsaw\ta.eaf\nwork\t0.5\t0.9\tsand\t{}.eaf\n"
    assert spans(recording_of(tmp_path, SIGNAL | {"take.txt": text.format("a")})) == SPANS
    with pytest.raises(HarlabError, match="several files"):
        recording_of(tmp_path, {"take.txt": text.format("b")}).spans()
