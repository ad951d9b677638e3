"""Getting batches to the device without making it wait."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

Item = TypeVar("Item")

AHEAD = 4
RESIDENT_SHARE = 0.4
"""The largest share of a card's free memory that the signals may take."""


def room_on(device: torch.device) -> float:
    """How many bytes of signals may stay on the device."""
    return RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def prefetched(items: Iterator[Item], device: torch.device) -> Iterator[Item]:
    """A thread prepares and pins the next few while the device works, and no copy blocks."""
    if device.type == "cpu":
        yield from items
        return

    def prepare() -> Item | None:
        item = next(items, None)
        if device.type != "cuda":
            return item
        with torch.cuda.device(device):
            return apply_to_collection(item, Tensor, Tensor.pin_memory)

    with ThreadPoolExecutor(1) as thread:
        waiting = deque(thread.submit(prepare) for _ in range(AHEAD))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(prepare))
            yield apply_to_collection(item, Tensor, Tensor.to, device, non_blocking=True)
