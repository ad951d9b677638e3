"""A timeline as WebVTT."""

import html
from collections.abc import Iterable

from harlab.recording import NULL


def _stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(max(0, seconds) * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def webvtt(cues: Iterable[tuple[float, float, str]]) -> str:
    """The null class, and time before zero, get no cue."""
    return "WEBVTT\n" + "".join(
        f"\n{_stamp(start)} --> {_stamp(end)}\n{html.escape(' '.join(text.split()), quote=False)}\n"
        for start, end, text in cues
        if text != NULL and _stamp(start) != _stamp(end)
    )
