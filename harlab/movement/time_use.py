"""Whether a label is work, idle time or tool care."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

from harlab.recording import NULL, label_key

TimeUse = Literal["active", "idle", "tool care", "unlabelled"]
TIME_USES: tuple[TimeUse, ...] = get_args(TimeUse)
_IDLE = re.compile(rf"{NULL}|idle(ness)?|wait(ing)?|rest(ing)?|break|pause")
_TOOL_CARE = re.compile(r"(steel|hone|honing)(ing)?|sharpen.*|tool (care|change)|maintenance")


class TimeUseLabels(NamedTuple):
    """The labels that count as idle time and as tool care. Where empty, common words are used."""

    idle: Collection[str] = ()
    tool_care: Collection[str] = ()

    def use_of(self, label: str) -> TimeUse:
        key = label_key(label)

        def matches(labels: Collection[str], default: re.Pattern[str]) -> bool:
            return key in map(label_key, labels) if labels else bool(default.fullmatch(key))

        if matches(self.tool_care, _TOOL_CARE):
            return "tool care"
        return "idle" if key == NULL or matches(self.idle, _IDLE) else "active"
