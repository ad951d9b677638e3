"""What a few labelled minutes give: the moments of `review --list`, beside random moments.

    HARLAB_DATA=DIR python benchmarks/labelling.py [PART...] [--seeds N...] --scorer score.py

The moments are chosen among the training people, whose labels are hidden for that. The truth then
stands in for the user, inside the moments alone, and `fit` is scored on the test people.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from accuracy import PROTOCOLS, run_folder, score
from common import DATA, Options, main, report

import harlab
from harlab.apps.review.embeddings import embed
from harlab.apps.review.listing import moments_to_label
from harlab.apps.review.picking import WINDOWS_A_MOMENT
from harlab.recording import Dataset, Recording, Span

SETS = ("ulift", "hapt")


def picked(dataset: Dataset, seconds: float, seed: int) -> pd.DataFrame:
    return moments_to_label(dataset, seconds, seed=seed)


def at_random(dataset: Dataset, seconds: float, seed: int) -> pd.DataFrame:
    """As long as the picked moments."""
    slots = pd.DataFrame(
        [
            (recording.subject, recording.name, start, start + WINDOWS_A_MOMENT)
            for recording, covered in zip(dataset.recordings, embed(dataset).covered, strict=True)
            for first, last in covered
            for start in np.arange(first, last - WINDOWS_A_MOMENT, WINDOWS_A_MOMENT)
        ],
        columns=["subject", "recording", "start", "end"],
    )
    return slots.sample(round(seconds / WINDOWS_A_MOMENT), random_state=seed)


def labelled_in(moments: pd.DataFrame, recording: Recording) -> Recording:
    rows = moments[(moments.subject == recording.subject) & (moments.recording == recording.name)]
    spans = [
        Span(max(row.start, span.start), min(row.end, span.end), {"label": span.values["label"]})
        for span in recording.spans()
        for row in rows.itertuples()
        if span.start < row.end and span.end > row.start
    ]
    return replace(recording, spans=lambda: spans, spans_key=None)


def measure(choose: Callable, minutes: int, options: Options) -> None:
    for name in filter(options.only.__contains__, SETS):
        dataset, [test], scores = harlab.open_dataset(DATA / name), PROTOCOLS[name].folds, []
        tested = [r for r in dataset.recordings if r.subject in test.split()]
        others = [r for r in dataset.recordings if r.subject not in test.split()]
        hidden = tuple(replace(recording, spans=list, spans_key=None) for recording in others)
        for seed in options.seeds:
            run = run_folder(name, f"{choose.__name__}-{minutes}", test, seed, options)
            if not (run / "metrics.json").exists():
                moments = choose(replace(dataset, recordings=hidden), 60 * minutes, seed)
                recordings = (*(labelled_in(moments, r) for r in others), *tested)
                settings = {"data.test": test.split(), "data.seed": seed}
                data = replace(dataset, recordings=recordings)
                harlab.fit(data, overrides=settings, out=run, overwrite=True)
            scores.append(score(run, name, test, options.scorer, DATA))
        report(f"{name}, {minutes} minutes, {choose.__name__}", scores)


if __name__ == "__main__":
    main(
        __doc__,
        {
            f"{choose.__name__}_{minutes}": partial(measure, choose, minutes)
            for minutes in (10, 3, 30)
            for choose in (picked, at_random)
        },
    )
