"""Mistakes that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class HarlabError(Exception):
    """A mistake in the input. Its message names the file, the place and the fix."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    shown = [str(name) for name in names]
    if len(shown) > limit:
        return f"{', '.join(shown[:limit])} and {len(shown) - limit} more"
    return ", ".join(shown) or "none"


def unknown(what: str, name: str, known: Iterable[str]) -> HarlabError:
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return HarlabError(f"Unknown {what} {name!r}.{hint} Choose from: {listing(choices, 30)}.")
