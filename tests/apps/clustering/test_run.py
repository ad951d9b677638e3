import json

import numpy as np
import pandas as pd
import pytest
from browser import shown
from samples import write
from sklearn.metrics import adjusted_rand_score

import harlab
from harlab.apps.clustering import imbalance

# Nine tenths of it is sitting, in postures further from each other than standing is from walking.
DAY = [
    ("sitting", 0.5, 90),
    ("walking", 0, 15),
    ("sitting", 0.9, 90),
    ("standing", 0.03, 15),
    ("sitting", 0.35, 90),
]


def write_day(folder, bouts=DAY, seed=0, labelled=False):
    names, leans, seconds = zip(*bouts, strict=True)
    lean, truth = (np.repeat(column, np.multiply(seconds, 25)) for column in (leans, names))
    time = np.arange(len(lean)) / 25
    step = (truth == "walking") * 0.3 * np.sin(12 * time)
    x, y, z = np.random.default_rng(seed).normal(0, 0.01, (3, len(time)))
    write(
        folder / "torso.csv",
        {
            "time": time,
            "acc_x": np.sin(lean) + x,
            "acc_y": y + step / 3,
            "acc_z": np.cos(lean) + z + step,
        },
    )
    if labelled:
        ends = np.cumsum(seconds)
        write(folder / "labels.csv", {"start": ends - seconds, "end": ends, "label": names})
    return truth[12::25]


def each_second(rows):
    return rows.label.to_numpy()[
        np.searchsorted(rows.start, np.arange(0.5, rows.end.max()), "right") - 1
    ]


@pytest.mark.parametrize("clusters", [3, None])
def test_rare_activities_keep_their_cluster_across_a_persons_recordings(tmp_path, clusters):
    days = {"mon": DAY, "tue": DAY[::-1]}
    truth = [write_day(tmp_path / "data/p" / name, bouts) for name, bouts in days.items()]
    write(tmp_path / "data/p/mon/labels.csv", "never read")
    timeline = harlab.cluster(tmp_path / "data", clusters, out=tmp_path / "run").timeline
    predicted = [each_second(rows) for _, rows in timeline.groupby("recording")]
    assert adjusted_rand_score(np.concatenate(truth), np.concatenate(predicted)) > 0.99


@pytest.mark.slow
def test_the_report_shows_bouts_and_named_clusters_become_labels(harlab_cli, tmp_path):
    write_day(tmp_path / "data/p/mon")
    write(tmp_path / "data/dataset.yaml", "unlabelled: as-null\nrename: {sit: sitting}")
    write_day(tmp_path / "data/p/short", [("sitting", 0, 1)])
    write(tmp_path / "data/p/short/torso.csv", "time,acc_x,acc_y,acc_z\n0,0,0,1\n0.04,0,0,1\n")
    write(
        tmp_path / "data/q/mon/torso.csv",
        {"time": np.arange(99) / 25, "acc_x": 0, "acc_y": 0, "acc_z": 1},
    )
    status, out, _ = harlab_cli(
        "cluster", tmp_path / "data", "--clusters", 3, "--out", run := tmp_path / "run"
    )
    assert status == 0
    assert "p/short is shorter than a window" in out
    assert "q: torso is flat" in out
    sitting = json.loads((run / "metrics.json").read_text())["clusters"][0]
    assert [sitting[key] for key in ("share", "bouts", "longest_bout")] == pytest.approx(
        [0.9, 3, 90], abs=0.01
    )
    assert shown(run / "report.html").count('class="js-plotly-plot"') == 4
    write(run / "dataset.yaml", (run / "dataset.yaml").read_text().replace("1: null", "1: sitting"))
    named = harlab.open_dataset(tmp_path / "data", run / "dataset.yaml")
    assert (named.unlabelled_is_null, named.description["rename"]["sit"]) == (False, "sitting")
    spans = named.recordings[0].spans()
    assert [(round(span.start), span.values["label"]) for span in spans] == [
        (n, "sitting") for n in (0, 105, 210)
    ]


def test_more_clusters_than_windows_is_refused(harlab_cli, tmp_path):
    write_day(tmp_path / "p/r", [("walking", 0, 2)])
    status, _, err = harlab_cli(
        "cluster", tmp_path / "p", "--clusters", 9, "--out", tmp_path / "run"
    )
    assert (status, (tmp_path / "run").exists()) == (1, False)
    assert "4 windows, too few for 9" in err


@pytest.mark.slow
def test_a_checkpoints_embeddings_recover_its_activities(run, workshop, tmp_path):
    clusters = harlab.cluster(workshop / "p05", 5, model=run, out=tmp_path).timeline
    activities = pd.read_csv(run / "timeline.csv", keep_default_na=False)
    assert adjusted_rand_score(each_second(activities), each_second(clusters)) > 0.6


@pytest.mark.slow
def test_the_study_selects_on_other_people_than_it_scores(harlab_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(imbalance, "SHUFFLES", 1)
    for share in (0.7, 0.9):
        monkeypatch.setitem(imbalance.CHUNKS, share, 2)
    for seed in (1, 2):
        write_day(
            tmp_path / f"data/p{seed}/r",
            [("Sitting", 0.5, 20), ("standing", 0, 20), ("walking", 0, 20)],
            seed,
            True,
        )
    real, pairs = imbalance.vote, []
    monkeypatch.setattr(
        imbalance,
        "vote",
        lambda model, people, *rest: pairs.append([people[0][0]]) or real(model, people, *rest),
    )
    mix = imbalance.mixtures
    monkeypatch.setattr(
        imbalance,
        "mixtures",
        lambda person, share: pairs[-1].append(person[0]) or mix(person, share),
    )
    status, out, _ = harlab_cli(
        "cluster", tmp_path / "data", "--study", "imbalance", "--out", tmp_path / "run"
    )
    results = pd.read_csv(tmp_path / "run/results.csv")
    assert (status, len(results), "90% sitting" in out) == (0, 4 * 4 * 2, True)
    assert results.query("share == 0.33").ari.mean() > 0.4  # walking stands apart
    assert all(voter is not person for voter, *scored in pairs for person in scored)
