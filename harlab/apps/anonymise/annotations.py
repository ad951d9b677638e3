"""Copies of XML, JSON and motion-capture text, without their authors, paths and places."""

import json
from pathlib import Path
from typing import Any, BinaryIO
from xml.sax.saxutils import escape, quoteattr

from harlab.apps.anonymise import private
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.rows import SCRUBBED_TEXT
from harlab.io import archives, markup
from harlab.io.mocap import mvnx
from harlab.io.tables.table import read_text

_NOTES = ("comment", "LICENSE", "DESCRIPTION")
_PEOPLE = {("subject", "label"), ("subject", "originalFilename"), ("TIER", "PARTICIPANT")}


def copy_xml(path: Path, copy: BinaryIO) -> list[str]:
    """ELAN's and MVNX's. Comments go, and private attributes stay as empty ones."""
    removed: dict[str, None] = {}
    depth_in_private, is_leaf, is_elan = 0, False, archives.suffix_of(path) == ".eaf"

    def clean(text: str) -> str:
        if (scrubbed := private.scrubbed(text)) != text:
            removed[SCRUBBED_TEXT] = None
        return scrubbed

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth_in_private, is_leaf
        if depth_in_private or private.is_private(tag):
            removed.update({} if depth_in_private else {tag: None})
            depth_in_private += 1
            return
        for name, value in attributes.items():
            if name.startswith(("xmlns", "xsi:")):
                continue
            if value and (private.is_private(name) or (tag, name) in _PEOPLE):
                removed[f"{tag} {name}"], value = None, ""
            attributes[name] = clean(value)
        pairs = "".join(f" {name}={quoteattr(value)}" for name, value in attributes.items())
        copy.write(f"\n<{tag}{pairs}>".encode())
        is_leaf = True

    def end(tag: str, text: str) -> None:
        nonlocal depth_in_private, is_leaf
        if depth_in_private:
            depth_in_private -= 1
            return
        if not is_leaf or tag in _NOTES:
            text = ""
        elif is_elan or {*text} & {*"/\\@"}:  # MVNX's vectors would pass for coordinates
            text = clean(text)
        copy.write(f"{escape(text)}</{tag}>".encode())
        is_leaf = False

    copy.write(b'<?xml version="1.0" encoding="UTF-8"?>')
    markup.parse(path, mvnx.MAX_BYTES, start, end)
    return list(removed)


def scrubbed_values(value: Any, removed: dict[str, None]) -> Any:
    """Nested lists and dictionaries without their private keys, which are added to `removed`."""
    if isinstance(value, dict):
        keys = list(value)
        dropped = {keys[position] for position in private.private_among(keys)}
        dropped |= value.keys() & {"username", "user_name", "coordinates", "loc_prefix"}
        removed |= dict.fromkeys(sorted(dropped))
        return {
            private.scrubbed(key): scrubbed_values(inner, removed)
            for key, inner in value.items()
            if key not in dropped
        }
    if isinstance(value, list):
        return [scrubbed_values(inner, removed) for inner in value]
    if isinstance(value, str) and (text := private.scrubbed(value)) != value:
        removed[SCRUBBED_TEXT] = None
        return text
    return value


def copy_json(path: Path, copy: BinaryIO, encoding: str | None) -> list[str]:
    removed: dict[str, None] = {}
    try:
        values = scrubbed_values(json.loads(read_text(path, encoding=encoding)), removed)
    except (ValueError, RecursionError):
        raise Untreatable("it is cut short, or is not JSON") from None
    copy.write(json.dumps(values).encode(encoding or "utf-8"))
    return list(removed)


def copy_capture(path: Path, copy: BinaryIO, encoding: str | None) -> list[str]:
    """BVH and TRC. The only free text in them is the path in a TRC file's first line."""
    first, _, rest = read_text(path, encoding=encoding).partition("\n")
    if not first.strip(' "').upper().startswith(("HIERARCHY", "PATHFILETYPE")):
        raise Untreatable("it does not begin as a BVH or TRC file does")
    clean = "\t".join(map(private.scrubbed, first.split("\t")))
    copy.write(f"{clean}\n{rest}".encode(encoding or "utf-8"))
    return [SCRUBBED_TEXT] * (clean != first)
