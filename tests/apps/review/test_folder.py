import numpy as np
import pandas as pd
import pytest
from review_client import SENSOR, TIME, as_fit_reads, labels_as_fit_reads, review_of, snapshot
from samples import write

from harlab import HarlabError, WindowDataModule
from harlab.apps.review import folder
from harlab.datasets import open_dataset
from harlab.recording import Span
from harlab.training import label_folder

EPOCH = 1_710_513_000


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


def one_table_for_all(root):
    for person in ("p1", "p2"):
        write(root / person / "r1/wrist.csv", SENSOR)
    write(root / "labels.csv", "subject,recording,start,end,label\np1,r1,1,2,a\np2,r1,3,4,b\n")
    return root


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
    **{
        layout.__name__: layout
        for layout in (hapt, dated, flat, dots_as_a_name, long_table, one_table_for_all)
    },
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


def test_dates_that_an_editor_wrote_are_placed_on_the_clock(tmp_path, out):
    with review_of(data := dated(tmp_path / "data"), out) as client:
        own = client.spans()
        write(out / "p1/r1/labels.csv", (data / "p1/r1/labels.csv").read_text())
        assert client.spans() == own and own[0][:2] == pytest.approx((0.14, 1.98), abs=2e-3)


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


def test_under_as_null_a_moment_does_not_make_the_rest_of_its_recording_null(data, out):
    write(data / "dataset.yaml", "unlabelled: as-null")
    first, second = sorted(data.rglob("labels.csv"))[:2]
    first.unlink()
    with review_of(data, out) as client:
        client.save([(2, 6, "a")], recording=0)
        client.save([(2, 6, "a")], recording=1)
    module = WindowDataModule(data, out)
    module.setup("fit")
    assert second.exists() and module.truth[0] == [(2, 6, ("a",))]
    assert [segment.labels for segment in module.truth[1]] == [("null",), ("a",), ("null",)]
