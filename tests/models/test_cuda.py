"""On a real card: `pytest -m cuda`."""

import json

import lightning as L
import pandas as pd
import pytest
import torch
from building import QUIET, built

import harlab
from harlab.models.cuda_graph import GraphedStep

pytestmark = pytest.mark.cuda
BRIEF = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 4}
PAPER = {"data.epoch": 60, "model.lr": 5e-4, "model.switch_cost": 2}


@pytest.mark.parametrize(
    ("recipe", "more"),
    [
        ("default", {"trainer.compile": True}),
        ("default", {}),
        ("default", {"trainer.cuda_graph": True}),
        ("default", {"trainer.precision": "16-mixed"}),
        ("live", {}),
        ("caption", {}),
        ("anymal", {"data.epoch": 30}),
        ("align", {}),
        ("har-transformer-tuned", {"data.epoch": 30}),
        ("perceiver-io-tuned", {"data.epoch": 30}),
        ("deepconvlstm", PAPER),
        ("late-fusion-caption", PAPER),
        ("perceiver-io", PAPER | {"model.lr": 1e-4}),
    ],
    ids=str,
)
def test_every_task_learns_on_the_card(workshop, language_weights, tmp_path, recipe, more):
    torch.cuda.reset_peak_memory_stats()
    assert harlab.fit(workshop, recipe, BRIEF | more, out=tmp_path).metrics["span_accuracy"] > 0.7
    assert 0 < torch.cuda.max_memory_allocated() < 8e9


@pytest.mark.parametrize("precision", ["auto", "16-mixed"])
def test_pretraining_learns_on_the_card(workshop, tmp_path, precision):
    settings = {"data.epoch": 20, "trainer.max_epochs": 3, "trainer.precision": precision}
    harlab.pretrain(workshop, settings | {"model.pretrained": False}, out=tmp_path)
    first, *_, last = json.loads((tmp_path / "metrics.json").read_text())["history"]
    assert last["train/loss"] < 0.8 * first["train/loss"]


@pytest.mark.parametrize("room", [0, 1e9])
def test_no_step_synchronizes_with_the_card(workshop, room):
    model, data = built(workshop, "default")
    data.use(torch.device("cuda", 0), room)
    batches = iter(data.train_dataloader())
    model.cuda().losses(next(batches)).sum().backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for batch in batches:
            model.losses(batch).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert batch.target.is_cuda


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_graph_gives_the_losses_and_gradients_of_a_plain_step(workshop, dtype):
    """Also after the weights have changed. Without dropout, a step draws no random numbers."""
    no_dropout = {
        "model.encoder": {"name": "deepconvlstm", "dropout": 0},
        "model.context.dropout": 0,
        "model.stream_dropout": 0,
    }
    model, data = built(workshop, "default", **no_dropout)
    data.use(torch.device("cuda", 0))
    batches, graph = list(data.train_dataloader()), None
    optimiser = torch.optim.SGD(model.cuda().parameters(), 0.1)
    for batch in batches:
        with torch.autocast("cuda", torch.bfloat16, dtype == torch.bfloat16):
            graph = graph or GraphedStep(model, model.losses, batch)
            replayed, plain = graph(batch), model.losses(batch)
        expected = torch.autograd.grad(plain.sum(), list(model.parameters()))
        graph.set_gradients()
        torch.testing.assert_close(replayed, plain, atol=1e-3, rtol=1e-3)
        gradients = tuple(weights.grad for weights in model.parameters())
        torch.testing.assert_close(gradients, expected, atol=1e-3, rtol=2e-2)
        optimiser.step()


def test_the_card_and_the_cpu_give_one_timeline(run, workshop):
    timelines = [
        harlab.load(run, device=name).predict(workshop / "p05") for name in ("cuda", "cpu")
    ]
    pd.testing.assert_frame_equal(*timelines, atol=5e-3)


def test_the_cpu_is_the_only_device_where_it_is_asked_for(full_workshop, vit, tmp_path):
    settings = {"data.video.backbone": str(vit), "data.epoch": 1, "trainer.max_epochs": 1}
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    harlab.fit(full_workshop, overrides=settings | {"trainer.accelerator": "cpu"}, out=tmp_path)
    assert torch.cuda.memory_stats().get("allocation.all.allocated", 0) == before


def test_video_and_sound_train_on_the_card(full_workshop, vit, tmp_path):
    settings = BRIEF | {"data.video.backbone": str(vit), "data.video.frames": 2}
    assert harlab.fit(full_workshop, overrides=settings, out=tmp_path).metrics["accuracy"] > 0.7


def test_fine_tuning_and_generators_run_on_the_card(run, workshop, tmp_path):
    for tuning in ("head", "thaw", "full"):
        settings = BRIEF | {"model.tuning": tuning}
        result = harlab.finetune(run, workshop, None, settings, out=tmp_path / tuning)
        assert result.metrics["span_accuracy"] > 0.7
    for name in ("ctgan", "aae", "gan"):
        scores = harlab.synthesize(workshop, tmp_path / name, name, {"synthesis.epochs": 1})
        assert len(scores["history"]) == 1


@pytest.mark.parametrize("name", ["HARTransformer", "InfoNCEAligner", "Classifier"])
def test_a_plain_trainer_runs_every_stage_on_the_card(workshop, language_weights, tmp_path, name):
    weighted = {"loss": torch.nn.CrossEntropyLoss(torch.ones(5))} if name == "Classifier" else {}
    model = getattr(harlab, name)(**weighted)
    data = harlab.WindowDataModule(workshop, test=["p05"], epoch=3)
    trainer = L.Trainer(**QUIET | {"accelerator": "cuda"}, max_epochs=2, precision="bf16-mixed")
    trainer.fit(model, data)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    loaded = type(model).load_from_checkpoint(tmp_path / "model.ckpt")
    assert trainer.test(loaded, data, verbose=False) == trainer.test(model, data, verbose=False)
    assert len(torch.cat(trainer.predict(loaded, data))) == len(data.predicted_windows())
