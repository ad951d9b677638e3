"""Proficiency on unseen people, work cycles, and an hour of motion capture.

HARLAB_DATA=DIR python benchmarks/skill.py PART...
"""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, Options, harlab, in_scratch, main, named
from sklearn.metrics import roc_auc_score

from harlab import open_dataset
from harlab.apps.skill.analysis import TimeUseLabels, analyse
from harlab.apps.skill.assessment import Assessment

HELD_OUT = ["s07", "s08", "s09", "s10"]
"""The method was chosen on the other six."""


def proficiency(options: Options) -> None:
    dataset = open_dataset(DATA / "ui-prmd")
    ratings, analyses = {}, []
    for recording in dataset.recordings:  # as `harlab skill` does, but once for all folds
        signals, spans = {"skeleton": recording.streams["skeleton"].load()}, recording.spans()
        ratings[str(recording)] = int(spans[0].values["rating"])
        analyses.append(analyse(recording, signals, spans, [], TimeUseLabels(), False, {}, {}))
    for name, best_only in (("correct references alone", True), ("both ratings", False)):
        folds = []
        for fold in range(5):
            references = [subject for subject in dataset.subjects if int(subject[1:]) % 5 != fold]
            spans = Assessment(analyses, dataset, references, None, best_only, None).spans
            folds.append(spans[spans.scored])
        scores = pd.concat(folds)
        scores["rating"] = (scores.subject + "/" + scores.recording).map(ratings)
        everyone, held_out = (
            np.mean([roc_auc_score(rows.rating, rows.score) for _, rows in table.groupby("label")])
            for table in (scores, scores[scores.subject.isin(HELD_OUT)])
        )
        print(f"{name}: AUROC {everyone:.3f}; on the held-out people {held_out:.3f}", flush=True)


@in_scratch
def cycles(scratch: Path, options: Options) -> None:
    harlab("skill", DATA / "openpack", "--out", scratch / "run")
    metrics = json.loads((scratch / "run" / "metrics.json").read_text())
    for name, worker in metrics["workers"].items():
        times = f"{worker['cycle_time']:.1f} ± {worker['cycle_time_deviation']:.1f} s"
        print(f"{name}: {worker['cycles']} cycles of {times}, marked by {metrics['cycle_step']}")


@in_scratch
def hour(scratch: Path, options: Options) -> None:
    """The MVNX sample, played forwards and backwards for an hour, with a label every 4 s."""
    text = (DATA / "formats" / "mocap" / "test_mocap.mvnx").read_text()
    frames = re.findall(r'<frame [^>]*type="normal">(.*?</frame>)', text, re.DOTALL)
    frames += frames[::-1]
    for subject, seconds in (("trainee", 3600), ("trainer", 60)):
        (folder := scratch / "data" / subject / "day").mkdir(parents=True)
        with (folder / "suit.mvnx").open("w") as file:
            file.write(text[: text.index("<frame ")])
            for index in range(60 * seconds):
                file.write(f'<frame index="{index}" type="normal">{frames[index % len(frames)]}')
            file.write(text[text.index("</frames>") :])
        starts = np.arange(0, seconds, 4)
        labels = {
            "start": starts,
            "end": starts + 4,
            "label": np.resize(["cut", "trim", "drop"], len(starts)),
        }
        pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)
    cost = harlab("skill", scratch / "data", "--reference", "trainer", "--out", scratch / "run")
    source, page = (
        path.stat().st_size / 1e6
        for path in (scratch / "data/trainee/day/suit.mvnx", scratch / "run/report.html")
    )
    print(
        f"{source:,.0f} MB of MVNX: {cost['seconds']:.0f} s and {cost['gigabytes']:.2f} GB; a "
        f"page of {page:.1f} MB"
    )


if __name__ == "__main__":
    main(__doc__, named(proficiency, cycles, hour))
