"""Pretrained networks. Their weights come from the hub or a local path, never from chance."""

import hashlib
import os
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from torch import nn

from harlab.errors import HarlabError


def local(name: str) -> Path | None:
    """`HARLAB_WEIGHTS` names a folder in which weights that have moved are found by name."""
    moved = [Path(folder) / Path(name).name] if (folder := os.environ.get("HARLAB_WEIGHTS")) else []
    return next((path for path in [*moved, Path(name)] if path.exists()), None)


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
        """So that the folder's path builds it again."""
        raise NotImplementedError

    def freeze(self) -> Self:
        sha256 = hashlib.sha256()
        for tensor in self.state_dict().values():
            sha256.update(tensor.contiguous().numpy().data)
        self.sha256 = sha256.hexdigest()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        return self.eval().requires_grad_(False).to(self.device)

    def features(self, x: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self(torch.from_numpy(x).to(self.device)).float().cpu().numpy()


Kind = TypeVar("Kind", bound=Frozen)


def load(kind: type[Kind], name: str, sha256: str | None = None) -> Kind:
    """Loaded once per process, and again when its local files change."""
    path = local(name)
    files = [] if path is None else sorted(path.iterdir()) if path.is_dir() else [path]
    version = tuple((str(file), file.stat().st_mtime_ns) for file in files)
    found = _load(cast(Hashable, kind), name, version)
    assert isinstance(found, kind)
    if sha256 and found.sha256 != sha256:
        raise HarlabError(
            f"The weights of {name} are not those that the model was trained with "
            f"(SHA-256 {found.sha256[:12]}, not {sha256[:12]}). Put the original weights into "
            "the folder that HARLAB_WEIGHTS names."
        )
    return found


@lru_cache(maxsize=6)
def _load(kind: Any, name: str, version: object) -> Frozen:
    # Building a network draws random numbers; a run must not depend on whether this one was cached.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return kind(name).freeze()
