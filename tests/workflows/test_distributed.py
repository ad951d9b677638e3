import json
import os
import subprocess
import sys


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
