"""The `layout` of `dataset.yaml`: a pattern that reads names out of a file's path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from harlab.errors import HarlabError, unknown

FIELDS = ("subject", "recording", "label", "stream")
MAX_LENGTH = 500


@dataclass(frozen=True)
class PathNames:
    fields: dict[str, str]
    stars: tuple[str, ...] = ()
    """What each `*` and `{number}` stood for."""


class Pattern:
    """Letter case is ignored, and neither a field nor `*` reaches across a `/`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise HarlabError(f"`layout` is longer than the limit of {MAX_LENGTH} characters.")
        self.text = text.replace("\\", "/").removeprefix("./").strip("/ ")
        self.depth = self.text.count("/") + 1
        self.file_name = self.text.rpartition("/")[2]
        self.fields: list[str] = []
        self._stars = 0
        pieces = [""]  # each wildcard, with the fixed text that follows it
        for index, part in enumerate(re.split(r"(\{[^{}]*\}|\*+)", self.text)):
            name = part.strip("{ }").casefold()
            if index % 2 == 0:
                pieces[-1] += re.escape(part)
            elif part.startswith("*"):
                pieces.append(f"(?P<star{self._stars}>[^/]*?)")
                self._stars += 1
            elif name == "number":  # fixed text, so the wildcard before it reaches up to it
                pieces[-1] += rf"(?P<star{self._stars}>\d{{1,20}}+)"
                self._stars += 1
            elif name not in FIELDS:
                raise HarlabError(f"`layout`: {unknown('field', name, (*FIELDS, 'number'))}")
            elif name in self.fields:
                pieces[-1] += f"(?P={name})"
            else:
                pieces.append(f"(?P<{name}>[^/]+?)")
                self.fields.append(name)
        # The earliest end of a piece leaves most to the next, so no piece need be tried twice.
        settled = "".join(f"(?>{piece})" for piece in pieces[:-1])
        self._regex = re.compile(settled + pieces[-1], re.IGNORECASE)

    def match(self, parts: Sequence[str]) -> PathNames | None:
        """A pattern may leave out `.gz`, or the file's ending altogether."""
        path = "/".join(parts)
        unpacked = re.sub(r"(?i)\.gz$", "", path)
        without_ending = unpacked.removesuffix(PurePosixPath(unpacked).suffix)
        names_ending = re.search(r"\.(\w+|\*)$", self.file_name)
        for candidate in (unpacked, path) if names_ending else (without_ending,):
            if match := self._regex.fullmatch(candidate):
                return PathNames(
                    {name: match[name].strip() for name in self.fields},
                    tuple(match[f"star{index}"] for index in range(self._stars)),
                )
        return None
