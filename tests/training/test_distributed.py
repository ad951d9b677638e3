import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_two_processes_write_one_run_whose_scores_are_those_of_one(harlab_cli, workshop, tmp_path):
    arguments = f"fit {workshop} --test p05 --streams waist --out {tmp_path / 'two'} --data.epoch 2"
    arguments += " --trainer.devices 2 --trainer.accelerator cpu --trainer.max_epochs 3"
    done = subprocess.run(
        [sys.executable, "-m", "harlab", *arguments.split()],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stdout.count("Report:")) == (0, 1), done.stderr
    harlab_cli("evaluate", tmp_path / "two", workshop, "--out", tmp_path / "one")
    two, one = (
        json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("two", "one")
    )
    assert two["confusion"] == one["confusion"]


def test_two_processes_pretrain_one_encoder(workshop, tmp_path):
    arguments = f"pretrain {workshop} --out {tmp_path} --data.epoch 2 --data.episodes 1"
    arguments += " --trainer.devices 2 --trainer.accelerator cpu --trainer.max_epochs 2"
    done = subprocess.run(
        [sys.executable, "-m", "harlab", *arguments.split()],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stdout.count("To use it")) == (0, 1), done.stderr
    assert len(json.loads((tmp_path / "metrics.json").read_text())["history"]) == 2


GATHERED = """
import sys, lightning as L, torch, harlab
from lightning_utilities import apply_to_collection

class Compare(L.Callback):
    def on_train_batch_start(self, trainer, model, batch, index):
        model.eval()  # dropout and batch statistics belong to one process
        gather = lambda x: model.all_gather(x).flatten(0, 1)
        self.whole = apply_to_collection(batch, torch.Tensor, gather)

    def on_before_backward(self, trainer, model, loss):
        self.loss = loss

    def on_before_optimizer_step(self, trainer, model, optimiser):
        alone = harlab.Aligner(model.spec, **model.settings.plain()).eval()
        alone.load_state_dict(model.state_dict())
        alone.targets = model.targets
        (loss := alone.losses(self.whole).sum()).backward()
        torch.testing.assert_close(self.loss, loss)
        for one, other in zip(model.parameters(), alone.parameters()):
            torch.testing.assert_close(one.grad, other.grad, atol=1e-5, rtol=1e-3)
        print("equal", len(self.whole.target))

L.seed_everything(0)
data = harlab.WindowDataModule(sys.argv[1], run=8, batch_size=24)
options = dict(accelerator="cpu", devices=2, max_steps=1, limit_val_batches=0, barebones=True)
L.Trainer(callbacks=[Compare()], **options).fit(harlab.Aligner(), data)
"""


def test_under_torchrun_negatives_are_gathered_as_in_one_large_batch(
    workshop, language_weights, tmp_path
):
    (script := tmp_path / "gathered.py").write_text(GATHERED)
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    done = subprocess.run(
        [sys.executable, *launcher, script, workshop], capture_output=True, text=True, timeout=200
    )
    assert (done.returncode, done.stdout.count("equal 6")) == (0, 2), done.stderr[-3000:]
