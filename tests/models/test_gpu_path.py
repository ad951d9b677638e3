"""The GPU path. torch's `meta` device has no values, so whatever would wait for one fails on it."""

import pytest
import torch
from joblib import parallel_config
from samples import write_ramps
from torch._dynamo.testing import CompileCounter

import harlab
from harlab.data import corpus
from harlab.data.spec import Preparation
from harlab.models.catalogue import TASKS
from harlab.nn import hardware
from harlab.training.recipe import resolve

BRIEF = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 4}


def built(workshop, name, **overrides):
    recipe = resolve(name, {"data.epoch": 3, **overrides})
    model = TASKS[recipe.task](**recipe.model.plain())
    model.build_for(data := harlab.WindowDataModule(workshop, **recipe.data.plain()))
    return model, data


@pytest.mark.parametrize("recipe", ["default", "live", "har-transformer", "caption", "align"])
def test_no_step_needs_a_value_from_the_device_and_shapes_are_static(
    workshop, language_weights, recipe
):
    model, data = built(workshop, recipe, **{"model.fusion": "transformer"})
    data.use(torch.device("meta"), room=200_000)  # one stream stays, and the other is sent
    batches = list(data.train_dataloader())
    assert len({str([x.shape for x in (*own.inputs.values(), own.target)]) for own in batches}) == 1
    model.to("meta").losses(batches[0]).sum().backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_resident_signals_give_the_batches_of_mapped_ones(workshop):
    data, again = (built(workshop, "default")[1] for _ in range(2))
    again.signals.move_to(torch.device("cpu"), room=1e9)
    torch.testing.assert_close(
        *(list(own.train_dataloader()) for own in (data, again)), atol=0, rtol=0
    )


def test_compiled_losses_are_traced_once_and_equal_plain_ones(workshop, language_weights):
    model, data = built(
        workshop, "align", **{"data.streams": ["waist"], "model.encoder.kernels": 0}
    )
    model.eval().compile_losses(cuda_graphs=False, backend=(counter := CompileCounter()))
    for batch in data.train_dataloader():
        torch.testing.assert_close(model._compiled(batch), model.losses(batch))
    assert counter.frame_count == 1


def test_bfloat16_learns_with_the_fused_optimiser_and_clipping(workshop, tmp_path):
    settings = {
        "trainer.precision": "bf16-mixed",
        "data.batch_size": 32,
        "model.encoder.kernels": 50,
    }
    history = harlab.fit(workshop, overrides=BRIEF | settings, out=tmp_path).metrics["history"]
    assert history[-1]["train/loss"] < 0.8 * history[0]["train/loss"]


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16-mixed"), (False, "16-mixed")])
def test_precision_follows_the_card(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    monkeypatch.setattr(torch, "set_float32_matmul_precision", (asked := []).append)
    assert (hardware.precision_for("auto", cuda=True), asked) == (expected, ["high"])
    assert hardware.precision_for("auto", cuda=False) == "32-true"


def test_a_card_without_a_cuda_build_is_named_and_no_triton_means_no_compiling(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(hardware, "find_spec", lambda name: None)
    assert not hardware.uses_cuda("auto")
    assert "built without CUDA" in caplog.text
    assert not hardware.compiles(True, cuda=True, steps=10**6)


def test_running_out_of_memory_names_the_setting(harlab_cli, workshop, tmp_path, monkeypatch):
    def losses(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(harlab.Classifier, "losses", losses)
    assert "Lower --data.batch_size (now 256)" in harlab_cli("fit", workshop, "--out", tmp_path)[2]


def test_the_cache_builds_in_other_processes(tmp_path):
    recordings = harlab.open_dataset(write_ramps(tmp_path, people=2, seconds=5)).recordings
    with parallel_config("loky", n_jobs=2):
        tracks = corpus.read_tracks(recordings, {"clock": Preparation(rate=10)})
    assert [own["clock"].entry.rows(2)[50].tolist() for own in tracks] == [
        pytest.approx([2.5, who], rel=1e-3) for who in (1000, 2000)
    ]


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("recipe", "more"),
    [
        ("default", {}),
        ("default", {"trainer.precision": "16-mixed"}),
        ("default", {"trainer.compile": True}),
        ("caption", {}),
        ("anymal", {}),
        ("align", {}),
    ],
)
def test_every_task_learns_on_the_card(workshop, language_weights, tmp_path, recipe, more):
    torch.cuda.reset_peak_memory_stats()
    assert harlab.fit(workshop, recipe, BRIEF | more, out=tmp_path).metrics["span_accuracy"] > 0.7
    assert 0 < torch.cuda.max_memory_allocated() < 8e9


@pytest.mark.cuda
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
