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
import yaml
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
    "ulift": Protocol(
        ("Subject139 Subject303 Subject455 Subject516 Subject711 Subject867",), "wrist"
    ),
    "sphere": Protocol(("p02 p05 p08",), "wrist"),
}

TWO_STREAMS = "--streams imu skeleton"
PAIRS = [
    ("hapt", "deepconvlstm", ""),
    ("hapt", "har-transformer", ""),
    ("utd-mhad", "late-fusion", TWO_STREAMS),
    ("utd-mhad", "perceiver-io", TWO_STREAMS),
]
"""Each paper's recipe, with the data on which it meets its tuned one."""

_FASTER = "--model.lr 1e-3 --data.rate 50 --data.batch_size 64"
REDUCED = {
    "deepconvlstm": f"{_FASTER} --trainer.max_epochs 6",
    "har-transformer": "--model.encoder.pool 10 --trainer.accumulate_grad_batches 1 "
    "--data.batch_size 32 --model.patience 10 --trainer.max_epochs 12",
    "late-fusion": f"{_FASTER} --trainer.max_epochs 20",
    "perceiver-io": f"{_FASTER} --model.fusion.latents 8 --model.fusion.size 128 "
    "--model.fusion.rounds 1 --model.width 128 --trainer.max_epochs 20",
}
"""What lets a CPU train them. `gpu.py` trains them as they are."""

# Each case: its data set, its name, and what it adds to `harlab fit`.
SUITES = {
    "default": [(name, "default", "") for name in PROTOCOLS],
    "papers": [
        (name, f"{recipe}-reduced", f"--config {recipe} {REDUCED[recipe]} {streams}")
        for name, recipe, streams in PAIRS
    ],
    "tuned": [
        (name, f"{recipe}-tuned", f"--config {recipe}-tuned {streams}")
        for name, recipe, streams in PAIRS
    ],
    "streams": [
        ("utd-mhad", "+".join(streams.split()), f"--streams {streams}")
        for streams in ("imu skeleton depth", "imu depth", "imu skeleton")
    ],
    "single-streams": [
        ("utd-mhad", "+".join(streams.split()), f"--streams {streams}")
        for streams in ("skeleton", "depth", "skeleton depth")
    ],
}


def hop_of(run: Path) -> float | None:
    config = run / "config.yaml"
    return yaml.safe_load(config.read_text())["data"]["hop"] if config.exists() else None


def score(run: Path, name: str, test: str, scorer: Path | None, data: Path) -> float:
    per = PROTOCOLS[name].per
    metrics = json.loads((run / "metrics.json").read_text())
    value = metrics["span_accuracy" if per == "span" else "macro_f1"]
    if scorer:
        files = [data / "truth" / f"{name}.csv", run / "timeline.csv"]
        scores = scored_by(scorer, *files, "--per", per, "--subjects", *test.split())
        other = scores["accuracy" if per == "span" else "macro_f1"]
        if per == "second" and (hop_of(run) or 1) < 1:
            return other  # harlab scores such a model at every hop, and the protocol every second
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
            (copy := folder / str(recording)).mkdir(parents=True, exist_ok=True)
            table.assign(time=np.arange(len(table)) / 50).to_csv(copy / "imu.csv", index=False)
            pd.DataFrame(labels).to_csv(copy / "labels.csv", index=False)


def run_folder(name: str, case: str, test: str, seed: int, options: Options) -> Path:
    return options.out / f"{name}-{case}-{test.split()[0]}-{seed}"


def measure(
    name: str, case: str, words: str, test: str, seed: int, options: Options
) -> dict[str, float]:
    data = DATA
    run = run_folder(name, case, test, seed, options)
    if (record := run / "benchmark.json").exists():
        return json.loads(record.read_text())
    streams = "" if "--streams" in words else f"--streams {PROTOCOLS[name].streams}"
    common = f"{streams} --test {test} --seed {seed} --overwrite {words}"
    figures = harlab("fit", data / name, "--out", run, *common.split())
    figures["score"] = score(run, name, test, options.scorer, data)
    metrics = json.loads((run / "metrics.json").read_text())
    figures |= {key: metrics[key] for key in ("accuracy", "calibration_error")}
    figures["unknown"] = metrics["seconds_unknown"] / metrics["seconds"]
    if (name, case) == ("hapt", "default"):
        write_shuffled_hapt(data, run / "shuffled-data")
        harlab("evaluate", run, run / "shuffled-data", "--out", run / "shuffled", "--overwrite")
        figures["shuffled"] = score(run / "shuffled", name, test, None, data)
    if case == "imu+skeleton+depth":
        harlab(
            "evaluate", run, data / name, "--streams", "imu", "--out", run / "imu", "--overwrite"
        )
        figures["given_imu_alone"] = score(run / "imu", name, test, options.scorer, data)
    record.write_text(json.dumps(figures))
    return figures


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
