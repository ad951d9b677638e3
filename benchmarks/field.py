"""The default model on recordings as they come from the field, and on work that it never saw.

    HARLAB_DATA=DIR python benchmarks/field.py [PART...] --conditions FILE.py --scorer FILE.py

`conditions` predicts the test people of HAPT and uLift with their sensors turned, mirrored, in
other units, without a gyroscope, or on a table. `still` is the share of their real still postures
that is called `not worn`. `unknown` leaves three of uLift's exercises out of training. `cost` times
`predict` on an hour of signal with and without the checks. The runs of `accuracy.py` are reused.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import PROTOCOLS, measure, run_folder
from common import DATA, Options, harlab, in_scratch, main, named, report, scored_by

from harlab import load, open_dataset
from harlab.recording import NOT_WORN, UNKNOWN

SETS = ("hapt", "ulift")
WORN = ("as-worn", "turned", "any-way", "other-side")
OF_A_GYROSCOPE = ("degrees", "no-gyroscope")
STILL = ("sitting", "standing", "laying", "lying", "rest")
LEFT_OUT = ("burpee", "good morning", "lateral raise")


def default_runs(name: str, options: Options) -> Iterator[Path]:
    [test] = PROTOCOLS[name].folds
    for seed in options.seeds:
        measure(name, "default", "", test, seed, options)
        yield run_folder(name, "default", test, seed, options)


def by_second(name: str, timeline: pd.DataFrame) -> pd.DataFrame:
    """The `true` and the `predicted` label in the middle of each labelled second."""
    truth = pd.read_csv(DATA / "truth" / f"{name}.csv")
    truth = truth[truth.subject.isin(PROTOCOLS[name].folds[0].split())]
    first, stop = np.ceil(truth.start - 0.5), np.ceil(truth.end - 0.5)
    seconds = truth.assign(at=list(map(np.arange, first + 0.5, stop))).explode("at")
    rows = pd.merge_asof(
        seconds.astype({"at": float}).dropna(subset="at").sort_values("at"),
        timeline.sort_values("start"),
        left_on="at",
        right_on="start",
        by=["subject", "recording"],
    )
    predicted = rows.label_y.where(rows["at"] < rows.end_y)
    return pd.DataFrame({"true": rows.label_x.str.casefold(), "predicted": predicted})


def conditions(options: Options) -> None:
    if not options.conditions or not options.scorer:
        raise SystemExit("conditions needs --conditions and --scorer")
    for name in (name for name in SETS if name in options.only):
        test, copies = PROTOCOLS[name].folds[0].split(), options.out / f"{name}-conditions"
        if not copies.exists():
            command = [sys.executable, options.conditions, DATA / name, copies, "--subjects"]
            subprocess.run([*command, *test], check=True)
        runs = {run: load(run) for run in default_runs(name, options)}
        for condition in WORN + OF_A_GYROSCOPE * (name == "hapt"):
            scores = []
            for run, predictor in runs.items():
                timeline = run / f"{condition}.csv"
                predictor.predict(copies / condition).to_csv(timeline, index=False)
                truth = DATA / "truth" / f"{name}.csv"
                scores += [scored_by(options.scorer, truth, timeline, "--subjects", *test)]
            report(f"{name}, {condition}, macro F1", [score["macro_f1"] for score in scores])
        tables = [by_second(name, p.predict(copies / "on-a-table")) for p in runs.values()]
        report(f"{name}, on-a-table, not worn", [(t.predicted == NOT_WORN).mean() for t in tables])


def still(options: Options) -> None:
    for name in (name for name in (*SETS, "sphere") if name in options.only):
        shares = []
        for run in default_runs(name, options):
            seconds = by_second(name, pd.read_csv(run / "timeline.csv"))
            shares.append((seconds.predicted[seconds.true.isin(STILL)] == NOT_WORN).mean())
        report(f"{name}, still postures, not worn", shares)


def unknown(options: Options) -> None:
    [test], left_out, other = PROTOCOLS["ulift"].folds, [], []
    for seed in options.seeds:
        run = run_folder("ulift", "without-three", test, seed, options)
        if not (run / "metrics.json").exists():
            words = ["--test", *test.split(), "--exclude-labels", *LEFT_OUT, "--seed", seed]
            harlab("fit", DATA / "ulift", "--out", run, "--overwrite", *words)
        seconds = by_second("ulift", pd.read_csv(run / "timeline.csv"))
        is_unknown, is_left_out = seconds.predicted == UNKNOWN, seconds.true.isin(LEFT_OUT)
        left_out.append(is_unknown[is_left_out].mean())
        other.append(is_unknown[~is_left_out].mean())
    report("ulift, time of the exercises left out, unknown", left_out)
    report("ulift, other time, unknown", other)


def cost(scratch: Path, options: Options) -> None:
    """In a process that has started already, from a cached table: the checks' largest share."""
    recordings = open_dataset(DATA / "hapt").recordings
    signals = [
        r.streams["imu"].load() for r in recordings if r.subject in PROTOCOLS["hapt"].folds[0]
    ]
    rows = np.concatenate([signal.values for signal in signals])[: 3600 * 50]
    (folder := scratch / "worker/shift").mkdir(parents=True)
    table = pd.DataFrame(rows, columns=signals[0].channels).assign(time=np.arange(len(rows)) / 50)
    table.to_csv(folder / "imu.csv", index=False)
    run = next(default_runs("hapt", options))
    checked, plain = load(run), load(run)
    plain.spec = plain.spec.model_copy(update={"statistics": {}, "motion": {}})
    plain.model.exemplars = None
    seconds: dict[str, list[float]] = {"with": [], "without": []}
    for _ in range(1 + 2 * options.rounds):
        for times, predictor in zip(seconds.values(), (checked, plain), strict=True):
            started = time.perf_counter()
            predictor.predict(folder)
            times.append(time.perf_counter() - started)
    with_checks, without = (statistics.median(times[1:]) for times in seconds.values())
    print(f"predict, an hour: {with_checks:.2f} s, and {without:.2f} s without the checks")


if __name__ == "__main__":
    main(__doc__, named(conditions, still, unknown, in_scratch(cost)))
