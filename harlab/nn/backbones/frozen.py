"""Pretrained networks. Their weights come from the hub or a local path, and are never random."""

import hashlib
from collections.abc import Hashable
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from torch import nn

from harlab.errors import HarlabError
from harlab.files import local
from harlab.nn.hardware import current_device


def lasting_name(name: str) -> str:
    """A name that still finds the weights from another working directory."""
    return str(Path(name).absolute()) if Path(name).exists() else name


def unavailable(name: str, error: object, remedy: str) -> HarlabError:
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:160]
    return HarlabError(f"The weights of {name} cannot be had ({cause}). {remedy}")


class Frozen(nn.Module):
    """Built from a name or a path."""

    def __init__(self, name: str) -> None:
        super().__init__()

    def save(self, folder: Path) -> None:
        """Writes the weights, so that the folder's path can serve as the network's name."""
        raise NotImplementedError

    def freeze(self) -> Self:
        sha256 = hashlib.sha256()
        for tensor in self.state_dict().values():
            sha256.update(tensor.contiguous().numpy().data)
        self.sha256 = sha256.hexdigest()
        return self.eval().requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    def features(self, x: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self(torch.from_numpy(x).to(self.device)).float().cpu().numpy()


Kind = TypeVar("Kind", bound=Frozen)


def load(kind: type[Kind], name: str, sha256: str | None = None) -> Kind:
    """On the current device. It is read once per process, and again when its files change."""
    path = local(name)
    files = [] if path is None else sorted(path.iterdir()) if path.is_dir() else [path]
    version = tuple((str(file), file.stat().st_mtime_ns) for file in files)
    network = _load(cast(Hashable, kind), name, version)
    assert isinstance(network, kind)
    if sha256 and network.sha256 != sha256:
        raise HarlabError(
            f"The weights of {name} are not those that the model was trained with "
            f"(SHA-256 {network.sha256[:12]}, not {sha256[:12]}). Put the original weights into "
            "the folder that HARLAB_WEIGHTS names."
        )
    device = current_device()
    return network if network.device == device else network.to(device)


@lru_cache(maxsize=6)
def _load(kind: Any, name: str, version: object) -> Frozen:
    # Building a network draws random numbers; a run must not depend on whether this one was cached.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return kind(name).freeze()
