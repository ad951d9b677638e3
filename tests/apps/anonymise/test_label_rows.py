"""The copy has the labels of its own recordings, all of them, and nobody else's."""

import pandas as pd
import pytest
from exports import lines, workbook
from samples import write

from harlab.apps.anonymise.run import anonymise
from harlab.datasets import open_dataset

RECORDINGS = [("p1", "mon"), ("p1", "tue"), ("p2", "mon"), ("p3", "mon")]
SIGNAL = lines([["time", "acc"], *([n / 10, n % 7] for n in range(50))])
TABLE = [["Subject", "recording", "start", "end", "label"]] + [
    [subject.upper(), name, 0, 2, subject + name] for subject, name in RECORDINGS
]


@pytest.fixture
def data(tmp_path):
    for subject, name in RECORDINGS:
        write(tmp_path / f"data/{subject}/{name}/wrist.csv", SIGNAL)
    return tmp_path / "data"


def labels_in(folder):
    spans = {str(recording): recording.spans() for recording in open_dataset(folder).recordings}
    return {name: [span.values["label"] for span in spans[name]] for name in spans}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", lines(TABLE)),
        ("labels.xlsx", workbook({"a": TABLE})),
        ("labels.parquet", pd.DataFrame(TABLE[1:], columns=TABLE[0]).to_parquet()),
    ],
    ids=["csv", "xlsx", "parquet"],
)
def test_rows_go_with_their_recording(data, tmp_path, name, content):
    write(data / name, content)
    anonymise(data, out := tmp_path / "out")
    assert len(labels_in(out)) == 4
    result = anonymise(data, out, leave_out=["p3", "p1/tue"])
    assert labels_in(out) == {"p1/mon": ["p1mon"], "p2/mon": ["p2mon"]}
    assert f"{name}: the rows of recordings that the copy lacks" in result.summary()


def test_rows_go_from_a_subjects_table_and_from_one_that_is_not_used(data, tmp_path):
    write(data / "p1/labels.csv", lines(row[1:] for row in TABLE[:3]))
    write(data / "timeline.csv", lines(TABLE))
    out = anonymise(data, tmp_path / "out", leave_out=["p1/mon"]).out
    assert labels_in(out)["p1/tue"] == ["p1tue"]
    assert not any("p1mon" in path.read_text() for path in out.rglob("*.csv"))


def test_one_subject_takes_their_rows_of_the_table_above(data, tmp_path):
    write(data / "labels.csv", lines(TABLE))
    anonymise(data / "p2", out := tmp_path / "out")
    assert labels_in(out) == {"p2/mon": ["p2mon"]}
    anonymise(data / "p3", out)
    assert labels_in(out) == {"p2/mon": ["p2mon"], "p3/mon": ["p3mon"]}


def test_labels_go_with_their_last_stream_so_that_the_copy_opens(data, tmp_path):
    for subject, name in RECORDINGS:
        write(data / subject / name / "labels.csv", "subject,start,end,label\nme,0,2,saw\n")
    result = anonymise(data, tmp_path / "out", leave_out=["p3/mon/wrist.csv"])
    assert result.left_out["p3/mon/labels.csv"] == "no stream that it labels is in the copy"
    assert labels_in(result.out) == {name: ["saw"] for name in ("p1/mon", "p1/tue", "p2/mon")}
