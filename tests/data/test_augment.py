import numpy as np
import torch
from samples import IMU

from harlab.data.augment import NO_AUGMENTATION, Augmenter
from harlab.data.spec import InputSpec


def stream(name, channels=IMU):
    return InputSpec(
        name=name, kind="sensor", channels=channels, units=[None] * len(channels), rate=48
    )


def augment(specs, values, **settings):
    chosen = NO_AUGMENTATION.model_copy(update=settings)
    levels = {name: torch.tensor(chosen.noise) for name in values}
    augmenter = Augmenter(specs)
    return augmenter.apply(
        values, augmenter.draw(np.ones((4, 1)), chosen, np.random.default_rng(0)), levels
    )


def noise(channels):
    return torch.randn(4, 3, 48, channels, generator=torch.Generator().manual_seed(0))


def test_one_rotation_turns_all_of_a_sensors_vectors_and_nothing_else():
    x = noise(7)
    out = augment([stream(n, [*IMU, "temp"]) for n in "ab"], {"a": x, "b": x}, rotation=40)
    before, after = (v[..., :6].reshape(4, -1, 3) for v in (x, out["a"]))
    torch.testing.assert_close(after @ after.mT, before @ before.mT, atol=1e-4, rtol=0)
    torch.testing.assert_close(out["a"][..., 6], x[..., 6])
    assert (after - before).abs().mean() > 0.1
    assert (out["a"] - out["b"]).abs().mean() > 0.1


def test_a_sensor_saved_as_two_files_turns_as_one():
    x, names = noise(3), ("wrist_acc", "wrist_gyro")
    out = augment(
        [stream(name, list("xyz")) for name in names], dict.fromkeys(names, x), rotation=40
    )
    torch.testing.assert_close(*out.values())


def test_a_faster_pace_scales_turning_and_acceleration_but_not_gravity():
    wave = torch.sin(torch.arange(144) * 2 * torch.pi / 12).view(1, 3, 48, 1)
    gravity = torch.tensor([0, 0, 1.0, 0, 0, 0])
    out = Augmenter([stream("a")]).at_pace({"a": gravity + wave}, np.array([[2.0]]))
    torch.testing.assert_close(
        out["a"], gravity + wave * torch.tensor([4, 4, 4, 2, 2, 2]), atol=1e-4, rtol=0
    )


def test_amplitude_leaves_a_resting_sensor_alone():
    rest = torch.tensor([0, 0.6, 0.8, 0, 0, 0]).expand(4, 3, 48, 6)
    torch.testing.assert_close(augment([stream("a")], {"a": rest}, amplitude=0.5)["a"], rest)
    assert not torch.allclose(augment([stream("a")], {"a": noise(6)}, amplitude=0.5)["a"], noise(6))


def test_noise_is_of_the_stated_size():
    added = augment([stream("a")], {"a": noise(6)}, noise=0.1)["a"] - noise(6)
    assert 0.05 < added.std() < 0.2
