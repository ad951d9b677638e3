"""What the page opens with, and that the replay holds whatever it links to."""

import base64
import html
import json
import re
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from samples import IMU, write
from shifts import LIFT, write_shift

import harlab


def write_packing(folder, steps, unseen=0.0, channels=IMU):
    """`steps` has a label and its seconds for each span. The sensor stops `unseen` s early."""
    ends = np.cumsum([seconds for _, seconds in steps])
    time = np.arange(0, ends[-1] - unseen, 0.02)
    waves = {
        f"{name} ({'g' if 'acc' in name else 'deg/s'})": np.sin(3 * time + number)
        for number, name in enumerate(channels)
    }
    write(folder / "r/unit7.csv", {"time": time, **waves})
    labels = {"start": [0, *ends[:-1]], "end": ends, "label": [label for label, _ in steps]}
    write(folder / "r/labels.csv", labels)


def player_of(run):
    page = (run.folder / "report.html").read_text()
    return json.loads(re.search(r"const player = (.*);\n", page)[1]), page


def test_steps_are_ranked_by_time_lost_with_one_figure_everywhere(tmp_path):
    cycle = [("fold", 2), ("scan", 1), ("tape", 4)]
    write_packing(tmp_path / "data/best", [*cycle * 3, ("fold", 6)], unseen=6)
    slow = [("fold", 6), ("scan", 3), ("tape", 3), ("scan", 3)]
    write_packing(tmp_path / "data/slow", slow * 2)
    write_packing(tmp_path / "data/quick", [("scan", 0.6)] * 30)
    run = harlab.assess_skill(tmp_path / "data", ["best"], out=tmp_path / "run")
    # The reference folds in (2 + 2 + 2 + 6) / 4 = 3 s, although no sensor saw the last one.
    ranked = [tuple(step.values()) for step in run.metrics["time_lost"]]
    assert ranked == [("scan", 8, "slow", 2), ("fold", 6, "slow", 3), ("tape", 0, "slow", -1)]
    assert [str(row[0]) for row in run.tables["Time lost"][1:]] == ["scan", "fold", "tape"]
    rows = [" ".join(map(str, row)) for table in run.tables.values() for row in table]
    spans = pd.read_csv(run.folder / "spans.csv").query("subject == 'slow' and label == 'fold'")
    texts = [*(row for row in rows if "fold" in row and "slow" in row), *spans.note]
    figures = [figure for text in texts for figure in re.findall(r"([\d.]+) s longer", text)]
    assert len(figures) >= 5 and set(figures) == {"3.0"}


@pytest.mark.parametrize(
    "channels", [IMU, [f"{unit}_{name}" for unit in ("s1", "s2") for name in IMU]]
)
def test_the_advice_on_naming_a_sensor_works_and_keeps_saved_references(tmp_path, channels):
    for name in ("best", "new"):
        write_packing(tmp_path / "data" / name, [("fold", 2)] * 3, channels=channels)
    table = pd.read_csv(path := tmp_path / "data/new/r/unit7.csv")
    table[table.columns[4:7]] *= 200
    table.to_csv(path, index=False)
    before = harlab.assess_skill(tmp_path / "data", ["best"], out=tmp_path / "a")
    assert "The sensor unit7" in before.tables["What to work on"][1][-1]
    line = re.search(r"`(streams: .*?worn_on.*?)`", html.unescape(player_of(before)[1]))[1]
    write(tmp_path / "data/dataset.yaml", line)
    after = harlab.assess_skill(tmp_path / "data/new", model=before.folder, out=tmp_path / "b")
    assert "The left wrist turns faster" in after.tables["What to work on"][1][-1]
    assert after.scores.score.tolist() == pytest.approx(before.scores.score.tolist(), abs=1e-3)
    assert "left wrist: turning" in [title for title, _ in player_of(after)[0]["curves"].values()]


@pytest.mark.parametrize("limit", [8_500_000, 70_000, 12_000])
def test_every_link_plays_with_its_own_rula_level_however_small_the_page(
    plant, tmp_path, monkeypatch, limit
):
    monkeypatch.setattr("harlab.apps.skill.replay.REPLAY_BYTES", limit)
    run = harlab.assess_skill(plant, ["ref1", "ref2"], out=tmp_path)
    player, page = player_of(run)
    links = re.findall(r'<a href="#(moment=[^"]*)"', page)
    levels = []
    for key in {parse_qs(link)["moment"][0] for link in links}:
        moment = player["moments"][key]
        clip, (start, end) = player["entries"][moment["entry"]]["clip"], moment["played"]
        assert clip["start"] <= start < end <= clip["start"] + clip["frames"] / clip["rate"]
        if key.startswith("posture"):
            level = base64.b64decode(clip["rula"])[round((moment["at"] - clip["start"]) * 30)]
            levels.append((f"RULA {level}", moment["title"][-6:]))
    assert len(levels) == 9 and all(played == listed for played, listed in levels)
    assert bool(player["omission"]) == (limit < 1e6)


def test_scored_recordings_come_before_the_references(plant, tmp_path, monkeypatch):
    monkeypatch.setattr("harlab.apps.skill.replay.MAX_RECORDINGS", 2)
    player, _ = player_of(harlab.assess_skill(plant, ["ref1", "ref2"], out=tmp_path))
    whole = [entry for entry in player["entries"] if entry["key"] == entry["recording"]]
    assert sorted(entry["key"] for entry in whole) == ["new/mon", "new/tue"]
    assert whole == player["entries"][:2]


def test_nobody_is_played_beside_themselves(tmp_path):
    for seed, (name, side) in enumerate({"a": "right", "b": "left"}.items()):
        write_shift(tmp_path / "data" / name / "mon", [60] * 3, side, seed)
    player, _ = player_of(harlab.assess_skill(tmp_path / "data", out=tmp_path / "run"))
    beside = {
        (entry["worker"], span["reference"], span["flip"])
        for entry in player["entries"]
        for span in entry["spans"]
        if span["label"] == LIFT
    }
    assert beside == {("a", "b", True), ("b", "a", True)}
