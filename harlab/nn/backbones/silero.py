"""Silero VAD, which tells speech from other sound. Its package holds the weights."""

import warnings
from typing import Any

import torch

from harlab.errors import HarlabError


def load_silero() -> Any:
    threads = torch.get_num_threads()
    try:
        from silero_vad import load_silero_vad
    except ImportError:
        raise HarlabError("Telling speech from noise needs: pip install silero-vad") from None
    torch.set_num_threads(threads)  # the import sets it to 1
    with warnings.catch_warnings(action="ignore"):  # that torch.jit.load is deprecated
        return load_silero_vad()
