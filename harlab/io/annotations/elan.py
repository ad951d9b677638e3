"""ELAN's `.eaf` files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harlab.errors import HarlabError, listing
from harlab.io import archives, markup
from harlab.io.annotations.base import (
    MAX_BYTES,
    Tool,
    counted,
    span_table,
    tier_columns,
)
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table


def tier_table(
    path: Path, spans: Mapping[int, tuple[str, object, object, str]], unit: str
) -> Table:
    """`spans` holds tier, start, end and value."""
    filled = {line: span for line, span in spans.items() if span[3].strip()}
    columns = tier_columns(path, {tier for tier, *_ in filled.values()})
    rows = {
        line: {"start": str(start), "end": str(end), columns[tier]: value}
        for line, (tier, start, end, value) in filled.items()
    }
    left_out = counted({("annotations", "they have no value"): len(spans) - len(filled)})
    return replace(span_table(path, rows, unit), left_out=left_out)


def _read_eaf(path: Path, settings: TimeDescription) -> Table:
    slots: dict[str, float] = {}
    annotations: list[dict[str, str]] = []
    tier = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal tier
        if tag == "TIME_SLOT" and "TIME_VALUE" in attributes:
            slots[attributes["TIME_SLOT_ID"]] = int(attributes["TIME_VALUE"])
        elif tag == "TIER":
            tier = attributes["TIER_ID"]
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            annotations.append({**attributes, "id": attributes["ANNOTATION_ID"], "tier": tier})

    def end(tag: str, text: str) -> None:
        if tag == "ANNOTATION_VALUE":
            annotations[-1]["value"] = text

    markup.parse(path, MAX_BYTES, start, end)
    times = _annotation_times(annotations, slots)
    if untimed := [annotation["id"] for annotation in annotations if annotation["id"] not in times]:
        raise HarlabError(f"{path}: the annotations {listing(untimed, 3)} have no time.")
    spans = (
        (annotation["tier"], *times[annotation["id"]], annotation.get("value", ""))
        for annotation in annotations
    )
    return tier_table(path, dict(enumerate(spans, 1)), "ms")


def _annotation_times(
    annotations: list[dict[str, str]], slots: dict[str, float]
) -> dict[str, tuple[float, float]]:
    """Slots without a time are interpolated, and child annotations split their parent evenly."""
    next_slot_by_tier: dict[str, dict[str, str]] = defaultdict(dict)
    children: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for annotation in annotations:
        if "ANNOTATION_REF" in annotation:
            children[annotation["ANNOTATION_REF"]][annotation["tier"]].append(annotation["id"])
        else:
            start, end = annotation.get("TIME_SLOT_REF1", ""), annotation.get("TIME_SLOT_REF2", "")
            next_slot_by_tier[annotation["tier"]][start] = end
    for next_slot in next_slot_by_tier.values():
        for first in [slot for slot in next_slot if slot in slots]:
            chain = [first, next_slot.pop(first)]
            while chain[-1] not in slots and chain[-1] in next_slot:
                chain.append(next_slot.pop(chain[-1]))
            for index, slot in enumerate(chain[1:-1] if chain[-1] in slots else (), 1):
                fraction = index / (len(chain) - 1)
                slots[slot] = slots[first] + fraction * (slots[chain[-1]] - slots[first])
    times = {
        annotation["id"]: (slots[annotation["TIME_SLOT_REF1"]], slots[annotation["TIME_SLOT_REF2"]])
        for annotation in annotations
        if annotation.get("TIME_SLOT_REF1") in slots and annotation.get("TIME_SLOT_REF2") in slots
    }
    parents = list(times)
    while parents:
        first_time, last_time = times[parent := parents.pop()]
        for siblings in children.pop(parent, {}).values():
            step = (last_time - first_time) / len(siblings)
            times |= {
                name: (first_time + index * step, first_time + (index + 1) * step)
                for index, name in enumerate(siblings)
            }
            parents += siblings
    return times


EAF = Tool("ELAN", lambda path, head: archives.suffix_of(path) == ".eaf", _read_eaf)
