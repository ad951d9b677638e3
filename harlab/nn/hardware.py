"""The one choice of device, and what that device allows."""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from harlab.errors import HarlabError
from harlab.parallel import Item, Result, in_threads

log = logging.getLogger(__name__)

_CHOSEN: ContextVar[torch.device | None] = ContextVar("device", default=None)
_MOST_BATCHES_AT_ONCE = 4


def device_for(accelerator: str = "auto") -> torch.device:
    """`auto` is a CUDA card where torch can run on one, and otherwise the CPU."""
    if accelerator not in ("auto", "cpu", "cuda", "gpu", "mps"):
        raise HarlabError(f"trainer.accelerator is auto, cpu, cuda or mps, not {accelerator!r}.")
    if accelerator == "mps" or (accelerator == "gpu" and torch.backends.mps.is_available()):
        if not torch.backends.mps.is_available():
            raise HarlabError("trainer.accelerator is mps, but torch finds no Apple GPU.")
        return torch.device("mps")
    if accelerator == "cpu":
        return torch.device("cpu")
    problem = _cuda_problem()
    if torch.cuda.is_available() and not problem:
        return torch.device("cuda")
    if accelerator != "auto":
        raise HarlabError(
            f"trainer.accelerator is {accelerator}, but {problem or 'there is no NVIDIA card'}."
        )
    if problem:
        _warn_once(f"harlab runs on the CPU, since {problem}.")
    return torch.device("cpu")


def current_device() -> torch.device:
    """Where frozen networks and the predictor run."""
    return _CHOSEN.get() or device_for()


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    token = _CHOSEN.set(device)
    try:
        yield
    finally:
        _CHOSEN.reset(token)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _cuda_problem() -> str | None:
    """Why torch cannot run on this machine's NVIDIA card; None where it can, or there is none."""
    remedy = "install a build from pytorch.org/get-started"
    if not torch.cuda.is_available():
        if not shutil.which("nvidia-smi"):
            return None
        if not torch.version.cuda:
            return f"this torch was built without CUDA: {remedy}"
        return f"torch cannot use the NVIDIA driver: check that it has CUDA {torch.version.cuda}"
    major, minor = torch.cuda.get_device_capability()
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Kernels run on later cards of their generation, and PTX (`compute`) on all later cards.
    if not builds or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in builds
    ):
        return None
    return f"this torch has no kernels for the card (sm_{major}{minor}): {remedy}"


def precision_for(wanted: str, device: torch.device) -> str:
    if wanted != "auto":
        return wanted
    if device.type != "cuda":
        return "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"


@contextmanager
def tf32_on(device: torch.device) -> Iterator[None]:
    """On a card, the matrix products that stay in float32 use TF32 within the block."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if device.type == "cuda" else before)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def side_by_side(work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with torch's threads shared out among several batches.

    A small network's operations are too brief to gain from being split across cores.
    """
    threads = torch.get_num_threads()
    at_once = min(threads, _MOST_BATCHES_AT_ONCE)

    def with_its_share(batch: Item) -> Result:
        if torch.get_num_threads() != threads // at_once:  # setting it empties torch's caches
            torch.set_num_threads(threads // at_once)
        return work(batch)

    try:
        yield from in_threads(with_its_share, batches, at_once)
    finally:
        torch.set_num_threads(threads)  # threads that start later take the last number set


def no_autocast(x: Tensor) -> AbstractContextManager:
    """Turns mixed precision off on the device of `x`."""
    has_autocast = torch.amp.is_autocast_available(x.device.type)
    return torch.autocast(x.device.type, enabled=False) if has_autocast else nullcontext()


def can_compile(device: torch.device) -> bool:
    """On a card, `torch.compile` needs Triton."""
    return device.type != "cuda" or bool(
        find_spec("triton") and torch.cuda.get_device_capability() >= (7,)
    )
