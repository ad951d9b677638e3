import datetime
import re

import exports
import pytest
from samples import recording_of, write

from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.io.annotations.labels import read_labels
from harlab.io.description import TimeDescription

SIGNAL = {"a.csv": "time,a\n1700000000,1\n1700000001,2\n"}
STOPWATCH = [datetime.time(microsecond=n * 100_000) for n in (1, 5, 9)]
BOOK = {
    "Notes": [["for line 3"]],
    "Steps": [["Start", "End", "Label"], [*STOPWATCH[:2], "saw"], [*STOPWATCH[1:], "sand"]],
}
DATES = exports.label_studio([f"2023-11-14T22:13:20.{n}Z" for n in (1, 5, 9)])
FILES = exports.LABELS | {"sheet.xlsx": exports.workbook(BOOK), "dated.json": DATES}
FILES["resaved.txt"] = "Line 3\n\n0,1;0,5;saw;\n0,5;0,9;sand;\n"
FILES["elan_seconds.txt"] = "work\t\t0.1\t0.5\t0.4\tsaw\nwork\t\t0.5\t0.9\t0.4\tsand\n"
FILES["elan_both.txt"] = re.sub(r"0\.\d", r"00:00:0\g<0>00\t\g<0>", FILES["elan_seconds.txt"])
FILES["upper.csv"] = exports.LABELS["events.csv"].replace("Behavior", " BEHAVIOR")


def spans(recording, column="label"):
    return [
        (round(s.start, 6), round(s.end, 6), s.values[column])
        for s in recording.spans()
        if column in s.values
    ]


@pytest.mark.parametrize("name", FILES)
def test_a_tools_file_is_found_under_any_name(tmp_path, name):
    recording = recording_of(tmp_path, {**SIGNAL, name: FILES[name]})
    assert (list(recording.streams), spans(recording)) == (
        ["a"],
        [(0.1, 0.5, "saw"), (0.5, 0.9, "sand")],
    )


def test_elan_tiers_are_columns_and_children_divide_their_parent(tmp_path):
    child = '<REF_ANNOTATION ANNOTATION_ID="{0}" ANNOTATION_REF="a1">'
    child += "<ANNOTATION_VALUE>{0}</ANNOTATION_VALUE></REF_ANNOTATION>"
    halves = child.format("up") + child.format("down")
    tiers = f'<TIER TIER_ID="work">{{}}</TIER><TIER TIER_ID="Left Hand">{halves}</TIER>'
    recording = recording_of(tmp_path, {**SIGNAL, "take.eaf": exports.eaf(tiers)})
    assert spans(recording, "left_hand") == [(0.5, 0.7, "up"), (0.7, 0.9, "down")]
    assert (len(spans(recording, "work")), spans(recording)) == (2, [])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"e.csv": exports.LABELS["events.csv"].rpartition("0.9")[0]},
            "line 5, column status: 'START' has no STOP",
        ),
        (
            {"one.eaf": exports.eaf(), "two.eaf": exports.eaf()},
            "several label files or sheets: one.eaf, two.eaf",
        ),
        ({"a.eaf": '<!DOCTYPE a [<!ENTITY b "c">]>' + exports.eaf()}, "entities"),
        ({"p.json": exports.label_studio()[:-1] + "," + exports.label_studio()[1:]}, "2 tasks"),
    ],
    ids=range(4),
)
def test_ambiguous_labels_are_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(HarlabError, match=message):
        recording_of(tmp_path, SIGNAL | files).spans()


def test_a_label_column_moves_with_its_streams_clock_and_is_no_channel(tmp_path):
    table = {
        "time": [0, 1, 2, 3, 4, 20, 21],
        "a": 1,
        "Activity": ["1", "1", "null", "", "2", "2", "2"],
    }
    recording = recording_of(
        tmp_path, {"a.csv": table}, "recordings: {p1/r1: {clocks: {a: {offset: 10}}}}"
    )
    assert spans(recording) == [(10, 12, "1"), (12, 13, "null"), (14, 15, "2"), (30, 32, "2")]
    assert recording.streams["a"].load().channels == ("a",)


def test_rename_joins_and_drops_labels(tmp_path):
    rows = "subject,recording,start,end,label\np1,r1,0,0.5,A\np1,r1,0.5,1,b\n"
    recording = recording_of(tmp_path, {**SIGNAL, "labels.csv": rows}, "rename: {a: saw, b: null}")
    assert spans(recording) == [(0, 0.5, "saw")]


def test_a_long_table_is_split_by_person_and_where_time_starts_again(tmp_path):
    rows = [
        (subject, t, value, "ab"[t > 14])
        for subject, value in (("07", 1), ("ann", 2), ("07", 3))
        for t in range(30)
    ]
    path = write(tmp_path / "all.csv", exports.lines([("User", "time", "x", "label"), *rows]))
    for start in (path, tmp_path):
        recordings = {str(recording): recording for recording in open_dataset(start).recordings}
        assert {
            name: recording.streams["all"].load().values.mean()
            for name, recording in recordings.items()
        } == {
            "07/1": 1,
            "07/2": 3,
            "ann/1": 2,
        }
        assert spans(recordings["07/2"]) == [(0, 15, "a"), (15, 30, "b")]
    write(path, path.read_text().replace("ann", "../up"))
    with pytest.raises(HarlabError, match=r"line 32, column user: '../up' cannot be a name"):
        open_dataset(path)


@pytest.mark.parametrize(
    ("name", "count", "last"),
    [
        ("spinetail.txt", 18, "SP"),
        ("test_export_events_tabular.csv", 4, "s"),
        ("test_export_aggregated_events_test_full_1.tsv", 18, "s"),
        ("sample_3.0.eaf", 6786, None),
    ],
)
@pytest.mark.slow
def test_real_label_files(real_data, name, count, last):
    labels = read_labels(real_data / "formats/labels" / name, TimeDescription(), None)
    assert (len(labels.values), labels.values[0].get("label")) == (count, last)
