"""Label files of annotation tools, each to a table of `start`, `end` and values."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError, listing
from harlab.readers import archives, markup
from harlab.readers.table import Table, read_table, read_text, split_header

MAX_BYTES = 2**28


@dataclass(frozen=True)
class Tool:
    name: str
    mark: str
    """A pattern near the start of its files."""
    read: Callable[[Path], Table]


def _table(path: Path, rows: dict[int, dict[str, str]], unit: str | None) -> Table:
    """`rows` are by line, or by their number where the file has no lines."""
    names = dict.fromkeys(["start", "end", *(name for row in rows.values() for name in row)])
    cells = pd.DataFrame(list(rows.values()), list(rows), list(names), dtype="str")
    return Table(path, cells, names | {"start": unit, "end": unit})


def _tab_rows(path: Path, columns: int, what: str) -> Iterable[tuple[int, list[str]]]:
    for line, text in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if text.strip() and not text.startswith("\\"):  # Audacity's frequency ranges
            if len(cells := text.split("\t", columns - 1)) < columns - 1:
                raise HarlabError(f"{path}, line {line}: expected {what}, with tabs between.")
            yield line, [*cells, ""][:columns]


def _audacity(path: Path) -> Table:
    rows = _tab_rows(path, 3, "start, end and label")
    return _table(
        path,
        {line: dict(zip(("start", "end", "label"), own, strict=True)) for line, own in rows},
        "s",
    )


def _tiers(path: Path, spans: dict[int, tuple[str, object, object, str]]) -> Table:
    """Each tier is a column. A lone tier is the label."""
    filled = {line: span for line, span in spans.items() if span[3].strip()}
    lone = len({tier for tier, *_ in filled.values()}) == 1
    rows = {}
    for line, (tier, start, end, value) in filled.items():
        column = "label" if lone else split_header(tier)[0]
        column = f"tier_{column}" if column in ("", "start", "end") else column
        rows[line] = {"start": str(start), "end": str(end), column: value}
    if len({name for row in rows.values() for name in row}) > 200:
        raise HarlabError(f"{path} has more than the limit of 200 tiers.")
    return _table(path, rows, "ms")


def _elan_export(path: Path) -> Table:
    rows = _tab_rows(path, 6, "tier, participant, start, end, duration and value")
    return _tiers(path, {line: (own[0], own[2], own[3], own[5]) for line, own in rows})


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
    return _tiers(path, dict(enumerate(spans, 1)))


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
    keys = zip(*map(table.text, names), strict=True)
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


_SECONDS = r"-?\d+(?:[.,]\d+)?"
TOOLS = (
    Tool("ELAN", "<ANNOTATION_DOCUMENT", _elan),
    Tool("ELAN", r"\A\s*[^\t\n\d][^\t\n]*\t[^\t\n]*(\t\d+){3}\t[^\t\n]*(\n|\Z)", _elan_export),
    Tool("Label Studio", r'\A\s*[\[{](?s:.*)"annotations"\s*:', _label_studio),
    Tool("BORIS", r"\A\W*(Observation id|Time)\b(?s:.*)[,;\t]\"?(START|POINT)\b", _boris_events),
    Tool("Audacity", rf"\A\s*{_SECONDS}\t{_SECONDS}\t(?!-?\d+[.,]\d)[^\t\n]*(\n|\Z)", _audacity),
)


def tool_of(path: Path, head: str) -> Tool | None:
    """BORIS's aggregated export has start and stop columns, and is an ordinary label table."""
    if archives.suffix_of(path) == ".eaf":
        return TOOLS[0]
    head = head[:8192]
    found = next((tool for tool in TOOLS if re.search(tool.mark, head)), None)
    if found and found.name == "BORIS" and ("Start (s)" in head or "Behavior" not in head):
        return None
    return found
