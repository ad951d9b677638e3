"""What the title lines of any other table state: its rate and its start."""

import re
from dataclasses import replace

from harlab.io.devices.base import GENERIC, Device
from harlab.io.tables.text import rows_in, top_of

_RATE = re.compile(
    r"(?:^\W*(?:data|output|frame)?|sampl(?:e|ing))[ _]?(?:rate|freq(?:uency)?|fs)(?:[ _]hz)?"
    r"(?: ?[(\[]hz[)\]])?[\s:=,;|\"]+(\d{1,6}(?:[.,]\d+)?) *(k?)(?:hz|\W*$)",
    re.IGNORECASE | re.MULTILINE,
)
_START = re.compile(
    r"^\W*(?:recording[ _])?start(?:ed)?(?:[ _]?(?:time|date|at))?[\s:=,;|\"]+"
    r"(1\d{9}(?:\d{3})?(?:\.\d+)?\b|\d{1,4}[-./]\d\d?[-./]\d{1,4}[t ]\d\d?:[\d:.]+"
    r"(?: ?(?:z|utc|[ap]m|[-+]\d\d:?\d\d))?)",
    re.IGNORECASE | re.MULTILINE,
)


def with_title_facts(head: str) -> Device:
    lines = top_of(head)
    titles = "\n".join(line[:300] for line in lines[: next(rows_in(lines), (0,))[0]])
    rate, start = _RATE.search(titles), _START.search(titles)
    hertz = float(rate[1].replace(",", ".")) * (1000 if rate[2] else 1) if rate else 0
    return replace(GENERIC, stated_rate=hertz or None, start=start[1] if start else None)
