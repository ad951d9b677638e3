import re
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import write

from harlab.data.truth import spans_of
from harlab.datasets import open_dataset
from harlab.datasets.pattern import Pattern
from harlab.errors import HarlabError

TABLE = {"time": np.arange(100) / 50, "x": np.sin(np.arange(100))}


def folder(root, names, description=None):
    for name in names:
        write(root / name, TABLE)
    if description:
        write(root / "dataset.yaml", description)
    return root


def read(path):
    return {
        str(r): (list(r.streams), [s.values["label"] for s in spans_of(r)])
        for r in open_dataset(path).recordings
    }


def advice(path, which=0):
    with pytest.raises(HarlabError, match="look like many recordings") as refusal:
        open_dataset(path)
    return re.findall("`(layout: .*?)`", str(refusal.value))[which]


@given(
    st.lists(st.sampled_from(["*", "_", "-", "a", "/"]), max_size=3),
    st.lists(st.sampled_from(["*", "_", "-", "a"]), max_size=3),
    st.text("ab_-/", max_size=10),
)
def test_each_part_matches_as_little_as_it_can(between, after, path):
    text = "{subject}" + "".join(between) + "{label}" + "".join(after) + ".csv"
    plain = re.sub(r"\{\w+\}", "([^/]+?)", text.replace("*", "[^/]*?"))
    expected, names = re.fullmatch(plain, path + ".csv"), Pattern(text).match([path + ".csv"])
    assert (names and tuple(names.fields.values())) == (expected and expected.groups())


def test_a_pattern_with_many_stars_fails_at_once():
    started = time.perf_counter()
    assert Pattern("*_" * 40 + "x.csv").match(["_" * 250 + ".csv"]) is None
    assert time.perf_counter() - started < 1


def test_names_give_person_label_and_stream_and_takes_stay_apart(tmp_path, caplog):
    names = [f"{take}_{s}.csv" for take in ("Ann_saw_1", "ann_saw_2", "bo_tap_1") for s in "ab"]
    folder(tmp_path, [*names, "stray.csv"], "layout: '{subject}_{label}_*_{stream}.csv'")
    assert read(tmp_path) == {
        "Ann/saw-1": (["a", "b"], ["saw"]),
        "Ann/saw-2": (["a", "b"], ["saw"]),
        "bo/tap": (["a", "b"], ["tap"]),
    }
    dataset = open_dataset(tmp_path)
    [span] = dataset.recordings[0].spans()
    assert (span.start, span.end) == (0, 2)
    assert dataset.passed_over == {"stray.csv": "it does not match `layout`"}
    assert "does not match stray.csv" in caplog.text
    assert read(tmp_path / names[2]) == {"Ann/saw-2": (["a"], ["saw"])}


def test_another_pattern_gives_other_labels_despite_the_cache(tmp_path):
    folder(tmp_path, ["p1_saw_fast.csv"], "layout: '{subject}_{label}_*.csv'")
    assert read(tmp_path) == {"p1/saw": (["sensor"], ["saw"])}
    write(tmp_path / "dataset.yaml", "layout: '{subject}_*_{label}'")
    assert read(tmp_path) == {"p1/fast": (["sensor"], ["fast"])}


def test_folders_can_be_fields_and_a_label_file_joins_its_recording(tmp_path):
    layout = "layout: '{recording}/{subject}.{stream}.csv'"
    folder(tmp_path, ["mon/p1.hip.csv", "mon/p2.hip.csv", "old/mon/p1.hip.csv"], layout)
    write(tmp_path / "mon/p1.labels.csv", "start,end,label\n0,1,saw\n")
    assert read(tmp_path) == {"p1/mon": (["hip"], ["saw"]), "p2/mon": (["hip"], [])}
    assert read(tmp_path / "mon") == read(tmp_path)


@pytest.mark.parametrize(
    ("layout", "message"),
    [("{person}.csv", "Unknown field 'person'"), ("{subject}-*.csv", r"p1_a.csv \(it does not")],
)
def test_a_wrong_pattern_is_refused_with_its_cause(tmp_path, layout, message):
    with pytest.raises(HarlabError, match=message):
        open_dataset(folder(tmp_path, ["p1_a.csv"], f"layout: '{layout}'"))


@pytest.mark.parametrize(
    ("name", "people", "labels"),
    [
        ("{0}_{1}_{2}.csv", ["p01", "p02"], ["mop", "dust"]),
        ("{1}-{0}-trial{2}.csv", ["anna", "bo"], ["walking", "sitting"]),
        ("{0} {1} 2024-03-0{2}.csv", ["anna", "bo"], ["mop", "dust"]),
        ("Subject_{0}_take{2}_{1}.csv", ["1", "12"], ["walking", "walking_upstairs", "run"]),
        ("{0}/{1}_{2}.csv", ["anna", "bo"], ["walk", "run"]),
        ("{1}/{0}_{2}.csv", ["user1", "user2"], ["mop", "dust"]),
    ],
)
def test_the_line_suggested_for_a_flat_folder_reads_it_right(tmp_path, name, people, labels):
    takes = [(person, label, take) for person in people for label in labels for take in (1, 2)]
    folder(tmp_path, [name.format(*take) for take in takes])
    write(tmp_path / "dataset.yaml", advice(tmp_path))
    got = [(r.subject, r.spans()[0].values["label"]) for r in open_dataset(tmp_path).recordings]
    assert sorted(got) == sorted(take[:2] for take in takes)


@pytest.mark.parametrize(
    "stated", [None, "layout: '{subject}-{label}-{recording}_*_*_*_{stream}_*'"]
)
def test_a_devices_exports_pair_up_by_take(tmp_path, stated):
    rows = "".join(f"{1547219408000 + 80 * i},t,{i * 0.08},{i},2,3\n" for i in range(50))
    takes = ["A-bench-heavy2-rpe8", "A-bench-light", "B-squat-heavy"]
    for minute, take in enumerate(takes):
        for sensor in ("Accelerometer_12.500Hz", "Gyroscope_25.000Hz"):
            name = f"{take}_MetaWear_2019-01-11T16.1{minute}.08.270_C42732BE255C_{sensor}_1.4.4.csv"
            write(tmp_path / name, "epoch (ms),time (01:00),elapsed (s),x,y,z\n" + rows)
    write(tmp_path / "dataset.yaml", stated or advice(tmp_path))
    streams = ["accelerometer", "gyroscope"]
    assert [(name[0], *rest) for name, rest in read(tmp_path).items()] == [
        ("A", streams, ["bench"]),
        ("A", streams, ["bench"]),
        ("B", streams, ["squat"]),
    ]


def test_files_that_are_streams_after_all_open_as_advised(tmp_path):
    folder(tmp_path, ["p1.csv", "p2.csv"])
    write(tmp_path / "dataset.yaml", advice(tmp_path, 1))
    assert [streams for streams, _ in read(tmp_path).values()] == [["p1", "p2"]]


@pytest.mark.parametrize(
    "names",
    [
        [f"{s}_{part}_{q}" for s in ("left", "right") for part in ("arm", "leg") for q in "ab"],
        ["s1", "s2", "s3"],
        [f"p01_walk_{place}" for place in ("wrist", "hip", "tool")],
    ],
)
def test_the_streams_of_one_recording_are_not_taken_for_a_flat_folder(tmp_path, names):
    [recording] = open_dataset(folder(tmp_path, [f"{name}.csv" for name in names])).recordings
    assert len(recording.streams) == len(names)


def test_a_layout_does_not_capture_another_data_folder_that_lies_within(tmp_path):
    folder(tmp_path, ["p1_saw.csv", "other/p2/day/hip.csv"], "layout: '{subject}_{label}.csv'")
    assert read(tmp_path / "other") == {"p2/day": (["hip"], [])}


def test_without_a_subject_in_the_names_the_tables_column_says_who_it_is(tmp_path):
    for day, people in (("mon", ["a", "b"]), ("tue", ["A", "A"])):
        write(tmp_path / f"{day}.csv", TABLE | {"subject": np.repeat(people, 50)})
    write(tmp_path / "dataset.yaml", "layout: '*.csv'")
    assert list(read(tmp_path)) == ["a/mon-1", "b/mon-1", "a/tue-1"]


@pytest.mark.parametrize("signal", ["{}.csv", "{}_wrist.csv", "{}_day_2.csv"])
def test_the_suggested_line_finds_each_files_label_table(tmp_path, signal):
    for person in ("p1", "p2"):
        name = signal.format(person)
        labels = name.replace("_wrist", "").replace(".csv", "_labels.csv")
        write(folder(tmp_path, [name]) / labels, f"start,end,label\n0,1,{person} saws\n")
    write(tmp_path / "dataset.yaml", advice(tmp_path))
    assert [labels for _, labels in read(tmp_path).values()] == [["p1 saws"], ["p2 saws"]]


@pytest.mark.parametrize("take", ["_{}", " ({})", "_trial{}"])
def test_the_advice_keeps_a_label_of_several_words_apart_from_its_take(tmp_path, take):
    labels = ["sit", "walking_upstairs", "walking_downstairs"]
    names = [f"p{p}_{a}{take.format(n)}.csv" for p in (1, 2) for a in labels for n in (1, 12)]
    recordings = read(folder(tmp_path, [], advice(folder(tmp_path, names))))
    assert sorted(spans[0] for _, spans in recordings.values()) == sorted(labels * 4)


@pytest.mark.parametrize(
    "names",
    [
        ["sitting.csv", "walking.csv"],
        [f"{label}/{name}.csv" for label in ("sitting", "walking") for name in ("anna", "ben")],
    ],
)
def test_a_few_files_named_by_activity_are_recordings(tmp_path, names):
    recordings = read(folder(tmp_path, [], advice(folder(tmp_path, names))))
    assert [spans for _, spans in recordings.values()] == [["sitting"], ["walking"]] * (
        len(names) // 2
    )


@pytest.mark.parametrize(
    "owners", [{"participant": ["Anna", "Ben"]}, {"filename": ["anna.csv", "ben.csv"]}]
)
def test_a_label_table_that_names_the_files_gives_each_its_own_rows(tmp_path, owners):
    write(tmp_path / "labels.csv", owners | {"start": 0, "end": 2, "label": ["saw", "sand"]})
    recordings = read(folder(tmp_path, [], advice(folder(tmp_path, ["anna.csv", "ben.csv"]))))
    assert {name.split("/")[0]: spans for name, (_, spans) in recordings.items()} == {
        "anna": ["saw"],
        "ben": ["sand"],
    }


@pytest.mark.parametrize(("names", "warns"), [(["anna", "ben"], True), (["hip", "wrist"], False)])
def test_files_whose_names_tell_nothing_are_streams_with_a_warning(tmp_path, caplog, names, warns):
    assert len(read(folder(tmp_path, [f"{name}.csv" for name in names]))) == 1
    assert ("wore at once" in caplog.text) == warns
    assert len(read(folder(tmp_path, [], "layout: '{subject}'"))) == 2


def test_numbered_runs_are_no_activities(tmp_path):
    names = [f"run{n}/{stream}.csv" for n in (1, 2) for stream in ("unit_a", "unit_b")]
    assert [streams for streams, _ in read(folder(tmp_path, names)).values()] == [
        ["unit_a", "unit_b"]
    ] * 2
