import lightning as L
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

import harlab
from harlab.training.synthetic import balancing
from harlab.training.synthetic.generators import GENERATORS
from harlab.training.synthetic.orders import arranged

QUIET = {
    "logger": False,
    "enable_progress_bar": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
}


def table(count=2000):
    """Column 0 tells the class and follows column 1, which has two modes. Column 2 is constant."""
    random = np.random.default_rng(0)
    labels, modes = (random.random(count) < 0.15).astype(int), random.choice([-4, 4], count)
    columns = [100 + 12 * labels + modes / 2, modes] + random.normal(0, 0.7, (2, count))
    return np.float32(np.column_stack([*columns, np.full(count, 9.8)])), labels


def prepared(name):
    torch.manual_seed(0)
    (generator := GENERATORS[name](["a", "b", "c"], ["common", "rare"])).prepare(*table())
    return generator


@pytest.mark.slow
@pytest.mark.parametrize(("name", "epochs"), [("ctgan", 20), ("aae", 50), ("gan", 15)])
def test_a_generator_learns_each_class_and_its_checkpoint_samples_the_same(tmp_path, name, epochs):
    trainer, labels = L.Trainer(max_epochs=epochs, **QUIET), np.repeat([0, 1], 500)
    generator = prepared(name)
    if name == "ctgan":  # it starts well, so give the critic something to correct
        generator.generator.out.bias.data[0] = 2
        assert generator.sample(labels)[:500, 0].mean() > 102
    trainer.fit(generator.train())
    trainer.save_checkpoint(tmp_path / "g.ckpt")
    samples = []
    for sampler in (generator, harlab.load_generator(tmp_path / "g.ckpt")):
        torch.manual_seed(1)
        samples.append(sampler.sample(labels))
    np.testing.assert_array_equal(*samples)
    rows = samples[0]
    assert rows[:500, 0].mean() == pytest.approx(100, abs=2)
    assert rows[500:, 0].mean() - rows[:500, 0].mean() == pytest.approx(12, abs=3)
    assert (rows[:, 2] == np.float32(9.8)).all()
    if name == "ctgan":
        assert (np.abs(rows[:, 1]) < 1.5).mean() < 0.05 < 0.3 < (rows[:, 1] > 0).mean() < 0.7
    else:
        assert np.corrcoef(rows[:500, :2].T)[0, 1] > 0.4
    with pytest.raises(harlab.HarlabError, match="is a generator"):
        harlab.load(tmp_path / "g.ckpt")


@pytest.mark.parametrize("name", GENERATORS)
def test_a_checkpoint_holds_plain_names_and_exact_statistics(name):
    generator = GENERATORS[name](("a", "b", "c"), ("common", "rare"))
    assert generator.hparams == {"columns": ["a", "b", "c"], "classes": ["common", "rare"]}
    generator.load_state_dict(prepared(name).state_dict())
    statistics = generator.state_dict()["statistics"]
    assert statistics.dtype == torch.float64
    np.testing.assert_array_equal(statistics[3, 0], table()[0].max(0))


class NoFloat64OnDevice(TorchFunctionMode):
    """Makes the meta device as strict as Apple's MPS."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        output = function(*args, **kwargs or {})
        if isinstance(output, torch.Tensor) and output.is_meta:
            assert output.dtype != torch.float64, function
        return output


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_puts_no_float64_on_its_device(monkeypatch, name):
    generator, losses = prepared(name), []
    monkeypatch.setattr(generator, "_step", lambda loss, critic=False: losses.append(loss))
    batches = generator.train_dataloader()
    with NoFloat64OnDevice():
        generator.to("meta").training_step(next(iter(batches)), 0)
    assert {(loss.device.type, loss.dtype) for loss in losses} == {("meta", torch.float32)}
    assert generator.statistics.is_cpu


def test_ctgan_draws_classes_by_the_logarithm_of_their_frequency():
    generator = prepared("ctgan")
    counts = np.log1p(np.bincount(table()[1]))
    drawn = generator.labels[torch.cat(list(generator.train_dataloader()))].float().mean()
    assert drawn == pytest.approx(counts[1] / counts.sum(), abs=0.04)


@pytest.mark.slow
def test_a_diverging_generator_is_named_and_gives_no_rows():
    generator = prepared("gan")
    generator.generator[0].weight.data.fill_(torch.nan)
    with pytest.raises(harlab.HarlabError, match="diverged"):
        generator.sample(np.zeros(3, int))
    with pytest.raises(harlab.HarlabError, match="diverged"):
        L.Trainer(max_epochs=1, **QUIET).fit(generator)


@given(st.integers(0, 99), st.sampled_from(["rs", "as", "rdss"]), st.sampled_from([1, 5]))
def test_an_order_moves_whole_units_and_loses_no_row(seed, order, length):
    labels = np.repeat(np.random.default_rng(seed).integers(4, size=800), length)
    units = np.arange(len(labels)) // length
    chosen = arranged(labels, units, order, len(labels), np.random.default_rng(seed))
    assert sorted(chosen) == list(range(len(labels)))
    assert (np.diff(chosen.reshape(-1, length)) == 1).all()
    descents = (np.diff(labels[chosen]) < 0).sum()
    assert {"rs": descents > 200, "as": descents == 0, "rdss": descents == 15}[order]


def test_a_small_amount_keeps_every_class():
    labels = np.repeat([0, 1, 0], [500, 3, 497])
    chosen = arranged(
        labels, np.repeat([0, 1, 2], [500, 3, 497]), "as", 100, np.random.default_rng(0)
    )
    assert np.bincount(labels[chosen]).tolist() == [100, 1]


def test_smote_and_enn_take_tiny_classes_and_lose_none():
    y = np.repeat([0, 1, 2, 3], [200, 30, 2, 1])
    x = np.random.default_rng(0).normal(size=(233, 2)) + 9 * (y[:, None] == 1)
    grown = balancing.smote(x, y, 0)
    assert np.bincount(grown[1]).tolist() == [200, 200, 200, 1]
    ends = x[y == 2]
    between = grown[0][grown[1] == 2] - ends[0]
    np.testing.assert_allclose(
        between[:, 0] * (ends[1] - ends[0])[1], between[:, 1] * (ends[1] - ends[0])[0], atol=1e-9
    )
    x[0] = 9  # amid another class
    assert np.bincount(balancing.enn(x, y)[1]).tolist() == [199, 30, 2, 1]
