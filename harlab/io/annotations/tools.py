"""The known annotation tools, and which of them wrote a file."""

from pathlib import Path

from harlab.io.annotations import audacity, boris, elan, label_studio
from harlab.io.annotations.base import Tool
from harlab.io.tables import table

SUFFIXES = (*table.SUFFIXES, ".eaf", ".json")
"""The suffixes of the files that may hold labels."""
TOOLS = (elan.EAF, elan.TAB_EXPORT, label_studio.LABEL_STUDIO, boris.BORIS, audacity.AUDACITY)


def detect_tool(path: Path, head: str) -> Tool | None:
    return next((tool for tool in TOOLS if tool.wrote(path, head[:8192])), None)
