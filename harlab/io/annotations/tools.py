"""The known annotation tools, and which of them wrote a file."""

from pathlib import Path

from harlab.io.annotations import audacity, boris, elan, elan_tabs, label_studio, via
from harlab.io.annotations.base import Tool
from harlab.io.tables import table

SUFFIXES = (*table.SUFFIXES, ".eaf", ".json")
"""The suffixes of the files that may hold labels."""
TOOLS = (
    elan.EAF,
    via.VIA,
    elan_tabs.TIER_COLUMNS,
    elan_tabs.HEADERLESS,
    label_studio.LABEL_STUDIO,
    boris.BORIS,
    audacity.AUDACITY,
)


def detect_tool(path: Path, head: str) -> Tool | None:
    head = table.above_rows(head[:8192])
    return next((tool for tool in TOOLS if tool.wrote(path, head)), None)
