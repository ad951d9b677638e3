"""XML as a stream of events, without entities."""

from collections.abc import Callable
from pathlib import Path
from xml.parsers import expat

from harlab.errors import HarlabError
from harlab.io import archives

MAX_DEPTH = 50
MAX_TEXT = 2**22
"""Bytes of one tag, or of the text between two."""


def parse(
    path: Path,
    max_bytes: int,
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str, str], None],
) -> None:
    """`end` gets the tag and its text. Memory is bounded, whatever the length of the file."""
    parser, depth, tags_seen = expat.ParserCreate(), 0, 0
    text: list[str] = []

    def on_start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, tags_seen
        depth, tags_seen = depth + 1, tags_seen + 1
        if depth > MAX_DEPTH:
            raise HarlabError(f"{path} is nested more than {MAX_DEPTH} levels deep.")
        text.clear()
        start(tag, attributes)

    def on_end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        end(tag, "".join(text))
        text.clear()

    def refuse(*_: object) -> None:
        raise HarlabError(f"{path} declares XML entities, which are refused. Export it again.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = on_start, on_end
    parser.CharacterDataHandler = text.append
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        pending_bytes = 0
        for block in archives.blocks(path, max_bytes):
            tags_before = tags_seen
            parser.Parse(block)
            pending_bytes = pending_bytes + len(block) if tags_seen == tags_before else 0
            if pending_bytes > MAX_TEXT:
                raise HarlabError(f"{path} has an element of more than {MAX_TEXT >> 20} MiB.")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise HarlabError(f"{path} is cut short or is not XML: {error}.") from None
    except (ValueError, LookupError, OverflowError) as error:
        line = parser.CurrentLineNumber
        raise HarlabError(f"{path}, line {line}: a value is missing or wrong ({error}).") from None
