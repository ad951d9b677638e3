"""Frozen feature extractors for video and sound."""

import json
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from harlab.errors import HarlabError
from harlab.nn.backbones.frozen import Frozen, load, local, unavailable

AUDIO_RATE = 25
"""Steps a second of every audio backbone."""


class Backbone(Frozen):
    prefix: str
    """What the names of its features start with."""


class VideoBackbone(Backbone):
    """Any timm model: bytes `[n, size, size, 3]` to its pooled features, a ViT's class token."""

    prefix = "image"
    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__(name)
        import timm

        try:
            source, options = self._source(name)
            self.model = timm.create_model(source, pretrained=True, num_classes=0, **options)
        except Exception as error:  # the hub, timm and safetensors each raise their own errors
            raise unavailable(
                name,
                error,
                "Check the name and the connection, or set --data.video.backbone to a local file "
                "(null does without). For a trained model, put them where HARLAB_WEIGHTS points.",
            ) from None
        config = timm.data.resolve_model_data_config(self.model)
        self.size = config["input_size"][-1]
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(config["std"]), persistent=False)

    @staticmethod
    def _source(name: str) -> tuple[str, dict]:
        path = local(name)
        if path is None:
            if (
                Path(name).suffix in (".safetensors", ".pth", ".pt", ".bin")
                or Path(name).is_absolute()
            ):
                raise FileNotFoundError("no such file")
            name = name.removeprefix("timm/")
            return (f"hf-hub:{name.removeprefix('hf-hub:')}" if "/" in name else name), {}
        if path.is_dir():
            return f"local-dir:{path}", {}
        config = path.with_name("config.json")
        described = json.loads(config.read_text()) if config.exists() else {}
        overlay = {**described.get("pretrained_cfg", {}), "file": str(path), "custom_load": False}
        return described.get("architecture", path.stem), {"pretrained_cfg_overlay": overlay}

    def save(self, folder: Path) -> None:
        from timm.models import save_for_hf

        save_for_hf(self.model, str(folder), safe_serialization=True)

    def forward(self, frames: Tensor) -> Tensor:
        # Without hardware for it, reduced precision is slower, not faster.
        on_gpu = frames.is_cuda
        fast = on_gpu or (frames.is_cpu and torch.cpu._is_avx512_bf16_supported())
        with torch.autocast(frames.device.type, torch.float16 if on_gpu else torch.bfloat16, fast):
            return self.model(((frames - self.mean) / self.deviation).permute(0, 3, 1, 2))


class AudioBackbone(Backbone):
    """Mono sound `[samples]` at `rate`, of whole steps, to `[step, feature]`."""

    rate: int
    context: int
    """Steps at either end of a block that give context, and are then dropped."""


class LogMel(AudioBackbone):
    prefix, rate, context = "mel", 16_000, 1
    NAME = "log-mel"
    BANDS, FFT, HOP = 64, 512, 160
    OFFSET = 1e-6
    """Added to each band's power before the logarithm."""

    filters: Tensor

    def __init__(self, name: str) -> None:
        super().__init__(name)
        mels = torch.linspace(0, 2595 * np.log10(1 + self.rate / 2 / 700), self.BANDS + 2)
        edges = 700 * (10 ** (mels / 2595) - 1)
        hertz = torch.linspace(0, self.rate / 2, self.FFT // 2 + 1)[:, None]
        rising = (hertz - edges[:-2]) / edges.diff()[:-1]
        falling = (edges[2:] - hertz) / edges.diff()[1:]
        self.register_buffer("filters", rising.minimum(falling).clamp(min=0), persistent=False)

    def forward(self, sound: Tensor) -> Tensor:
        # Padded so that the frames of a step are centred within it.
        frames = nn.functional.pad(sound, [(self.FFT - self.HOP) // 2] * 2).unfold(
            0, self.FFT, self.HOP
        )
        power = torch.fft.rfft(frames * torch.hann_window(self.FFT, device=sound.device)).abs() ** 2
        steps = power.unflatten(0, (-1, self.rate // self.HOP // AUDIO_RATE)).mean(1)
        return (steps @ self.filters + self.OFFSET).log()


class Encodec(AudioBackbone):
    """The 24 kHz encoder's continuous output, before quantisation."""

    prefix, rate, context = "encodec", 24_000, 12

    def __init__(self, name: str) -> None:
        super().__init__(name)
        try:
            from encodec import EncodecModel
        except ImportError:
            raise HarlabError(
                "EnCodec is an extra, under a non-commercial licence: pip install encodec. "
                "Or use --data.audio.backbone log-mel."
            ) from None
        path = local(name)
        try:
            if path is None and name != "encodec":
                raise FileNotFoundError("no such file or folder")
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                model = EncodecModel.encodec_model_24khz(pretrained=path is None)
            if path:
                files = sorted(path.glob("*.th")) if path.is_dir() else [path]
                if not files:
                    raise FileNotFoundError("the folder holds no .th file")
                model.load_state_dict(torch.load(files[0], map_location="cpu", weights_only=True))
        except Exception as error:  # the network, the file or its contents
            raise unavailable(
                name,
                error,
                "Set --data.audio.backbone to a folder that holds encodec_24khz-d7cc33bc.th, or to "
                "log-mel, which needs no weights.",
            ) from None
        self.encoder, self._published = model.encoder, model.state_dict()

    def save(self, folder: Path) -> None:
        torch.save(self._published, folder / "encodec_24khz.th")

    def forward(self, sound: Tensor) -> Tensor:
        return self.encoder(sound[None, None])[0].mT.unflatten(0, (-1, 3)).mean(1)


def backbone(kind: str, name: str, sha256: str | None = None) -> Backbone:
    audio = LogMel if name == LogMel.NAME else Encodec
    return load(VideoBackbone if kind == "video" else audio, name, sha256)
