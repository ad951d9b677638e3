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
    most: int,
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str, str], None],
) -> None:
    """`end` gets the tag and its text. Memory is bounded, whatever the length of the file."""
    parser, depth, marks = expat.ParserCreate(), 0, 0
    text: list[str] = []

    def opened(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, marks
        depth, marks = depth + 1, marks + 1
        if depth > MAX_DEPTH:
            raise HarlabError(f"{path} is nested more than {MAX_DEPTH} levels deep.")
        text.clear()
        start(tag, attributes)

    def closed(tag: str) -> None:
        nonlocal depth
        depth -= 1
        end(tag, "".join(text))
        text.clear()

    def refuse(*_: object) -> None:
        raise HarlabError(f"{path} declares XML entities, which are refused. Export it again.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.CharacterDataHandler = text.append
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        waiting = 0
        for block in archives.blocks(path, most):
            before = marks
            parser.Parse(block)
            if (waiting := (waiting + len(block)) * (marks == before)) > MAX_TEXT:
                raise HarlabError(f"{path} has an element of more than {MAX_TEXT >> 20} MiB.")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise HarlabError(f"{path} is cut short or is not XML: {error}.") from None
    except (ValueError, LookupError, OverflowError) as error:
        line = parser.CurrentLineNumber
        raise HarlabError(f"{path}, line {line}: a value is missing or wrong ({error}).") from None
