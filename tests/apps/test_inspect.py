import html
import json
import shutil

import numpy as np
import pytest
from browser import shown
from samples import write, write_video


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
    body = shown(tmp_path / "page.html", tmp_path)
    assert (body.count("<image"), "<i>" in body) == (10, False)
    assert all(f">{name}</text>" in html.unescape(body) for name in ("wrist", "chest", "saw"))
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
        "b starts 3600 s after a",
        "--label-column from hands",
    ]
    assert [text in finding for text, finding in zip(expected, findings, strict=True)] == [True] * 3
