"""Scores on people whom the model never saw, with the time and memory of each `harlab fit`.

    HARLAB_DATA=DIR python benchmarks/accuracy.py SUITE [--seeds N...] [--scorer score.py]

Finished runs are kept, so the same command goes on after an interruption. With `--scorer`, an
independent script scores each timeline, and harlab's own score must agree with it.
"""

import json
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, Options, harlab, main, scored_by

from harlab.datasets import open_dataset


@dataclass(frozen=True)
class Protocol:
    folds: tuple[str, ...]
    streams: str
    per: str = "second"


PROTOCOLS = {
    "hapt": Protocol(("user02 user04 user09 user10 user12 user13 user18 user20 user24",), "imu"),
    "openpack": Protocol(("U0102", "U0209"), "atr01 atr02"),
    "utd-mhad": Protocol(("s2 s4 s6 s8",), "imu", per="span"),
}

# The papers train for up to 300 epochs on a GPU. These budgets fit two cores.
FASTER = "--model.lr 1e-3"
SMALL_VIT = "--data.video.backbone vit_tiny_patch16_224.augreg_in21k_ft_in1k"
LSTM = f"--config deepconvlstm {FASTER} --data.rate 50 --data.batch_size 64 --trainer.max_epochs"
SOS = "--config har-transformer --model.encoder.pool 10 --trainer.accumulate_grad_batches 1"
SOS += " --data.batch_size 32 --model.patience 10 --trainer.max_epochs"
FUSION = f"{FASTER} {SMALL_VIT} --data.rate 50 --data.batch_size 64 --trainer.max_epochs 20"
FEW_LATENTS = "--model.fusion.latents 8 --model.fusion.size 128"
ALL = "--streams imu skeleton depth"

# Each case: its data set, its name, and what it adds to `harlab fit`.
SUITES = {
    "default": [(name, "default", "") for name in PROTOCOLS],
    "papers": [
        ("hapt", "deepconvlstm", f"{LSTM} 6"),
        ("openpack", "deepconvlstm", f"{LSTM} 15"),
        ("utd-mhad", "deepconvlstm", f"{LSTM} 20"),
        ("hapt", "har-transformer", f"{SOS} 12"),
        ("openpack", "har-transformer", f"{SOS} 25"),
        ("utd-mhad", "har-transformer", f"{SOS} 40"),
    ],
    "streams": [
        ("utd-mhad", "+".join(streams.split()), f"--streams {streams}")
        for streams in ("imu skeleton depth", "imu depth", "imu skeleton")
    ],
    "single-streams": [
        ("utd-mhad", "+".join(streams.split()), f"--streams {streams}")
        for streams in ("skeleton", "depth", "skeleton depth")
    ],
    "fusion": [
        ("utd-mhad", "late-fusion", f"--config late-fusion {ALL} {FUSION}"),
        ("utd-mhad", "perceiver-io", f"--config perceiver-io {ALL} {FUSION} {FEW_LATENTS}"),
    ],
}


def score(run: Path, name: str, test: str, scorer: Path | None, data: Path) -> float:
    per = PROTOCOLS[name].per
    own = json.loads((run / "metrics.json").read_text())
    value = own["span_accuracy" if per == "span" else "macro_f1"]
    if scorer:
        files = [data / "truth" / f"{name}.csv", run / "timeline.csv"]
        scores = scored_by(scorer, *files, "--per", per, "--subjects", *test.split())
        other = scores["accuracy" if per == "span" else "macro_f1"]
        if abs(other - value) > 1e-3:
            raise SystemExit(f"{run}: harlab scores {value}, but {scorer} scores {other}")
    return value


def write_shuffled_hapt(data: Path, folder: Path) -> None:
    """The test people's labelled spans in random order, which breaks the script they followed."""
    random = np.random.default_rng(0)
    for recording in open_dataset(data / "hapt").recordings:
        if recording.subject in PROTOCOLS["hapt"].folds[0]:
            signal, spans = recording.streams["imu"].load(), recording.spans()
            spans = [spans[index] for index in random.permutation(len(spans))]
            pieces = [signal.values[round(s.start * 50) : round(s.end * 50)] for s in spans]
            table = pd.DataFrame(np.concatenate(pieces), columns=signal.channels)
            edges = np.cumsum([0, *map(len, pieces)]) / 50
            labels = {
                "start": edges[:-1],
                "end": edges[1:],
                "label": [s.values["label"] for s in spans],
            }
            (own := folder / str(recording)).mkdir(parents=True, exist_ok=True)
            table.assign(time=np.arange(len(table)) / 50).to_csv(own / "imu.csv", index=False)
            pd.DataFrame(labels).to_csv(own / "labels.csv", index=False)


def measure(
    name: str, case: str, words: str, test: str, seed: int, options: Options
) -> dict[str, float]:
    data = DATA
    run = options.out / f"{name}-{case}-{test.split()[0]}-{seed}"
    if (record := run / "benchmark.json").exists():
        return json.loads(record.read_text())
    common = f"--streams {PROTOCOLS[name].streams} --test {test} --seed {seed} --overwrite {words}"
    found = harlab("fit", data / name, "--out", run, *common.split())
    found["score"] = score(run, name, test, options.scorer, data)
    if (name, case) == ("hapt", "default"):
        write_shuffled_hapt(data, run / "shuffled-data")
        harlab("evaluate", run, run / "shuffled-data", "--out", run / "shuffled", "--overwrite")
        found["shuffled"] = score(run / "shuffled", name, test, None, data)
    if case == "imu+skeleton+depth":
        harlab(
            "evaluate", run, data / name, "--streams", "imu", "--out", run / "imu", "--overwrite"
        )
        found["given_imu_alone"] = score(run / "imu", name, test, options.scorer, data)
    record.write_text(json.dumps(found))
    return found


def suite(cases: list[tuple[str, str, str]], options: Options) -> None:
    for name, case, words in cases:
        if name not in options.only:
            continue
        runs = [
            measure(name, case, words, test, seed, options)
            for test in PROTOCOLS[name].folds
            for seed in options.seeds
        ]
        costs = {key: max(run.pop(key) for run in runs) for key in ("seconds", "gigabytes")}
        print(f"{name}, {case}: at most {costs['seconds']:.0f} s and {costs['gigabytes']:.2f} GB")
        for key in runs[0]:
            each = " ".join(f"{run[key]:.3f}" for run in runs)
            print(f"  {key} {statistics.mean(run[key] for run in runs):.3f} ({each})", flush=True)


if __name__ == "__main__":
    main(__doc__, {name: partial(suite, cases) for name, cases in SUITES.items()})
