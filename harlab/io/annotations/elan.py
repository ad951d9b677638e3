"""ELAN's `.eaf` files and its tab-delimited export."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from harlab.errors import HarlabError, listing
from harlab.io import markup
from harlab.io.annotations.base import _NUMBER, MAX_BYTES, _bare_rows, _row, _table
from harlab.io.tables.table import Table, split_header

# ELAN writes a time as a number, as on a clock, or as both.
_ELAN_TIME = rf"(?:{_NUMBER}|\d+:\d\d:\d\d\.\d+(?:\t{_NUMBER})?)"
_ELAN_ROW = _row(r"[^\t,;\n\d][^\t,;\n]{0,200}", r"[^\t,;\n]{0,200}", *[_ELAN_TIME] * 3, "")


def _tiers(path: Path, spans: Mapping[int, tuple[str, object, object, str]], unit: str) -> Table:
    """Each tier is a column. A lone tier is the label."""
    filled = {line: span for line, span in spans.items() if span[3].strip()}
    lone = len({split_header(tier)[0] for tier, *_ in filled.values()}) == 1
    rows = {}
    for line, (tier, start, end, value) in filled.items():
        column = "label" if lone else split_header(tier)[0]
        column = f"tier_{column}" if column in ("", "start", "end") else column
        rows[line] = {"start": str(start), "end": str(end), column: value}
    if len({name for row in rows.values() for name in row}) > 200:
        raise HarlabError(f"{path} has more than the limit of 200 tiers.")
    return _table(path, rows, unit)


def _elan_export(path: Path) -> Table:
    what = "tier, participant, start, end, duration and value"
    rows = dict(_bare_rows(path, _ELAN_ROW, 6, what))
    if any(":" in own[2] and ":" not in own[3] for own in rows.values()):
        twice = _bare_rows(path, _ELAN_ROW, 9, what)
        rows = {line: [*own[:2], *own[2::2]] for line, own in twice}
    in_seconds = any(re.search(r":|[.,]0*[1-9]", own[2] + " " + own[3]) for own in rows.values())
    spans = {line: (own[0], own[2], own[3], own[5]) for line, own in rows.items()}
    return _tiers(path, spans, "s" if in_seconds else "ms")


def _elan(path: Path) -> Table:
    slots: dict[str, float] = {}
    notes: list[dict[str, str]] = []
    tier = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal tier
        if tag == "TIME_SLOT" and "TIME_VALUE" in attributes:
            slots[attributes["TIME_SLOT_ID"]] = int(attributes["TIME_VALUE"])
        elif tag == "TIER":
            tier = attributes["TIER_ID"]
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            notes.append({**attributes, "id": attributes["ANNOTATION_ID"], "tier": tier})

    def end(tag: str, text: str) -> None:
        if tag == "ANNOTATION_VALUE":
            notes[-1]["value"] = text

    markup.parse(path, MAX_BYTES, start, end)
    times = _elan_times(notes, slots)
    if lost := [note["id"] for note in notes if note["id"] not in times]:
        raise HarlabError(f"{path}: the annotations {listing(lost, 3)} have no time.")
    spans = ((own["tier"], *times[own["id"]], own.get("value", "")) for own in notes)
    return _tiers(path, dict(enumerate(spans, 1)), "ms")


def _elan_times(
    notes: list[dict[str, str]], slots: dict[str, float]
) -> dict[str, tuple[float, float]]:
    """Slots without a time, and annotations that divide their parent, share its time evenly."""
    following: dict[str, dict[str, str]] = defaultdict(dict)
    children: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for note in notes:
        if "ANNOTATION_REF" in note:
            children[note["ANNOTATION_REF"]][note["tier"]].append(note["id"])
        else:
            following[note["tier"]][note.get("TIME_SLOT_REF1", "")] = note.get("TIME_SLOT_REF2", "")
    for steps in following.values():
        for first in [slot for slot in steps if slot in slots]:
            chain = [first, steps.pop(first)]
            while chain[-1] not in slots and chain[-1] in steps:
                chain.append(steps.pop(chain[-1]))
            for place, slot in enumerate(chain[1:-1] if chain[-1] in slots else (), 1):
                share = place / (len(chain) - 1)
                slots[slot] = slots[first] + share * (slots[chain[-1]] - slots[first])
    times = {
        note["id"]: (slots[note["TIME_SLOT_REF1"]], slots[note["TIME_SLOT_REF2"]])
        for note in notes
        if note.get("TIME_SLOT_REF1") in slots and note.get("TIME_SLOT_REF2") in slots
    }
    waiting = list(times)
    while waiting:
        first_time, last_time = times[parent := waiting.pop()]
        for own in children.pop(parent, {}).values():
            step = (last_time - first_time) / len(own)
            times |= {
                name: (first_time + place * step, first_time + (place + 1) * step)
                for place, name in enumerate(own)
            }
            waiting += own
    return times
