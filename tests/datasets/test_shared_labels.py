import numpy as np
import pytest
from samples import write

from harlab.datasets import open_dataset
from harlab.errors import HarlabError

PLACES = ["u01/mon", "u01/tue", "u02/mon", "u03/mon"]
HEADER = "subject,recording,start,end,label\n"
ROWS = HEADER + "U01,Mon,0,1,saw\nU01,tue,0,1,tap\nu02,mon,0,1,sand\nu02,mon,1,2,saw\n"
RIGHT = {"u01/mon": ["saw"], "u01/tue": ["tap"], "u02/mon": ["sand", "saw"], "u03/mon": []}


@pytest.fixture
def data(tmp_path):
    for day, place in enumerate(PLACES):
        time = 1.7e9 + 86400 * day + np.arange(100) / 50
        write(tmp_path / "data" / place / "hip.csv", {"time": time, "x": np.sin(time)})
    return tmp_path / "data"


def labels(path):
    return {str(r): [s.values["label"] for s in r.spans()] for r in open_dataset(path).recordings}


@pytest.mark.parametrize("folders", [PLACES, [""], ["u01", "u02"]])
def test_each_recording_takes_its_own_rows_wherever_the_table_lies(data, folders):
    for folder in folders:
        write(data / folder / "labels.csv", ROWS)
    assert labels(data) == RIGHT
    assert labels(data / "u02") == {"u02/mon": ["sand", "saw"]}
    assert labels(data / "u01/tue") == {"u01/tue": ["tap"]}
    assert not open_dataset(data).passed_over


@pytest.mark.parametrize("folder", ["", "u01/mon"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("u2,mon,0,1,saw", "Unknown subject 'u2'. Did you mean 'u02'"),
        ("u01,wed,0,1,saw", "Unknown recording 'wed'"),
        (",,1,2,saw", "some rows have no subject"),
    ],
)
def test_rows_that_match_no_folder_are_refused(data, folder, row, message):
    write(data / folder / "labels.csv", ROWS + row)
    with pytest.raises(HarlabError, match=message):
        labels(data)


def test_one_unknown_name_or_a_count_of_trials_beside_the_streams_keeps_all_rows(data):
    write(data / "u03/mon/labels.csv", "subject,trial,start,end,label\nAnn,1,0,1,a\nAnn,2,1,2,b\n")
    assert labels(data)["u03/mon"] == ["a", "b"]


def test_without_a_recording_column_only_dates_can_place_a_row(data):
    write(data / "labels.csv", "subject,start,end,label\nu01,0,1,saw\n")
    with pytest.raises(HarlabError, match="Add a column `recording` that holds mon, tue"):
        labels(data)
    rows = "u01,1700000000,1700000001,saw\nu01,1700086400,1700086401,tap\n"
    write(data / "labels.csv", "subject,start,end,label\n" + rows)
    assert labels(data) == RIGHT | {"u02/mon": []}


def test_a_timeline_is_used_once_it_is_renamed_as_advised(data):
    timeline = write(data / "timeline.csv", ROWS)
    assert "call it labels.csv" in open_dataset(data).passed_over["timeline.csv"]
    timeline.rename(data / "labels.csv")
    assert labels(data) == RIGHT


def test_a_recordings_own_labels_come_first_and_the_user_is_told(data, caplog):
    write(data / "labels.csv", ROWS)
    write(data / "u01/mon/labels.csv", "start,end,label\n0,1,mine\n")
    assert labels(data) == RIGHT | {"u01/mon": ["mine"]}
    assert "labels of their own, such as u01/mon" in caplog.text


def test_a_timeline_in_a_subjects_folder_does_not_join_its_exports(tmp_path):
    rows = "".join(f"{1547219408000 + 80 * i},t,{i * 0.08},{i},2,3\n" for i in range(50))
    for day in ("mon", "tue"):
        write(tmp_path / f"u01/{day}/a.csv", "epoch (ms),time (01:00),elapsed (s),x,y,z\n" + rows)
    write(tmp_path / "u01/labels.csv", HEADER + "u01,mon,0,1,saw\nu01,tue,0,1,tap\n")
    assert labels(tmp_path) == {"u01/mon": ["saw"], "u01/tue": ["tap"]}


def test_a_flat_folder_takes_one_table_too(tmp_path):
    for person in ("01", "02"):
        write(tmp_path / f"p{person}.csv", {"time": np.arange(99) / 50, "x": np.sin(np.arange(99))})
    write(tmp_path / "labels.csv", "subject,start,end,label\n1,0,1,saw\n2,0,1,tap\n")
    write(tmp_path / "dataset.yaml", "layout: p{subject}.csv")
    assert labels(tmp_path) == {"01/recording": ["saw"], "02/recording": ["tap"]}


def test_of_several_tables_above_the_one_called_labels_is_used_as_advised(data):
    write(data / "old.csv", HEADER + "u03,mon,0,1,rest\n")
    table = write(data / "new.csv", ROWS)
    with pytest.raises(HarlabError, match="Let only the one to use be called `labels`"):
        open_dataset(data)
    table.rename(data / "labels.csv")
    assert labels(data) == RIGHT
    assert open_dataset(data).passed_over == {"old.csv": "labels.csv holds the labels"}
