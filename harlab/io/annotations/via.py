"""The VGG Image Annotator, version 3: its two CSV exports, and its project file."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harlab.errors import HarlabError, listing
from harlab.io.annotations.base import MAX_BYTES, Tool, counted, span_table, tier_columns
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, read_text

_HEADER = re.compile(
    r'(?im)^.{0,30}?metadata_id"? *(?P<separator>[,;\t])\W*file_list\b.{0,20}temporal_.*$'
)
_ATTRIBUTES = re.compile(r'(?m)^("?)# ATTRIBUTES? = (\{.*)')
_DEFAULT_TIERS = ("temporal-segments", "temporal_segments")
_CHECKBOX = 2


class _Entry(NamedTuple):
    video: str
    times: list[Any]
    values: dict[str, Any]
    """By the attribute's id or name. A choice is given by its option's id."""


def _csv_entries(path: Path, text: str, header: re.Match[str]) -> Iterator[tuple[int, _Entry]]:
    lines = text[header.end() :].split("\n")
    names = [name.strip('" ').casefold() for name in header[0].split(header["separator"])]
    reader = csv.reader(lines, delimiter=header["separator"], skipinitialspace=True)
    above = text.count("\n", 0, header.end())
    for cells in reader:
        if not "".join(cells).strip():
            continue
        row, line = dict(zip(names, cells, strict=False)), above + reader.line_num
        try:
            if "temporal_coordinates" in row:
                times = json.loads(row["temporal_coordinates"])
            else:
                times = [row["temporal_segment_start"], row["temporal_segment_end"]]
            yield line, _Entry(row["file_list"].strip('[]" '), times, json.loads(row["metadata"]))
        except (ValueError, KeyError):
            raise HarlabError(f"{path}, line {line} is not a row of VIA's export.") from None


def _csv_attributes(text: str, separator: str) -> dict[str, Any]:
    """A spreadsheet that saved the file again has split this line into cells, and quoted some."""
    if not (line := _ATTRIBUTES.search(text)):
        return {}
    resaved = line[1] or '""' in line[2].replace(':""', "")
    plain = ",".join(next(csv.reader([line[0]], delimiter=separator))) if resaved else line[0]
    return json.JSONDecoder().raw_decode(plain.partition(" = ")[2])[0]


def _named(values: dict[str, Any], attributes: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each attribute's name with its value, for which a choice is its option's name."""
    for key, value in values.items():
        attribute = attributes.get(key, key)
        attribute = attribute if isinstance(attribute, dict) else {"aname": attribute}
        options = attribute.get("options") or {}
        chosen = str(value).split(",") if attribute.get("type") == _CHECKBOX else [str(value)]
        text = ", ".join(str(options.get(option, option)) for option in chosen)
        if text.strip() and value != "_DEFAULT":
            name = str(attribute["aname"])
            yield "label" if name.casefold() in _DEFAULT_TIERS else name, text


def _spans(path: Path, entries: dict[int, _Entry], attributes: dict[str, Any]) -> Table:
    if len(videos := sorted({entry.video for entry in entries.values()})) > 1:
        raise HarlabError(
            f"{path} labels several videos: {listing(videos, 3)}. In VIA's CSV export, keep the "
            "rows of this recording's video."
        )
    segments, left_out = {}, Counter[tuple[str, str]]()
    for line, entry in entries.items():
        values = dict(_named(entry.values, attributes))
        if len(entry.times) != 2:
            left_out["entries", "they mark a frame, a region or the file, and no segment"] += 1
        elif not values:
            left_out["segments", "they have no value"] += 1
        else:
            segments[line] = entry.times, values
    columns = tier_columns(path, {name for _, values in segments.values() for name in values})
    rows = {
        line: {"start": str(start), "end": str(end)} | {columns[n]: values[n] for n in values}
        for line, ((start, end), values) in segments.items()
    }
    return replace(span_table(path, rows, "s"), left_out=counted(left_out))


def _read(path: Path, settings: TimeDescription) -> Table:
    text = read_text(path, MAX_BYTES, settings.encoding)
    try:
        if header := _HEADER.search(text[: 2**20]):
            attributes = _csv_attributes(text[: header.start()], header["separator"])
            return _spans(path, dict(_csv_entries(path, text, header)), attributes)
        if not text.lstrip("\ufeff \n").startswith("{"):
            raise HarlabError(f"{path} lacks VIA's line CSV_HEADER as written. Export it again.")
        project = json.loads(text)
        entries = (
            _Entry(f"view {entry['vid']}", entry["z"], entry["av"])
            for entry in project["metadata"].values()
        )
        return _spans(path, dict(enumerate(entries, 1)), project["attribute"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise HarlabError(f"{path} is not an export of VIA 3 ({error!r:.80}).") from None


def _wrote(path: Path, head: str) -> object:
    marks = r'Exported using VGG Image Annotator|"vid_list"\s*:'
    return re.search(marks, head) or ("metadata_id" in head.casefold() and _HEADER.search(head))


VIA = Tool("VIA", _wrote, _read)
