"""Label files of annotation tools, each to a table of `start`, `end` and values."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harlab.io import archives
from harlab.io.annotations.audacity import _AUDACITY_ROW, _audacity
from harlab.io.annotations.base import _is_bare
from harlab.io.annotations.boris import _boris_events, _is_boris
from harlab.io.annotations.elan import _ELAN_ROW, _elan, _elan_export
from harlab.io.annotations.label_studio import _label_studio
from harlab.io.tables.table import SUFFIXES as TABLE_SUFFIXES
from harlab.io.tables.table import Table

SUFFIXES = (*TABLE_SUFFIXES, ".eaf", ".json")
"""Of the files that may hold labels."""


@dataclass(frozen=True)
class Tool:
    name: str
    wrote: Callable[[Path, str], object]
    """Whether it did, by a file's path and its first lines."""
    read: Callable[[Path], Table]


TOOLS = (
    Tool("ELAN", lambda path, head: archives.suffix_of(path) == ".eaf", _elan),
    Tool("ELAN's tab export", partial(_is_bare, _ELAN_ROW), _elan_export),
    Tool("Label Studio", lambda path, head: re.search(r'"annotations"\s*:', head), _label_studio),
    Tool("BORIS", _is_boris, _boris_events),
    Tool("Audacity", partial(_is_bare, _AUDACITY_ROW), _audacity),
)


def tool_of(path: Path, head: str) -> Tool | None:
    return next((tool for tool in TOOLS if tool.wrote(path, head[:8192])), None)
