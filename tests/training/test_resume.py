import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from samples import write

import harlab
from harlab.models.task import Task

pytestmark = pytest.mark.slow
SMALL = {
    "data.streams": ["waist"],
    "data.test": ["p05"],
    "data.epoch": 2,
    "data.batch_size": 32,
    "model.encoder.kernels": 20,
    "model.paces": [1],
    "trainer.max_epochs": 5,
}
PLATEAU = {"model.schedule": "plateau", "model.patience": 8, "model.lr": 0.3, "data.refit": 0}


class Killed(BaseException):
    """Nothing in harlab catches it, as nothing catches SIGKILL."""


def stopped(monkeypatch, step, how, start):
    real = Task.training_step
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def training_step(self, *arguments):
        if self.global_step == step:
            if how is None:
                raise Killed
            os.kill(os.getpid(), how)
        return real(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises((Killed, harlab.HarlabError)) as caught:
        patch.setattr(Task, "training_step", training_step)
        start()
    assert how is None or "--resume" in str(caught.value)


def assert_same_run(one, other):
    for name in ("model.ckpt", "last.ckpt"):
        weights = [torch.load(folder / name)["state_dict"] for folder in (one, other)]
        torch.testing.assert_close(*weights, atol=0, rtol=0)
    curves = [
        json.loads((folder / "metrics.json").read_text())["history"] for folder in (one, other)
    ]
    assert [(row["epoch"], row.get("val/loss")) for row in curves[0]] == [
        (row["epoch"], row.get("val/loss")) for row in curves[1]
    ]


@pytest.mark.parametrize(
    ("recipe", "more", "stops"),
    [
        ("default", {}, [(1, None), (3, signal.SIGINT), (7, signal.SIGTERM)]),
        ("default", PLATEAU | {"trainer.max_epochs": 30}, [(5, None), (14, None)]),
        ("default", {"trainer.max_steps": 9}, [(3, None), (6, None)]),
        ("default", {"model.schedule": "cosine-restarts"}, [(5, None)]),
        ("caption", {}, [(5, None)]),
        ("align", {}, [(3, None)]),
    ],
)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    harlab_cli, workshop, language_weights, tmp_path, monkeypatch, recipe, more, stops
):
    harlab.fit(workshop, recipe, SMALL | more, out=tmp_path / "whole")
    broken = tmp_path / "broken"
    stopped(monkeypatch, *stops[0], lambda: harlab.fit(workshop, recipe, SMALL | more, out=broken))
    for stop in stops[1:]:
        stopped(monkeypatch, *stop, lambda: harlab.resume(broken))
    assert harlab_cli("fit", "--resume", broken)[0] == 0
    assert_same_run(tmp_path / "whole", broken)
    (broken / "metrics.json").unlink()  # as if killed while scoring
    harlab.resume(broken)
    assert_same_run(tmp_path / "whole", broken)
    assert "is finished" in harlab_cli("fit", "--resume", broken)[2]


@pytest.mark.parametrize("change", [{"model.tuning": "thaw"}, {"data.exclude_labels": ["sand"]}])
def test_fine_tuning_resumes_too(run, workshop, tmp_path, monkeypatch, change):
    settings = {key: SMALL[key] for key in ("data.test", "data.epoch", "trainer.max_epochs")}

    def start(name):
        harlab.finetune(run, workshop, None, settings | change, out=tmp_path / name)

    start("whole")
    stopped(monkeypatch, 3, None, lambda: start("broken"))
    harlab.resume(tmp_path / "broken")
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


def test_a_run_does_not_go_on_with_other_recordings(workshop, tmp_path, monkeypatch):
    data = shutil.copytree(workshop, tmp_path / "data")
    stopped(monkeypatch, 1, None, lambda: harlab.fit(data, "default", SMALL, out=tmp_path / "run"))
    write(data / "p01/monday/waist.csv", (data / "p02/monday/waist.csv").read_text())
    with pytest.raises(harlab.HarlabError, match="have changed"):
        harlab.resume(tmp_path / "run")


def test_a_full_disk_leaves_the_checkpoint_before_it(harlab_cli, workshop, tmp_path, monkeypatch):
    real, writes = Path.write_bytes, []

    def write_bytes(path, content):
        writes.append(path)
        if len(writes) > 4:
            real(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return real(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", write_bytes)
        harlab.fit(workshop, "default", SMALL, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "last.ckpt", "model.ckpt"}
    assert harlab.load(tmp_path).spec.streams == ["waist"]
    assert len(harlab.resume(tmp_path).metrics["history"]) == 5
