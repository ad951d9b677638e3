"""Where the HAR transformer looks as training goes on (SOS, figure 6)."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from torch.nn import functional

from harlab.data.module import WindowDataModule
from harlab.nn.encoders.har_transformer import HarTransformer
from harlab.nn.modes import evaluating

SIDE = 40


class AttentionMaps(Callback):
    """The last layer's weights, `[query, key]`, as the mean over heads and one training batch."""

    def __init__(self, encoder: HarTransformer, data: WindowDataModule) -> None:
        self._attention: Any = encoder.blocks.layers[-1].self_attn
        self._data, self._maps = data, list[torch.Tensor]()

    @torch.no_grad()
    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        def record(attention: Any, arguments: tuple) -> None:
            weights = attention.forward(*arguments[:3])[1].float().mean(0, keepdim=True).cpu()
            self._maps.append(
                functional.adaptive_avg_pool2d(weights, min(SIDE, weights.shape[-1]))[0]
            )

        batch = next(iter(self._data.windows_of(self._data.split.train)))
        with self._attention.register_forward_pre_hook(record), evaluating(module):
            module(*move_data_to_device(batch[:2], module.device))

    def periods(self) -> dict[str, list[list[float]]]:
        """After the first epoch, a third and two thirds of them, and the last."""
        chosen = np.linspace(0, len(self._maps) - 1, 4 * bool(self._maps)).round().astype(int)
        return {f"epoch {n + 1}": self._maps[n].double().round(decimals=4).tolist() for n in chosen}

    def state_dict(self) -> dict[str, Any]:
        return {"maps": self._maps}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._maps = state_dict["maps"]
