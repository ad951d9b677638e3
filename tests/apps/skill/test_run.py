import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import write
from shifts import LIFT, write_shift

import harlab
from harlab import parallel
from harlab.apps.skill import measuring


def lifts(run):
    return run.scores[run.scores.label == LIFT].score.to_numpy()


def test_a_left_handed_trainee_is_mirrored_scored_and_told_the_difference(
    assessed, plant, tmp_path
):
    best_only = harlab.assess_skill(plant, ["ref1", "ref2"], best_only=True, out=tmp_path)
    assert assessed.metrics["learnt_from_both_ratings"] == [LIFT]
    assert best_only.metrics["learnt_from_both_ratings"] == []
    for run in (assessed, best_only):
        assert lifts(run)[:5].min() > 50 > lifts(run)[5:].max()
    spans = pd.read_csv(assessed.folder / "spans.csv").query(
        "subject == 'new' and recording == 'tue'"
    )
    for note in spans[spans.label == LIFT].note:
        match = re.search(r"The left arm lifts forwards (\d+)° more", note)
        assert 23 < int(match[1]) < 36
    assert set(spans[spans.label == "steeling"].note) == {"shorter than 0.5 s"}
    columns = ["subject", "recording", "start", "end", "label", "score"]
    assert list(pd.read_csv(assessed.folder / "scores.csv")) == columns
    assert assessed.scores[assessed.scores.label == "steeling"].score.isna().all()


def test_time_conditions_and_strain_are_reported(assessed):
    worker = assessed.metrics["workers"]["new"]
    assert list(worker["shares"].values()) == pytest.approx([0.5, 0.25, 0.1, 0.15], abs=0.001)
    assert (worker["cycles"], worker["cycle_time"]) == (12, 4)
    dull, sharp = (worker["conditions"][f"knife: {knife}"]["rula"] for knife in ("dull", "sharp"))
    assert dull["change soon"] > sharp["change soon"] == 0
    knife = pd.read_csv(assessed.folder / "comparisons.csv").query(
        "factor == 'knife' and measure == 'score'"
    )
    assert (knife.group.tolist(), knife.difference.item() > 20) == (["sharp"], True)
    assert "Assumed for RULA: a load of 5 kg" in " ".join(assessed.metrics["notes"])


def test_a_movement_far_beyond_the_workers_median_and_the_references_is_unusual(
    assessed, plant, tmp_path
):
    run = harlab.assess_skill(plant / "new/mon", model=assessed.folder, out=tmp_path)
    [peak] = run.metrics["unusual"]
    assert (peak["label"], 20 < peak["at"] < 22, "left" in peak["finding"]) == (LIFT, True, True)


def test_saved_references_score_later_recordings_and_grow(assessed, plant, tmp_path):
    first = harlab.assess_skill(plant / "ref1", ["ref1"], out=tmp_path / "a")
    grown = harlab.assess_skill(plant / "ref2", ["ref2"], first.folder, out=tmp_path / "b")
    later = harlab.assess_skill(plant / "new", model=grown.folder, out=tmp_path / "c")
    np.testing.assert_allclose(lifts(later), lifts(assessed), atol=1e-3)


def test_references_of_format_1_open_whole(plant, tmp_path):
    saved = Path(__file__).with_name("format1") / "references.npz"
    run = harlab.assess_skill(plant / "new", model=saved, out=tmp_path)
    assert lifts(run)[:5].min() > 50 > lifts(run)[5:].max()


def test_nobodys_own_ratings_enter_their_score(plant, tmp_path):
    data = shutil.copytree(plant, tmp_path / "data", ignore=shutil.ignore_patterns("new", "*.yaml"))
    before = harlab.assess_skill(data, out=tmp_path / "a")
    write(
        path := data / "ref1/mon/labels.csv",
        path.read_text().replace("good", "1").replace("poor", "7"),
    )
    after = harlab.assess_skill(data, out=tmp_path / "b")
    assert lifts(before)[:7].tolist() == lifts(after)[:7].tolist()
    assert lifts(before)[7:].tolist() != lifts(after)[7:].tolist()


def test_references_that_are_all_poor_give_no_score(tmp_path):
    for name in ("ref", "new"):
        write_shift(tmp_path / "data" / name / "mon", [60] * 4, ratings=["poor"] * 4)
    assert np.isnan(
        lifts(harlab.assess_skill(tmp_path / "data", ["ref"], out=tmp_path / "a"))
    ).all()


@pytest.mark.parametrize(("side", "scored"), [("right", False), ("left", True)])
def test_an_unseen_arm_is_named_and_costs_the_score_if_it_does_the_work(
    assessed, tmp_path, side, scored
):
    write_shift(folder := tmp_path / "new/mon", [60] * 2)
    table = pd.read_csv(folder / "skeleton.csv")
    table.loc[3:, table.filter(regex=f"{side}_(elbow|wrist|hand)").columns] = 0
    table.to_csv(folder / "skeleton.csv", index=False)
    write(path := folder / "labels.csv", path.read_text().replace("label", "Hands"))
    run = harlab.assess_skill(
        folder, model=assessed.folder, label_column="Hands", out=tmp_path / "a"
    )
    assert np.isfinite(lifts(run)).tolist() == [scored] * 2
    assert any(f"{side} elbow" in note for note in run.metrics["notes"])


@pytest.mark.slow
def test_imus_and_a_checkpoints_timeline_need_no_skeleton_or_labels(
    harlab_cli, run, workshop, tmp_path
):
    data = shutil.copytree(workshop, tmp_path / "data", ignore=shutil.ignore_patterns("labels.csv"))
    assert "no labelled work" in harlab_cli("skill", data, "--out", tmp_path / "a")[2]
    status, out, _ = harlab_cli(
        "skill", data, "--reference", "p01", "p02", "--model", run, "--out", tmp_path / "a"
    )
    worker = json.loads((tmp_path / "a/metrics.json").read_text())["workers"]["p05"]
    assert (status, "model-labelled" in out, worker["rula"]) == (0, True, None)
    assert worker["cycles"] == 3 and 0 < worker["activities"]["tighten"]["score"] < 100


@pytest.mark.slow
def test_openpacks_boxes_are_counted(real_data, tmp_path):
    run = harlab.assess_skill(real_data / "openpack", ["U0102"], streams=["atr02"], out=tmp_path)
    workers, advice = run.metrics["workers"], str(run.tables["What to work on"])
    assert "The left wrist" in advice and "The atr02" not in advice
    assert [worker["cycles"] for worker in workers.values()] == [14, 20]
    assert list(workers["U0209"]["steps"]["skipped"]) == ["Put on Back Table"]


@pytest.mark.slow
def test_other_processes_give_the_same_report(assessed, plant, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    monkeypatch.setattr(measuring, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(measuring, "analyse", lambda *_: pytest.fail("it ran in this process"))
    run = harlab.assess_skill(plant, ["ref1", "ref2"], out=tmp_path)
    assert run.tables == assessed.tables
    pd.testing.assert_frame_equal(run.scores, assessed.scores)


def test_steps_that_nobody_labelled_are_not_called_skipped(tmp_path):
    def label(subject, steps):
        rows = [
            f"{20 * cycle + 5 * place},{20 * cycle + 5 * place + length},{step}"
            for cycle in range(4)
            for place, (step, length) in enumerate(steps.items())
        ]
        write(tmp_path / f"data/{subject}/r/labels.csv", "\n".join(["start,end,label", *rows]))
        write(tmp_path / f"data/{subject}/r/a.csv", {"time": range(81), "x": range(81)})

    label("best", {"fetch": 5, "fit": 5, "check": 5, "pack": 5})
    label("hasty", {"fetch": 5, "fit": 5, "pack": 10})
    label("sparse", {"fetch": 2, "fit": 2})
    run = harlab.assess_skill(tmp_path / "data", ["best"], cycle_step="fetch", out=tmp_path / "a")
    skipped = {
        name: run.metrics["workers"][name]["steps"]["skipped"] for name in ("hasty", "sparse")
    }
    assert skipped == {"hasty": {"check": 3}, "sparse": {}}
    alone = harlab.assess_skill(tmp_path / "data/sparse", out=tmp_path / "b")
    warned = [any("is unlabelled" in note for note in r.metrics["notes"]) for r in (run, alone)]
    assert warned == [False, True]
