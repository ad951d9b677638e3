import json
import shutil

import numpy as np
import pytest
from bodies import losing, table_of, waving
from browser import shown
from samples import write, write_video
from wearer import on_a_table, with_units, worn, write_wearer


@pytest.fixture
def troubled(tmp_path):
    time = np.arange(500) / 50
    for seed, name in enumerate(("p1", "p2", "p3", "p4")):
        x, y, z = np.random.default_rng(seed).normal((0, 0, 1), 0.1, (500, 3)).T * (
            9.81 if name == "p2" else 1
        )
        table = {
            "time": time,
            "acc_x": x.clip(max=0.1 if name == "p1" else 99),
            "acc_y": y,
            "acc_z": -z if name == "p3" else z,
        }
        write(tmp_path / "data" / name / "r/wrist.csv", table)
        write(
            tmp_path / "data" / name / "r/labels.csv",
            "start,end,label\n0,5,saw\n" + "5,9,<i>weld</i>\n" * (name == "p4"),
        )
    shutil.copytree(tmp_path / "data/p4/r", tmp_path / "data/p4/again")
    write_video(tmp_path / "data/p1/r/chest.mp4", np.arange(100) / 10, np.arange(100))
    return tmp_path / "data"


def test_each_quality_problem_is_flagged_and_nothing_else(harlab_cli, troubled):
    findings = json.loads(harlab_cli("inspect", troubled, "--json")[1])["flaws"]
    expected = [
        "p4/again/wrist, p4/r/wrist are duplicates",
        "Only p4 has the class <i>weld</i>",
        "m/s^2 in p2/r",
        "upside down in p3/r",
        "p1/r, wrist: clipped at the sensor's limit: acc_x",
    ]
    assert [text in finding for text, finding in zip(expected, findings, strict=True)] == [True] * 5


@pytest.mark.slow
def test_the_page_draws_streams_frames_and_labels(harlab_cli, troubled, tmp_path):
    assert harlab_cli("inspect", troubled, "--out", tmp_path / "page.html")[0] == 0
    body = shown(tmp_path / "page.html")
    assert (body.count("<image"), "<i>" in body) == (10, False)
    assert all(f">{name}</" in body for name in ("wrist", "chest", "saw"))
    assert (
        "is not a report"
        in harlab_cli("inspect", troubled, "--out", troubled / "p1/r/labels.csv")[2]
    )


def test_streams_apart_and_labels_that_would_go_unused_are_flagged(harlab_cli, tmp_path):
    for name, start in (("a", 0), ("b", 3600)):
        write(
            tmp_path / f"p/r/{name}.csv", {"time": start + np.arange(9), "x": start + np.arange(9)}
        )
    write(tmp_path / "p/r/labels.csv", "start,end,hands\n0,5,saw\n")
    write(tmp_path / "dataset.yaml", "rename: {rest: null}")
    findings = json.loads(harlab_cli("inspect", tmp_path, "--json")[1])["flaws"]
    expected = [
        "leaves out the spans of rest",
        "--label-column from hands",
        "b starts 3600 s after a",
    ]
    assert [text in finding for text, finding in zip(expected, findings, strict=True)] == [True] * 3


def wrist(seed, gravity=1.0, pause=0):
    time = np.arange(500) / 50 + pause * (np.arange(500) >= 250)
    x, y, z = np.random.default_rng(seed).normal((0, 0, gravity), 0.1, (len(time), 3)).T
    return {"time": time, "acc_x": x, "acc_y": y, "acc_z": z}


def test_many_findings_of_one_kind_hide_no_other(harlab_cli, tmp_path):
    for number in range(60):
        table = wrist(number // 2, pause=86400 if number == 59 else 2)
        write(tmp_path / f"p{number}/r/wrist.csv", table)
    text = harlab_cli("inspect", tmp_path)[1]
    assert "and 25 more" in text
    assert "Gaps:\n  p59/r, wrist: no signal from 5 to 86405 s (24 h)" in text


def test_a_flat_folder_is_shown_by_the_suggested_layout_and_a_posture_is_no_turned_sensor(
    harlab_cli, tmp_path
):
    takes = [(person, lift) for person in "ABC" for lift in ("bench", "squat", "dead")]
    for seed, (person, lift) in enumerate(takes):
        is_turned = (lift == "dead") != ((person, lift) == ("C", "squat"))
        write(tmp_path / f"{person}-{lift}-1.csv", wrist(seed, -1 if is_turned else 1))
    facts = json.loads(harlab_cli("inspect", tmp_path, "--json")[1])
    assert (facts["subjects"], list(facts["labels"])) == ([*"ABC"], ["bench", "dead", "squat"])
    assert "`layout: '{subject}-{label}-*.csv'`" in facts["findings"]["Layout"][0]
    [finding] = facts["findings"]["Orientation"]
    assert "upside down in C/squat, against" in finding


def test_files_and_rows_that_are_not_used_are_listed_with_the_reason(harlab_cli, tmp_path):
    for seed, person in enumerate(("p1", "p2")):
        write(tmp_path / person / "r/wrist.csv", wrist(seed))
    write(tmp_path / "p2/hip.csv", wrist(3))
    write(tmp_path / "labels.csv", "subject,start,end,label\np1,0,5,saw\n")
    text = " ".join(harlab_cli("inspect", tmp_path)[1].split())
    assert "p2/hip.csv it is in no recording's folder" in text
    assert "all rows of labels.csv labels p2/r they are of other recordings" in text


def test_a_folder_without_recordings_names_what_was_passed_over(harlab_cli, tmp_path):
    write(tmp_path / "p1/r/wrist.xyz", "?")
    write(tmp_path / "a/b/c/wrist.csv", wrist(0))
    message = harlab_cli("inspect", tmp_path)[2]
    assert "p1/r/wrist.xyz (" in message
    assert "a/b/c/wrist.csv (it lies too deep)" in message
    write(tmp_path / "dataset.yaml", "layout: '*/{subject}/{recording}/{stream}.csv'")
    assert harlab_cli("inspect", tmp_path)[1].startswith("b/c")


def test_lost_packets_leave_the_rate_as_it_was(harlab_cli, tmp_path):
    kept = np.arange(500) % 5 != 3
    write(tmp_path / "p/r/wrist.csv", {name: cells[kept] for name, cells in wrist(0).items()})
    assert "it ran at 50 Hz, with 20% lost" in harlab_cli("inspect", tmp_path)[1]


def test_what_would_make_a_score_false_is_flagged(harlab_cli, tmp_path):
    for seed, person in enumerate(("p1", "p2")):
        write(tmp_path / person / "r/wrist.csv", wrist(seed) | {"state": np.arange(500) // 100 % 2})
        spans = {"start": range(0, 10, 2), "end": range(2, 12, 2), "label": [*"ababa"]}
        write(tmp_path / person / "r/labels.csv", spans)
    write(tmp_path / "dataset.yaml", "rename: {c: a}")
    text = harlab_cli("inspect", tmp_path)[1]
    assert "wrist: state is the label as a number" in text
    assert "rename: Unknown label 'c'" in text


def test_unworn_time_and_lost_joints_are_reported(harlab_cli, tmp_path):
    write_wearer(tmp_path / "p1/day", with_units(on_a_table(worn(200), 60, 150)))
    write_wearer(tmp_path / "p2/day", with_units(worn(200, seed=1)))
    points = losing(losing(waving(), ["left_foot"], 3, 5), ["right_wrist"], 10, 20, "last")
    write(tmp_path / "p2/day/skeleton.csv", table_of(points).to_csv(index=False))
    facts = json.loads(harlab_cli("inspect", tmp_path, "--json")[1])
    [unworn] = facts["recordings"][0]["streams"][0]["unworn"]["acc_x"]
    assert unworn == pytest.approx([60, 150], abs=3)
    assert [text[:13] for text in facts["findings"]["Not worn"]] == ["p1/day, wrist"]
    assert facts["findings"]["Lost joints"] == [
        "p2/day, skeleton: the tracker lost right_wrist, left_foot from 10 to 20 s (10 s), "
        "from 3 to 5 s (2 s)"
    ]
