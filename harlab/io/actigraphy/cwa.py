"""Axivity's `.cwa`, through scikit-digital-health.

Its reader puts each block where the block's number says, without a check. It therefore gets a copy
with the intact blocks alone, numbered from zero.
"""

from pathlib import Path

import numpy as np

from harlab.io import archives
from harlab.io.actigraphy.base import damaged, library, motion_samples, scratch_copy
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples

_HEADER_BYTES, _BLOCK_BYTES = 1024, 512
# Positions within a block, in 16-bit words.
_MARK, _LENGTH, _NUMBER, _RATE_AND_PACKING, _COUNT, _CHECKSUM = 0, 1, slice(5, 7), 12, 14, 255


def _intact_blocks(path: Path, content: bytes) -> tuple[np.ndarray, int]:
    """The renumbered blocks, and how many others the file has."""
    count, rest = divmod(len(content) - _HEADER_BYTES, _BLOCK_BYTES)
    if not content.startswith(b"MD") or count < 1:
        raise damaged(path, "it does not begin as a .cwa file does, or has no samples")
    blocks = np.frombuffer(content, "<u2", count * 256, _HEADER_BYTES).reshape(count, 256)
    intact = (blocks[:, _MARK] == int.from_bytes(b"AX", "little")) & (blocks[:, _LENGTH] == 508)
    intact &= blocks.sum(1, np.uint16) == 0
    if not intact.any():
        raise damaged(path, "no block of samples is intact")
    for word in (_RATE_AND_PACKING, _COUNT):
        intact &= blocks[:, word] == np.bincount(blocks[intact, word]).argmax()
    blocks = blocks[intact]
    blocks[:, _NUMBER] = np.arange(len(blocks), dtype="<u4").view("<u2").reshape(-1, 2)
    blocks[:, _CHECKSUM] -= blocks.sum(1, np.uint16)
    return blocks, count - len(blocks) + bool(rest)


def _with_gaps(seconds: np.ndarray, per_block: int) -> np.ndarray:
    """The library stretches the block after a lost one over the gap. Its end is right."""
    by_block = seconds.reshape(-1, per_block).copy()
    steps = by_block[:, 1] - by_block[:, 0]
    stretched = steps > 1.5 * (usual := np.median(steps))
    ends = (by_block[:, -1] + steps)[stretched, None]
    by_block[stretched] = ends - usual * np.arange(per_block, 0, -1)
    return by_block.ravel()


def read(path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    skdh, content = library("skdh.io", path), archives.read_bytes(path)
    blocks, lost = _intact_blocks(path, content)
    with scratch_copy(path, [content[:_HEADER_BYTES], blocks.tobytes()], ".cwa") as copy:
        per_block = int(blocks[0, _COUNT])
        del content, blocks
        signals = skdh.ReadCwa().predict(file=copy)
        seconds = _with_gaps(signals["time"], per_block)
    names = {"accel": "acc", "gyro": "gyro", "magnet": "mag"}
    vectors = {name: signals[key] for key, name in names.items() if key in signals}
    left_out = {"temperature and light": "only motion is read"}
    if lost:
        left_out[f"{lost:,} of its blocks"] = "damaged or cut short"
    return motion_samples(path, seconds, vectors, timezone, left_out)
