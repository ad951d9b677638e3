"""Which of a table's column names stand for a time."""

from collections.abc import Iterable
from functools import lru_cache

from harlab.io.tables.times import UNIT_OF_WORD

# In order of preference: absolute times keep streams in step, elapsed ones may restart.
_TIME_WORDS = ["epoch", "unixtime", "unix", "timestamp", "datetime", "time", "elapsed", "ts", "t"]
_TIME_FILLERS = {*_TIME_WORDS, *UNIT_OF_WORD, "stamp", "utc", "local", "date", "iso"}


@lru_cache(maxsize=4096)
def _time_rank(name: str) -> int | None:
    words = name.split("_")
    if not set(words) <= _TIME_FILLERS:  # `sensor_time` is a time too, as a last resort
        return (
            len(_TIME_WORDS) + 1 if {"time", "uptime"} & {*words} or "timestamp" in name else None
        )
    ranks = [_TIME_WORDS.index(word) for word in words if word in _TIME_WORDS]
    spelled_out = name in ("seconds", "milliseconds", "millis", "microseconds", "micros", "date")
    return min(ranks, default=len(_TIME_WORDS) if spelled_out else None)


def time_columns(names: Iterable[str]) -> list[str]:
    """The names that may stand for a time, likeliest first."""
    ranks = {name: rank for name in names if (rank := _time_rank(name)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def time_column(names: Iterable[str]) -> str | None:
    return next(iter(time_columns(names)), None)
