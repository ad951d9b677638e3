"""What the shipped motion encoder adds, and how the shipped model `everyday` scores.

HARLAB_DATA=DIR python benchmarks/pretrained.py PART... [--seeds N...] --scorer score.py
"""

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
EVERYDAY_CLASSES = {
    **dict.fromkeys(["SITTING", "STANDING", "LAYING"], "still"),
    "WALKING": "walking",
    **dict.fromkeys(["WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS"], "stairs"),
}


def without_the_encoder(name: str, case: str, test: str, seed: int, options: Options) -> float:
    """A finished run's score with the encoder's head left out.

    The rest of a model learns nothing from that head, so each run is its own baseline.
    """
    run, per = run_folder(name, case, test, seed, options), PROTOCOLS[name].per
    if not (timeline := run / "without.csv").exists():
        model = harlab.Classifier.load_from_checkpoint(run, pretrained_weight=0)
        data = harlab.open_dataset(DATA / name)
        recordings = tuple(r for r in data.recordings if r.subject in test.split())
        predicted = harlab.Predictor(model).predict(replace(data, recordings=recordings))
        predicted.to_csv(timeline, index=False)
    files = DATA / "truth" / f"{name}.csv", timeline
    scores = scored_by(options.scorer, *files, "--per", per, "--subjects", *test.split())
    return scores["accuracy" if per == "span" else "macro_f1"]


def compare(name: str, case: str, words: str, options: Options) -> None:
    runs = list(product(PROTOCOLS[name].folds, options.seeds))
    report(f"{name}, {case}", [measure(name, case, words, *run, options)["score"] for run in runs])
    report(
        "  without the encoder", [without_the_encoder(name, case, *run, options) for run in runs]
    )


def one_person(options: Options) -> None:
    for name in filter(options.only.__contains__, LABELLED):
        compare(name, "one-person", f"--labelled {LABELLED[name]}", options)


def all_labels(options: Options) -> None:
    for name in options.only:
        compare(name, "default", "", options)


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
    main(__doc__, named(one_person, all_labels, everyday))
