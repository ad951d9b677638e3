"""Generators, window features, the forest and the SOS study.

    HARLAB_DATA=DIR python benchmarks/synthesis.py PART... [--seeds N...]

`ctgan` needs the package of that name: pip install --no-deps ctgan rdt Faker.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import PROTOCOLS, measure
from common import DATA, Options, harlab, main, named

from harlab import WindowDataModule
from harlab.apps.synthesis import quality
from harlab.dsp.features import window_features
from harlab.training.recipe import resolve
from harlab.training.synthetic.generation import fit_generator
from harlab.training.synthetic.rows import rows_of


def ctgan(options: Options) -> None:
    """40,000 rows of HAPT's training people; the score is on its validation people."""
    from ctgan import CTGAN

    data = WindowDataModule(DATA / "hapt", test=PROTOCOLS["hapt"].folds[0].split())
    data.setup()
    rows, held_out = rows_of(data, data.split.train), rows_of(data, data.split.val)
    for seed in options.seeds:
        real = rows.take(np.random.default_rng(seed).permutation(len(rows.labels))[:40_000])
        table, peer = pd.DataFrame(real.values, columns=real.columns), CTGAN(epochs=3)
        peer.set_random_state(seed)
        started = time.process_time()
        peer.fit(table.assign(label=real.labels), ["label"])
        theirs, drawn = time.process_time() - started, peer.sample(len(table))
        with tempfile.TemporaryDirectory() as empty:
            os.environ["HARLAB_CACHE"] = empty
            recipe = resolve("ctgan", {"data.seed": seed, "trainer.enable_progress_bar": False})
            started = time.process_time()
            trained = fit_generator(
                "ctgan", real.values, real.labels, (real.columns, real.classes), 3, recipe
            )
            ours = time.process_time() - started
        del os.environ["HARLAB_CACHE"]
        samples = {
            "ctgan package": (
                theirs,
                np.float32(drawn[real.columns]),
                drawn.label.to_numpy(),
            ),
            "harlab": (ours, trained.generator.sample(real.labels), real.labels),
        }
        for name, (seconds, values, labels) in samples.items():
            synthetic = replace(real, values=values, labels=labels)
            distance = np.mean([*quality.distances(real, synthetic).values()])
            score = quality.usefulness(real, synthetic, held_out, 1)
            print(
                f"{name}, seed {seed}: {seconds:.1f} CPU seconds, distance {distance:.3f}, "
                f"macro F1 {score['synthetic']:.3f} (trained on real rows: {score['real']:.3f})",
                flush=True,
            )


def memory(options: Options) -> None:
    for amount in (1, 20):
        with tempfile.TemporaryDirectory() as scratch:
            words = f"--streams atr01 --test U0209 --data.rate 15 --synthesis.amount {amount}"
            cost = harlab(
                "synthesize", DATA / "openpack", *words.split(), "--out", f"{scratch}/out"
            )
        print(f"synthesize, {amount} times the real rows: {cost['gigabytes']:.2f} GB")


def features(options: Options) -> None:
    import tsfel

    names = ["Max", "Min", "Mean", "Median", "Variance", "Standard deviation"]
    names += ["Interquartile range", "Median frequency", "Spectral centroid", "Spectral entropy"]
    chosen = {
        domain: {name: feature for name, feature in known.items() if name in names}
        for domain, known in tsfel.get_features_by_domain().items()
    }
    windows = np.random.default_rng(0).normal(size=(1000, 150, 6)).cumsum(1)
    started = time.process_time()
    table = tsfel.time_series_features_extractor(
        chosen, list(windows), fs=100, verbose=0, n_jobs=None
    )
    middle = time.process_time()
    actual = window_features(windows, 100)
    ours, theirs = time.process_time() - middle, middle - started
    expected = (
        table[[f"{c}_{name}" for c in range(6) for name in names]].to_numpy().reshape(actual.shape)
    )
    worst = (np.abs(actual - expected) / np.abs(expected).clip(min=1e-9)).max()
    print(f"features: {theirs / ours:.0f} times TSFEL's speed; relative difference {worst:.0e}")


def forest(options: Options) -> None:
    [test] = PROTOCOLS["hapt"].folds
    runs = [
        measure("hapt", "forest", "--config forest", test, seed, options) for seed in options.seeds
    ]
    print("forest on HAPT:", pd.DataFrame(runs).round(3).to_dict("list"))


def _compare(name: str, out: Path, *words: object) -> None:
    split = (
        ["--folds", "person"]
        if name == "openpack"
        else ["--test", *PROTOCOLS[name].folds[0].split()]
    )
    command = ["compare", DATA / name, *split, *words, "--out", out]
    subprocess.run([sys.executable, "-m", "harlab", *map(str, command)], check=True)


def _data_sets(options: Options) -> list[str]:
    return [name for name in ("openpack", "hapt") if name in options.only]


def sos(options: Options) -> None:
    for name in _data_sets(options):
        words = ["--study", "sos-reduced", "--streams", "+".join(PROTOCOLS[name].streams.split())]
        if name == "hapt":  # it has twelve times the windows
            words += ["--trainer.max_epochs", 4]
        _compare(name, options.out / f"sos-{name}", *words, "--seeds", *options.seeds)


def augmented(options: Options) -> None:
    """`default` with the setting that did best in `sos` on OpenPack, the development set."""
    results = pd.read_csv(options.out / "sos-openpack/results.csv").query("column != 'WDA'")
    generator, order = results.column[results.macro_f1.idxmax()].lower().split()
    words = f"--synthesis.generator {generator} --synthesis.order {order} --synthesis.people 2"
    for name in _data_sets(options):
        for case, more in (
            ("default", ""),
            (f"{generator}-{order}", f"{words} --synthesis.epochs 3"),
        ):
            scores = [
                measure(name, case, more, test, seed, options)["score"]
                for test in PROTOCOLS[name].folds
                for seed in options.seeds
            ]
            print(f"{name}, {case}: {np.mean(scores):.3f} {np.round(scores, 3)}", flush=True)


def upskilling(options: Options) -> None:
    words = (
        "--streams skeleton --data.rate 10 --data.window 0.1 --model.trees 30 --model.gan_epochs 20"
    )
    for study in ("table4", "table5", "stages"):
        _compare(
            "utd-mhad",
            options.out / f"upskilling-{study}",
            "--study",
            f"upskilling-{study}",
            *words.split(),
        )


if __name__ == "__main__":
    main(__doc__, named(ctgan, memory, features, forest, sos, augmented, upskilling))
