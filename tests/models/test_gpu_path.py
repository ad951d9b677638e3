"""The GPU path, without a card.

torch's `meta` device has no values, so whatever would wait for one fails on it. Its fake tensors
know their device and follow CUDA's autocast, so a mix of devices or precisions fails on them.
"""

import copy
from contextlib import contextmanager

import lightning as L
import numpy as np
import pytest
import torch
from building import QUIET, built
from joblib import parallel_config
from samples import IMU, write_ramps
from torch import nn
from torch._dynamo.testing import CompileCounter
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.data import DataLoader

import harlab
from harlab.data import corpus
from harlab.data.augment import NO_AUGMENTATION, Augmenter
from harlab.data.spec import Preparation
from harlab.models.catalogue import TASKS
from harlab.models.recipes import shipped
from harlab.nn.encoders.adapter import mean_and_spread
from harlab.training.recipe import resolve

BRIEF = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 4}
NETWORKS = [
    name
    for name in shipped()
    if (recipe := resolve(name)).task != "forest" and not recipe.synthesis.generator
]


def on_fake_card(x):
    return torch.empty(x.shape, dtype=x.dtype, device="cuda")


def move_to_fake_card(module):
    """As `module.cuda()`: it moves parameters and buffers, and no other tensor."""
    for layer in module.modules():
        for name, weights in layer.named_parameters(recurse=False):
            layer._parameters[name] = nn.Parameter(on_fake_card(weights), requires_grad=False)
        for name, buffer in layer.named_buffers(recurse=False):
            layer._buffers[name] = on_fake_card(buffer)


@pytest.fixture
def fake_card(monkeypatch):
    """cuDNN's LSTM needs a real card. Its stand-in checks what the real one would."""

    def lstm(self, x):
        assert (x.device, x.dtype) == (self.weight_ih_l0.device, torch.float32)
        assert not torch.is_autocast_enabled("cuda")
        return x.new_zeros(*x.shape[:2], self.hidden_size * (1 + self.bidirectional)), None

    @contextmanager
    def enter():
        monkeypatch.setattr(nn.LSTM, "forward", lstm)
        with FakeTensorMode(allow_non_fake_inputs=True):
            # Only now: the mode has to know that there is no card, and autocast must not.
            monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
            monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
            yield

    return enter


def model_of_every_kind_of_stream(recipe):
    """Two IMUs, a skeleton, video and sound, with a batch of zeros and targets that are ready."""
    joints = [f"joint{n}_{axis}" for n in range(5) for axis in "xyz"]
    streams = [("left", "sensor", IMU), ("right", "sensor", IMU)]
    if not recipe.model.causal:
        features = list(map(str, range(16)))
        streams += [("pose", "skeleton", joints), ("cam", "video", features)]
        streams += [("mic", "audio", features)]
    rates = {"skeleton": 24, "video": 3, "audio": 25}
    inputs = [
        {"name": name, "kind": kind, "channels": channels, "units": [None] * len(channels)}
        | {"rate": rates.get(kind, recipe.data.rate)}
        | {"medium": kind if kind in ("video", "audio") else "table"}
        for name, kind, channels in streams
    ]
    window, run = recipe.data.window, min(recipe.data.run, 4)
    spec = harlab.Spec(inputs=inputs, window=window, hop=window, run=run, classes=["sand", "drive"])
    in_g = {"neutral": [0] * 6, "vectors": {"acc_x": {"scale": 1}, "gyro_x": {"scale": 1}}}
    spec = harlab.Spec(**spec.plain() | {"statistics": {"left": in_g}})  # for the motion encoder
    model = TASKS[recipe.task](spec, **recipe.model.plain())
    if model.spec.text_encoder:
        model._set_targets(spec.classes)
    zeros = {s.name: torch.zeros(2, run, s.samples(window), len(s.channels)) for s in spec.inputs}
    return model, harlab.Batch.of(zeros, torch.zeros(2, run))


@pytest.mark.parametrize("name", NETWORKS)
def test_every_recipe_runs_on_fake_cuda_tensors_in_every_precision(
    fake_card, language_weights, monkeypatch, name
):
    model, batch = model_of_every_kind_of_stream(resolve(name))
    language = copy.deepcopy(model._language()) if model.spec.language_model else None
    monkeypatch.setattr(harlab.Captioner, "_language", lambda _: language)
    if hasattr(model, "counts"):
        model.counts.update = lambda *tensors: [x + batch.target.sum() for x in tensors]
    with fake_card():
        for module in filter(None, (model, language)):
            move_to_fake_card(module)
        batch = tree_map(on_fake_card, batch)
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
                losses = model.train().losses(batch)
                scores = model.eval().measure(batch)
                output = model(batch.inputs, batch.present)
            assert (losses.dtype, losses.device.type) == (torch.float32, "cuda")
            assert {x.device.type for x in (output, *scores.values())} == {"cuda"}


def test_fake_tensors_catch_a_tensor_that_stays_on_the_cpu(fake_card):
    model, batch = model_of_every_kind_of_stream(resolve("default"))
    stage = model.network.stages()["left"]
    mean = stage._buffers.pop("mean")
    with fake_card(), pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        move_to_fake_card(model)
        stage.mean = mean
        model.losses(tree_map(on_fake_card, batch))


@pytest.mark.parametrize("recipe", ["default", "live", "har-transformer", "caption", "align"])
def test_no_step_needs_a_value_from_the_device_and_shapes_are_static(
    workshop, language_weights, recipe
):
    model, data = built(workshop, recipe, **{"model.fusion": "transformer"})
    data.use(torch.device("meta"), room=200_000)  # one stream stays, and the other is sent
    batches = list(data.train_dataloader())
    assert len({str(tree_map(torch.Tensor.size, batch)) for batch in batches}) == 1
    model.to("meta").losses(batches[0]).sum().backward()
    assert all(weights.grad.is_meta for weights in model.parameters() if weights.requires_grad)


def test_no_pretraining_step_needs_a_value_from_the_device(workshop):
    data = harlab.PretrainingDataModule(workshop, episodes=1, epoch=1)
    data.setup()
    data.use(torch.device("meta"), room=1e9)
    [batch] = data.train_dataloader()
    model = harlab.Pretrainer(class_sets=data.class_sets).to("meta")
    sum(model.losses(batch).values()).backward()
    assert all(weights.grad.is_meta for weights in model.parameters())


def test_resident_signals_give_the_batches_of_mapped_ones(workshop):
    data, again = (built(workshop, "default")[1] for _ in range(2))
    again.signals.move_to(torch.device("cpu"), room=1e9)
    torch.testing.assert_close(
        *(list(module.train_dataloader()) for module in (data, again)), atol=0, rtol=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "deepconvlstm"])
def test_a_step_is_compiled_once_as_one_graph_and_equals_a_plain_one(workshop, recipe):
    torch._dynamo.reset()
    model, data = built(workshop, recipe)
    model.eval().accelerate(True, cuda_graph=False, backend=(counter := CompileCounter()))
    for batch in data.train_dataloader():
        torch.testing.assert_close(model._compiled(batch), model.losses(batch))
    assert counter.frame_count == 1


class Float64(TorchDispatchMode):
    """Collects the operations that give float64, which Apple's GPUs lack."""

    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if any(getattr(x, "dtype", None) == torch.float64 for x in tree_leaves(result)):
            self.operations.add(operation)
        return result


@pytest.mark.parametrize("recipe", ["default", "caption", "align"])
def test_training_and_validation_need_no_float64(workshop, language_weights, recipe):
    model, data = built(workshop, recipe, **{"data.batch_size": 32, "model.encoder.kernels": 10})
    batches = list(data.train_dataloader())
    with Float64() as float64:
        L.Trainer(**QUIET, max_epochs=1).fit(model, *[DataLoader(batches, None)] * 2)
    assert float64.operations == set()


class Tf32(TorchDispatchMode):
    """Rounds the factors of matrix products to ten bits of mantissa, as a card does."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation.__name__.split(".")[0] in ("mm", "bmm", "addmm", "baddbmm", "baddbmm_"):
            factors = [(x.view(torch.int32) + 4096 & -8192).view(x.dtype) for x in arguments[-2:]]
            arguments = (*arguments[:-2], *factors)
        return operation(*arguments, **options or {})


def test_tf32_keeps_the_signal_of_a_barometer_through_augmentation():
    [stream] = harlab.Spec.of({"imu": [*IMU, "pressure"]}, rate=48).inputs
    x = torch.randn(4, 3, 48, 7, generator=torch.Generator().manual_seed(0))
    x[..., 6] = 1013.2 + 0.02 * x[..., 6]
    augmenter = Augmenter([stream])
    strength = NO_AUGMENTATION.model_copy(update={"rotation": 30, "amplitude": 0.2})
    change = augmenter.draw(np.ones((4, 1)), strength, np.random.default_rng(0))
    exact = augmenter.apply({"imu": x}, change, {})["imu"]
    with Tf32():
        error = (augmenter.apply({"imu": x}, change, {})["imu"] - exact).abs()
    assert 0 < error[..., :6].max() < 0.01
    assert error[..., 6].max() < 0.02 / 50


def test_bfloat16_keeps_the_spread_of_slow_features():
    x = 3 + 0.05 * torch.randn(1, 7, 3, 4, generator=torch.Generator().manual_seed(0))
    present = torch.tensor([[True, True, False, True, True, True, True]])
    with torch.autocast("cpu", torch.bfloat16), Tf32():
        mean, spread = mean_and_spread(x, present)
    nearby = x[0, [1, 3, 4, 5]].flatten(0, 1)
    torch.testing.assert_close(mean[0, 3], nearby.mean(0))
    torch.testing.assert_close(spread[0, 3], nearby.std(0, correction=0))


@pytest.mark.slow
def test_bfloat16_learns_with_the_fused_optimiser_and_clipping(workshop, tmp_path):
    settings = {
        "trainer.precision": "bf16-mixed",
        "data.batch_size": 32,
        "model.encoder.kernels": 50,
    }
    history = harlab.fit(workshop, overrides=BRIEF | settings, out=tmp_path).metrics["history"]
    assert history[-1]["train/loss"] < 0.8 * history[0]["train/loss"]


def test_running_out_of_memory_names_the_setting(harlab_cli, workshop, tmp_path, monkeypatch):
    def losses(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(harlab.Classifier, "losses", losses)
    assert "Lower --data.batch_size (now 256)" in harlab_cli("fit", workshop, "--out", tmp_path)[2]


@pytest.mark.slow
def test_the_cache_builds_in_other_processes(tmp_path):
    recordings = harlab.open_dataset(write_ramps(tmp_path, people=2, seconds=5)).recordings
    with parallel_config("loky", n_jobs=2):
        tracks = corpus.read_tracks(recordings, {"clock": Preparation(rate=10)})
    assert [streams["clock"].entry.rows(2)[50].tolist() for streams in tracks] == [
        pytest.approx([2.5, who], rel=1e-3) for who in (1000, 2000)
    ]


def test_a_cuda_graph_is_refused_where_it_cannot_work(workshop, tmp_path):
    settings = {"trainer.cuda_graph": True, "trainer.accelerator": "cpu"}
    settings["trainer.accumulate_grad_batches"] = 2
    with pytest.raises(harlab.HarlabError, match="needs a CUDA card, no accumulated gradients"):
        harlab.fit(workshop, overrides=settings, out=tmp_path / "run")
    assert not (tmp_path / "run" / "config.yaml").exists()
