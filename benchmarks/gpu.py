"""Everything that needs a card. It needs no internet, and is sized for ten minutes.

    [HARLAB_DATA=DIR] python benchmarks/gpu.py [tests] [speed] [memory] [papers] [--scorer score.py]

`tests` are the CUDA tests, `speed` compares `fit` with ordinary Lightning, and `memory` is each
recipe's peak. `papers` trains each paper's recipe beside its tuned one on the public data sets,
for as many of the paper's epochs as the time allows. It is left out without HARLAB_DATA.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import accuracy
import torch
import training
from common import DATA, Options, in_scratch, main, named, scratch_folder

import harlab
from harlab.simulation import write_workshop

ROOT = Path(__file__).parent.parent
PAPER_SECONDS = 240
"""A paper's recipe stops after this long, if its own early stopping has not ended it."""
GIGABYTES_A_RUN = 5
RECIPES = ["default", "live"] + [
    recipe + suffix for _, recipe, _ in accuracy.PAIRS for suffix in ("", "-tuned")
]


def runs_at_once() -> int:
    """harlab's networks are too small to fill a card, so several share it."""
    room = torch.cuda.mem_get_info()[0] / 1e9 / GIGABYTES_A_RUN
    return max(1, min(int(room), (os.cpu_count() or 1) - 2))


def tests(options: Options) -> None:
    workers = str(min(6, runs_at_once()))
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", "tests/models/test_cuda.py"]
    command += ["-n", workers, "--maxprocesses", workers, "--dist", "load", "--tb", "short"]
    subprocess.run([*command, "-W", "ignore", "--show-capture", "no"], cwd=ROOT, check=False)


def memory(scratch: Path, options: Options) -> None:
    """Of a whole `fit` with each recipe's own batch, on two simulated IMUs."""
    write_workshop(scratch / "workshop", workers=3, seconds=120)
    settings = {"data.streams": ["wrist", "waist"], "data.epoch": 8, "trainer.max_epochs": 1}
    settings["trainer.enable_progress_bar"] = False
    for recipe in RECIPES:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        harlab.fit(scratch / "workshop", recipe, settings, out=scratch / recipe)
        print(f"{recipe}: {torch.cuda.max_memory_reserved() / 1e9:.2f} GB at most", flush=True)


def papers(options: Options) -> None:
    if not DATA.is_dir():
        return print("papers: left out, as HARLAB_DATA does not name the data sets")
    limit = f"--trainer.max_time 00:00:{PAPER_SECONDS // 60:02}:{PAPER_SECONDS % 60:02}"
    cases = [
        (name, recipe, f"--config {recipe} {streams} {limit}", options.seeds[0])
        for name, recipe, streams in accuracy.PAIRS
    ]
    cases += [(*case, seed) for seed in options.seeds for case in accuracy.SUITES["tuned"]]

    def train(name: str, case: str, words: str, seed: int) -> tuple[float, int]:
        [test] = accuracy.PROTOCOLS[name].folds
        words += " --trainer.enable_progress_bar false"
        score = accuracy.measure(name, case, words, test, seed, options)["score"]
        metrics = accuracy.run_folder(name, case, test, seed, options) / "metrics.json"
        return score, len(json.loads(metrics.read_text())["history"])

    options.out = options.out / "gpu"
    shutil.rmtree(options.out, ignore_errors=True)
    with scratch_folder(), ThreadPoolExecutor(runs_at_once()) as pool:
        os.environ["OMP_NUM_THREADS"] = "1"
        results = list(pool.map(train, *zip(*cases, strict=True)))
    for key in sorted({case[:2] for case in cases}):
        runs = [result for case, result in zip(cases, results, strict=True) if case[:2] == key]
        each = ", ".join(f"{score:.3f} after {epochs} epochs" for score, epochs in runs)
        print(f"{', '.join(key)}: {statistics.mean(score for score, _ in runs):.3f} ({each})")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no CUDA card.")
    started = time.perf_counter()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    main(__doc__, named(tests, in_scratch(training.speed), in_scratch(memory), papers))
    print(f"{time.perf_counter() - started:.0f} s in all")
