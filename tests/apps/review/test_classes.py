import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from review_client import labels_as_fit_reads, review_of
from samples import write

from harlab.apps.review import folder
from harlab.apps.review.store import LabelStore
from harlab.data.label_checks import label_problems
from harlab.datasets import open_dataset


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


def test_the_advisor_learns_what_a_models_classes_are_called_now(data, out):
    with review_of(data, out) as client:
        client.rename("a", "c"), client.rename("c", "d")
    with review_of(data, out) as client:
        assert client.advisor.new_names == {"a": "d", "c": "d"}
        client.post("api/classes", json={"name": "a"}), client.json("status")
        assert client.advisor.new_names == {"c": "d"}
