"""What `--leave-out`, `--blank` and `--mute` asked for, which holds on every later run.

The record lies in the copy, so it has digests in place of names.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harlab.apps.anonymise.folder import digest_of
from harlab.errors import HarlabError
from harlab.recording import Interval

_WILDCARD = re.compile(r"([*?]|\[!?.[^\]]*\])")


def _hidden(pattern: str) -> list[str]:
    """Wildcards, between `length:digest` of the letters around them."""
    parts = _WILDCARD.split(pattern.replace("\\", "/").strip("/").casefold())
    parts[::2] = [f"{len(letters)}:{digest_of(letters)}" for letters in parts[::2]]
    return parts


def _revealed(hidden: Sequence[str], names: Collection[str]) -> str | None:
    """None if no name has some of the pattern's letters, so that it matches nothing anyway."""
    parts, paths = list(hidden), [f"/{name}/".casefold() for name in names]
    for position in range(0, len(parts), 2):
        length, digest = parts[position].split(":")
        pieces = {path[at : at + int(length)] for path in paths for at in range(len(path))}
        if (letters := next((p for p in pieces if digest_of(p) == digest), None)) is None:
            return None
        parts[position] = letters
    return "".join(parts)


@dataclass
class Removals:
    hidden_patterns: list[list[str]] = field(default_factory=list)
    blanks: dict[str, list[Interval]] = field(default_factory=dict)
    """By the digest of a file's name."""
    is_muted: bool = False

    @classmethod
    def read(cls, path: Path) -> "Removals":
        try:
            return cls(**json.loads(path.read_text("utf-8"))) if path.exists() else cls()
        except (ValueError, TypeError):
            raise HarlabError(f"{path} is damaged. Choose a new folder for --out.") from None

    def as_text(self) -> str:
        return json.dumps(asdict(self))

    def add(
        self, patterns: Iterable[str], blanks: Mapping[str, Sequence[Interval]], mute: bool
    ) -> None:
        self.hidden_patterns += [_hidden(p) for p in patterns if not self.has_pattern(p)]
        for name, intervals in blanks.items():
            self.blanks[digest_of(name)] = sorted({*self.blanks_of(name), *intervals})
        self.is_muted |= mute

    def has_pattern(self, pattern: str) -> bool:
        return _hidden(pattern) in self.hidden_patterns

    def patterns_for(self, names: Collection[str]) -> list[str]:
        return [p for hidden in self.hidden_patterns if (p := _revealed(hidden, names))]

    def blanks_of(self, name: str) -> list[Interval]:
        return [(start, end) for start, end in self.blanks.get(digest_of(name), ())]
