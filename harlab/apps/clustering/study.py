"""How class imbalance hurts clustering: the office paper's figure 4, on any labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from harlab.apps.clustering import figures, imbalance
from harlab.apps.clustering.imbalance import CHUNKS, MODELS, Person
from harlab.data.label_checks import check_labels
from harlab.data.streams import named_streams
from harlab.datasets import open_dataset
from harlab.dsp import filters
from harlab.dsp.channels import vectors
from harlab.dsp.features import FEATURES, window_features
from harlab.dsp.resample import on_common_grid
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError, listing
from harlab.files import as_csv, write_text
from harlab.progress import with_progress
from harlab.recording import Dataset, Recording, Signal, label_key
from harlab.report import page
from harlab.training import run_folder
from harlab.training.run_folder import SIMULATED

RATE, WINDOW, HOP = 100, 150, 75
ACTIVITIES = ("sitting", "standing", "walking")
MIN_WINDOWS, MAX_WINDOWS = 10, 3000
"""Of each class and person. Ward's linkage holds a full distance matrix."""


@dataclass(frozen=True)
class Imbalance:
    folder: Path
    scores: pd.DataFrame
    """The ARI by `model`, `share` and `subject`."""
    cells: list[list[str]]
    notes: list[str]


def imbalance_study(
    data: str | Path,
    activities: Sequence[str] = ACTIVITIES,
    streams: Sequence[str] = (),
    *,
    seed: int = 0,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Imbalance:
    """The first of `activities` is the one that grows. Each half of the people is scored with the
    features that the other half voted for."""
    run_folder.check_free(out, data, overwrite, ["results.csv"], "imbalance")
    if len(set(map(label_key, activities))) < max(2, len(activities)):
        raise HarlabError("--activities takes two or more different labels.")
    opened = open_dataset(data, dataset)
    check_labels(opened, {})
    names, people = _people(opened, named_streams(opened, streams), activities)
    notes = [SIMULATED] if opened.simulated else []
    if left_out := [subject for subject in opened.subjects if subject not in people]:
        notes.append(
            f"Left out, with under {MIN_WINDOWS} windows of an activity: {listing(left_out)}."
        )
    groups = sorted({tuple(sorted(opened.ids_of([name]) & people.keys())) for name in people})
    if len(groups) < 2:
        raise HarlabError(
            f"The study needs two people with {listing(activities)} labelled, and {opened.name} "
            f"has {len(groups)}. Name your own labels with --activities."
        )
    halves = [[subject for ids in groups[half::2] for subject in ids] for half in (0, 1)]
    rows, chosen = [], [["model", "selected on", "features"]]
    jobs = [(model, halves[half], halves[1 - half]) for model in MODELS for half in (0, 1)]
    for model, voters, scored in with_progress(jobs, "Selecting and clustering"):
        voting = [people[subject] for subject in voters]
        sets = [imbalance.forward_selection(model, person, seed) for person in voting]
        columns = imbalance.vote(model, voting, sets, seed)
        chosen.append([model, listing(voters, 4), ", ".join(names[column] for column in columns)])
        for subject, share in product(scored, CHUNKS):
            mixed = imbalance.mixtures(people[subject], share)
            score = np.mean([imbalance.ari(model, mixture, columns, seed) for mixture in mixed])
            rows.append((model, share, subject, round(float(score), 4)))
    scores = pd.DataFrame(rows, columns=["model", "share", "subject", "ari"])
    by_model = {
        model: {
            share: ari.tolist() for share, ari in scores[scores.model == model].groupby("share").ari
        }
        for model in MODELS
    }
    cells = [["ARI", *(f"{share:.0%} {activities[0]}" for share in CHUNKS)]] + [
        [model, *(f"{np.mean(ari):.2f} ± {np.std(ari):.2f}" for ari in shares.values())]
        for model, shares in by_model.items()
    ]
    facts = {"Scores": f"mean ± standard deviation over {len(people)} people"}
    parts = {
        "Imbalance": figures.imbalance(by_model, activities[0]),
        "ARI": cells,
        "Features": chosen,
    }
    drawn = page.sections(f"Imbalance: {opened.name}", facts, notes, parts)
    name, metrics = (
        f"{opened.name}-imbalance",
        {"task": "imbalance", "ari": by_model, "notes": notes},
    )
    with run_folder.writing(out, name, overwrite, ["results.csv"], "imbalance") as (
        folder,
        staging,
    ):
        write_text(staging / "results.csv", as_csv(scores))
        run_folder.finish(staging, drawn, metrics)
    return Imbalance(folder, scores, cells, notes)


def _people(
    dataset: Dataset, streams: Sequence[str], activities: Sequence[str]
) -> tuple[list[str], dict[str, Person]]:
    """The features' names, and everyone with enough of each activity."""
    keys, names = list(map(label_key, activities)), list[str]()
    windows = {subject: [list[np.ndarray]() for _ in keys] for subject in dataset.subjects}
    for recording in with_progress(dataset.recordings, "Reading"):
        spans = [
            span for span in recording.spans() if label_key(span.values.get("label", "")) in keys
        ]
        if not spans:
            continue
        channels, signals = _motion(recording, streams or dataset.default_streams)
        order = np.argsort(channels)
        features_here = [f"{channels[place]} {feature}" for place in order for feature in FEATURES]
        names = names or features_here
        if names != features_here:
            raise HarlabError(f"{recording} has other sensors than the others. Choose --streams.")
        moving = [place for place, name in enumerate(channels) if name.endswith("*")]
        for grid, rows in on_common_grid(signals, RATE):
            for span in spans:
                steps = grid_range(span.start, span.end, RATE)
                task = rows[max(0, steps.start - grid.start) : max(0, steps.stop - grid.start)]
                if len(task) >= WINDOW:
                    task = filters.PAPER.zero_phase(task, RATE, moving)[:, order]
                    cut = sliding_window_view(task, WINDOW, 0)[::HOP][:MAX_WINDOWS].swapaxes(1, 2)
                    features = window_features(cut, RATE).reshape(len(cut), -1)
                    activity = keys.index(label_key(span.values["label"]))
                    windows[recording.subject][activity].append(features)
    return [name.replace("*", "") for name in names], {
        subject: [np.vstack(blocks)[:MAX_WINDOWS] for blocks in classes]
        for subject, classes in windows.items()
        if all(sum(map(len, blocks)) >= MIN_WINDOWS for blocks in classes)
    }


def _motion(recording: Recording, streams: Sequence[str]) -> tuple[list[str], list[Signal]]:
    """The motion sensors' channels, with a star after those of acceleration."""
    channels, signals = [], []
    for name, stream in recording.streams.items():
        wanted = name in streams if streams else stream.medium == "table" and not stream.extra
        if wanted and isinstance(signal := stream.load(), Signal):
            for vector in vectors(name, signal.channels):
                star = "*" if vector.quantity == "acceleration" else ""
                channels += [f"{name}.{signal.channels[place]}{star}" for place in vector.columns]
                signals.append(Signal(signal.times, signal.values[:, vector.columns], (), ()))
    if not signals:
        raise HarlabError(f"{recording} has no accelerometer, gyroscope or magnetometer.")
    return channels, signals
