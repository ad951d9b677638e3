import shutil
import wave
from itertools import pairwise

import bodies
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from review_client import review_of
from samples import IMU, write

from harlab.apps.review import pyramid, signals
from harlab.io.tables import chunks
from harlab.recording import Signal

TIME = np.r_[0:3000, 5000:8000] / 100
"""With a gap from 30 to 50 s."""
SOUND = (8000 * np.sin(np.arange(80_000) / 7)).astype("<i2")
SOUND[40_000] = 32_000
CLOCKS = "{wrist: {offset: 2}, room: {offset: -1.5, drift_ppm: 1000}}"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = (root := tmp_path_factory.mktemp("signals") / "data") / "p1/r1"
    wrist = {name: np.sin(TIME + phase).round(4) for phase, name in enumerate(IMU)}
    wrist["acc_x"][1234] = 99
    pulse = np.where(np.arange(len(TIME)) % 100, np.nan, 1013.25)
    write(folder / "wrist.csv", {"time": TIME, **wrist, "pressure (hPa)": pulse})
    points = bodies.losing(bodies.waving(40, noise=0), ["left_wrist"], 5, 8)
    write(folder / "skeleton.csv", bodies.table_of(points).to_csv(index=False))
    write(folder / "torn.csv", "time,level\n0,1\n1,2\nlater,3\n")
    with wave.open(str(folder / "room.wav"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(SOUND.tobytes())
    write(root / "dataset.yaml", f"recordings: {{p1/r1: {{clocks: {CLOCKS}}}}}")
    return root


@pytest.fixture(scope="module")
def client(data):
    with review_of(data, data.parent / "labels") as client:
        yield client


def stream(client, name):
    streams = client.json("recordings/0")["streams"]
    index = [facts["name"] for facts in streams].index(name)
    return f"recordings/0/streams/{index}", streams[index]


def points(client, name, start, end, width, **more):
    address = f"{stream(client, name)[0]}/samples"
    answer = client.json(address, start=start, end=end, width=width, **more)
    return {key: v if key == "mode" else np.array(v, float) for key, v in answer.items()}


@given(st.integers(0, 700), st.lists(st.floats(0, 1), min_size=2, max_size=30), st.integers(0, 9))
def test_the_pyramid_gives_the_extremes_of_any_runs(rows, cuts, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3)).astype(np.float32)
    values[random.random(values.shape) < seed / 10] = np.nan
    edges = (np.sort(cuts) * rows).astype(int)
    levels = pyramid.levels_above(values, values)
    low, high = pyramid.extremes(values, values, levels, edges, np.array([2, 0]))
    runs = [values[first:stop, [2, 0]] for first, stop in pairwise(edges)]
    np.testing.assert_array_equal(low, [np.fmin.reduce(run, initial=np.nan) for run in runs])
    np.testing.assert_array_equal(high, [np.fmax.reduce(run, initial=np.nan) for run in runs])


def test_a_recording_lists_its_streams_on_one_clock_and_names_the_broken_one(client):
    recording, (_, wrist) = client.json("recordings/0"), stream(client, "wrist")
    assert (recording["start"], recording["end"]) == pytest.approx((-1.5, 82))
    assert (wrist["start"], wrist["rate"]) == pytest.approx((2, 100))
    groups = {group["name"]: group["channels"] for group in wrist["groups"]}
    assert groups == {"acc": [0, 1, 2], "gyro": [3, 4, 5], "pressure": [6]}
    assert 1 < wrist["groups"][0]["high"] < 1.2 and wrist["units"][6] == "hpa"
    assert wrist["groups"][2]["low"] < 1013.25 < wrist["groups"][2]["high"]
    address, torn = stream(client, "torn")
    assert torn["kind"] == "broken" and "torn.csv" in torn["error"]
    assert client.get(f"api/{address}/samples?start=0&end=1").json() == {"error": torn["error"]}


def test_an_envelope_keeps_a_single_spike_and_leaves_a_gap_empty(client):
    plot = points(client, "wrist", 1.995, 81.995, 80, channels="0,6")
    assert plot["mode"] == "envelope" and plot["times"][0] == pytest.approx(2.495)
    assert np.flatnonzero(plot["high"][0] == 99).tolist() == [12]
    assert np.flatnonzero(np.isnan(plot["low"][0])).tolist() == list(range(30, 50))
    assert plot["low"][0, 4] == np.sin(TIME[400:500]).round(4).min()
    assert plot["low"][1, 0] == 1013.25


def test_a_close_look_gives_the_files_own_samples_with_one_beyond_each_edge(client):
    plot = points(client, "wrist", 31.975, 52.015, 100)
    assert plot["mode"] == "samples"
    assert plot["times"] == pytest.approx([31.97, 31.98, 31.99, 41.995, 52, 52.01, 52.02])
    expected = np.insert(np.sin(TIME[2997:3003] + 1).round(4), 3, np.nan)
    np.testing.assert_array_equal(plot["values"][1], expected)
    np.testing.assert_array_equal(plot["values"][6, 3:6], [np.nan, 1013.25, np.nan])
    assert points(client, "wrist", 900, 901, 100)["times"] == pytest.approx([81.99])


@pytest.mark.parametrize("events", [False, True])
def test_a_slow_stretch_is_no_gap_unless_the_rows_are_events(events):
    times = np.r_[np.arange(1000) / 1000, 1.3, 1.6, 1.9]
    values = np.where(times == 0.5, np.inf, 1)[:, None]
    _, arrays = signals.prepared(Signal(times, values, ("level",), (None,), events=events))
    plot = signals.plot_points(arrays, events, 0.01, 1.81, 18, np.array([0]))
    assert np.nanmax(plot["high"]) == 1 and np.isnan(plot["high"]).sum() == 6 * events


def test_many_channels_are_plotted_in_small_groups():
    channels = (*(f"emg_{n}" for n in range(1, 21)), "quat_w", "quat_x", "quat_y", "quat_z")
    values = np.full((5, 24), np.nan)
    facts, _ = signals.prepared(Signal(np.arange(5.0), values, channels, (None,) * 24))
    names = ["emg_1 to emg_8", "emg_9 to emg_16", "emg_17 to emg_20", "quat"]
    assert [group["name"] for group in facts["groups"]] == names
    assert all(group["low"] < group["high"] for group in facts["groups"])


@pytest.mark.parametrize(
    ("seconds", "mode"), [(12, "envelope"), (1, "envelope"), (0.01, "samples")]
)
def test_a_click_in_the_sound_is_at_its_corrected_time_at_any_zoom(client, seconds, mode):
    click = -1.5 + 5 * 1.001
    plot = points(client, "room", click - seconds / 2.1, click + seconds / 1.9, 200)
    [high] = plot["high" if mode == "envelope" else "values"]
    assert plot["mode"] == mode and np.nanmax(high) == pytest.approx(32_000 / 2**15, abs=0.15)
    tolerance = seconds / 200 if mode == "envelope" else 1 / 8000
    assert plot["times"][np.nanargmax(high)] == pytest.approx(click, abs=tolerance)
    assert np.isnan(high[[0, -1]]).all() == (seconds == 12)


def test_poses_stand_on_the_floor_in_millimetres_with_lost_joints_empty(client):
    address, skeleton = stream(client, "skeleton")
    joint = skeleton["joints"].index
    assert [joint("right_elbow"), joint("right_wrist")] in skeleton["bones"]
    poses = client.json(f"{address}/poses", start=4, end=7)
    assert poses["times"] == pytest.approx(np.arange(120, 211) / 30)
    frames = np.array(poses["points"], float).reshape(91, -1, 3)
    assert frames[0, joint("head")] == pytest.approx([0, 0, 1680], abs=3)
    assert frames[0, joint("left_shoulder")] == pytest.approx([0, 200, 1480], abs=3)
    assert np.isnan(frames[:, joint("left_wrist"), 0])[[0, -1]].tolist() == [False, True]
    assert client.json(f"{address}/poses", start=90, end=91) == {"times": [], "points": []}
    assert "at most 30 s" in client.get(f"api/{address}/poses?start=0&end=31").text


def test_a_skeleton_that_makes_no_figure_is_plotted_with_the_reason(tmp_path):
    table = bodies.table_of(bodies.waving(2) * 37)
    write(tmp_path / "data/p1/r1/skeleton.csv", table.to_csv(index=False))
    with review_of(tmp_path / "data", tmp_path / "labels") as client:
        _, skeleton = stream(client, "skeleton")
    assert skeleton["kind"] == "sensor" and "{skeleton: {scale:" in skeleton["note"]


@pytest.mark.parametrize("name", ["02_01.bvh", "test_mocap.mvnx"])
def test_motion_capture_gives_a_figure_of_human_size(real_data, tmp_path, name):
    with review_of(real_data / "formats/mocap" / name, tmp_path / "labels") as client:
        assert client.json("recordings/0")["streams"][0]["kind"] == "skeleton"
        poses = client.json("recordings/0/streams/0/poses", start=0, end=1)
    assert 1300 < max(poses["points"][0][2::3]) < 2100


@pytest.mark.parametrize(
    "query",
    [
        "start=0",
        "start=1&end=1",
        "start=nan&end=1",
        "start=0&end=inf",
        "start=0&end=1&width=0",
        "start=0&end=1&width=4097",
        "start=0&end=1&channels=7",
        "start=0&end=1&channels=-1",
    ],
)
def test_a_bad_range_is_refused(client, query):
    assert client.get(f"api/{stream(client, 'wrist')[0]}/samples?{query}").status_code == 400


def test_a_restart_reads_no_table_again_and_the_cache_may_be_deleted(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    with review_of(data / "p1/r1/wrist.csv", tmp_path / "labels") as client:
        client.save([(3, 4, "a")])
        shutil.rmtree(tmp_path / "cache")
        before = client.json("recordings/0/streams/0/samples", start=0, end=90, width=50)
    monkeypatch.setattr(chunks.SensorTable, "samples", None)
    with review_of(data / "p1/r1/wrist.csv", tmp_path / "labels") as client:
        assert client.json("recordings/0/streams/0/samples", start=0, end=90, width=50) == before
        assert client.spans() == [(3, 4, {"label": "a"})]
