"""Score a checkpoint on labelled recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from harlab.data import corpus, people
from harlab.data.captions import Sentences
from harlab.data.imus import with_one_imu
from harlab.data.label_checks import check_labels
from harlab.data.label_codes import refuse_codes, unchecked_inputs
from harlab.data.signals import Tracks
from harlab.datasets import DataPaths, open_dataset
from harlab.errors import HarlabError, unknown
from harlab.inference.predictor import load
from harlab.recording import Dataset
from harlab.training import run_folder
from harlab.training.results import Results, RunResult, everything_in


def evaluate(
    model: str | Path,
    data: DataPaths | Dataset,
    subjects: Sequence[str] = (),
    streams: Sequence[str] = (),
    *,
    new_people: Sequence[str] = (),
    by: str | None = None,
    sentences: Sentences | None = None,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
) -> RunResult:
    """Scores a trained model on labelled recordings, as `harlab evaluate` does.

    Args:
        subjects: Whom to score. By default, everyone whom the model was not trained on.
        new_people: Subjects who only share their id with someone whom the model was trained on.
        by: An attribute of subjects or recordings in `dataset.yaml` to split the scores by.
        sentences: For a captioner or an aligner to choose from.

    Returns:
        The run's `folder`, `metrics` and `timeline`.
    """
    run_folder.check_free(out, data, overwrite)
    predictor = load(model, trust)
    opened = data if isinstance(data, Dataset) else open_dataset(data, dataset)
    opened = replace(
        opened, recordings=tuple(r for r in opened.recordings if not r.source_subjects)
    )
    if not opened.recordings:
        raise HarlabError(f"{opened.name} is synthetic, and only real recordings are scored.")
    opened.require_subjects([*subjects, *new_people])
    attributes = {name for recording in opened.recordings for name in recording.attributes}
    if by and by not in attributes:
        raise HarlabError(f"{unknown('attribute', by, attributes)} Set them in dataset.yaml.")
    spec = predictor.spec
    if spec.reads_any_imu:
        recordings, streams = tuple(with_one_imu(opened.recordings, streams)), ()
        opened = replace(opened, recordings=recordings)
    used = [name for name in spec.streams if name in map(str.casefold, streams or spec.streams)]
    trained = people.known_people(opened, spec, subjects or opened.subjects, used, new_people)
    chosen = sorted(subjects or set(opened.subjects) - trained.keys() or trained)
    everyone = opened
    opened = replace(opened, recordings=tuple(r for r in opened.recordings if r.subject in chosen))
    choices = predictor.choices(sentences)
    tracks = predictor.read(opened.recordings, predictor.streams_for(opened.recordings, streams))
    if not predictor.model.requirements.unlabelled:
        corpus.require_column(opened, spec.label_column)
    if spec.classes:
        check_labels(everyone, corpus.extents_of(opened.recordings, tracks))
        labelled = [
            (recording, corpus.truth_of(opened, index, tracks[index], spec.label_column, ()))
            for index, recording in enumerate(opened.recordings)
        ]
        inputs = [stream for stream in unchecked_inputs(spec) if stream.name in used]
        refuse_codes(inputs, labelled, spec.real_channels)

    def results_of(inputs: Sequence[Tracks]) -> Results:
        return Results(
            predictor, opened, inputs, everything_in(range(len(inputs))), choices=choices
        )

    results = results_of(tracks)
    notes = results.notes()
    named, advice = people.described(trained), people.advice_on_namesakes(trained)
    if familiar := trained.keys() & chosen:
        notes.append(f"The model was trained on {named}: expect less for new people.{advice}")
    elif trained:
        notes.append(f"Left out, as the model was trained on them: {named}.{advice}")
    metrics = {"split": "training" if familiar else "test", **results.metrics(), "notes": notes}
    used = [name for name in used if any(name in by_stream for by_stream in tracks)]
    if len(used) > 1 and spec.classes:
        metrics["per_stream"] = _per_stream(results_of, tracks, used, metrics)
    if by:
        groups = results.scores.grouped(lambda case: str(case.attributes.get(by, "(not set)")))
        metrics["by"] = {"attribute": by, "groups": groups}
    page = results.page(
        {"Checkpoint": Path(model).name, "Tested on": ", ".join(chosen)}, notes, metrics
    )
    with run_folder.writing(out, f"{opened.name}-evaluation", overwrite) as (folder, staging):
        run_folder.write_results(staging, results.timeline, page, metrics)
    return RunResult(folder, metrics, results.timeline)


def _per_stream(
    results_of: Callable[[Sequence[Tracks]], Results],
    tracks: Sequence[Tracks],
    streams: list[str],
    together: dict[str, Any],
) -> dict[str, Any]:
    """What each stream gives alone, and what the model loses when it goes missing."""

    @cache
    def scores_with(*names: str) -> dict[str, Any]:
        kept = [
            {name: by_stream[name] for name in names if name in by_stream} for by_stream in tracks
        ]
        return results_of(kept).scores.summary()

    scores, key = {}, together["headline"]
    for name in streams:
        without = scores_with(*(other for other in streams if other != name))
        adds = together[key] - without.get(key, 0)
        scores[name] = {"alone": scores_with(name), "without": without, "adds": adds}
    return scores
