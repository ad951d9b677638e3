"""`Pretrainer`: trains a motion encoder on many data sets at once, with or without labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.imus import STREAM
from harlab.data.pretraining import EPISODE, REVERSED, PretrainingDataModule
from harlab.data.targets import UNLABELLED
from harlab.errors import HarlabError
from harlab.models import checkpoint, optimisation, pretrained
from harlab.models.settings import Optimisation, PathText
from harlab.nn.contrastive import info_nce, negatives, supervised_contrastive
from harlab.nn.hardware import no_autocast
from harlab.nn.motion_encoder import MotionEncoder, vectors_in
from harlab.settings import Settings

_TEMPERATURE = 0.1
_POINT_SIZE = 64
_SAME_MOMENT = 10
"""Runs of one recording whose first windows are this close are no negatives."""
_OUTLINE_STEPS, _OUTLINE_WEIGHT = 3, 30
"""An outline has this many values a window, for each axis of three vectors."""


class PretrainerSettings(Settings):
    pretrained: bool | PathText = True
    width: int = Field(default=128, ge=8, multiple_of=4)
    lr: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.05


def _head(inputs: int, outputs: int) -> nn.Module:
    """With a hidden layer, the encoder need not give up what one loss has no use for."""
    return nn.Sequential(
        nn.Linear(inputs, inputs, False), nn.ReLU(), nn.Linear(inputs, outputs, False)
    )


class Pretrainer(LightningModule):
    """Trains a motion encoder on a `PretrainingDataModule`. Three of its losses need no labels.

    - `moments`: two views of one moment, each at its own pace and tilt, match each other.
    - `outline`: a window's features give the coarse signal of it and its neighbours, so that they
      keep the posture and the order of moves.
    - `direction`: whether a run is played backwards, as sitting down differs from standing up.
    - `classes`: each window's class among those of its own data set, however the sensor is worn.
    - `postures`: among runs that are worn alike, as at one site, those of one class match.

    Args:
        pretrained: Start from the shipped encoder, from nothing, or from the run at this path.
        width: The size of the encoder. A pretrained start keeps its own size.
        lr: The peak learning rate.
        weight_decay: The weight decay of Muon, which keeps features more varied than AdamW does.
        class_sets: For each class, the number of its data set. By default, the data module's.
    """

    sets: Tensor

    def __init__(
        self,
        pretrained: bool | str | Path = True,
        width: int = 128,
        lr: float = 4e-3,
        weight_decay: float = 0.05,
        class_sets: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        chosen = {"pretrained": pretrained, "width": width, "lr": lr, "weight_decay": weight_decay}
        self.settings = PretrainerSettings.parse(chosen, "model")
        self.trained_on: dict[str, tuple[str, ...]] = {}
        self._save_settings()
        self.encoder = MotionEncoder(width)
        if class_sets is None and self.settings.pretrained:
            self._start_from(self.settings.pretrained)
        if class_sets is not None:
            self._add_heads(class_sets)

    def _save_settings(self) -> None:
        """Called in `__init__`, Lightning would look at the raw arguments."""
        self.save_hyperparameters(self.settings.plain())

    def _start_from(self, source: pretrained.Source) -> None:
        width, state, self.trained_on = pretrained.encoder_weights(source)
        if self.settings.width not in (width, PretrainerSettings().width):
            raise HarlabError(
                f"The encoder to start from has a width of {width}, not {self.settings.width}. "
                "For another width, add --model.pretrained false."
            )
        self.encoder, self.hparams["width"] = MotionEncoder(width), width
        self.encoder.load_state_dict(state)

    def _add_heads(self, class_sets: Sequence[int]) -> None:
        sizes = {"moments": _POINT_SIZE, "direction": 1}
        if class_sets:
            sizes |= {"classes": len(class_sets), "postures": _POINT_SIZE}
        self.heads = nn.ModuleDict({k: _head(self.encoder.size, n) for k, n in sizes.items()})
        self.heads["outline"] = nn.Linear(self.encoder.size, 3 * _OUTLINE_STEPS * 9, False)
        self.register_buffer("sets", torch.tensor(class_sets, dtype=torch.long), persistent=False)
        self.hparams["class_sets"] = list(class_sets)

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, PretrainingDataModule):
            raise HarlabError("Give the Trainer a PretrainingDataModule.")
        if not hasattr(self, "heads"):
            self._add_heads(data.class_sets)
        elif self.sets.tolist() != data.class_sets:
            raise HarlabError(
                "The data has other classes than this model's. To go on from its encoder, use "
                "Pretrainer(pretrained=path)."
            )
        for name, marks in data.trained_on.items() if stage == "fit" else ():
            self.trained_on[name] = tuple(dict.fromkeys(self.trained_on.get(name, ()) + marks))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """As `MotionEncoder`."""
        return self.encoder(x, present)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        present = batch.present[STREAM]
        features = self(batch.inputs[STREAM], present)
        weights = present / present.sum(1, keepdim=True).clamp(min=1)
        runs = (features * weights[..., None]).sum(1)
        is_reversed = torch.arange(len(runs), device=runs.device) % EPISODE >= EPISODE - REVERSED
        views = torch.stack(self._points("moments", runs).chunk(2), 1)
        ids = batch.ids[: len(views), 0]
        negative = negatives(ids, torch.full_like(ids[:, 0], UNLABELLED), _SAME_MOMENT)
        has_signal = torch.stack(present.any(1).chunk(2), 1)
        losses = {
            "moments": info_nce(views, has_signal, negative, _TEMPERATURE),
            "outline": self._outline_loss(features, batch),
            "direction": functional.binary_cross_entropy_with_logits(
                self.heads["direction"](runs)[:, 0].float(), is_reversed.float()
            ),
        }
        if len(self.sets):
            target = batch.target.masked_fill(is_reversed[:, None], UNLABELLED)
            middle = target.shape[1] // 2
            points = self._points("postures", features[:, middle]).unflatten(0, (-1, EPISODE))
            classes = target[:, middle].view(-1, EPISODE)
            losses["postures"] = supervised_contrastive(points, classes, _TEMPERATURE)
            losses["classes"] = self._class_loss(features, target)
        return losses

    def _points(self, head: str, features: Tensor) -> Tensor:
        return functional.normalize(self.heads[head](features).float(), dim=-1)

    def _outline_loss(self, features: Tensor, batch: Batch) -> Tensor:
        with no_autocast(features):
            vectors = vectors_in(batch.inputs[STREAM], batch.present[STREAM])[..., :3]
        coarse = vectors.unflatten(2, (features.shape[1], _OUTLINE_STEPS, -1)).mean(4)
        outline = coarse.transpose(1, 2).flatten(2)
        around = torch.cat([outline[:, :-2], outline[:, 1:-1], outline[:, 2:]], -1)
        error = functional.mse_loss(self.heads["outline"](features[:, 1:-1]).float(), around)
        return _OUTLINE_WEIGHT * error

    def _class_loss(self, features: Tensor, target: Tensor) -> Tensor:
        logits, target = self.heads["classes"](features).float().flatten(0, 1), target.flatten()
        of_other_set = self.sets[target, None] != self.sets
        losses = functional.cross_entropy(
            logits.masked_fill(of_other_set, -1e4), target, ignore_index=UNLABELLED, reduction="sum"
        )
        return losses / (target != UNLABELLED).sum().clamp(min=1)

    def _step(self, batch: Batch, stage: str) -> Tensor:
        losses = self.losses(batch)
        loss = torch.stack(list(losses.values())).sum()
        scores = {f"{stage}/{name}": part for name, part in {"loss": loss, **losses}.items()}
        self.log_dict(scores, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._step(batch, "train")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._step(batch, "val")

    def on_train_epoch_end(self) -> None:
        optimisation.refuse_infinite_loss(self.trainer)

    def configure_optimizers(self) -> Any:
        rates = {name: self.hparams[name] for name in ("lr", "weight_decay")}
        optimiser = torch.optim.Muon(self.parameters(), **rates, adjust_lr_fn="match_rms_adamw")
        schedule = optimisation.schedule_for(optimiser, Optimisation(), self.trainer, None)
        return {"optimizer": optimiser, "lr_scheduler": schedule}

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        contents["hyper_parameters"] = dict(self.hparams)
        checkpoint.stamp(contents, pretrained.TASK)
        contents["harlab"]["trained_on"] = {k: list(marks) for k, marks in self.trained_on.items()}

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        self.trained_on = {k: tuple(marks) for k, marks in contents["harlab"]["trained_on"].items()}
