"""Score a checkpoint on labelled recordings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harlab.data import corpus
from harlab.errors import HarlabError, listing
from harlab.readers import open_dataset
from harlab.tasks.predictor import load
from harlab.workflows import run_folder
from harlab.workflows.results import Results, Run, everything_in


def evaluate(
    model: str | Path,
    data: str | Path,
    subjects: Sequence[str] = (),
    streams: Sequence[str] = (),
    *,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
) -> Run:
    """Without `subjects`, everyone in `data` whom the model was not trained on."""
    run_folder.check_free(out, overwrite)
    found = open_dataset(data, dataset)
    found.require_subjects(subjects)
    predictor = load(model, trust)
    spec = predictor.spec
    seen = found.ids_of(corpus.trained_on(found, spec)) & set(found.subjects)
    chosen = sorted(subjects or set(found.subjects) - seen or seen)
    found = replace(found, recordings=tuple(r for r in found.recordings if r.subject in chosen))
    tracks = predictor.read(found.recordings, streams)
    truth = corpus.read_truth(found, tracks, spec.label_column, spec.excluded_labels)
    if not any(truth):
        raise HarlabError(f"{listing(chosen)}: there are no labels to score against.")

    results = Results(predictor, found, tracks, everything_in(range(len(tracks))), truth)
    notes = results.notes()
    if familiar := sorted(seen.intersection(chosen)):
        notes.append(f"The model was trained on {listing(familiar)}: expect less for new people.")
    elif seen and not subjects:
        notes.append(f"Left out, as the model was trained on them: {listing(sorted(seen))}.")
    metrics = {"split": "training" if familiar else "test", **results.metrics(), "notes": notes}
    page = results.page(
        {"Checkpoint": Path(model).name, "Tested on": ", ".join(chosen)}, notes, metrics
    )
    folder = run_folder.create(out, f"{found.name}-evaluation", replaced=("metrics.json",))
    run_folder.write_results(folder, results.timeline, page, metrics)
    return Run(folder, metrics, results.timeline)
