"""Label files of annotation tools, each to a table of `start`, `end` and values."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError, listing
from harlab.io import archives, markup
from harlab.io.tables.table import SUFFIXES as TABLE_SUFFIXES
from harlab.io.tables.table import Table, headers_in, read_table, read_text, split_header
from harlab.recording import label_key

SUFFIXES = (*TABLE_SUFFIXES, ".eaf", ".json")
"""Of the files that may hold labels."""
MAX_BYTES = 2**28


@dataclass(frozen=True)
class Tool:
    name: str
    wrote: Callable[[Path, str], object]
    """Whether it did, by a file's path and its first lines."""
    read: Callable[[Path], Table]


def _table(path: Path, rows: dict[int, dict[str, str]], unit: str | None) -> Table:
    """`rows` are by line, or by their number where the file has no lines."""
    names = dict.fromkeys(["start", "end", *(name for row in rows.values() for name in row)])
    cells = pd.DataFrame(list(rows.values()), list(rows), list(names), dtype="str")
    return Table(path, cells, names | {"start": unit, "end": unit})


def _row(*cells: str) -> str:
    """The pattern of a row without a header. Its separator is the group `s`."""
    return (
        r'(?m)^"?'
        + '"?(?P<s>[\t,;]) *"?'.join(cells[:2])
        + "".join(f'"?(?P=s) *"?{own}' for own in cells[2:])
    )


_NUMBER = r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
# A label is no number, unless the times have Audacity's own six decimals and the row ends there.
_AUDACITY_ROW = _row(_NUMBER, _NUMBER, r"(?:(?![-+.\d,;\t eE]*$)|(?<=[.,]\d{6}\t)\d*$)")
# ELAN writes a time as a number, as on a clock, or as both.
_ELAN_TIME = rf"(?:{_NUMBER}|\d+:\d\d:\d\d\.\d+(?:\t{_NUMBER})?)"
_ELAN_ROW = _row(r"[^\t,;\n\d][^\t,;\n]{0,200}", r"[^\t,;\n]{0,200}", *[_ELAN_TIME] * 3, "")


def _bare_rows(
    path: Path, pattern: str, columns: int, what: str
) -> Iterable[tuple[int, list[str]]]:
    """From the first row that fits `pattern` on."""
    lines = read_text(path, MAX_BYTES).split("\n")
    matches = ((line, re.match(pattern, text)) for line, text in enumerate(lines))
    first, found = next((own for own in matches if own[1]), (len(lines), None))
    for line, text in enumerate(lines[first:], first + 1):
        assert found
        quoted = text.startswith('"') or found["s"] != "\t"
        cells = (
            next(csv.reader([text[:10_000]], delimiter=found["s"]), [])
            if quoted
            else text.split("\t")
        )
        if "".join(cells).strip() and cells[0] != "\\":  # Audacity's frequency ranges
            if len(cells) < columns - 1:
                raise HarlabError(f"{path}, line {line}: expected {what}.")
            yield line, [*cells[: columns - 1], " ".join(cells[columns - 1 :])]


def _audacity(path: Path) -> Table:
    rows, names = (
        _bare_rows(path, _AUDACITY_ROW, 3, "start, end and label"),
        ("start", "end", "label"),
    )
    return _table(path, {line: dict(zip(names, own, strict=True)) for line, own in rows}, "s")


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


def _boris_events(path: Path) -> Table:
    """Its tabular export has a row for each START and each STOP."""
    table = read_table(
        path, lambda names: {"time", "behavior"} <= {*names}, "Time and Behavior.", as_text=True
    )
    status = "status" if "status" in table.cells else "behavior_type"
    if status not in table.cells:
        raise HarlabError(f"{path} has no column Status, with START and STOP.")
    names = [name for name in ("subject", "behavior", "modifiers") if name in table.cells]
    keys = zip(*(table.text(name).map(label_key) for name in names), strict=True)
    times, states = table.text("time"), table.text(status).str.upper()
    begun: dict[tuple[str, ...], int] = {}
    ends: dict[int, str] = {}
    for line, key, time, state in zip(table.cells.index, keys, times, states, strict=True):
        if state == "START" and key not in begun:
            begun[key] = line
        elif state == "STOP" and key in begun:
            ends[begun.pop(key)] = time
        elif state == "POINT":
            ends[line] = time
        else:
            raise table.error(status, table.cells.index == line, "does not pair with a row above.")
    if begun:
        raise table.error(status, table.cells.index.isin(begun.values()), "has no STOP.")
    rows = table.cells.loc[sorted(ends)].drop(columns=[status, "start", "end"], errors="ignore")
    cells = rows.rename(columns={"time": "start"}).assign(end=pd.Series(ends, dtype="str"))
    return replace(table, cells=cells, units=table.units | {"start": "s", "end": "s"})


def _label_studio(path: Path) -> Table:
    """Of a task's annotations, the last that was not cancelled."""
    try:
        tasks = json.loads(read_text(path, MAX_BYTES))
        tasks = [
            own for own in (tasks if isinstance(tasks, list) else [tasks]) if own["annotations"]
        ]
        if len(tasks) > 1:
            raise HarlabError(f"{path} holds {len(tasks)} tasks. Export one for each recording.")
        kept = [
            own for task in tasks for own in task["annotations"] if not own.get("was_cancelled")
        ]
        values = [result["value"] for own in kept[-1:] for result in own["result"]]
        rows = [
            {"start": str(value["start"]), "end": str(value["end"]), "label": str(label)}
            for value in values
            for label in value.get("timeserieslabels") or value.get("labels") or ()
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HarlabError(f"{path} is not Label Studio's JSON export ({error!r:.80}).") from None
    return _table(path, dict(enumerate(rows, 1)), None)


def _is_bare(pattern: str, path: Path, head: str) -> bool:
    """A row that fits, with no header above it. In a table, only the first line counts."""
    if not (found := re.search(pattern, head)):
        return False
    above = head[: found.start()]
    titled = archives.suffix_of(path) == ".txt" or archives.stem_of(path) == "labels"
    widths = [len(names) for names in headers_in(above)]
    named = max(widths, default=0) > 2 or re.search("time|start", above, re.IGNORECASE)
    return not above.strip() or (titled and not named)


def _is_boris(path: Path, head: str) -> bool:
    """Its aggregated export has start and stop columns, and is an ordinary label table."""
    headers = map(set, headers_in(head)) if "behavior" in head.casefold() else ()
    return any({"time", "behavior"} <= own and own & {"status", "behavior_type"} for own in headers)


TOOLS = (
    Tool("ELAN", lambda path, head: archives.suffix_of(path) == ".eaf", _elan),
    Tool("ELAN's tab export", partial(_is_bare, _ELAN_ROW), _elan_export),
    Tool("Label Studio", lambda path, head: re.search(r'"annotations"\s*:', head), _label_studio),
    Tool("BORIS", _is_boris, _boris_events),
    Tool("Audacity", partial(_is_bare, _AUDACITY_ROW), _audacity),
)


def tool_of(path: Path, head: str) -> Tool | None:
    return next((tool for tool in TOOLS if tool.wrote(path, head[:8192])), None)
