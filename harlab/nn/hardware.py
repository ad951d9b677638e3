"""What this machine allows: precision, compilation, and a word where its card goes unused."""

import logging
import shutil
from importlib.util import find_spec

import torch

log = logging.getLogger(__name__)

COMPILING_PAYS_FROM = 10_000
"""Steps. Compiling takes about a minute, and can save a few milliseconds a step."""


def uses_cuda(accelerator: str) -> bool:
    if accelerator not in ("auto", "cuda", "gpu"):
        return False
    if not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        cause = (
            f"torch cannot use it: check that the driver supports CUDA {torch.version.cuda}"
            if torch.version.cuda
            else "this torch was built without CUDA: install a build from pytorch.org/get-started"
        )
        log.warning("There is an NVIDIA driver on this machine, but %s.", cause)
    return torch.cuda.is_available()


def precision_for(wanted: str, cuda: bool) -> str:
    """Also turns TF32 on, for what stays in float32."""
    if cuda:
        torch.set_float32_matmul_precision("high")
    if wanted != "auto":
        return wanted
    if not cuda:
        return "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"


def compiles(wanted: bool | str, cuda: bool, steps: int) -> bool:
    if wanted == "auto":
        wanted = cuda and steps >= COMPILING_PAYS_FROM
    if wanted and cuda and not (find_spec("triton") and torch.cuda.get_device_capability() >= (7,)):
        log.info("Triton is missing or does not support this card, so the model runs uncompiled.")
        return False
    return bool(wanted)
