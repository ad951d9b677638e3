"""The real client, offline or against a closed port of this machine."""

import json
import os
import pty
import socket
import struct
import subprocess
import sys
from collections import defaultdict
from importlib.resources import files

import pytest
import yaml

import harlab
from harlab.training import tracking

pytestmark = pytest.mark.slow
BRIEF = ["--trainer.max_epochs", 2, "--data.epoch", 1, "--data.streams", "[waist]"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    yield
    if "wandb" in sys.modules:
        sys.modules["wandb"].teardown()


def records(path):
    """A `.wandb` file is a LevelDB log, in blocks of 32 KiB, of protocol buffers."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, piece = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if (left := -place % 2**15) and left < 7:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        piece, place = piece + content[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):
            yield Record.FromString(piece)
            piece = b""


def written(folder):
    """The run's folder, and its records by kind; `curves` has each key's logged values."""
    [path] = sorted(folder.glob("wandb/offline-run-*/*.wandb"))[-1:]
    logged = defaultdict(list)
    for record in records(path):
        logged[kind := record.WhichOneof("record_type")].append(getattr(record, kind))
    logged["curves"] = defaultdict(list)
    for item in (item for row in logged["history"] for item in row.item):
        logged["curves"][".".join(item.nested_key) or item.key].append(json.loads(item.value_json))
    return path.parent, logged


def test_pretraining_logs_each_loss_and_its_encoder(harlab_cli, workshop, tmp_path):
    assert harlab_cli("pretrain", workshop, "--wandb", "shop", "--out", tmp_path, *BRIEF)[0] == 0
    _, logged = written(tmp_path)
    history = json.loads((tmp_path / "metrics.json").read_text())["history"]
    for name in ("train/loss", "train/moments", "train/classes"):
        assert logged["curves"][name] == pytest.approx([row[name] for row in history], abs=1e-5)
    assert [file.type for file in logged["artifact"]] == ["model"]


@pytest.mark.parametrize(
    ("recipe", "score", "panels"),
    [
        ("default", "macro_f1", ["confusion", "reliability"]),
        ("align", "top_1", ["examples", "retrieval"]),
    ],
)
def test_a_run_logs_config_curves_scores_figures_and_its_model(
    harlab_cli, workshop, language_weights, tmp_path, recipe, score, panels
):
    options = ["--config", recipe, "--test", "p05", "--wandb", "shop", "--out", tmp_path / "run"]
    assert harlab_cli("fit", workshop, *options, *BRIEF)[0] == 0
    folder, logged = written(tmp_path / "run")
    config = {item.key: json.loads(item.value_json) for item in logged["run"][0].config.update}
    assert (logged["run"][0].project, config["split"]["test"]) == ("shop", ["p05"])
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    curves = logged["curves"]
    epochs = [row["train/loss"] for row in metrics["history"]]
    assert curves["train/loss"] == pytest.approx(epochs, abs=1e-5)
    assert curves["train/loss_step"] == pytest.approx(epochs, abs=1e-5)  # an epoch has one step
    assert curves["lr-AdamW"] == pytest.approx([6e-3, 0.8 * 6e-3])  # the peaks of two cycles
    assert min(curves["speed/windows_per_second"]) > 0 < max(curves["speed/data_wait"]) < 1
    assert curves[f"test/{score}"] == [metrics[score]]
    for panel in ["timeline", "per_person", *panels]:
        [path] = curves[f"{panel}.path"]
        assert json.loads((folder / "files" / path).read_text())["data"]
    [model] = [file for file in logged["artifact"] if file.type == "model"]
    assert model.manifest.contents[0].size == (tmp_path / "run/model.ckpt").stat().st_size


def test_compare_groups_its_runs_and_a_resumed_run_keeps_its_id(harlab_cli, workshop, tmp_path):
    arguments = ["compare", workshop, "--folds", 2, "--wandb", "shop", "--out", tmp_path / "table"]
    harlab_cli(*arguments, *BRIEF)
    one, other = sorted(tmp_path.glob("table/runs/*"))
    first, second = (written(folder)[1]["run"][0] for folder in (one, other))
    assert first.run_group == second.run_group == "table"
    assert first.run_id != second.run_id
    (one / "metrics.json").unlink()
    harlab_cli(*arguments, *BRIEF)
    again = written(one)[1]
    assert (again["run"][0].run_id, again["curves"]["train/loss"]) == (first.run_id, [])


def test_without_a_network_the_run_goes_on(harlab_cli, workshop, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tracking, "CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        status, _, err = harlab_cli(
            "fit", workshop, "--wandb", "shop", "--out", tmp_path / "run", *BRIEF
        )
    assert (status, "logged offline" in err) == (0, True)
    assert len(written(tmp_path / "run")[1]["curves"]["train/loss"]) == 2


def test_a_login_prompt_that_nobody_answers_does_not_hold_the_run_up(workshop, tmp_path):
    program = "import sys, harlab.cli, harlab.training.tracking as tracking; "
    program += "tracking.CONNECT_SECONDS = 1; sys.exit(harlab.cli.main())"
    arguments = map(str, ["fit", workshop, "--wandb", "shop", "--out", tmp_path / "run", *BRIEF])
    left_out = ("WANDB_MODE", "WANDB_API_KEY", "NETRC", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    screen, terminal = pty.openpty()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        subprocess.run(
            [sys.executable, "-c", program, *arguments, "--trainer.enable_progress_bar", "false"],
            stdin=terminal,
            stdout=subprocess.DEVNULL,
            stderr=terminal,
            env=environment | {"HOME": str(tmp_path), "WANDB_BASE_URL": address, "TERM": "xterm"},
            timeout=120,
            check=True,
        )
    shown = os.read(screen, 2**16).decode()
    assert "Enter your choice" in shown
    assert "logged offline" in shown
    assert len(written(tmp_path / "run")[1]["curves"]["train/loss"]) == 2


def test_without_the_flag_wandb_is_not_even_imported(workshop, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "wandb", None)
        run = harlab.fit(
            workshop, overrides={"data.epoch": 1, "trainer.max_epochs": 1}, out=tmp_path
        )
    assert not (run.folder / "wandb").exists()


def test_the_sweep_runs_as_an_agent_would_run_it(harlab_cli, workshop, tmp_path, monkeypatch):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command, create_sweep_command_args

    sweep = yaml.safe_load((files("harlab.configs") / "sweeps/default.yaml").read_text())
    for name, value in {
        "DATA": workshop,
        "PROJECT": "shop",
        "WANDB_SWEEP_ID": "s",
        "WANDB_RUN_ID": "chosen",
    }.items():
        monkeypatch.setenv(name, str(value))
    drawn = {
        key: {"value": limits.get("max") or limits["values"][0]}
        for key, limits in sweep["parameters"].items()
    }
    program, *words, rest = create_sweep_command(sweep["command"])
    assert (program, rest) == ("harlab", "${args}")
    words += create_sweep_command_args({"args": drawn})["args"]
    assert harlab_cli(*words, *BRIEF, "--out", tmp_path / "run")[0] == 0
    logged = written(tmp_path / "run")[1]
    assert (logged["run"][0].run_id, sweep["metric"]["name"] in logged["curves"]) == (
        "chosen",
        True,
    )
