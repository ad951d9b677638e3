"""What the shipped motion encoder adds, and how the shipped model `everyday` scores.

HARLAB_DATA=DIR python benchmarks/pretrained.py PART... [--seeds N...] [--scorer score.py]
"""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from accuracy import PROTOCOLS, measure, run_folder
from common import DATA, Options, main, named, report, scored_by
from sklearn.metrics import f1_score

import harlab

LABELLED = {"hapt": "user01", "utd-mhad": "s1", "ulift": "Subject105", "sphere": "p01"}
WITHOUT = "--model.pretrained false"
EVERYDAY_CLASSES = {
    **dict.fromkeys(["SITTING", "STANDING", "LAYING"], "still"),
    "WALKING": "walking",
    **dict.fromkeys(["WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS"], "stairs"),
}


def one_person(options: Options) -> None:
    for case, words in (("one-person", ""), ("one-person-without", WITHOUT)):
        means = []
        for name in filter(options.only.__contains__, LABELLED):
            labelled, test = f"--labelled {LABELLED[name]} {words}", PROTOCOLS[name].folds[0]
            runs = (measure(name, case, labelled, test, seed, options) for seed in options.seeds)
            report(f"{name}, {case}", scores := [run["score"] for run in runs])
            means.append(statistics.mean(scores))
        report(f"Mean of the sets, {case}", means)


def without(options: Options) -> None:
    """With all labels: the runs of `accuracy.py default`, with the encoder's head left out.

    The rest of a model learns nothing from that head, so this pairs each run with its own baseline.
    """
    for name in options.only:
        scores, protocol = [], PROTOCOLS[name]
        data = harlab.open_dataset(DATA / name)
        for test, seed in product(protocol.folds, options.seeds):
            run = run_folder(name, "default", test, seed, options)
            model = harlab.Classifier.load_from_checkpoint(run, pretrained_weight=0)
            recordings = tuple(r for r in data.recordings if r.subject in test.split())
            timeline = harlab.Predictor(model).predict(replace(data, recordings=recordings))
            timeline.to_csv(run / "without.csv", index=False)
            files = DATA / "truth" / f"{name}.csv", run / "without.csv"
            scored = scored_by(
                options.scorer, *files, "--per", protocol.per, "--subjects", *test.split()
            )
            scores.append(scored["accuracy" if protocol.per == "span" else "macro_f1"])
        report(f"{name}, without the encoder's head", scores)


def everyday_seconds(model: str, subjects: Sequence[str]) -> tuple[list[str], list[str]]:
    """The true and the given class in the middle of each of HAPT's seconds that has one."""
    hapt = harlab.open_dataset(DATA / "hapt")
    recordings = tuple(recording for recording in hapt.recordings if recording.subject in subjects)
    timeline = harlab.load(model).predict(replace(hapt, recordings=recordings))
    true, given = [], []
    for span in pd.read_csv(DATA / "truth" / "hapt.csv").itertuples():
        if span.subject in subjects and span.label in EVERYDAY_CLASSES:
            rows = timeline[
                (timeline.subject == span.subject) & (timeline.recording == span.recording)
            ]
            instants = np.arange(np.ceil(span.start - 0.5), np.ceil(span.end - 0.5)) + 0.5
            true += [EVERYDAY_CLASSES[span.label]] * len(instants)
            given += rows.label.iloc[np.searchsorted(rows.start, instants, "right") - 1].tolist()
    return true, given


def everyday(options: Options) -> None:
    """Any other answer, such as `hand work` or `unknown`, is a miss."""
    true, given = everyday_seconds("everyday", PROTOCOLS["hapt"].folds[0].split())
    scores = f1_score(true, given, labels=["still", "walking", "stairs"], average=None)
    report("everyday on HAPT, F1 of still, walking and stairs", scores.tolist())


if __name__ == "__main__":
    main(__doc__, named(one_person, without, everyday))
