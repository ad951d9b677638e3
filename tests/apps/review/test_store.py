import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from review_client import as_fit_reads, labels_as_fit_reads, review_of, snapshot
from samples import write

from harlab import HarlabError
from harlab.apps.review import folder, spans
from harlab.apps.review.store import LabelStore
from harlab.data.label_checks import label_problems
from harlab.datasets import open_dataset
from harlab.recording import Span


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
