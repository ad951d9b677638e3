"""From unlabelled files to a fitted model, with the real advisor and the real command line."""

import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from browser import window
from playwright.sync_api import expect
from review_page import Tab

MOMENTS = 24
TRAINING = 1_200_000
"""Milliseconds that retraining may take, on a busy machine."""


@contextmanager
def review_command(data, out):
    """Yields the printed address and the process."""
    command = [sys.executable, "-m", "harlab", "review", data, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.terminate()


def labels_at(table, times):
    """Time between the rows is a pause."""
    labels = np.full(len(times), "pause", object)
    for row in table.itertuples():
        labels[(row.start <= times) & (times < row.end)] = row.label
    return labels


def label_moment(tab, truth):
    """Trims the moment to its longest activity and names that, as someone who watched it would."""
    recording, moment = tab.until(lambda: tab.state("selection?.moment && [recording, selection]"))
    times = np.arange(moment["start"], moment["end"], 0.1)
    labels = pd.Series(labels_at(truth[recording["id"]], times))
    longest = max((run for _, run in labels.groupby((labels != labels.shift()).cumsum())), key=len)
    name, classes = longest.iloc[0], tab.state("classes.map(({ name }) => name)")
    for edge, index, outermost in (("start", longest.index[0], 0), ("end", longest.index[-1], -1)):
        if times[index] != times[outermost]:
            tab.drag(moment[edge], times[index])
    steps = tab.state("history.undo.length")
    if name in classes:
        tab.press(str(classes.index(name) + 1))
    else:
        tab.press("c")
        tab.type(name)
    tab.until(lambda: tab.state("history.undo.length") > steps)


def tables_in(out):
    return {path: path.read_text() for path in out.glob("*/*/labels.csv")}


@pytest.mark.slow
def test_labelling_retraining_and_correcting_give_a_model(browser, workshop, harlab_cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "labels"
    shutil.copytree(workshop, data, ignore=shutil.ignore_patterns("labels.csv", "*.yaml", "p05"))
    truth = {
        path.parent.relative_to(workshop).as_posix(): pd.read_csv(path)
        for path in workshop.glob("*/*/labels.csv")
    }
    files = sorted(data.rglob("*"))

    with review_command(data, out) as (address, process), window(browser) as (context, errors):
        tab = Tab(context, errors, address, out).open()
        tab.until(lambda: tab.state("status.activity") == "idle", TRAINING)
        tab.press("n")
        for _ in range(MOMENTS):
            label_moment(tab, truth)
        expect(tab["#saving"]).to_have_text("Saved")
        tab.page.reload()
        tab.ready().until(lambda: tab.state("suggestions.length"))
        tab.button("Retrain").click()
        expect(tab["#activity"]).to_contain_text("Retraining")
        tab.until(lambda: tab.state("status.model || status.problem"), TRAINING)
        expect(tab["#score"]).to_have_text(re.compile(r"\d\.\d\d"))
        tab.page.close()
        process.send_signal(signal.SIGKILL)
    labelled = tables_in(out)
    assert sum(text.count("\n") - 1 for text in labelled.values()) == MOMENTS

    with review_command(data, out) as (address, process), window(browser) as (context, errors):
        tab = Tab(context, errors, address, out).open()
        assert tables_in(out) == labelled
        tab.until(lambda: tab.state("suggestions.length"), TRAINING)
        own_spans = tab.state("spans.length")
        tab.drag(1, 69, "#suggestions")
        tab.press("a")
        accepted = [row for row in tab.rows("p01/monday") if row["model_labelled"]]
        assert len(accepted) == len(tab.rows("p01/monday")) - own_spans > 0
        tab.press("1")  # corrects the first of them
        assert sum(bool(row.get("model_labelled")) for row in tab.rows("p01/monday")) < len(
            accepted
        )
        fit_command = shlex.split(tab["#fit-command"].text_content())
    assert process.returncode == 0 and sorted(data.rglob("*")) == files

    brief = ["--trainer.max_epochs", 5, "--data.epoch", 12]
    status, _, messages = harlab_cli(*fit_command[1:], "--out", tmp_path / "run", *brief)
    assert status == 0, messages
    timeline = tmp_path / "timeline.csv"
    assert harlab_cli("predict", tmp_path / "run", workshop / "p05", "--out", timeline)[0] == 0
    times = np.arange(0.5, 70)
    agreement = labels_at(pd.read_csv(timeline), times) == labels_at(truth["p05/monday"], times)
    assert agreement.mean() > 0.6, "on a person whom neither the page nor the model has seen"
