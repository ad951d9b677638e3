import device_tables
import numpy as np
import pytest
from advice import follow_advice
from device_tables import EXPORTS, START
from samples import recording_of, write

from harlab.datasets import open_dataset
from harlab.dsp.channels import conversion, vectors
from harlab.errors import HarlabError


def only_stream(root, name, text, description=None):
    recording = recording_of(root, {name: text}, description)
    [stream] = recording.streams.values()
    return recording, stream


@pytest.mark.parametrize("name", EXPORTS)
def test_a_device_lying_face_up_reads_one_g_on_z_at_its_true_times(tmp_path, name):
    text, dated = EXPORTS[name]
    recording, stream = only_stream(tmp_path, name, text)
    signal = stream.load()
    np.testing.assert_allclose(signal.times, np.arange(50) / 50, atol=1e-6)
    assert recording.origin() == (START * 10**9 if dated else None)
    in_g = [
        signal.values[:, vector.columns] * conversion(signal.units[vector.columns[0]], "g")
        for vector in vectors(stream.name, signal.channels)
        if vector.quantity == "acceleration"
    ]
    expected = np.stack([np.arange(50) / 1000, np.zeros(50), np.ones(50)], axis=1)
    assert any(np.allclose(rows, expected, atol=1e-5) for rows in in_g)
    assert None not in signal.units[:3]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("axivity_six.csv", "deg/s"),
        ("toolbox.csv", "rad/s"),
        ("witmotion.csv", "deg/s"),
        ("witmotion_app.txt", "deg/s"),
        ("ros.csv", "rad/s"),
    ],
)
def test_the_gyroscope_turns_with_the_accelerometer_and_nothing_else_is_a_channel(
    tmp_path, name, unit
):
    _, stream = only_stream(tmp_path, name, EXPORTS[name][0])
    signal = stream.load()
    motion = vectors(stream.name, signal.channels)
    [rotation] = (vector for vector in motion if vector.quantity == "rotation")
    assert signal.units[rotation.columns[0]] == unit
    assert len({vector.sensor for vector in motion}) == 1
    assert len(signal.channels) == 3 * len(motion)


@pytest.mark.parametrize("name", EXPORTS)
def test_unlabelled_exports_keep_their_people_and_recordings(tmp_path, name):
    places = ["p1/r1", "p1/r2", "p2/r1"]
    for place in places:
        write(tmp_path / place / name, EXPORTS[name][0])
    assert list(map(str, open_dataset(tmp_path).recordings)) == places


def test_a_nilspod_counts_samples_from_the_time_in_its_name(tmp_path):
    name = "NilsPodX-12AB_20240304_100000.csv"
    recording, stream = only_stream(tmp_path, name, device_tables.nilspod())
    np.testing.assert_allclose(stream.load().times, np.arange(50) / 50)
    assert recording.origin() == START * 10**9


def test_a_headerless_log_in_other_units_is_not_taken_for_an_axivity(tmp_path):
    text = device_tables.axivity().replace(",1.000000", ",9.810000")
    assert only_stream(tmp_path, "a.csv", text)[1].load().units == ("m/s^2",) * 3


@pytest.mark.parametrize("times", [np.arange(50) / 50, START * 1000 + 20 * np.arange(50)])
def test_edge_impulses_header_over_other_times_is_not_read_as_milliseconds(tmp_path, times):
    table = {"timestamp": times, "accX": 0, "accY": 0, "accZ": 1}
    assert only_stream(tmp_path, "a.csv", table)[1].load().times[-1] == pytest.approx(0.98)


def test_two_devices_in_one_table_become_two_streams_by_the_advice(tmp_path):
    files = {"imu.csv": device_tables.witmotion("WT901(aa:01)", "WT901(bb:02)")}
    with pytest.raises(HarlabError, match="2 devices, by its column device_name") as refusal:
        recording_of(tmp_path, files).streams["imu"].load()
    streams = follow_advice(tmp_path, refusal).streams
    signals = {name: stream.load() for name, stream in streams.items()}
    assert {name: (len(s.times), {*s.values[:, 1].tolist()}) for name, s in signals.items()} == {
        "imu.d1": (50, {0}),
        "imu.d2": (50, {1}),
    }


@pytest.mark.parametrize(
    ("name", "channel", "last"),
    [("sensorlog.csv", "accelerometeraccelerationz", -1), ("ros.csv", "field_header_seq", 49)],
)
def test_as_written_keeps_what_models_of_0_2_learnt_on(tmp_path, name, channel, last):
    _, stream = only_stream(tmp_path, name, EXPORTS[name][0])
    signal = stream.as_written.load()
    assert signal.values[-1, signal.channels.index(channel)] == last
    assert channel not in stream.load().channels
