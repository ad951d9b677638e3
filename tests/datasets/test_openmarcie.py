import json

import numpy as np
import pytest
from samples import write, write_video
from scipy.io import wavfile

from harlab.datasets import open_dataset
from harlab.errors import HarlabError


def spans(recording, column):
    return [(s.start, s.end, s.values[column]) for s in recording.spans() if column in s.values]


def test_the_bike_scenario(tmp_path):
    folder = tmp_path / "BikeExperiment" / "Vol3"
    channels = dict.fromkeys(["Lax", "Lay", "Laz", "qw", "qi", "qj", "qk"], 0.5)
    for side in ("Right", "Left"):
        write(
            folder / f"imu/{side}WristLabelled.csv",
            {"Time": np.arange(900) / 100, **channels, "Verb": 4},
        )
    write(
        folder / "Vol3LabelsSec.csv",
        'Start_Time,End_Time,Verb,Object,Tool\n0,4,"Hold, Screw",Seat,Key\n3,8,Walk,,\n',
    )
    write(
        folder / "Vol3_SoftLabels_Rich.csv", "Start_Time,End_Time,Sentence\n0,4,Fixes the seat.\n"
    )
    write_video(folder / "Vol3_RGB_chest.mp4", np.arange(9), [0] * 9)
    wavfile.write(folder / "Vol3_instrumental.wav", 8000, np.zeros(8000, np.int16))
    [recording] = open_dataset(tmp_path).recordings
    assert str(recording) == "Vol3/bike"
    assert sorted(recording.streams) == ["audio", "left_wrist", "right_wrist", "video"]
    assert recording.streams["left_wrist"].load().channels == tuple(map(str.lower, channels))
    assert spans(recording, "label") == [(0, 4, "Hold"), (0, 4, "Screw"), (3, 8, "Walk")]
    assert set(spans(recording, "tool")) == {(0, 4, "Key")}
    assert spans(recording, "text") == [(0, 4, "Fixes the seat.")]
    write(folder / "Vol3LabelsSec.csv", 'Start_Time,End_Time,Label_Numbers\n0,4,"1,7"\n')
    assert spans(open_dataset(folder).recordings[0], "label") == [(0, 4, "1"), (0, 4, "7")]


def test_the_printer_scenario(tmp_path):
    folder = tmp_path / "3DPrinterExperiment" / "Vol1"
    rows = [
        {
            "imu": {
                "timestamp": 1_700_000_000_123_456_789 + i * 10**7,
                "linear_acceleration_uncalibrated": [i, 0, 9],
            }
        }
        for i in range(500)
    ]
    write(folder / "Sensors_Chest.json", json.dumps({"Sensors": [{"barometer": {}}, *rows]}))
    write(folder / "Sticky_Segmented_Vol1.csv", "Start_s,End_s,Activity\n0,2,Pick up\n")
    write(folder / "WhisperLabel_Vol1.csv", "Start_s,End_s,Text\n1,3,I lift the frame.\n")
    [recording] = open_dataset(folder.parent).recordings
    signal = recording.streams["chest"].load()
    assert (signal.times[100], signal.values[100].tolist()) == (1, [100, 0, 9])
    assert list(signal.left_out) == ["1 records"]
    assert (spans(recording, "label"), spans(recording, "text")) == (
        [(0, 2, "Pick up")],
        [(1, 3, "I lift the frame.")],
    )


def test_the_download_scripts_folders_open_once_unpacked_as_advised(tmp_path):
    folder = tmp_path / "Vol1"
    header = "Start_Time,End_Time,Verb,Tool\n"
    write(folder / "HardLabels/vol1_VideoChestLabelsSec.csv", header + '0,4,"M,W",nan\n')
    write(folder / "HardLabels/a_VideoExoLabelsSec.csv", header + "1,2,X,\n")
    write(folder / "Wearables/EgoVideoVol1.zip", b"")
    with pytest.raises(HarlabError, match=r"Unpack Vol1/Wearables/EgoVideoVol1\.zip"):
        open_dataset(tmp_path)
    write_video(folder / "Wearables/EgoVideo/BikeExpVol1_RGB_512.mp4", np.arange(9), [0] * 9)
    dataset = open_dataset(tmp_path)
    [recording] = dataset.recordings
    assert (str(recording), list(recording.streams)) == ("Vol1/bike", ["video"])
    assert (spans(recording, "label"), spans(recording, "tool")) == ([(0, 4, "M"), (0, 4, "W")], [])
    assert "Vol1/HardLabels/a_VideoExoLabelsSec.csv" in dataset.passed_over


def test_the_defaults_are_the_authors_choices(tmp_path):
    folder, time = tmp_path / "Vol2", np.arange(900) / 100
    imu = dict.fromkeys(["Lax", "Lay", "Laz", "qw", "qi", "qj", "qk", "Pressure"], np.sin(time))
    for name in ("RightWrist", "LeftWrist", "Glasses"):
        write(folder / f"ImuAndBaro/{name}Labelled.csv", {"Time": time, **imu, "Verb": 4})
    thermal = {"Time": time, "t0": np.cos(time), "violet": np.sin(time), "Verb": 4, "Tool": 2}
    write(folder / "ThermalAndSpectrometer/ChestLbelled.csv", thermal)
    write(folder / "vol2_VideoChestLabelsSec.csv", "Start_Time,End_Time,Verb\n0,4,W\n")
    write(folder / "x_LabelSec_Numbered.csv", 'Start_Time,End_Time,Label_Numbers\n0,4,"1,7"\n')
    dataset = open_dataset(tmp_path)
    [recording] = dataset.recordings
    assert dataset.unlabelled_is_null
    assert {*recording.streams} - {*dataset.default_streams} == {"left_wrist", "glasses"}
    assert recording.streams["glasses.barometer"].load().channels == ("pressure",)
    assert recording.streams["chest.thermal"].load().channels == ("t0", "violet")
    assert spans(recording, "label") == [(0, 4, "W")]
    assert spans(recording, "label_numbers") == [(0, 4, "1"), (0, 4, "7")]
    write(tmp_path / "dataset.yaml", "unlabelled: ignore")
    assert not open_dataset(tmp_path).unlabelled_is_null


def test_someone_elses_volunteers_are_not_openmarcie(tmp_path):
    write(tmp_path / "Vol1/day/RightWrist.csv", "time,a\n0,1\n1,2\n")
    assert [str(recording) for recording in open_dataset(tmp_path).recordings] == ["Vol1/day"]
