"""The weights of a motion encoder: those that ship with harlab, or those of a `pretrain` run."""

from pathlib import Path
from typing import Literal, NamedTuple

from torch import Tensor

from harlab.errors import HarlabError
from harlab.models import checkpoint

TASK = "pretrainer"

Source = Literal["auto"] | bool | str | Path
"""`model.pretrained`: the shipped encoder, none, or a run of `pretrain`."""


class EncoderWeights(NamedTuple):
    width: int
    state: dict[str, Tensor]
    trained_on: dict[str, tuple[str, ...]]
    """As `Spec.trained_on`. The shipped encoder names nobody: its ids would clash with users'."""


def encoder_weights(source: Source) -> EncoderWeights:
    shipped = checkpoint.shipped_file(checkpoint.MOTION)
    contents = checkpoint.read(shipped if source in ("auto", True) else str(source))
    if contents["harlab"].get("task") != TASK:
        raise HarlabError(
            f"model.pretrained: {source} is no run of `harlab pretrain`. To start from a trained "
            "model, use `harlab finetune`."
        )
    return EncoderWeights(
        contents["hyper_parameters"]["width"],
        {
            name.removeprefix("encoder."): tensor
            for name, tensor in contents["state_dict"].items()
            if name.startswith("encoder.")
        },
        {name: tuple(marks) for name, marks in contents["harlab"].get("trained_on", {}).items()},
    )
