import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from review_client import review_of
from samples import write, write_ramps

from harlab import HarlabError
from harlab.apps.review import folder, spans
from harlab.apps.review.store import LabelStore
from harlab.data.label_checks import label_problems
from harlab.datasets import open_dataset
from harlab.recording import Span
from harlab.training import label_folder

TIME = np.arange(1000) / 50
SENSOR = {"time": TIME, "acc_x": np.sin(TIME), "acc_y": 0, "acc_z": 1}
EPOCH = 1_710_513_000


@pytest.fixture
def data(tmp_path):
    return write_ramps(tmp_path / "data", people=3, seconds=20)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels"


def as_fit_reads(data, out):
    recordings = open_dataset(data, out).recordings
    return [[(span.start, span.end, span.values) for span in r.spans()] for r in recordings]


def labels_as_fit_reads(data, out):
    return [[values["label"] for *_, values in rows] for rows in as_fit_reads(data, out)]


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def test_an_edit_reaches_fit_and_the_advisor_and_leaves_the_data_untouched(data, out):
    write(data / "p1/r0/labels.csv", "Start,End,Activity,Rating\n0,5,saw,3\n5,5,click,\n")
    before = snapshot(data)
    with review_of(data, out) as client:
        own = client.spans()
        assert own[0] == (0, 5, {"activity": "saw", "rating": "3", "label": "saw"})
        client.save(edited := [*own, (7.25, 9.0, {"text": "a caption alone"})])
        assert client.advisor.spans["p1/r0"] == [Span(*row) for row in edited]
        assert client.json("project")["recordings"][0]["labelled_seconds"] == 6.75
    assert as_fit_reads(data, out / "dataset.yaml")[0] == edited
    assert labels_as_fit_reads(data / "p2", out) == [list("abab")]
    assert snapshot(data) == before


def test_a_recording_whose_spans_were_all_deleted_stays_unlabelled(data, out):
    with review_of(data, out) as client:
        client.save([])
    assert labels_as_fit_reads(data, out) == [[], list("abab"), list("abab")]
    with review_of(data, out) as client:
        assert client.spans() == []


def hapt(root):
    for sensor in ("acc", "gyro"):
        write(root / f"RawData/{sensor}_exp01_user01.txt", "0.1 0.2 0.9\n" * 1000)
    write(root / "RawData/labels.txt", "1 1 1 51 100\n")
    write(root / "activity_labels.txt", "1 WALKING\n")
    return root


def dated(root):
    stamps = pd.to_datetime((EPOCH + TIME) * 1000 + 123, unit="ms").astype(str)
    write(root / "p1/r1/wrist.csv", SENSOR | {"time": stamps})
    write(root / "p1/r1/labels.csv", {"start": stamps[[7]], "end": stamps[[99]], "label": "a"})
    write(root / "dataset.yaml", "timezone: Europe/Berlin")
    return root


def shifted_label_column(root):
    write(root / "p1/r1/wrist.csv", SENSOR | {"label": np.where(TIME < 3, "a", "b")})
    clocks = "recordings: {p1/r1: {clocks: {wrist: {offset: -0.7, drift_ppm: 33}}}}"
    return write(root / "dataset.yaml", clocks).parent


def labels_in_milliseconds(root):
    for person in ("p1", "p2"):
        write(root / person / "r1/wrist.csv", SENSOR)
        write(root / person / "r1/labels.csv", "start,end,label\n1000,2500,a\n")
    return write(root / "dataset.yaml", "labels: {time_unit: ms}").parent


def flat(root):
    for name in ("anna_saw_1", "ben_sand_1"):
        write(root / f"{name}.csv", SENSOR)
    return write(root / "dataset.yaml", 'layout: "{subject}_{label}_*.csv"').parent


def dots_as_a_name(root):
    write(root / "saw_.._1.csv", SENSOR)
    return write(root / "dataset.yaml", 'layout: "{label}_{subject}_*.csv"').parent


def subject_of_a_layout(root):
    for name in ("anna/day/saw", "ben/day/sand"):
        write(root / f"{name}.csv", SENSOR)
    write(root / "dataset.yaml", 'layout: "{subject}/{recording}/{label}.csv"')
    return root / "anna"


def long_table(root):
    people = [pd.DataFrame(SENSOR).assign(subject=who, label="a") for who in ("007", "Zoë")]
    return write(root / "all.csv", pd.concat(people).to_csv(index=False))


LAYOUTS = {
    **{layout.__name__: layout for layout in (hapt, dated, flat, dots_as_a_name, long_table)},
    "label column on a corrected clock": shifted_label_column,
    "labels in milliseconds": labels_in_milliseconds,
    "subject of a layout": subject_of_a_layout,
    "file of a layout": lambda root: flat(root) / "ben_sand_1.csv",
    "subject": lambda root: labels_in_milliseconds(root) / "p2",
    "recording": lambda root: dated(root) / "p1/r1",
    "file": lambda root: shifted_label_column(root) / "p1/r1/wrist.csv",
}


def check_round_trip(data, out):
    own = {str(recording): recording.spans() for recording in open_dataset(data).recordings}
    new, saved = (0.123456789, 1 / 8 + 7, {"label": "new"}), []
    with review_of(data, out) as client:
        assert [row["id"] for row in client.json("project")["recordings"]] == list(own)
        for index, before in enumerate(own.values()):
            shown = client.spans(index)
            assert shown == [
                (round(span.start, 9), round(span.end, 9), span.values) for span in before
            ]
            client.save([*shown, new], index)
            saved.append(sorted([*shown, new], key=lambda row: (row[0], -row[1])))
    assert as_fit_reads(data, out) == saved
    assert len([*out.rglob("labels.csv")]) == len(own)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_times_come_back_exactly(layout, tmp_path, out):
    check_round_trip(LAYOUTS[layout](tmp_path / "data"), out)


def test_openpacks_times_come_back_exactly(real_data, out):
    check_round_trip(real_data / "openpack", out)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("store")
    write(root / "data/p1/r1/wrist.csv", {"time": np.arange(30_000), "level": 1})
    with folder.opened(root / "data", root / "labels") as label_folder:
        yield LabelStore(label_folder)


AWKWARD = ["=cmd|' /C calc'!A0", "'=1", "null", "NA", "nan", "007", "1e3", "-1", "1,5", "1.000"]
AWKWARD += ['say "a", b', "two\r\nlines", "step 1;", "a;b;c;d|e", "#1", "Сварка", "焊接 🔥", "True"]
texts = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["Cc", "Cs"]), max_size=9
)
times = st.integers(0, 20_000_000).map(lambda ms: ms / 1000) | st.floats(0, 20_000)
columns = st.sampled_from(["label", "text", "rating", "subject", "activity", "from", "time"])


@given(
    st.lists(st.tuples(times, st.floats(0.001, 99), st.dictionaries(columns, texts)), max_size=6)
)
@example([(2.125, 1.0, {"label": "1,5"})])
@example([(1.0, 1.0, {"label": "step 1;"})])
@example([(998.0, 1.0, {})] + [(n + 0.001, 1.0, {"label": text}) for n, text in enumerate(AWKWARD)])
def test_any_times_and_text_are_read_back_by_fit_and_run_in_no_spreadsheet(store, rows):
    [recording] = store.folder.dataset.recordings
    sent = [{"start": start, "end": start + length, "values": row} for start, length, row in rows]
    store.save(recording, store.labels(recording).revision, spans.parsed(sent), (0, 30_000))
    expected = [
        (
            round(start, 9),
            round(start + length, 9),
            {column: " ".join(text.split()) for column, text in row.items() if text.strip()},
        )
        for start, length, row in rows
    ]
    expected.sort(key=lambda row: (row[0], -row[1]))
    assert as_fit_reads(store.folder.data, store.folder.path) == [expected]
    cells = pd.read_csv(store.folder.table_of(recording), dtype=str, keep_default_na=False)
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells.to_numpy().ravel())


def test_a_column_that_would_pass_for_the_start_is_kept_under_another_name(data, out):
    write(data / "p1/r0/labels.csv", "start_ms,start,end,label\n1500,1.5,3,a\n")
    with review_of(data, out) as client:
        client.save([(2, 3, client.spans()[0][2])])
    assert as_fit_reads(data, out)[0] == [(2, 3, {"label": "a", "source_start_ms": "1500"})]


def test_a_few_short_spans_early_in_a_long_recording_are_not_taken_for_minutes(tmp_path, out):
    write(tmp_path / "data/p1/r1/wrist.csv", {"time": np.arange(3600), "level": 1})
    with review_of(tmp_path / "data", out) as client:
        client.save([(10, 20, "a"), (40, 50, "b")])
    assert not [*label_problems(open_dataset(tmp_path / "data", out), {"p1/r1": (0, 3600)})]


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ((3, 3, "a"), "end after it starts"),
        ((4, 3, "a"), "end after it starts"),
        ((25, 30, "a"), "outside the recording, which runs from 0 to 20 s"),
        ((19, 500, "a"), "most of them lie outside"),
        ((0, 1e300, "a"), "within 100,000,000 s"),
        ((0, "1", "a"), "numbers of seconds"),
        ((0, True, "a"), "numbers of seconds"),
        ((0, 1, "a" * 201), "at most 200 characters"),
        ((0, 1, {"text": "a" * 10_001}), "at most 10,000 characters"),
        ((0, 1, "a\0b"), "control characters"),
        ((0, 1, {"label": 3}), "should be text"),
        ((0, 1, {"My Column": "a"}), "no name for a column"),
        ((0, 1, {f"c{n}": "a" for n in range(251)}), "at most 250 columns"),
        ((0, 1, {"time": "1", "behavior": "a", "status": "b"}), "would not read it back"),
        ((0, 1, {"label": "unknown", "model_labelled": "label"}), "cannot be accepted"),
        ((0, 1, {"label": "Not worn", "model_labelled": "label by m"}), "cannot be accepted"),
    ],
)
def test_a_bad_span_is_refused_and_changes_nothing(store, span, message):
    [recording], (start, end, values) = store.folder.dataset.recordings, span
    before = store.labels(recording)
    row = {"start": start, "end": end, "values": values if isinstance(values, dict) else {}}
    row["values"] = row["values"] or {"label": values}
    with pytest.raises(HarlabError, match=message):
        store.save(recording, before.revision, spans.parsed([row]), (0, 20))
    assert store.labels(recording).spans == before.spans
    assert not [*store.folder.path.glob(".*.csv")]


def test_the_table_says_which_spans_came_from_the_model(data, out):
    with review_of(data, out) as client:
        client.post("api/classes", json={"name": "unknown"})  # now it is a class of the user's
        client.save([(0, 1, {"label": "unknown", "model_labelled": "label"}), (1, 2, "a")])
    table = "start,end,label,model_labelled\n0.0,1.0,unknown,label by review\n1.0,2.0,a,\n"
    assert (out / "p1/r0/labels.csv").read_text() == table


def test_the_marks_of_a_timeline_that_was_read_back_are_no_classes(data, out):
    write(data / "p1/r0/labels.csv", "start,end,label,confidence\n0,5,unknown,0.2\n5,9,a,0.9\n")
    with review_of(data, out) as client:
        client.save(client.spans() + [(9, 10, "b")])
        assert client.classes() == ["a", "b"]
        assert [span.start for span in client.advisor.spans["p1/r0"]] == [5, 9]
    assert open_dataset(data, out).recordings[0].spans()[0].mark == "unknown"


def test_a_second_tab_and_an_editor_are_not_overwritten(data, out):
    with review_of(data, out) as client:
        stale = client.json("recordings/0/labels")["revision"]
        client.save([(0, 1, "first")])
        refused = client.try_save([(0, 1, "second")], revision=stale)
        assert refused.status_code == 409
        assert refused.json()["spans"] == [{"start": 0, "end": 1, "values": {"label": "first"}}]
        version = client.json("status")["labels_version"]
        write(out / "p1/r0/labels.csv", "start;end;label\r\n0,5;1;typed\r\n")
        assert client.json("status")["labels_version"] > version
        assert client.advisor.spans["p1/r0"] == [Span(0.5, 1, {"label": "typed"})]
        assert client.try_save([], revision=refused.json()["revision"]).status_code == 409
    assert labels_as_fit_reads(data, out)[0] == ["typed"]


def test_a_table_that_an_editor_broke_is_reported_and_never_replaced(data, out):
    with review_of(data, out) as client:
        revision = client.json("recordings/0/labels")["revision"]
        table = write(out / "p1/r0/labels.csv", broken := "start,end,label\n5,soon,a\n")
        for response in (client.try_save([], revision=revision), client.rename("a", "c")):
            assert response.status_code == 400 and str(table) in response.json()["error"]
        client.save([(0, 1, "c")], recording=1)
        assert any(str(table) in note for note in client.json("project")["notes"])
    assert table.read_text() == broken


def test_dates_that_an_editor_wrote_are_placed_on_the_clock(tmp_path, out):
    with review_of(data := dated(tmp_path / "data"), out) as client:
        own = client.spans()
        write(out / "p1/r1/labels.csv", (data / "p1/r1/labels.csv").read_text())
        assert client.spans() == own and own[0][:2] == pytest.approx((0.14, 1.98), abs=2e-3)


def test_a_restart_keeps_the_revision_and_the_order_of_the_classes(data, out):
    with review_of(data, out) as client:
        for name in ("zebra", "  Zebra ", "007", "unused"):
            client.post("api/classes", json={"name": name})
        client.post("api/classes/remove", json={"name": "unused"})
        assert "used in p1/r0" in client.post("api/classes/remove", json={"name": "a"}).text
        client.save([(0, 1.5, "007")])
        revision = client.json("recordings/0/labels")["revision"]
    with review_of(data, out) as client:
        seconds = [(row["name"], row["seconds"]) for row in client.json("classes")["classes"]]
        assert seconds == [("a", 20), ("b", 20), ("zebra", 0), ("007", 1.5)]
        assert client.try_save([], revision=revision).status_code == 200


def test_the_classes_that_the_description_names_come_first(data, out):
    write(data / "dataset.yaml", "classes: {saw: Sawing a board, b: Boring a hole}")
    with review_of(data, out) as client:
        assert client.classes() == ["saw", "b", "a"]


def test_a_class_is_renamed_or_merged_in_every_recording(data, out):
    write(data / "dataset.yaml", "classes: {a: Sawing a board}")
    with review_of(data, out) as client:
        assert client.rename("A", "null").status_code == 200
        assert client.classes() == ["null", "b"]
        assert open_dataset(data, out).descriptions == {"null": "Sawing a board"}
        assert client.rename("b", "B").json()["classes"][1]["name"] == "B"
        assert pd.read_csv(out / "p3/r0/labels.csv").label[1] == "B"
        assert client.rename("null", "b").json()["merge"] is True
        assert client.rename("null", "b", merge=True).status_code == 200
        assert client.classes() == ["B"]
        assert client.advisor.spans["p2/r0"][0].values == {"label": "B"}
        assert "Unknown class 'c'" in client.rename("c", "d").text
    assert labels_as_fit_reads(data, out) == [["B"] * 4] * 3
    assert "rename" not in yaml.safe_load((out / "dataset.yaml").read_text())


def test_a_rename_reaches_the_tables_of_subjects_that_are_not_under_review(data, out):
    with review_of(data, out) as client:
        client.save([(0, 1, "c")], recording=0)
        client.save([(0, 1, "c")], recording=1)
    with review_of(data / "p2", out) as client:
        client.rename("c", "d")
    assert labels_as_fit_reads(data, out)[:2] == [["d"], ["d"]]


@pytest.mark.parametrize(
    ("rename", "others"),
    [("{a: c}", "cbcb"), ("{a: null}", "bb"), ("{a: b, b: a}", "baba"), ("{a: b, b: c}", "bcbc")],
)
def test_the_datas_own_rename_holds_for_its_labels_and_not_for_new_ones(data, out, rename, others):
    write(data / "dataset.yaml", f"rename: {rename}")
    with review_of(data, out) as client:
        assert [values["label"] for *_, values in client.spans()] == list(others)
        client.save([(0, 1, "a"), (1, 2, "b")])
    assert labels_as_fit_reads(data, out) == [["a", "b"], list(others), list(others)]


def test_a_rename_whose_last_label_was_edited_away_is_no_misspelling_to_fit(data, out):
    write(data / "p1/r0/labels.csv", "start,end,label\n0,5,sanding\n5,20,standing\n")
    write(data / "dataset.yaml", "rename: {sanding: sand}")
    with review_of(data, out) as client:
        client.save(client.spans())
    assert not [*label_problems(open_dataset(data, out), {})]
    assert labels_as_fit_reads(data, out)[0] == ["sand", "standing"]


@pytest.mark.parametrize("rename", ["{}", pytest.param("{a: b, b: a}", marks=pytest.mark.slow)])
def test_a_kill_at_any_write_of_a_rename_leaves_it_done_or_not_begun(
    data, tmp_path, monkeypatch, rename
):
    write(data / "dataset.yaml", f"rename: {rename}")
    out, copies, replace = tmp_path / "labels", [], Path.replace

    def copy_and_replace(scratch, path):
        if path.is_relative_to(out):  # the folder as a kill would leave it, with its scratch file
            copies.append(shutil.copytree(out, tmp_path / f"killed-{len(copies)}"))
        return replace(scratch, path)

    with review_of(data, out) as client, monkeypatch.context() as patch:
        before = labels_as_fit_reads(data, out)
        patch.setattr(Path, "replace", copy_and_replace)
        client.rename("a", "saw")
    after = [["saw" if label == "a" else label for label in labels] for labels in before]
    readings = [labels_as_fit_reads(data, copy) for copy in copies]
    assert readings == [before] * readings.count(before) + [after] * readings.count(after)
    assert readings[0] == before and readings[-4:] == [after] * 4
    for copy, reading in zip(copies, readings, strict=True):
        with folder.opened(data, copy) as reopened:
            (store := LabelStore(reopened)).load_all()
            store.finish_renames()
            names = [row["name"] for row in store.classes()]
        assert names == ["a" if reading == before else "saw", "b"]
        assert labels_as_fit_reads(data, copy) == reading and not [*copy.glob(".*")]
        if reading == after:
            assert "saw" in (copy / "p3/r0/labels.csv").read_text()


def test_an_edit_is_flushed_with_its_folders_before_the_answer(data, out, monkeypatch):
    flushed, fsync = set(), os.fsync
    with review_of(data, out) as client:
        monkeypatch.setattr(os, "fsync", lambda fd: flushed.add(os.fstat(fd).st_ino) or fsync(fd))
        client.save([(0, 1, "a")])
        table = out / "p1/r0/labels.csv"
        assert {path.stat().st_ino for path in (table, *table.parents[:3])} <= flushed


def test_a_full_disk_is_reported_and_keeps_the_earlier_labels(data, out, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with review_of(data, out) as client:
        client.save([(0, 1, "a")])
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            refused = client.try_save([])
        assert refused.json() == {"error": f"{out}/p1/r0/labels.csv: No space left on device."}
        assert client.spans() == [(0, 1, {"label": "a"})]


def write_clusters(data, out):
    rows = [
        Span(n, n + 1, {"label": f"cluster {n}", "model_labelled": "label by clustering"})
        for n in (1, 2)
    ]
    with label_folder.writing(out, "clusters", False) as (_, staging):
        spans = {str(recording): rows for recording in open_dataset(data).recordings}
        label_folder.write(staging, open_dataset(data), spans, ["cluster 1", "cluster 2"])
    return out


@pytest.mark.parametrize("in_place", [True, False])
def test_clusters_are_shown_and_are_trained_on_only_once_named(data, out, tmp_path, in_place):
    clusters = write_clusters(data, out if in_place else tmp_path / "clusters")
    before = snapshot(clusters)
    with review_of(data, out, dataset=None if in_place else clusters) as client:
        assert not any(row["trained"] for row in client.json("classes")["classes"])
        shown = client.spans()
        for recording in (0, 1, 2):
            client.save([], recording)
        client.save([*shown, (5, 6, "mine")])  # as an undo does
        assert labels_as_fit_reads(data, out)[0] == ["mine"]
        assert "Give it an activity's name" in client.rename("mine", "cluster 1", merge=True).text
        client.rename("cluster 2", "saw")
        assert [span.values["label"] for span in client.advisor.spans["p1/r0"]] == ["saw", "mine"]
        assert client.spans()[0] == shown[0]
    assert labels_as_fit_reads(data, out)[0] == ["saw", "mine"]
    assert in_place or snapshot(clusters) == before


def test_no_command_overwrites_a_reviewed_folder(data, out, harlab_cli):
    with review_of(data, write_clusters(data, out)) as client:
        client.save([(0, 1, "mine")])
    before = snapshot(out)
    status, _, message = harlab_cli("cluster", data, "--out", out, "--overwrite")
    assert status == 1 and "from `harlab review`, which are never replaced" in message
    with pytest.raises(HarlabError, match="never replaced"), label_folder.writing(out, "", True):
        pass
    assert snapshot(out) == before


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("data/labels", "inside"),
        ("data", "holds the data"),
        (".", "is not empty"),
        ("thesis", "is not empty"),
        ("thesis/chapter.txt", "is a file"),
    ],
)
def test_a_folder_that_is_not_free_is_refused(data, tmp_path, harlab_cli, place, message):
    write(tmp_path / "thesis/chapter.txt", "mine")
    before = snapshot(tmp_path)
    status, printed, error = harlab_cli("review", data, "--out", tmp_path / place)
    assert (status, printed) == (1, "") and message in error
    assert snapshot(tmp_path) == before


def test_the_labels_of_other_data_are_refused_but_the_data_may_move(data, out, tmp_path):
    with review_of(data, out) as client:
        client.save([(0, 1, "mine")])
    write(tmp_path / "same-names/p1/r0/clock.csv", SENSOR)
    write(tmp_path / "other-names/anna/day/clock.csv", SENSOR)
    for other, reason in (("same-names", "p1/r0 differ"), ("other-names", "has none of")):
        refusal = pytest.raises(HarlabError, match=f"labels of other data.*{reason}")
        with refusal, folder.opened(tmp_path / other, out):
            pass
    write(data / "p1/r0/wrist.csv", SENSOR)
    with review_of(data.rename(tmp_path / "moved"), out) as client:
        assert client.spans() == [(0, 1, {"label": "mine"})]


def test_a_later_change_to_the_datas_description_or_files_is_pointed_out(data, out, tmp_path):
    with review_of(data, out) as client:
        client.save([(0, 1, "mine")])
    write(data / "dataset.yaml", "recordings: {p1/r0: {clocks: {clock: {offset: 2}}}}")
    write(data / "p1/r0/clock.csv", SENSOR)
    with review_of(data, out) as client:
        description, files = client.json("project")["notes"]
    assert "Make the same change there" in description and "p1/r0 have changed" in files
    other = write(tmp_path / "other.yaml", "unlabelled: as-null")
    with pytest.raises(HarlabError, match="Leave out --dataset"), folder.opened(data, out, other):
        pass
