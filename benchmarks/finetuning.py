"""What a checkpoint is worth to a new worker or site, and what a few corrections cost it.

HARLAB_DATA=DIR python benchmarks/finetuning.py PART... [--seeds N...]
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from accuracy import PROTOCOLS
from common import DATA, Options, harlab, main

from harlab import evaluate, finetune
from harlab.datasets import open_dataset
from harlab.recording import Recording

CORRECTIONS = {
    "one class": ["SITTING"],
    "three classes": ["SITTING", "STANDING", "WALKING"],
}


def run(folder: Path, *words: object) -> dict:
    if not (folder / "metrics.json").exists():
        harlab(*words, "--out", folder, "--overwrite")
    return json.loads((folder / "metrics.json").read_text())


def worker(seed: int, out: Path) -> list[tuple[str, float]]:
    """OpenPack: three minutes of the other worker are trained on, and the rest is scored."""
    results, data = [], DATA / "openpack"
    for new in PROTOCOLS["openpack"].folds:
        common = [data, "--streams", "atr01", "atr02", "--seed", seed]
        run(start := out / f"openpack-default-{new}-{seed}", "fit", *common, "--test", new)
        minutes = [*common, "--labelled", new, "--train-until", 180]
        for name, command in (("fine-tuned", ["finetune", start]), ("alone", ["fit"])):
            scores = run(out / f"openpack-{name}-{new}-{seed}", *command, *minutes)
            results.append((f"OpenPack, {name}, macro F1", scores["macro_f1"]))
    return results


def labels(seed: int, out: Path) -> list[tuple[str, float]]:
    """UTD-MHAD: the aligner sees the training people unlabelled; the classifier, labels of s1."""
    common = [DATA / "utd-mhad", "--test", *PROTOCOLS["utd-mhad"].folds[0].split(), "--seed", seed]
    aligner = ["--config", "align", "--model.text_encoder", "null", "--streams", "imu", "skeleton"]
    run(start := out / f"utd-mhad-label-free-{seed}", "fit", *common, *aligner)
    few = [*common, "--config", "default", "--streams", "imu", "--labelled", "s1"]
    return [
        (
            f"UTD-MHAD, {name}, accuracy per clip",
            run(out / f"utd-mhad-s1-{name}-{seed}", *command, *few)["span_accuracy"],
        )
        for name, command in (("from-aligner", ["finetune", start]), ("from-scratch", ["fit"]))
    ]


def corrections(seed: int, out: Path) -> list[tuple[str, float]]:
    """HAPT: some classes of one test person's first recording are trained on.

    Both models are scored on all classes of the other test people.
    """
    everyone = PROTOCOLS["hapt"].folds[0].split()
    corrected, *scored = everyone
    start = out / f"hapt-default-{corrected}-{seed}"
    run(start, "fit", DATA / "hapt", "--streams", "imu", "--test", *everyone, "--seed", seed)
    hapt = open_dataset(DATA / "hapt")
    first = next(recording for recording in hapt.recordings if recording.subject == corrected)
    tested = tuple(recording for recording in hapt.recordings if recording.subject in scored)

    def f1_by_class(folder: Path, score: Callable[..., object]) -> dict[str, float]:
        if not (folder / "metrics.json").exists():
            score(out=folder)
        per_class = json.loads((folder / "metrics.json").read_text())["per_class"]
        return {name: scores["f1"] for name, scores in per_class.items()}

    evaluated = partial(evaluate, start, replace(hapt, recordings=tested))
    before, results = f1_by_class(out / f"hapt-uncorrected-{seed}", evaluated), []
    for name, classes in CORRECTIONS.items():
        data = replace(hapt, recordings=(with_only(classes, first), *tested))
        tuned = partial(
            finetune, start, data, None, {"data.test": scored, "data.seed": seed}, overwrite=True
        )
        after = f1_by_class(out / f"hapt-corrected-{len(classes)}-{seed}", tuned)
        losses = [before[absent] - after[absent] for absent in before if absent not in classes]
        results += [
            (f"HAPT, {name}, F1 lost by the absent classes", statistics.mean(losses)),
            (f"HAPT, {name}, F1 lost by the worst of them", max(losses)),
        ]
    return results


def with_only(classes: list[str], recording: Recording) -> Recording:
    spans = [span for span in recording.spans() if span.values["label"] in classes]
    return replace(recording, spans=lambda: spans, spans_key=None)


def over_seeds(part: Callable[[int, Path], list[tuple[str, float]]], options: Options) -> None:
    scores = defaultdict(list)
    for seed in options.seeds:
        for name, score in part(seed, options.out):
            scores[name].append(score)
    for name, by_seed in scores.items():
        each = " ".join(f"{score:.3f}" for score in by_seed)
        print(f"{name}: {statistics.mean(by_seed):.3f} ({each})")


if __name__ == "__main__":
    main(
        __doc__,
        {part.__name__: partial(over_seeds, part) for part in (worker, labels, corrections)},
    )
