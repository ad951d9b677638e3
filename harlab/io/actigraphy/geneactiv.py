"""GENEActiv's `.bin`, through scikit-digital-health.

Its reader goes by line numbers, trusts the stated number of pages, and fails on a page that is cut
short. It therefore gets a copy with a plain header and the whole pages alone, numbered from zero.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from harlab.io import archives
from harlab.io.actigraphy.base import damaged, library, motion_samples, scratch_copy
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples

_PAGE = re.compile(
    rb"Sequence Number:\d+\s+(?P<time>Page Time:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3})\s+"
    rb"(?:[A-Z][^\n:]{3,30}:[^\n]{0,60}\n){4}"
    rb"Measurement Frequency:(?P<rate>[1-9]\d{0,3}(?:[.,]\d{1,6})?)[^\n]{0,9}\n"
    rb"(?P<samples>[0-9A-Fa-f]{3600})(?![0-9A-Fa-f])"
)
_CALIBRATION = [f"{axis} {name}" for axis in "xyz" for name in ("gain", "offset")]


def _header(path: Path, content: bytes, rate: bytes, pages: int) -> bytes:
    """The 59 lines, with what the library reads of them in its places."""
    lines = [b"-"] * 59
    lines[19], lines[57] = b"Measurement Frequency:%s Hz" % rate, b"Number of Pages:%d" % pages
    lines[46] = b"Calibration Data"  # without this line, the library never returns
    for number, name in enumerate([*_CALIBRATION, "Volts", "Lux"], 47):
        value = rb"-?\d{1,9}" if name.endswith("offset") else rb"[1-9]\d{0,8}"
        if not (line := re.search(rb"(?m)^(%s:%s)\s*$" % (name.encode(), value), content[:8192])):
            raise damaged(path, f"its header lacks the {name}")
        lines[number] = line[1]
    return b"\r\n".join([*lines, b""])


def _copy(path: Path, content: bytes, pages: list[re.Match[bytes]]) -> Iterator[bytes]:
    rate = pages[0]["rate"].replace(b",", b".")
    yield _header(path, content, rate, len(pages))
    for number, page in enumerate(pages):
        lines = [b"Recorded Data", b"-", b"Sequence Number:%d" % number, page["time"], b"-"]
        lines += [b"Temperature:0", b"-", b"-", b"Measurement Frequency:" + rate, page["samples"]]
        yield b"\r\n".join([*lines, b""])


def read(path: Path, settings: StreamDescription, timezone: str | None) -> Samples:
    skdh, content = library("skdh.io", path), archives.read_bytes(path)
    if not (pages := list(_PAGE.finditer(content))):
        raise damaged(path, "it has no whole page of samples")
    if len({page["rate"] for page in pages}) > 1:
        raise damaged(path, "its pages state different rates")
    with scratch_copy(path, _copy(path, content, pages), ".bin") as copy:
        signals = skdh.ReadBin().predict(file=copy)
    left_out = {"temperature, light and the button": "only motion is read"}
    stated = re.search(rb"Number of Pages:(\d{1,9})", content[:8192])
    expected = max(content.count(b"Recorded Data"), int(stated[1]) if stated else 0)
    if expected > len(pages):
        left_out[f"{expected - len(pages):,} of {expected:,} pages"] = "damaged or missing"
    return motion_samples(path, signals["time"], {"acc": signals["accel"]}, timezone, left_out)
