"""`fit` or `finetune` on the label folder, in a process of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from harlab.errors import HarlabError, listing
from harlab.files import write_text
from harlab.settings import read_yaml

FOLDER = "models"
"""In the label folder. It holds a numbered run folder for each retraining."""
_START = "started-from.txt"
_LEAST_SCORED_SECONDS = 120


def _runs(labels: Path) -> list[Path]:
    runs = (run for run in (labels / FOLDER).glob("*") if run.name.isdecimal())
    return sorted(runs, key=lambda run: int(run.name))


def latest_run(labels: Path, start: str) -> Path | None:
    """The last finished one, of those that began with the model `start`, or with none."""
    for run in reversed(_runs(labels)):
        if (run / _START).exists() and (run / _START).read_text(encoding="utf-8") == start:
            return run
    return None


def score_of(run: Path) -> str:
    """As sentences, with whom it holds for and how far."""
    metrics = json.loads((run / "metrics.json").read_bytes())
    record = read_yaml(run / "config.yaml")["run"]
    if metrics["split"] == "training":
        return "There is no score: no labels were left that are new to the model."
    people = "the same people" if record["blocks"] else listing(record["split"]["val"])
    classes = len(metrics["per_class"])
    score = (
        f"Macro F1 {metrics['macro_f1']:.2f} on {metrics['seconds']:.0f} s of {people}, held out, "
        f"with {classes} class{'es' * (classes != 1)}."
    )
    if metrics["seconds"] < _LEAST_SCORED_SECONDS:
        score += " That is too little to rely on."
    if record["blocks"]:
        score += " With labels of three people, a new person is scored."
    if any("model-labelled" in note for note in metrics["notes"]):
        score += " Accepted suggestions may flatter it."
    return score


def command_for(
    model: str | None, data: Path, labels: Path, streams: Sequence[str], trust: bool
) -> list[str]:
    """What follows `harlab`: `finetune` from `model` or, without one, `fit`."""
    words = ["finetune", model] if model else ["fit"]
    words += [str(data), "--dataset", str(labels), "--streams", *streams]
    return words + ["--data.train_on_all", "true"] + ["--trust"] * trust


class Retraining:
    def __init__(self, command: Sequence[str], labels: Path) -> None:
        number = max((int(run.name) for run in _runs(labels)), default=0) + 1
        self.folder, self._is_stopped = labels / FOLDER / str(number), False
        self._process = subprocess.Popen(
            [sys.executable, "-m", "harlab", *command, "--out", str(self.folder)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # One core stays free for the page.
            env={"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) - 1)), **os.environ},
        )

    def stop(self) -> None:
        self._is_stopped = True
        self._process.kill()

    def wait(self, start: str, report: Callable[[float], None]) -> Path | None:
        """The finished run, or None if it was stopped. `report` gets the share that is done."""
        last_line = ""
        with self._process as process:
            for line in process.stderr or ():
                last_line = line.strip() or last_line
                if epochs := re.match(r"Epoch (\d+)/(\d+)", line):
                    report(int(epochs[1]) / (int(epochs[2]) + 1))
        if process.returncode == 0:
            write_text(self.folder / _START, start)
            return self.folder
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._is_stopped:
            return None
        raise HarlabError(f"Retraining failed. {last_line.removeprefix('harlab: ')}")
