"""What a checkpoint is worth to a new worker, and an aligner to a site with few labels.

HARLAB_DATA=DIR python benchmarks/finetuning.py PART... [--seeds N...]
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from accuracy import PROTOCOLS
from common import DATA, Options, harlab, main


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


def over_seeds(part: Callable[[int, Path], list[tuple[str, float]]], options: Options) -> None:
    scores = defaultdict(list)
    for seed in options.seeds:
        for name, score in part(seed, options.out):
            scores[name].append(score)
    for name, by_seed in scores.items():
        each = " ".join(f"{score:.3f}" for score in by_seed)
        print(f"{name}: {statistics.mean(by_seed):.3f} ({each})")


if __name__ == "__main__":
    main(__doc__, {part.__name__: partial(over_seeds, part) for part in (worker, labels)})
