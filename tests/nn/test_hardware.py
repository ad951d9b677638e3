import pytest
import torch

from harlab import HarlabError
from harlab.nn import hardware
from harlab.nn.backbones import backbone, frozen
from harlab.nn.encoders.base import pool_steps


@pytest.fixture
def card(monkeypatch):
    """Pretends a card of some capability, under a torch that was built for `architectures`."""
    hardware._warn_once.cache_clear()

    def pretend(capability, architectures):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)

    return pretend


@pytest.mark.parametrize(
    ("capability", "architectures", "expected"),
    [
        ((8, 9), "sm_75 sm_86 sm_90", "cuda"),
        ((12, 0), "sm_75 sm_120", "cuda"),
        ((12, 0), "sm_86 compute_90", "cuda"),
        ((12, 0), "sm_75 sm_86 sm_90a", "cpu"),
        ((6, 1), "sm_75 sm_86 compute_120", "cpu"),
    ],
)
def test_a_card_is_used_only_where_torch_has_kernels_for_it(
    card, caplog, capability, architectures, expected
):
    card(capability, architectures)
    assert hardware.device_for("auto").type == expected
    assert ("no kernels for the card" in caplog.text) == (expected == "cpu")


def test_a_card_that_is_asked_for_and_cannot_run_is_refused(card):
    card((12, 0), "sm_90")
    with pytest.raises(HarlabError, match=r"no kernels for the card \(sm_120\)"):
        hardware.device_for("cuda")


def test_a_card_without_a_cuda_build_is_named(card, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    assert hardware.device_for("auto").type == "cpu"
    assert "built without CUDA" in caplog.text


def test_backbones_run_on_the_chosen_device():
    with hardware.using(torch.device("cpu")):
        assert backbone("audio", "log-mel").device.type == "cpu"
    with hardware.using(torch.device("meta")):
        assert backbone("audio", "log-mel").device.type == "meta"
    frozen._load.cache_clear()  # a network cannot come back from `meta`


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16-mixed"), (False, "16-mixed")])
def test_precision_follows_the_card(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    assert hardware.precision_for("auto", torch.device("cuda")) == expected
    assert hardware.precision_for("auto", torch.device("cpu")) == "32-true"


def test_tf32_is_on_for_the_run_alone():
    with hardware.tf32_on(torch.device("cuda")):
        assert torch.get_float32_matmul_precision() == "high"
    assert torch.get_float32_matmul_precision() == "highest"


def test_without_triton_nothing_is_compiled_on_a_card(monkeypatch):
    monkeypatch.setattr(hardware, "find_spec", lambda name: None)
    assert not hardware.can_compile(torch.device("cuda"))


@pytest.mark.parametrize(("samples", "steps"), [(48, 24), (50, 24), (25, 3), (7, 24), (1, 24)])
def test_pooling_equals_torchs_adaptive_pooling(samples, steps):
    x = torch.randn(2, 3, samples, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.adaptive_avg_pool1d(x, steps)
    torch.testing.assert_close(pool_steps(x, steps), expected)
