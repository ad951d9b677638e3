import numpy as np
import pytest
import torch
from samples import IMU

from harlab import Batch, Classifier, HarlabError, Spec
from harlab.inference.export import export_onnx
from harlab.nn.backbones import backbone
from harlab.nn.encoders.adapter import Adapter
from harlab.nn.encoders.spectrogram import Spectrogram
from harlab.nn.inputs import CommonScale
from harlab.nn.sound_features import SoundFeatures

RATE, RUN = 16_000, 3
SECONDS = np.arange(RUN * RATE) / RATE


def model_of(features="log-mel", window=1, media_encoder="auto", with_imu=False):
    torch.manual_seed(0)
    bands = [f"mel_{band:04}" for band in range(64)]
    inputs = [
        {"name": "mic", "kind": "audio", "medium": "audio", "backbone": features, "rate": 25}
        | {"channels": bands, "units": [None] * 64},
        {"name": "imu", "kind": "sensor", "channels": IMU, "units": [None] * 6, "rate": 20},
    ]
    spec = Spec(
        inputs=inputs[: 1 + with_imu], window=window, hop=window, run=RUN, classes=["a", "b"]
    )
    return Classifier(spec, media_encoder=media_encoder)


def bands_of(sounds):
    rows = [backbone("audio", "log-mel").features(np.float32(sound)) for sound in sounds]
    return torch.from_numpy(np.stack(rows)).view(len(rows), RUN, 25, 64)


def hiss(random, decibels):
    return 10 ** (decibels / 20) * random.standard_normal(len(SECONDS))


def knock(random, ringing):
    """A tone or a noise that dies away in about a tenth of a second, over faint hiss."""
    since = SECONDS - random.uniform(0.2, RUN - 0.5)
    tone = np.sqrt(2) * np.sin(2 * np.pi * random.uniform(1000, 3000) * SECONDS)
    carrier = tone if ringing else hiss(random, 0)
    return 0.1 * carrier * np.exp(-20 * np.abs(since)) * (since > 0) + hiss(random, -70)


def trained_on(sounds, classes):
    model = model_of(media_encoder={"name": "auto", "kernels": 60})
    batch = Batch.of({"mic": bands_of(sounds)}, torch.tensor(classes)[:, None].expand(-1, RUN))
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3)
    for _ in range(60):
        optimiser.zero_grad()
        model.losses(batch).sum().backward()
        optimiser.step()
    return model.eval()


def classes_heard(model, sounds):
    batch = Batch.of({"mic": bands_of(sounds)})
    return model(batch.inputs, batch.present).mean(1).argmax(-1).tolist()


@pytest.mark.parametrize("decibels", [-30, 20])
def test_the_gain_changes_the_level_and_no_other_feature(decibels):
    sound = knock(np.random.default_rng(0), ringing=True)
    bands = bands_of([sound, sound * 10 ** (decibels / 20)])
    before, after = SoundFeatures().eval()(bands, torch.ones(2, RUN, 1, 1, dtype=bool))
    torch.testing.assert_close(after[..., :-1], before[..., :-1], atol=0.02, rtol=0)
    assert ((after - before)[..., -1] * np.sign(decibels) > 1).all()


@pytest.mark.slow
def test_short_sounds_are_told_apart_at_another_gain_and_over_noise():
    random, classes = np.random.default_rng(0), [0, 1] * 8
    model = trained_on([knock(random, ringing) for ringing in classes], classes)
    for gain in (0.03, 10):
        sounds = [gain * (knock(random, ringing) + hiss(random, -52)) for ringing in classes]
        assert classes_heard(model, sounds) == classes


@pytest.mark.slow
def test_a_quiet_room_is_told_from_a_loud_noise_of_the_same_colour():
    random, classes = np.random.default_rng(0), [0, 1] * 8
    model = trained_on([hiss(random, (-60, -20)[loud]) for loud in classes], classes)
    assert classes_heard(model, [hiss(random, level) for level in (-55, -25)]) == [0, 1]
    assert classes_heard(model, [np.zeros_like(SECONDS)]) == [0]


@pytest.mark.parametrize("present", [True, False])
@pytest.mark.parametrize("window", [0.04, 1])
def test_silence_and_absence_give_finite_gradients(present, window):
    model = model_of(window=window)
    silence = bands_of([np.zeros_like(SECONDS)] * 2)[:, :, : round(25 * window)]
    model({"mic": silence}, {"mic": torch.full((2, RUN), present)}).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("training", [False, True])
def test_the_filler_of_an_absent_window_changes_nothing(training):
    model, bands = model_of().train(training), torch.randn(2, RUN, 25, 64)
    present, outputs = {"mic": torch.tensor([[True, False, True]] * 2)}, []
    for filler in (0, 1e3):
        torch.manual_seed(0)
        bands[:, 1] = filler
        outputs.append(model({"mic": bands}, present))
    torch.testing.assert_close(*outputs)


def test_a_step_needs_no_value_from_the_device():
    batch = Batch.of({"mic": torch.zeros(2, RUN, 25, 64)}, torch.zeros(2, RUN))
    batch = torch.utils._pytree.tree_map(lambda tensor: tensor.to("meta"), batch)
    assert model_of().to("meta").losses(batch).is_meta


@pytest.mark.parametrize(
    ("features", "name", "encoder", "stage"),
    [
        ("log-mel", "auto", Spectrogram, SoundFeatures),
        ("encodec", "auto", Adapter, CommonScale),
        ("log-mel", "adapter", Adapter, CommonScale),  # as checkpoints of 0.2.0 have it
    ],
)
def test_only_log_mel_bands_get_the_spectrogram_encoder(features, name, encoder, stage):
    [branch] = model_of(features, media_encoder=name).network.branches
    assert (type(branch.encoder), type(branch.stages[0])) == (encoder, stage)


def test_the_spectrogram_encoder_refuses_other_features():
    with pytest.raises(HarlabError, match="reads log-mel bands, which the stream mic"):
        model_of("encodec", media_encoder="spectrogram")


@pytest.mark.slow
def test_sound_beside_a_sensor_exports_to_onnx(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, random = model_of(with_imu=True).eval(), np.random.default_rng(0)
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for sound in (knock(random, ringing=True), hiss(random, -80), np.zeros_like(SECONDS)):
        batch = Batch.of({"mic": bands_of([sound]), "imu": torch.randn(1, RUN, 20, 6)})
        feed = {name: x[0].numpy() for name, x in batch.inputs.items()}
        feed |= {f"{name}:present": mask[0].numpy() for name, mask in batch.present.items()}
        expected = model(batch.inputs, batch.present)[0].detach()
        np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-3)
